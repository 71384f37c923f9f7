"""Labels, numbers and flags from a sheet's cells."""

import re
import unicodedata
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from .sheets import Sheet

# Excel writes these in the user's language.
TRUE = {"true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
FALSE = {"false", "f", "no", "n", "0", "falsch", "faux", "falso", "onwaar"}
LARGEST_REWARD = 1e15  # beyond it, squared returns overflow float32


class Labels(NamedTuple):
    codes: Int[np.ndarray, " row"]  # -1 where the cell is blank
    names: pd.Index


def distinct_labels(column: pd.Series) -> Labels:
    """Labels in natural order. Spaces around one do not count, and "NA" is a label like any other."""
    codes, distinct = pd.factorize(column)
    stripped = [_tidy(name) if isinstance(name, str) else name for name in distinct]
    names = pd.Index(sorted(set(stripped) - {None}, key=_natural_order), tupleize_cols=False)
    return Labels(np.append(names.get_indexer(pd.Index(stripped, tupleize_cols=False)), -1)[codes], names)


def read_labels(sheet: Sheet, column: str) -> Labels:
    labels = distinct_labels(sheet.cells[column])
    if (labels.codes < 0).any():
        hint = "" if sheet.path else "; pandas keeps a label such as NA only with keep_default_na=False"
        sheet.refuse(labels.codes < 0, column, f"is missing{hint}")
    spellings: dict[str, object] = {}
    for name in labels.names:
        if (first := spellings.setdefault(without_zero_decimals(name).casefold(), name)) != name:
            warnings.warn(
                f"{first!r} and {name!r} count as two {column}s, though they look alike", stacklevel=4
            )
            break
    return labels


def read_flags(sheet: Sheet, column: str) -> Bool[np.ndarray, " row"]:
    """Blank means false in a column that marks only the true rows."""
    codes, names = distinct_labels(sheet.cells[column])
    words = [without_zero_decimals(name).lower() for name in names]
    true, false = (np.array([word in known for word in words] + [False])[codes] for known in (TRUE, FALSE))
    if (bad := ~(true | false) & ((codes >= 0) | false.any())).any():
        sheet.refuse(bad, column, "must be TRUE, FALSE, 1 or 0, not {}")
    return true


def read_numbers(sheet: Sheet, column: str, decimal: str | None) -> Float[np.ndarray, " row"]:
    cells = sheet.cells[column]
    if pd.api.types.is_any_real_numeric_dtype(cells) or pd.api.types.is_bool_dtype(cells):
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        numbers = _parse_numbers(sheet, column, decimal)
    if (bad := ~(np.abs(numbers) <= LARGEST_REWARD)).any():
        cell = cells.iloc[bad.argmax()]
        if pd.isna(cell) is True or not str(cell).strip():
            sheet.refuse(bad, column, "is missing")
        too_large = np.isfinite(numbers[bad.argmax()])
        sheet.refuse(bad, column, f"{{}} is beyond {LARGEST_REWARD:g}" if too_large else "{} is not a number")
    return numbers


def without_zero_decimals(label: object) -> str:
    """pandas turns 1 into 1.0 in a column that has blanks."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(label))


def _parse_numbers(sheet: Sheet, column: str, decimal: str | None) -> Float[np.ndarray, " row"]:
    """One decimal mark holds for the whole column: the one under which most cells are numbers."""
    codes, distinct = pd.factorize(sheet.cells[column], use_na_sentinel=False)
    texts = pd.Series(distinct, dtype="str").fillna("").str.strip().str.replace("\N{MINUS SIGN}", "-")
    has_commas = texts.str.contains(",").any()
    # A point goes without saying, except between semicolons, where a comma does.
    if decimal or not (has_commas or sheet.separator == ";"):
        return _with_decimal(texts, decimal or ".")[codes]
    point, comma = (_with_decimal(texts, mark)[codes] for mark in ".,")
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    conventional = has_commas and sheet.separator == ";"
    if lead == 0 and not conventional and (differ := np.abs(point - comma) > 0).any():
        sheet.refuse(differ, column, "{} may have a decimal or a thousands mark; set decimal to '.' or ','")
    return point if lead > 0 else comma


def _with_decimal(texts: pd.Series, mark: str) -> Float[np.ndarray, " text"]:
    """NaN for text that is not a number. The other mark, or a space, may separate thousands."""
    group = "[,' \u2019\xa0\u202f]" if mark == "." else "[.' \u2019\xa0\u202f]"
    grouped = texts.str.fullmatch(rf"[+-]?[1-9]\d?\d?({group}\d\d\d)+([{mark}]\d*)?")
    plain = texts.str.fullmatch(rf"[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?")
    return (
        texts.str.replace(group, "", regex=True).str.replace(mark, ".").where(plain | grouped).to_numpy(float)
    )


def _tidy(label: str) -> str | None:
    return unicodedata.normalize("NFC", label.strip()) or None


def _natural_order(label: object) -> tuple[list, str]:
    """s2 before s10."""
    parts = re.split(r"(\d{1,18})", str(label))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], repr(label)
