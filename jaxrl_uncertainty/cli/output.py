"""What commands print and write."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import xarray as xr
from rich.console import Console
from rich.table import Column, Table

from ..analysis import statistics
from ..analysis.plots import plot_aggregate, plot_report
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
    asked_for = [x for x in (*ERRORS, "greedy_return") if x in results and results[x].notnull().any()]
    return [*statistics.main_metrics(results), *asked_for]


def report_files(tables: Iterable[str], figures: int = 1) -> list[str]:
    return [*(f"{name}.csv" for name in tables), *numbered_names("report.png", figures)]


def aggregate_files(suites: int) -> list[str]:
    """Those for this many sweeps over several environments."""
    return ["aggregate.csv", *numbered_names("aggregate.png", suites)] if suites else []


def numbered_names(first: str, count: int) -> list[str]:
    return [first, *(first.replace(".", f"-{number}.") for number in range(2, count + 1))]


def print_report(
    tables: Mapping[str, pd.DataFrame], datasets: Sequence[xr.Dataset], baseline: str | None = None
) -> list[pd.DataFrame]:
    """The tables, and then each aggregate across environments, which it returns."""
    for name, table in tables.items():
        for _, rows in table.groupby("env", sort=False):
            print_summary(rows, HEADINGS[name])
    aggregates = []
    for results in _suites(datasets):
        rival = baseline if baseline in results["agent"].values and results.sizes["agent"] > 1 else None
        aggregates.append(statistics.aggregate(results, baseline=rival))
        print_summary(aggregates[-1], "geometric mean" if rival is None else "ratio")
    return aggregates


def write_report(
    tables: Mapping[str, pd.DataFrame],
    datasets: Sequence[xr.Dataset],
    folder: Path,
    baseline: str | None = None,
) -> None:
    aggregates = print_report(tables, datasets, baseline)
    for name, table in {**tables, **({"aggregate": pd.concat(aggregates)} if aggregates else {})}.items():
        write_csv(table, folder / f"{name}.csv")
    for first, plot, drawn in (
        ("report.png", plot_report, datasets),
        ("aggregate.png", plot_aggregate, _suites(datasets)),
    ):
        for name, results in zip(numbered_names(first, len(drawn)), drawn, strict=False):
            with replacing(folder / name) as file:
                plot(results).savefig(file, format="png", dpi=150)
    console.print(f"Wrote results to {folder}", soft_wrap=True)


def _suites(datasets: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """Those whose regret can be aggregated across environments."""
    return [x for x in datasets if "env" in x.dims and statistics.comparable_envs(x, "regret")]


def write_agents(agents: Mapping[str, Mapping[str, Agent]], results: xr.Dataset, folder: Path) -> None:
    """`agents` has each environment's. With several, a file's name starts with its environment."""
    folder.mkdir(exist_ok=True)
    for env, runs in zip(agents, statistics.each_env(results), strict=True):
        for (label, agent), seed in itertools.product(agents[env].items(), runs["seed"].values):
            trained = TrainedAgent.from_results(agent, runs.sel(agent=label, seed=seed))
            name = f"{env}-{label}" if len(agents) > 1 else label
            trained.save(folder / f"{quote(name, safe=' =,()')}-seed{seed}.npz")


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
