"""Tables as files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core.files import replacing

FORMULA = r"\s*[=+@-]"
SIGNED_NUMBER = r"[+-]\d*\.?\d+(e[+-]\d+)?"  # such as -1, which is no formula


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write atomically, with an apostrophe before any text that a spreadsheet would run as a formula."""
    columns = [pa.array(x if x.dtype.kind in "iuf" else _as_text(x)) for _, x in table.items()]
    names = _as_text(table.columns.to_series()).tolist()
    with replacing(path) as file:  # Arrow writes numbers ten times as fast as pandas
        pyarrow.csv.write_csv(pa.table(columns, names), file, pyarrow.csv.WriteOptions(eol="\r\n"))


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("string")
    is_formula = text.str.match(FORMULA, na=False) & ~text.str.fullmatch(SIGNED_NUMBER, na=False)
    return text.mask(is_formula, "'" + text)
