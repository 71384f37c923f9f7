"""Tables as files that are safe to open in a spreadsheet."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core.files import replacing

FORMULA = r"\s*[=+@-]"
SIGNED_NUMBER = r"[+-]\d*\.?\d+(e[+-]\d+)?"  # such as -1, which is no formula


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write atomically, with an apostrophe before any text that a spreadsheet would run as a formula."""
    columns = [pa.array(x if x.dtype.kind in "iuf" else _without_formulas(x)) for _, x in table.items()]
    names = _without_formulas(table.columns.to_series()).tolist()
    with replacing(path) as file:  # Arrow writes numbers several times as fast as pandas
        pyarrow.csv.write_csv(pa.table(columns, names), file, pyarrow.csv.WriteOptions(eol="\r\n"))


def as_text(cells: pd.Series) -> pd.Series:
    """Each cell in full. pandas alone would abridge an array, and fail on bytes that are not UTF-8."""
    if cells.dtype == object:
        with np.printoptions(threshold=sys.maxsize, linewidth=sys.maxsize, floatmode="unique"):
            cells = cells.apply(str).mask(cells.isna())
    return cells.astype(str)


def _without_formulas(cells: pd.Series) -> pd.Series:
    text = as_text(cells)
    is_formula = text.str.match(FORMULA) & ~text.str.fullmatch(SIGNED_NUMBER)
    return text.mask(is_formula, "'" + text)
