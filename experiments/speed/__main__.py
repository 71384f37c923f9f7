"""Time the library on the devices present. Baselines need the `bench` extra."""

import os
from pathlib import Path
from typing import Annotated

import jax
import pandas as pd
import typer

from jaxrl_uncertainty.agents import AGENTS

from ..common import Output, choose
from . import commands, scaling

PARTS = ["baselines", "scaling", "calls", "commands"]
COMPARED = ["bcql", "bql", "catql", "qql", "eql", "q", "psrl"]


def main(
    part: Annotated[
        list[str] | None, typer.Option(help=f"Any of {', '.join(PARTS)}; by default the first.")
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(help="By default all, or the papers' for the baselines.")
    ] = None,
    size: Annotated[list[str] | None, typer.Option(help=f"For scaling: {'; '.join(scaling.SIZES)}.")] = None,
    runs: Annotated[list[int] | None, typer.Option(help="For the baselines; by default 1 and 1,024.")] = None,
    steps: int = 4000,
    repeats: int = 3,
    other_bcql: Annotated[
        Path | None,
        typer.Option(help="A script that takes --runs, --steps and --atoms, and prints steps per second."),
    ] = None,
    out: Path = Path("results/speed"),
) -> None:
    """Sweeps are timed with no compilation cache, and compile time is shown apart."""
    parts = choose("part", part or PARTS[:1], PARTS)
    agents, sizes = choose("agent", agent, AGENTS), choose("size", size, scaling.SIZES)
    output = Output(out)
    print(f"{steps:,} steps a run on {jax.local_devices()}, JAX {jax.__version__}")
    if "baselines" in parts:
        from . import baselines

        rows = baselines.rows(agents if agent else COMPARED, runs or [1, 1024], steps, repeats, other_bcql)
        output.table("baselines", pd.DataFrame(rows))
    if "scaling" in parts:
        output.table("scaling", pd.DataFrame(scaling.rows(agents, sizes, steps, repeats)))
    if "calls" in parts:
        output.table("calls", pd.DataFrame(scaling.single_calls(agents)))
    if "commands" in parts:
        output.table("commands", pd.DataFrame(commands.rows(agents)))


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", os.cpu_count())
    jax.config.update("jax_enable_compilation_cache", False)
    typer.run(main)
