"""Measure how far the networks' values are from the optimal ones, on uniformly drawn states and actions."""

from pathlib import Path
from typing import Annotated

import typer
import xarray as xr

import jaxrl_uncertainty as ju

from ..common import Output, plot_panels, run_script
from . import held_out

ENVS = ["fox-grid", "noisy-grid"]
AGENTS: dict[str, tuple[str, dict]] = {
    "dqn": ("dqn", {}),
    "deep-eql": ("deep-eql", {}),
    # Two controls: what the ensemble does without its temperature, and the usual remedy for dqn.
    "deep-eql backup=max": ("deep-eql", {"backup": "max"}),
    "dqn target_rate=0.01": ("dqn", {"target_rate": 0.01}),
}


def measure(name: str, seeds: int, steps: int, sampling: str) -> xr.Dataset:
    env = ju.make_env(name)
    agents = {label: ju.make_agent(agent, env, **settings) for label, (agent, settings) in AGENTS.items()}
    errors = ["greedy_bias", "greedy_abs_error"]
    results = ju.sweep(
        agents, env, held_out(seeds), steps, sampling=sampling, diagnostics=errors, progress=True
    )
    late = results.sel(step=slice(steps / 2, None))
    return results.assign(
        late_bias=late["greedy_bias"].mean("step"),
        late_abs_bias=abs(late["greedy_bias"]).mean("step"),
        late_abs_error=late["greedy_abs_error"].mean("step"),
    )


def main(
    env: Annotated[list[str] | None, typer.Option(help="Repeat it for several environments.")] = None,
    seeds: int = 10,
    steps: int = 20_000,
    sampling: str = "uniform",
    out: Path = Path("results/networks/bias"),
) -> None:
    """Bias is max Q - V*, averaged over states. The table averages over each run's second half."""
    output = Output(out)
    sweeps = [measure(name, seeds, steps, sampling) for name in env or ENVS]
    figure = plot_panels(sweeps, "greedy_bias")
    for axes in figure.axes:
        axes.axhline(0, color="grey", lw=0.5)
        axes.set(ylabel="max Q - V*, mean over states", yscale="symlog")
    metrics = ["late_bias", "late_abs_bias", "late_abs_error"]
    output.write([ju.summarize(results, metrics) for results in sweeps], {"bias": figure})


if __name__ == "__main__":
    run_script(main)
