"""The `report` command."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jaxrl_uncertainty as ju


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Folders that hold a results.nc.")],
    baseline: Annotated[
        str | None, Option(help="An agent to compare the others with, seed by seed.", metavar="LABEL")
    ] = None,
    iqm: Annotated[bool, Option("--iqm", help="Also show interquartile means.")] = False,
    out: Annotated[
        Path | None,
        Option(help="The folder to write to. By default a single writable DIR, or else results/report-N."),
    ] = None,
) -> None:
    """Merge saved results, and print and draw them again without rerunning."""
    import pandas as pd

    from ..core.errors import check_name
    from ..core.files import is_read_only
    from ..storage.folders import claim
    from ..storage.merging import load_each_task
    from ..storage.netcdf import RESULTS, write_results
    from .output import aggregate_files, destination, main_metrics, numbered_names, report_files, write_report

    merged = load_each_task(folders)

    def tabulate(function: Callable, datasets: list, **options: str) -> pd.DataFrame:
        return pd.concat(
            function(results.isel(step=-1), metrics=main_metrics(results), **options) for results in datasets
        )

    tables = {"summary": tabulate(ju.summarize, merged)}
    if iqm:
        tables["iqm"] = tabulate(ju.summarize, merged, statistic="iqm")
    if baseline is not None:
        check_name("baseline", baseline, {label: None for data in merged for label in data["agent"].values})
        compared = [results for results in merged if baseline in results["agent"].values]
        tables["differences"] = tabulate(ju.paired_differences, compared, baseline=baseline)
        tables["improvement"] = tabulate(ju.probability_of_improvement, compared, baseline=baseline)

    home = folders[0] if folders[0].is_dir() else folders[0].parent
    in_place = len(folders) == 1 and (out.resolve() == home.resolve() if out else not is_read_only(home))
    copies = {} if in_place else dict(zip(numbered_names(RESULTS, len(merged)), merged, strict=True))
    configurations = [json.loads(results.attrs["configuration"]) for results in merged]
    identity = configurations[0] if len(merged) == 1 else {"tasks": configurations}
    files = [*copies, *report_files(tables, len(merged))]
    files += aggregate_files(sum("env" in results.dims for results in merged))
    with claim(destination(home if in_place else out, "report", files), identity) as folder:
        for name, results in copies.items():
            write_results(results, folder / name)
        write_report(tables, merged, folder, baseline)
