"""Count the episodes that an ensemble needs to solve deep-sea, under each exploration rule."""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
import xarray as xr

import jaxrl_uncertainty as ju

from ..common import Output, plot_panels, run_script
from . import held_out

SIZES = [10, 14, 20]
THOMPSON = "boot-dqn"
AGENTS: dict[str, tuple[str, dict]] = {
    THOMPSON: ("boot-dqn", {}),
    "boot-dqn prior_correlation=0": ("boot-dqn", {"prior_correlation": 0}),
    "boot-dqn vpi": ("boot-dqn", {"exploration": "vpi"}),
    "boot-dqn vpi prior_correlation=0": ("boot-dqn", {"exploration": "vpi", "prior_correlation": 0}),
    "boot-dqn vpi backup=max": ("boot-dqn", {"exploration": "vpi", "backup": "max"}),
    "dqn": ("dqn", {}),
}


def measure(size: int, seeds: int, episodes: int) -> xr.Dataset:
    env = ju.make_env("deep-sea", size=size)
    agents = {label: ju.make_agent(name, env, **settings) for label, (name, settings) in AGENTS.items()}
    unseen = held_out(seeds, first=1000)  # tuning on this task used more seeds
    results = ju.sweep(agents, env, unseen, episodes * size, record_every=size, progress=True)
    solved_at = ju.deep_sea_solved_at(results["episode_return"].values[..., 1:] < 0.5, size)
    return results.assign_attrs(env=f"deep-sea {size}").assign(
        solved=(("agent", "seed"), np.isfinite(solved_at)),
        episodes_to_solve=(("agent", "seed"), np.minimum(solved_at, episodes)),
    )


def main(
    size: Annotated[list[int] | None, typer.Option(help="Repeat it for several sizes.")] = None,
    seeds: int = 10,
    patience: float = 1.0,
    out: Path = Path("results/networks/deep_sea"),
) -> None:
    """Each run has patience * size^2 episodes, and one that fails counts as having needed them all."""
    output = Output(out)
    sweeps = [measure(n, seeds, round(patience * n**2)) for n in size or SIZES]
    figure = plot_panels(sweeps, "cumulative_regret")
    output.table(
        "differences", pd.concat(ju.paired_differences(r, THOMPSON, ["episodes_to_solve"]) for r in sweeps)
    )
    output.write([ju.summarize(r, ["solved", "episodes_to_solve"]) for r in sweeps], {"deep_sea": figure})


if __name__ == "__main__":
    run_script(main)
