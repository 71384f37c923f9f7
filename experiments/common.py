"""What the experiments share: their options, their panels and their output."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd
import typer
import xarray as xr
from matplotlib.figure import Figure

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS
from jaxrl_uncertainty.agents.deep import NETWORK_AGENTS
from jaxrl_uncertainty.analysis.plots import add_legend
from jaxrl_uncertainty.analysis.tables import write_csv
from jaxrl_uncertainty.core.errors import check_name


def run_script(main: Callable[..., None]) -> None:
    """Run `main` with its arguments as command-line options, and report bad input in one line."""
    ju.setup()
    try:
        typer.run(main)
    except (ju.InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def choose(kind: str, chosen: Sequence[str] | None, known: Collection[str]) -> list[str]:
    """The names given to an option, checked, or else all the known ones."""
    for name in chosen or ():
        check_name(kind, name, known)
    return [name for name in known if not chosen or name in chosen]


def plot_panels(sweeps: Sequence[xr.Dataset], metric: str) -> Figure:
    """One metric's curves, with a panel for each sweep."""
    figure = Figure(figsize=(2.5 + 4 * len(sweeps), 3.4), layout="constrained")
    for axes, results in zip(figure.subplots(1, len(sweeps), squeeze=False)[0], sweeps, strict=True):
        ju.plot_curve(axes, results, metric)
        axes.set_title(results.attrs["env"])
    add_legend(figure, axes)
    return figure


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
