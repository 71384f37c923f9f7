"""Compare `boot-dqn` with `dqn` on gymnax's tasks, each with its default settings."""

from pathlib import Path
from typing import Annotated

import typer
import xarray as xr

import jaxrl_uncertainty as ju

from ..common import Output, run_script
from . import held_out, write_panels

ENVS = ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "Catch-bsuite", "Breakout-MinAtar"]
REWARD_RANGES = {"Catch-bsuite": (-1, 1)}  # which allows returns a hundred times as large as they are


def measure(name: str, seeds: int, steps: int) -> xr.Dataset:
    env = ju.from_gymnax(name, reward_range=REWARD_RANGES.get(name))
    return ju.sweep(
        ["boot-dqn", "dqn"],
        env,
        held_out(seeds),
        steps,
        record_every=steps // 10,
        eval_episodes=16,
        progress=True,
    )


def main(
    env: Annotated[list[str] | None, typer.Option(help="Repeat it for several environments.")] = None,
    seeds: int = 4,
    steps: int = 50_000,
    out: Path = Path("results/networks/control"),
) -> None:
    """`late_return` is the return per training episode, exploration included, in the last tenth."""
    output = Output(out)
    sweeps = [measure(name, seeds, steps) for name in env or ENVS]
    write_panels(output, sweeps, ["late_return", "greedy_return"], "episode_return")


if __name__ == "__main__":
    run_script(main)
