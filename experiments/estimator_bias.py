"""Every estimator's bias on one stream of experience, with default settings, on three environments."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from matplotlib.figure import Figure

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.analysis.plots import add_legend

from .common import Output, choose, run_script
from .unbiased_grid import ERRORS

SIZES = {
    "fox-grid": (32, 100_000),
    "noisy-grid": (256, 10_000),
    "maximization-bias": (1024, 1000),
}  # seeds, steps
AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "eql": ("eql", {}),
    "eql bootstrap": ("eql", {"form": "bootstrap"}),
    "eql hard max": ("eql", {"backup": "max"}),  # explores as eql does, so the gap to it is the backup's
    "q": ("q", {}),
    "q decay=0.6": ("q", {"decay": 0.6}),
    "double-q": ("double-q", {}),
    "soft-q": ("soft-q", {}),
    "uql": ("uql", {}),
}
SAMPLINGS = ["uniform", "online"]

Choice = Annotated[list[str] | None, typer.Option(help="Repeat it to choose several. By default, all.")]


def main(
    out: Path = Path("results/estimator_bias"), env: Choice = None, agent: Choice = None, shorten: int = 1
) -> None:
    """The tables hold the errors after the last step. `shorten` divides the seeds and the steps."""
    names, labels = choose("environment", env, SIZES), choose("agent", agent and [*agent, "q"], AGENTS)
    output, summaries, differences = Output(out), [], []
    figure = Figure(figsize=(4 * len(names) + 1.5, 6.5), layout="constrained")
    for name, column in zip(names, figure.subplots(2, len(names), squeeze=False).T, strict=True):
        problem = ju.make_env(name)
        agents = {label: ju.make_agent(AGENTS[label][0], problem, **AGENTS[label][1]) for label in labels}
        seeds, steps = (max(2, size // max(shorten, 1)) for size in SIZES[name])
        for sampling, axes in zip(SAMPLINGS, column, strict=True):
            results = ju.sweep(
                agents, problem, seeds, steps, sampling=sampling, diagnostics=ERRORS, progress=True
            )
            last = results.isel(step=-1).assign_attrs(env=f"{name}, {sampling}")
            summaries.append(ju.summarize(last, [*ERRORS, "regret"] if sampling == "online" else ERRORS))
            differences.append(ju.paired_differences(last, "q", ERRORS))
            ju.plot_curve(axes, results, "bias")
            axes.axhline(0, color="black", lw=0.8)
            axes.set_title(last.attrs["env"])
    add_legend(figure, figure.axes[0])
    output.table("differences", pd.concat(differences))
    output.write(summaries, {"bias": figure})


if __name__ == "__main__":
    run_script(main)
