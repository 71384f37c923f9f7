"""Logged experience as arrays."""

import dataclasses
import difflib
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ..core import InputError
from ..core.errors import check_name
from .cells import Labels, distinct_labels, read_flags, read_labels, read_numbers, without_zero_decimals
from .sheets import MAX_ROWS, Sheet, letters, read_sheet

MAX_SUBJECTS = 100_000
REQUIRED = ("state", "action", "reward", "next_state")
ROLES = {letters(role): role for role in (*REQUIRED, "terminated", "truncated", "subject")}
# Ignoring one of these would give wrong values, and taking it for the real thing would be a guess.
LOOKALIKES = {
    "terminated": ("terminated", "terminal", "isterminal", "done", "isdone"),
    "truncated": ("truncated", "timeout"),
    "subject": ("subjectid", "subject", "subj", "subjid", "participant", "participantid"),
}


@dataclasses.dataclass(frozen=True)
class Log:
    """Rows grouped by subject, each subject's in their given order."""

    subject: Int[np.ndarray, " row"]
    state: Int[np.ndarray, " row"]
    action: Int[np.ndarray, " row"]
    reward: Float[np.ndarray, " row"]
    next_state: Int[np.ndarray, " row"]  # len(states) for a state in which the log never acts
    terminated: Bool[np.ndarray, " row"]
    truncated: Bool[np.ndarray, " row"]
    position: Int[np.ndarray, " row"]  # where the row stood in the log as given
    index: pd.Index  # of the log as given
    subjects: pd.Index | None
    states: pd.Index
    actions: pd.Index

    @property
    def trial(self) -> Int[np.ndarray, " row"]:
        """Each row's number among its subject's, from 0."""
        return rank_within(self.subject)

    def label(self, subject: np.ndarray, state: np.ndarray, action: np.ndarray) -> pd.DataFrame:
        """The first columns of every table that `fit` returns."""
        named = {"subject": self.subjects, "state": self.states, "action": self.actions}
        codes = {"subject": subject, "state": state, "action": action}
        return pd.DataFrame(
            {key: names.take(codes[key]) for key, names in named.items() if names is not None}
        )


def rank_within(group: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Each item's position in its group, for sorted groups."""
    return np.arange(len(group)) - np.searchsorted(group, group)


def read_log(source: pd.DataFrame | str | os.PathLike, decimal: str | None = None) -> Log:
    if decimal is not None:
        check_name("decimal mark", decimal, ".,")
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError(f"the log must be a DataFrame or a file's path, not {type(source).__name__}")
    sheet = _by_role(Sheet(source) if isinstance(source, pd.DataFrame) else read_sheet(Path(source), ROLES))
    if (rows := len(sheet.cells)) > MAX_ROWS:
        raise InputError(f"the log is over the limit of {MAX_ROWS:,} rows; fit fewer subjects at a time")
    if not rows:
        raise InputError(f"{sheet.path or 'the log'} has no rows")
    state, action = read_labels(sheet, "state"), read_labels(sheet, "action")
    reward = read_numbers(sheet, "reward", decimal)
    subject, subjects = (
        read_labels(sheet, "subject") if "subject" in sheet.cells else (np.zeros(rows, int), None)
    )
    if subject.max() >= MAX_SUBJECTS:
        raise InputError(f"the log is over the limit of {MAX_SUBJECTS:,} subjects; fit fewer at a time")
    truncated = read_flags(sheet, "truncated") if "truncated" in sheet.cells else np.zeros(rows, bool)
    next_state, terminated = _read_successors(sheet, state, subject, truncated)
    order = np.argsort(subject, kind="stable")
    columns = (subject, state.codes, action.codes, reward, next_state, terminated, truncated)
    index = pd.RangeIndex(rows) if sheet.path else sheet.cells.index
    return Log(*(column[order] for column in columns), order, index, subjects, state.names, action.names)  # type: ignore[call-arg]


def _by_role(sheet: Sheet) -> Sheet:
    given, source = sheet.cells, sheet.path or "the log"
    cells = given.reset_index([name for name in given.index.names if name and name not in given])
    cells = cells.set_axis(given.index).rename(columns=lambda name: ROLES.get(letters(name), name))
    for role in ROLES.values():
        if list(cells).count(role) > 1:
            raise InputError(f"{source} has two columns named {role}; rename one")
        if role in REQUIRED and role not in cells:
            raise InputError(f"{source} has no column named {role}; its header has {_some(list(given))}")
        alike = [
            x for x in cells if difflib.get_close_matches(letters(x), LOOKALIKES.get(role, ()), cutoff=0.88)
        ]
        if alike and role not in cells:
            raise InputError(f"{source} has a column {alike[0]!r} but none named {role}; rename or remove it")
    return dataclasses.replace(sheet, cells=cells)


def _read_successors(
    sheet: Sheet, state: Labels, subject: np.ndarray, truncated: np.ndarray
) -> tuple[Int[np.ndarray, " row"], Bool[np.ndarray, " row"]]:
    """Each row's next state, and whether the row ends its episode."""
    codes, names = distinct_labels(sheet.cells["next_state"])
    known = {
        spell(name): code for spell in (without_zero_decimals, str) for code, name in enumerate(state.names)
    }
    elsewhere = len(state.names)
    found = [known.get(str(name), known.get(without_zero_decimals(name), elsewhere)) for name in names]
    next_state, blank = np.array([*found, elsewhere])[codes], codes < 0
    if "terminated" in sheet.cells:
        terminated = read_flags(sheet, "terminated")
    else:
        # A state that leads nowhere is an ending, unless the log just stops the one time it gets there.
        last_row = ~pd.Series(subject).duplicated(keep="last").to_numpy()
        cut_short = last_row & ~blank & (np.bincount(codes + 1)[codes + 1] == 1)
        terminated = (next_state == elsewhere) & ~truncated & ~cut_short
        if endings := names[np.unique(codes[terminated & ~blank])].tolist():
            warnings.warn(
                f"the log has no terminated column, so reaching a state in which it never acts ends an "
                f"episode: {_some(endings)}",
                stacklevel=4,
            )
    if (blank & ~terminated).any():
        sheet.refuse(blank & ~terminated, "next_state", "is missing, which only a terminated row allows")
    if unknown := names[np.unique(codes[(next_state == elsewhere) & ~terminated])].tolist():
        warnings.warn(
            f"the log goes on to {_some(unknown)} but never acts there, so that part of the return is a "
            f"guess; mark such rows as terminated if they end an episode",
            stacklevel=4,
        )
    return np.where(terminated, state.codes, next_state), terminated


def _some(labels: list) -> str:
    return ", ".join(map(repr, labels[:3])) + (f" and {len(labels) - 3:,} more" if len(labels) > 3 else "")
