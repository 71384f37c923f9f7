"""What commands print and write."""

import math
from pathlib import Path

import pandas as pd
import xarray as xr
from rich.console import Console
from rich.table import Column, Table

from ..analysis.plots import plot_report
from ..analysis.statistics import summarize
from ..analysis.tables import write_csv

console = Console(markup=False, highlight=False, emoji=False)


def write_report(results: xr.Dataset, out: Path) -> None:
    solved = results["regret"].notnull().any()
    summary = summarize(results) if solved else summarize(results, ["total_reward", "late_return"])
    print_summary(summary)
    write_csv(summary, out / "summary.csv")
    plot_report(results).savefig(out / "report.png", dpi=150)
    console.print(f"Wrote results to {out}", soft_wrap=True)


def print_summary(summary: pd.DataFrame) -> None:
    numbers = (Column(header, justify="right", no_wrap=True) for header in ("mean", "95% interval", "runs"))
    table = Table(Column("agent", overflow="fold"), Column("metric", no_wrap=True), *numbers)
    table.title = ", ".join(summary["env"].unique())
    for row in summary[summary["runs"] > 0].itertuples():
        # Show two digits of the interval's width, and the mean to the same place.
        width = row.ci_high - row.ci_low
        style = f",.{max(0, 1 - math.floor(math.log10(width)))}f" if width > 0 else ".5g"
        interval = f"{row.ci_low:{style}} to {row.ci_high:{style}}" if width >= 0 else "needs 2 runs"
        table.add_row(row.agent, row.metric, f"{row.mean:{style}}", interval, f"{row.runs:,}")
    console.print(table)
