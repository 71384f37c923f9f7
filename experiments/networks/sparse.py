"""Compare the regret of `boot-dqn` and `dqn` where rewards are sparse and states come as vectors."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.core import Problem

from ..common import Output, run_script
from . import held_out, write_panels

MAZE = """
S..#.......
...#.#####.
.###.#.....
.....#.####
####.#.....
.....#####.
.#####.....
.....#.####
####.#....G
""".strip()
LOCK_LENGTH, LOCK_ACTIONS, LOCK_FEATURES = 15, 3, 8


def maze() -> Problem:
    """The agent sees its row and column."""
    places = np.argwhere(np.array([list(row) for row in MAZE.split()]) != "#")
    return ju.with_features(ju.grid_world(MAZE, discount=0.99), places / places.max())


def lock() -> Problem:
    """One action in each state leads on, and the others back to the start. The features are random."""
    rng, states = np.random.default_rng(0), np.arange(LOCK_LENGTH)
    is_right = rng.integers(LOCK_ACTIONS, size=(LOCK_LENGTH, 1)) == np.arange(LOCK_ACTIONS)
    successors = np.where(is_right, (states[:, None] + 1) % LOCK_LENGTH, 0)
    mdp = ju.tabular_mdp(np.eye(LOCK_LENGTH)[successors], 1.0 * is_right * (states[:, None] == states[-1]))
    return ju.with_features(mdp, rng.normal(size=(LOCK_LENGTH, LOCK_FEATURES)))


TASKS = {"maze": maze, "lock": lock, "river-swim": lambda: ju.with_features(ju.make_env("river-swim"))}
AGENTS: dict[str, tuple[str, dict]] = {
    "boot-dqn": ("boot-dqn", {}),
    "boot-dqn vpi": ("boot-dqn", {"exploration": "vpi"}),
    "dqn": ("dqn", {}),
}


def measure(name: str, seeds: int, steps: int) -> xr.Dataset:
    env = TASKS[name]()
    agents = {label: ju.make_agent(agent, env, **settings) for label, (agent, settings) in AGENTS.items()}
    return ju.sweep(agents, env, held_out(seeds), steps, progress=True).assign_attrs(env=name)


def main(
    env: Annotated[list[str] | None, typer.Option(help=", ".join(TASKS))] = None,
    seeds: int = 4,
    steps: int = 10_000,
    out: Path = Path("results/networks/sparse"),
) -> None:
    """The two ensembles differ only in their exploration rule."""
    output = Output(out)
    sweeps = [measure(name, seeds, steps) for name in env or TASKS]
    write_panels(output, sweeps, ["regret"], "cumulative_regret")


if __name__ == "__main__":
    run_script(main)
