"""What every experiment does at its start and its end."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import typer
from matplotlib.figure import Figure

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS
from jaxrl_uncertainty.agents.networks import NETWORK_AGENTS
from jaxrl_uncertainty.analysis.tables import write_csv


def run_script(main: Callable[..., None]) -> None:
    """Run `main` with its arguments as command-line options, and report bad input in one line."""
    ju.setup()
    try:
        typer.run(main)
    except (ju.InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def tabular_agents() -> list[str]:
    return [name for name in AGENTS if name not in NETWORK_AGENTS]


class Output:
    """An experiment's folder. Make it first, so that a bad path fails before the work."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def write(self, summaries: Sequence[pd.DataFrame], figures: Mapping[str, Figure]) -> None:
        """Print tables from `ju.summarize` and write them as summary.csv, with each figure as PNG and PDF."""
        self.table("summary", pd.concat(summaries))
        for name, figure in figures.items():
            ju.save_figure(figure, self.folder / name)
        print(f"Wrote results to {self.folder}")

    def table(self, name: str, table: pd.DataFrame) -> None:
        print(table.to_string(index=False, float_format="{:.5g}".format))
        write_csv(table, self.folder / f"{name}.csv")
