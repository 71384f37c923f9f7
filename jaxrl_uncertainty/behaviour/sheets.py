"""A table of cells from a file, through pandas' reader for its suffix."""

import csv
import dataclasses
import functools
import io
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow.feather
from pandas.io.common import get_handle

from ..core import InputError

_read_json = functools.partial(pd.read_json, dtype=False, precise_float=True)
READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    # Whole numbers beside a blank would otherwise become floats, and long ones lose their last digits.
    ".parquet": functools.partial(pd.read_parquet, to_pandas_kwargs={"integer_object_nulls": True}),
    ".feather": lambda path: pyarrow.feather.read_table(path).to_pandas(integer_object_nulls=True),
    ".dta": pd.read_stata,
    ".json": _read_json,
    ".jsonl": functools.partial(_read_json, lines=True),
}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # in order of preference
SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 100
MAX_ROWS = 5_000_000
MAX_BYTES = 10**9


@dataclasses.dataclass(frozen=True)
class Sheet:
    """Cells as they were given. For a file, the index holds each row's line."""

    cells: pd.DataFrame
    path: Path | None = None
    separator: str = ","

    def place(self, row: int | np.integer) -> str:
        return f"{self.path}, line {self.cells.index[row]}" if self.path else f"row {self.cells.index[row]}"

    def refuse(self, bad: np.ndarray, column: Any, problem: str) -> NoReturn:
        """Report the first bad cell of a column. `problem` may show it as {}."""
        first, others = bad.argmax(), bad.sum() - 1
        cell = repr(str(self.cells[column].iloc[first])[:40])
        more = f" (and {others:,} more)" if others else ""
        raise InputError(f"{self.place(first)}{more}: {column} {problem.replace('{}', cell)}")


def letters(name: Any) -> str:
    """Case, spaces and punctuation do not matter in a header: R writes "Next state" as Next.state."""
    return re.sub(r"[\s_.#-]", "", str(name).lower())


def read_sheet(path: Path, expected: Collection[str]) -> Sheet:
    """The rows below the line that holds most of the `expected` names, which are given as their `letters`."""
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    suffix = path.suffix.lower()
    try:
        if suffix in READERS:
            frame = READERS[suffix](path)
            frame = frame.reset_index(drop=frame.index.names == [None])
            return Sheet(frame.set_axis(np.arange(len(frame)) + 1), path)
        return _read_workbook(path, expected) if suffix in WORKBOOKS else _read_text(path, expected)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{path} needs another package, or to be saved as .xlsx or CSV: {error}") from error
    except Exception as error:  # each reader has errors of its own
        raise InputError(f"{path} is not a well-formed table: {' '.join(str(error).split())}") from error


def _read_workbook(path: Path, expected: Collection[str]) -> Sheet:
    pages = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    found = {
        (name, line): _known(cells, expected)
        for name, page in pages.items()
        for line, cells in enumerate(page.head(MAX_TITLE_LINES + 1).to_numpy())
    }
    name, line = max(found, key=found.__getitem__)
    if len({page for (page, _), known in found.items() if known == found[name, line] > 0}) > 1:
        raise InputError(f"{path} has trials on several sheets; put them on one, with a subject column")
    rows = pages[name][line + 1 :].set_axis(pages[name].iloc[line].tolist(), axis=1)
    return Sheet(rows.set_axis(rows.index + 1)[(rows != "").any(axis=1).to_numpy()], path)


def _read_text(path: Path, expected: Collection[str]) -> Sheet:
    with get_handle(path, "rb", compression="infer", is_text=False) as file:
        data = file.handle.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES or data.count(b"\n") > MAX_ROWS + MAX_TITLE_LINES:
        raise _too_large(path)
    if not (readings := charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1)):
        raise InputError(f"{path} is not text; save it as CSV, or as one of {', '.join(READERS)}, .xlsx")
    text = str(min(readings, key=lambda reading: ENCODINGS.index(reading.encoding)))
    lines = re.sub("\r+\n|\r", "\n", text.removeprefix("\ufeff")).split("\n", MAX_TITLE_LINES + 1)
    headers = {
        (line, separator): next(csv.reader([lines[line]], delimiter=separator, skipinitialspace=True))
        for line in range(min(len(lines), MAX_TITLE_LINES + 1))
        for separator in SEPARATORS
    }
    (line, separator), names = max(headers.items(), key=lambda item: _known(item[1], expected))
    # Blank lines stand in for the title and header, so that the parser counts lines as the user does.
    body = "\n" * (line + 1) + "\n".join(lines[line + 1 :])
    rows = _read_rows(body if _known(names, expected) else "\n", separator, len(names), path)
    sheet = Sheet(rows.set_axis(names, axis=1).fillna(""), path, separator)
    # People leave out a last cell such as a note, so only a cell that matters, or a lone last line, counts.
    absent = rows.isna().to_numpy()
    short = absent[:, [letters(name) in expected for name in names]].any(1)
    short[-1:] |= absent[-1:].any() and not absent[:-1].any()
    if short.any():
        raise InputError(f"{path}, line {rows.index[short.argmax()]}: fewer cells than the header")
    return sheet


def _read_rows(body: str, separator: str, width: int, path: Path) -> pd.DataFrame:
    """The rows with any cells, indexed by line."""
    # Only the slower engine tells an absent cell from a blank one.
    is_full = '"' not in body and body.count(separator) == (width - 1) * (body.strip("\n").count("\n") + 1)
    options = {
        "engine": "c" if is_full else "python",
        "dtype": object,
        "na_filter": False,
        "skip_blank_lines": False,
        "skipinitialspace": True,
    }
    rows = pd.read_csv(io.StringIO(body), sep=separator, names=range(width + 1), **options)
    rows.index += 1
    if body.count("\n") > len(rows):  # some quoted cells hold line breaks
        breaks = rows.fillna("").apply(lambda column: column.str.count("\n")).sum(axis=1)
        rows.index += (breaks.cumsum() - breaks).to_numpy()
    rows = rows[rows.to_numpy().astype(bool).any(1)]
    if (too_long := rows[width].astype(bool)).any():
        if len(rows) > 1 and rows[0].tolist() == list(map(str, range(1, len(rows) + 1))):
            return rows.iloc[:, 1:]  # R gives row numbers no heading
        raise InputError(
            f"{path}, line {too_long.idxmax()}: more cells than the header's {width}; "
            f"put quotes around a cell that holds {separator!r}, and name every column"
        )
    return rows.iloc[:, :width]


def _known(names: Collection[Any], expected: Collection[str]) -> int:
    return len({letters(name) for name in names} & set(expected))


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_BYTES / 1e9:g} GB; split it")
