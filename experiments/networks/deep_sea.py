"""Count the episodes that `boot-dqn` needs to solve deep-sea, from each encoding of its states."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
import xarray as xr
from scipy.stats import ortho_group

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.core import Problem

from ..common import Output, run_script
from . import held_out, write_panels

SIZES = [10, 20, 30]
ENCODINGS = ["one-hot", "rotated"]
AGENTS: dict[str, tuple[str, dict]] = {
    "thompson": ("boot-dqn", {}),
    "vpi": ("boot-dqn", {"exploration": "vpi"}),
    "no-novelty": ("boot-dqn", {"novelty": 0}),
    "dqn": ("dqn", {}),
}


def encode(env: Problem, encoding: str) -> Problem:
    """`env` with its states as an "index", as "one-hot" vectors, or as those vectors "rotated" at random."""
    if encoding == "index":
        return env
    features = {"one-hot": lambda size: None, "rotated": lambda size: ortho_group.rvs(size, random_state=1)}
    return ju.with_features(env, features[encoding](env.spaces.num_states))


def measure(size: int, encoding: str, labels: list[str], seeds: int, episodes: int) -> xr.Dataset:
    env, steps = encode(ju.make_env("deep-sea", size=size), encoding), episodes * size
    # A buffer as long as the run forgets nothing, as the default one does, and saves memory.
    agents = {x: ju.make_agent(AGENTS[x][0], env, buffer_size=steps, **AGENTS[x][1]) for x in labels}
    results = ju.sweep(agents, env, held_out(seeds, first=1000), steps, record_every=size, progress=True)
    missed = results["episode_return"].values[..., 1:] < 0.5
    solved_at = ju.deep_sea_solved_at(missed, size)
    return results.assign_attrs(env=f"deep-sea {size}, {encoding}").assign(
        solved=(("agent", "seed"), np.isfinite(solved_at)),
        episodes_to_solve=(("agent", "seed"), np.minimum(solved_at, episodes)),
    )


def main(
    size: Annotated[list[int] | None, typer.Option(help="Repeat it for several sizes.")] = None,
    encoding: Annotated[list[str] | None, typer.Option(help="index, one-hot or rotated.")] = None,
    agent: Annotated[list[str] | None, typer.Option(help=", ".join(AGENTS))] = None,
    seeds: int = 5,
    patience: float = 5.0,
    out: Path = Path("results/networks/deep_sea"),
) -> None:
    """Each run has patience * size episodes, and one that fails counts as having needed them all."""
    output = Output(out)
    sweeps = [
        measure(n, form, agent or ["thompson"], seeds, round(patience * n))
        for n in size or SIZES
        for form in encoding or ENCODINGS
    ]
    write_panels(output, sweeps, ["solved", "episodes_to_solve", "late_return"], "cumulative_regret")


if __name__ == "__main__":
    run_script(main)
