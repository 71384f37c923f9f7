"""The `fit` and `estimate` commands."""

import hashlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jaxrl_uncertainty as ju

from . import options

SHOWN_ROWS = 20
AGENT_HELP = "An agent from `list`, or your own as module:name."

File = Annotated[
    Path, Argument(help="A table with a row for each trial: CSV, TSV, .xlsx, .parquet and so on.")
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="The log's name for action, reward, subject, reset, available, state, next_state, terminated or "
        "truncated. ROLE= says that no column has the role.",
    ),
]
Params = Annotated[
    list[str] | None,
    Option(
        "--param",
        "-p",
        metavar="NAME=VALUE",
        help="A parameter of the agent or its choice rule, such as noise_variance=10 or exploration=hybrid.",
    ),
]
Missed = Annotated[list[str] | None, Option(metavar="CODE", help="The action of a missed trial, such as -1.")]
Discount = Annotated[float, Option(help="The discount of returns.")]
Seed = Annotated[int, Option(help="For beliefs that draw random numbers, and for simulations.")]
Decimal = Annotated[str | None, Option(help="The rewards' decimal mark, where it is ambiguous.")]


def fit(
    file: File,
    agent: Annotated[
        str | None, Option(help=f"{AGENT_HELP} By default, bql in a bandit and else bcql.")
    ] = None,
    columns: Columns = None,
    params: Params = None,
    missed: Missed = None,
    discount: Discount = 0.95,
    hindsight: Annotated[
        bool, Option(help="Take values.csv from a second pass, with the prior centred on the whole log.")
    ] = True,
    seed: Seed = 0,
    decimal: Decimal = None,
    out: options.Out = None,
) -> None:
    """Replay a log through an agent's belief; write values.csv, trials.csv and returns.png."""
    outputs = ("values.csv", "trials.csv", "returns.png")
    settings = _settings(
        params, columns, missed, discount=discount, hindsight=hindsight, seed=seed, decimal=decimal
    )
    with _claim("fit", out, outputs, file, agent, settings) as folder:
        fitted = ju.fit(file, agent, progress=True, **settings)
        _write(folder, dict(zip(outputs, (fitted.values, fitted.trials, ju.plot_fit(fitted)), strict=True)))
    source = "in hindsight" if fitted.hindsight else "at the end of one pass"
    subjects = fitted.trials["subject"].nunique() if "subject" in fitted.trials else 1
    print(_counts(subjects, len(fitted.trials) - fitted.missed, fitted.missed))
    print(f"Values of {fitted.model}, {source}, at discount {settings['discount']:g}:")
    print(fitted.values.to_string(index=False, max_rows=SHOWN_ROWS, na_rep="-"))
    print(f"Wrote {', '.join(outputs)} to {folder}")


def estimate(
    file: File,
    agent: Annotated[str, Option(help=AGENT_HELP)] = "delta",
    columns: Columns = None,
    params: Params = None,
    free: Annotated[list[str] | None, Option(metavar="NAME", help="Another parameter to estimate.")] = None,
    bounds: Annotated[
        list[str] | None,
        Option(
            "--bounds", "--bound", metavar="NAME=LOW,HIGH", help="A parameter to estimate, and its range."
        ),
    ] = None,
    hierarchical: Annotated[bool, Option("--hierarchical", help="Fit a group prior too.")] = False,
    starts: Annotated[int | None, Option(help="Searches for each subject.")] = None,
    trials: Annotated[bool, Option("--trials", help="Also write trials.csv, at the estimates.")] = False,
    plot: Annotated[bool, Option("--plot", help="Also write estimates.png.")] = False,
    recover: Annotated[
        bool, Option("--recover", help="Also simulate the subjects, and estimate their parameters again.")
    ] = False,
    missed: Missed = None,
    discount: Discount = 0.95,
    seed: Seed = 0,
    decimal: Decimal = None,
    out: options.Out = None,
) -> None:
    """Estimate each subject's parameters; write subjects.csv and group.csv."""
    outputs = ["subjects.csv", "group.csv", *["estimates.png"] * plot, *["trials.csv"] * trials]
    outputs += ["simulated.csv", "recovery.csv", "recovery.png"] * recover
    settings = _settings(params, columns, missed, discount=discount, seed=seed, decimal=decimal)
    settings |= {"free": free or [], "bounds": _pairs(bounds), "hierarchical": hierarchical, "starts": starts}
    with _claim("estimate", out, outputs, file, agent, settings) as folder:
        found = ju.estimate(file, agent, progress=True, **settings)
        results: list[Any] = [found.subjects, found.group, *([ju.plot_estimate(found)] if plot else [])]
        results += [found.trials] if trials else []
        if recover:
            recovered = found.recover(seed, progress=True)
            results += [found.simulate(seed), recovered, ju.plot_recovery(recovered)]
        _write(folder, dict(zip(outputs, results, strict=True)))
    table = found.subjects
    print(_counts(len(table), table["trials"].sum(), table["missed"].sum()))
    print(found)
    print(f"Wrote {', '.join(outputs)} to {folder}")


def _settings(
    params: list[str] | None, columns: list[str] | None, missed: list[str] | None, **others: Any
) -> dict[str, Any]:
    roles: dict[str, list[str]] = {}
    for column in columns or []:
        role, equals, name = column.partition("=")
        if not equals:
            raise ju.InputError(f"write a column as ROLE=NAME, not {column!r}")
        roles.setdefault(role.strip().replace("-", "_"), []).extend([name] if name else [])
    # Absent options stay out of a folder's record, which then still matches a fit that had none.
    reading = ({"columns": roles} if roles else {}) | ({"missed": [x for x in missed if x]} if missed else {})
    return others | reading | _pairs(params)


def _pairs(settings: list[str] | None) -> dict[str, Any]:
    from .building import parse_setting

    pairs: dict[str, Any] = {}
    for key, value in map(parse_setting, settings or []):
        if (name := key.rpartition(".")[2]) in pairs:
            raise ju.InputError(f"{name} is set twice; fit each value on its own")
        pairs[name] = tuple(value.split(",")) if isinstance(value, str) and "," in value else value
    return pairs


def _claim(
    command: str, out: Path | None, outputs: Any, file: Path, agent: str | None, settings: dict[str, Any]
) -> AbstractContextManager[Path]:
    from ..storage.descriptions import describe
    from ..storage.folders import Destination, claim

    ju.setup()
    with file.open("rb") as log:
        configuration = {"log": hashlib.file_digest(log, "sha256").hexdigest(), "agent": agent}
    # Not through `output`, whose imports would add a tenth to a short command.
    destination = Destination(out or Path("results", command), outputs, numbered=out is None)
    return claim(destination, configuration | describe(settings))


def _write(folder: Path, results: dict[str, Any]) -> None:
    from ..analysis.tables import write_csv
    from ..core.files import replacing

    for name, result in results.items():
        if name.endswith(".csv"):
            write_csv(result, folder / name)
        else:
            with replacing(folder / name) as png:
                result.savefig(png, format="png", dpi=150)


def _counts(subjects: int, trials: int, missed: int) -> str:
    skipped = f"; {missed:,} missed trials were skipped" if missed else ""
    return f"{subjects:,} subject{'s' * (subjects != 1)}, {trials:,} trials{skipped}."
