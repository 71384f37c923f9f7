"""What commands print and write."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import xarray as xr
from rich.console import Console
from rich.table import Column, Table

from ..analysis import statistics
from ..analysis.plots import plot_report
from ..analysis.tables import write_csv
from ..core import Agent
from ..core.files import replacing
from ..storage.folders import Destination
from ..storage.trained import TrainedAgent

console = Console(markup=False, highlight=False, emoji=False)
AGENTS_FOLDER = "agents"
HEADINGS = {"summary": "mean", "iqm": "IQM", "differences": "difference", "improvement": "P(better)"}
ERRORS = ["bias", "abs_error"]


def destination(out: Path | None, command: str, files: Sequence[str]) -> Destination:
    """The folder given with --out, or else one such as results/run-3, which is never refused."""
    return Destination(out or Path("results", command), files, numbered=out is None)


def main_metrics(results: xr.Dataset) -> Sequence[str]:
    errors = [name for name in ERRORS if name in results and results[name].notnull().any()]
    return [*statistics.main_metrics(results), *errors]


def report_files(tables: Iterable[str], figures: int = 1) -> list[str]:
    return [*(f"{name}.csv" for name in tables), *numbered_names("report.png", figures)]


def numbered_names(first: str, count: int) -> list[str]:
    return [first, *(first.replace(".", f"-{number}.") for number in range(2, count + 1))]


def print_report(tables: Mapping[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        for _, rows in table.groupby("env", sort=False):
            print_summary(rows, HEADINGS[name])


def write_report(tables: Mapping[str, pd.DataFrame], datasets: Sequence[xr.Dataset], folder: Path) -> None:
    print_report(tables)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    for name, results in zip(numbered_names("report.png", len(datasets)), datasets, strict=True):
        with replacing(folder / name) as file:
            plot_report(results).savefig(file, format="png", dpi=150)
    console.print(f"Wrote results to {folder}", soft_wrap=True)


def write_agents(agents: Mapping[str, Agent], results: xr.Dataset, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for label, agent in agents.items():
        for seed in results["seed"].values:
            trained = TrainedAgent.from_results(agent, results.sel(agent=label, seed=seed))
            trained.save(folder / f"{quote(label, safe=' =,()')}-seed{seed}.npz")


def print_summary(summary: pd.DataFrame, heading: str = "mean") -> None:
    numbers = (Column(header, justify="right", no_wrap=True) for header in (heading, "95% interval", "runs"))
    table = Table(Column("agent", overflow="fold"), Column("metric", no_wrap=True), *numbers)
    table.title = ", ".join(summary["env"].unique())
    if "baseline" in summary:
        table.title += f", against {summary['baseline'].iloc[0]}"
    for row in summary[summary["runs"] > 0].itertuples():
        # Show two digits of the interval's width, and the mean to the same place.
        width = row.ci_high - row.ci_low
        style = f",.{max(0, 1 - math.floor(math.log10(width)))}f" if 0 < width < math.inf else ".5g"
        interval = (
            f"{row.ci_low:{style}} to {row.ci_high:{style}}"
            if row.ci_low <= row.ci_high
            else "-"
            if row.runs > 1
            else "needs 2 runs"
        )
        table.add_row(row.agent, row.metric, f"{row.mean:{style}}", interval, f"{row.runs:,}")
    console.print(table)
