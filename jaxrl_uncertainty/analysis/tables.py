"""Tables as files that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.files import replacing

FORMULA = re.compile(r"(?![+-]\d*\.?\d+\Z)\s*[=+@-]")  # a plain number such as -1 is no formula


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write atomically, with an apostrophe before any text that a spreadsheet would run as a formula."""
    labels = table.select_dtypes(["object", "string", "category"])
    table = table.copy(deep=False)
    for name, column in labels.items():
        table[name] = column.astype("category").map(_as_text, na_action="ignore")
    with replacing(path) as file:
        # CSV's standard line ending also has a label quoted if it holds either character.
        table.rename(columns=_as_text).to_csv(file, index=False, lineterminator="\r\n")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
