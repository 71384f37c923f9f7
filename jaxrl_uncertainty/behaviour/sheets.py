"""A log's columns, from a DataFrame or from a text file as Excel, R or pandas saves it."""

import csv
import dataclasses
import difflib
import io
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from ..core import InputError

REQUIRED = ("state", "action", "reward", "next_state")
OPTIONAL = ("terminated", "truncated", "subject")
# Ignoring one of these would give wrong values, and taking it for the real thing would be a guess.
LOOKALIKES = {
    "terminated": ("terminated", "terminal", "isterminal", "done", "isdone"),
    "truncated": ("truncated", "timeout"),
    "subject": ("subjectid", "subject", "subj", "subjid", "participant", "participantid"),
}
SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 100
MAX_ROWS = 5_000_000
MAX_BYTES = 10**9


@dataclasses.dataclass(frozen=True)
class Sheet:
    """The known columns, under their standard names, with cells as they were given."""

    cells: pd.DataFrame
    path: Path | None = None  # for a file, the index holds each row's line
    separator: str = ","

    def refuse(self, bad: np.ndarray, column: str, problem: str) -> NoReturn:
        """Report the first bad cell of a column. `problem` may show it as {}."""
        first, others = bad.argmax(), bad.sum() - 1
        place = f"{self.path}, line" if self.path else "row"
        cell = repr(str(self.cells[column].iloc[first])[:40])
        more = f" (and {others:,} more)" if others else ""
        raise InputError(f"{place} {self.cells.index[first]}{more}: {column} {problem.format(cell)}")


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    _check_rows(len(frame))
    in_index = [name for name in frame.index.names if _standard_name(name) and name not in frame.columns]
    columns = [frame.iloc[:, position] for position in range(frame.shape[1])]
    columns += [frame.index.get_level_values(name) for name in in_index]
    positions = _find_columns([column.name for column in columns], "the log")
    return Sheet(pd.DataFrame({name: columns[at].array for name, at in positions.items()}, frame.index))


def file_sheet(path: Path) -> Sheet:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB; drop columns or split it")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    _check_rows(text.count("\n") - MAX_TITLE_LINES - 1)
    try:
        header = _find_header(text)
        positions = _find_columns(header.names, str(path))
        rows = _read_rows(text, header, path)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a well-formed table: {str(error).strip()}") from None
    return Sheet(rows[list(positions.values())].set_axis(list(positions), axis=1), path, header.separator)


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"the log is over the limit of {MAX_ROWS:,} rows; fit fewer subjects at a time")


def _find_header(text: str) -> Header:
    """The first line, and the separator, that yield the most known names."""
    lines = itertools.islice(io.StringIO(text[: 10**6]), MAX_TITLE_LINES + 1)
    candidates = [
        Header(number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
    ]
    return max(
        candidates,
        key=lambda header: len(set(map(_standard_name, header.names)) - {None}),
        default=Header(1, ",", []),
    )


def _read_rows(text: str, header: Header, path: Path) -> pd.DataFrame:
    """The rows below the header that are not empty, indexed by line, with columns by position."""
    width = len(header.names)
    # Blank lines stand in for the title and header, so that the parser counts lines as the user does.
    body = "\n" * header.line + "".join(text.split("\n", header.line)[header.line :])
    rows = pd.read_csv(
        io.BytesIO(body.encode()),
        sep=header.separator,
        names=range(width + 1),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    rows.index += 1
    if body.count("\n") > len(rows):  # some quoted cells hold line breaks
        breaks = rows.apply(lambda column: column.str.count("\n")).sum(axis=1)
        rows.index += (breaks.cumsum() - breaks).to_numpy()
    rows = rows[(rows != "").any(axis=1)]
    too_long = rows[width] != ""
    if too_long.any():
        if len(rows) > 1 and rows[0].tolist() == list(map(str, range(1, len(rows) + 1))):
            return rows.iloc[:, 1:].set_axis(range(width), axis=1)  # R gives row numbers no heading
        raise InputError(
            f"{path}, line {too_long.idxmax()}: more cells than the header's {width}; "
            f"put quotes around a cell that holds {header.separator!r}, and name every column"
        )
    return rows


def _find_columns(names: list[Any], source: str) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, standard in enumerate(map(_standard_name, names)):
        if standard and positions.setdefault(standard, position) != position:
            raise InputError(f"{source} has two columns named {standard}; rename one")
    if missing := [name for name in REQUIRED if name not in positions]:
        raise InputError(
            f"{source} has no column named {' or '.join(missing)}; it needs {', '.join(REQUIRED)}, "
            f"and its header has {_listed(names)}"
        )
    for name, optional in itertools.product(names, OPTIONAL):
        resembles = difflib.get_close_matches(_letters(name), LOOKALIKES[optional], cutoff=0.88)
        if resembles and optional not in positions and not _standard_name(name):
            raise InputError(
                f"{source} has a column {name!r} but none named {optional}; "
                f"rename it to {optional} if it is that, or else remove it"
            )
    return positions


def _standard_name(name: Any) -> str | None:
    """Case, spaces and punctuation do not matter: R writes "Next state" as Next.state."""
    return {_letters(known): known for known in REQUIRED + OPTIONAL}.get(_letters(name))


def _letters(name: Any) -> str:
    return re.sub(r"[\s_.#-]", "", str(name).lower())


def _listed(names: Iterable[Any]) -> str:
    return ", ".join(repr(str(name)[:30]) for name in itertools.islice(names, 12)) or "nothing"
