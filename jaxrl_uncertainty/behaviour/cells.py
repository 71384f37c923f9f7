"""Labels, numbers and flags from a sheet's cells."""

import dataclasses
import re
import unicodedata
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ..analysis.tables import as_text
from ..core import InputError
from .sheets import Sheet

# Excel writes these in the user's language.
TRUE = {"true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
FALSE = {"false", "f", "no", "n", "0", "falsch", "faux", "falso", "onwaar"}
NOT_AVAILABLE = {"", "na", "nan", "n/a", "#n/a", "<na>", "null"}
WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,14}")
LARGEST_REWARD = 1e15  # beyond it, squared returns overflow float32


class Labels(NamedTuple):
    codes: Int[np.ndarray, " row"]  # -1 where the cell is blank
    names: pd.Index


def distinct_labels(column: pd.Series, numbers: bool = False) -> Labels:
    """Labels in natural order. Spaces around one do not count, and "NA" is a label like any other.

    If all are whole numbers they become integers: always from floats, and with `numbers` from text too.
    """
    codes, distinct = pd.factorize(column)
    labels = [_tidy(name) if isinstance(name, str) else name for name in distinct]
    texts = {label: without_zero_decimals(label) for label in labels if label is not None}
    if (numbers or column.dtype.kind == "f") and all(map(WHOLE_NUMBER.fullmatch, texts.values())):
        labels = [label if label is None else int(texts[label]) for label in labels]
    names = sorted(set(labels) - {None}, key=_natural_order)
    values = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
    names = [names[at] for at in np.argsort(values, kind="stable")] if values.notna().all() else names
    code_of = {name: code for code, name in enumerate(names)}
    found = np.array([code_of.get(label, -1) for label in labels] + [-1])
    return Labels(found[codes], pd.Index(names, tupleize_cols=False))


def read_labels(sheet: Sheet, column: Any, role: str) -> Labels:
    """Labels that look alike draw a warning. Subjects' and actions' are refused, but for single letters."""
    labels = distinct_labels(sheet.cells[column], numbers=sheet.path is not None)
    if (labels.codes < 0).any():
        hint = "" if sheet.path else "; pandas keeps a label such as NA only with keep_default_na=False"
        sheet.refuse(labels.codes < 0, column, f"is missing{hint}")
    spellings: dict[str, object] = {}
    for name in labels.names:
        if (first := spellings.setdefault(spelling(name), name)) != name:
            if role in ("subject", "action") and len(str(name)) > 1:
                rarer = min(
                    map(labels.names.get_loc, (first, name)), key=np.bincount(labels.codes).__getitem__
                )
                sheet.refuse(
                    labels.codes == rarer, column, f"is spelt both {first!r} and {name!r}; choose one"
                )
            warnings.warn(
                f"{first!r} and {name!r} count as two {column}s, though they look alike", stacklevel=4
            )
            break
    if role != "state":
        _warn_of_stray_text(sheet, column, labels)
    return labels


def _warn_of_stray_text(sheet: Sheet, column: Any, labels: Labels) -> None:
    """Among numbers, an NA or a lone word is a slip that would pass for another subject, block or action."""
    numbers = pd.to_numeric(labels.names.astype(str), errors="coerce").to_numpy(float)
    strays = np.flatnonzero(~np.isfinite(numbers))
    if len(strays) == 1 < len(labels.names):
        name, rows = labels.names[strays[0]], np.flatnonzero(labels.codes == strays[0])
        if len(rows) == 1 < len(labels.codes) - 1 or spelling(name) in NOT_AVAILABLE:
            problem = f"{column} is {name!r} among numbers, and is taken for another label"
            warnings.warn(f"{sheet.place(rows[0])}: {problem}", stacklevel=5)


def read_flags(sheet: Sheet, column: Any) -> Bool[np.ndarray, " row"]:
    """Blank means false in a column that marks only the true rows."""
    codes, names = distinct_labels(sheet.cells[column])
    words = [without_zero_decimals(name).lower() for name in names]
    true, false = (np.array([word in known for word in words] + [False])[codes] for known in (TRUE, FALSE))
    if (bad := ~(true | false) & ((codes >= 0) | false.any())).any():
        sheet.refuse(bad, column, "must be TRUE, FALSE, 1 or 0, not {}")
    return true


def read_numbers(sheet: Sheet, column: Any, decimal: str | None) -> Float[np.ndarray, " row"]:
    cells = sheet.cells[column]
    if pd.api.types.is_any_real_numeric_dtype(cells) or pd.api.types.is_bool_dtype(cells):
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        numbers = _parse_numbers(sheet, column, decimal)
    if (bad := ~(np.abs(numbers) <= LARGEST_REWARD)).any():
        cell = cells.iloc[bad.argmax()]
        if pd.isna(cell) is True or spelling(cell) in NOT_AVAILABLE:
            sheet.refuse(bad, column, "is missing; if the trial was missed, give its action as missed")
        too_large = np.isfinite(numbers[bad.argmax()])
        sheet.refuse(bad, column, f"{{}} is beyond {LARGEST_REWARD:g}" if too_large else "{} is not a number")
    return numbers


def typed(sheet: Sheet, decimal: str | None, rewards: list[Any]) -> pd.DataFrame:
    """A file's cells as numbers, in the columns that hold nothing else. A label such as 007 stays text."""
    if sheet.path is None:
        return sheet.cells.copy(deep=False)
    columns = [
        _typed_text(sheet, cells, decimal, name in rewards) if cells.dtype.kind == "O" else cells
        for name, cells in sheet.cells.reset_index(drop=True).items()
    ]
    return pd.concat(columns, axis=1)


def _typed_text(sheet: Sheet, cells: pd.Series, decimal: str | None, is_reward: bool) -> pd.Series:
    codes, distinct = pd.factorize(as_text(cells).fillna(""))
    texts = pd.Series(distinct).str.strip()
    blank = texts.str.lower().isin(NOT_AVAILABLE)
    own = dataclasses.replace(sheet, cells=texts.mask(blank, "0").to_frame("cell"))
    try:
        numbers = pd.Series(_parse_numbers(own, "cell", decimal))
    except InputError:  # the decimal mark is ambiguous
        numbers = pd.Series(np.nan, texts.index)
    is_label = numbers.isna() | texts.str.match(r"0\d") | (numbers.abs() > LARGEST_REWARD) | blank.all()
    if is_reward or not is_label.any():
        texts = numbers.mask(blank) if blank.any() or (numbers % 1).any(skipna=False) else numbers.astype(int)
    return texts.take(codes).reset_index(drop=True).rename(cells.name)


def spelling(label: object) -> str:
    """What is left of a label without its letter case, outer spaces, last full stop and zero decimals."""
    return (
        without_zero_decimals(unicodedata.normalize("NFKC", str(label)).strip()).casefold().removesuffix(".")
    )


def without_zero_decimals(label: object) -> str:
    """pandas turns 1 into 1.0 in a column that has blanks."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", str(label))


def _parse_numbers(sheet: Sheet, column: Any, decimal: str | None) -> Float[np.ndarray, " row"]:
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
    """Digits are the same in any width."""
    label = label.strip()
    return unicodedata.normalize("NFKC" if label.isdecimal() else "NFC", label) or None


def _natural_order(label: object) -> tuple[list, str]:
    """s2 before s10."""
    parts = re.split(r"(\d{1,18})", str(label))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], repr(label)
