"""What a log's columns say of missed trials, resets, the options on offer and what came next."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from ..core import InputError
from .cells import (
    NOT_AVAILABLE,
    Labels,
    distinct_labels,
    read_flags,
    read_labels,
    spelling,
    without_zero_decimals,
)
from .columns import Roles, listed
from .sheets import Sheet, letters

MANY_ACTIONS = 100  # beyond it, a table has room only for each state's own actions
FEW_ACTIONS = 20  # among more, a number such as 99 is likely to be one of them
SUSPECT_NUMBERS = {"0", "-1", "-9", "-99", "-999", "99", "999"}
SUSPECT_WORDS = re.compile(r"none|no(response|choice)|miss(ed|ing)?|timeout|omit(ted)?|omission|abort(ed)?")


def find_missed(sheet: Sheet, roles: Roles, missed: Any) -> Bool[np.ndarray, " row"]:
    """The rows with no choice. Unless `missed` is given, an action that looks like a code is queried."""
    named = [] if missed is None else list(missed) if pd.api.types.is_list_like(missed) else [missed]
    words = {spelling(code) for code in named} | (NOT_AVAILABLE if named or missed is None else set())
    codes, names = distinct_labels(sheet.cells[roles["action"][0]])
    absent = np.array([spelling(name) in words for name in names] + [True])[codes]
    if absent.all():
        raise InputError(f"{sheet.path or 'the log'} has no rows{' with an action' if len(absent) else ''}")
    if missed is not None or not 2 < len(np.unique(codes[~absent])) <= FEW_ACTIONS:
        return absent
    rewards = sheet.cells[roles["reward"][0]]
    for code, name in enumerate(names):
        own, others = rewards[codes == code], rewards[~absent & (codes != code)]
        suspect = spelling(name) in SUSPECT_NUMBERS or SUSPECT_WORDS.fullmatch(letters(name))
        if suspect and own.nunique() <= 1 < others.nunique():
            question = (
                f"the action {name!r} always has the same reward: does it mark a missed trial? "
                f"If so, give missed={name!r} (--missed={name}); if not, missed=[] (--missed=)"
            )
            if spelling(name) != "0":
                raise InputError(question)
            warnings.warn(question, stacklevel=4)  # it is as likely to be the first action
    return absent


def read_resets(sheet: Sheet, roles: Roles, subject: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """Which rows start a run, and the runs' labels."""
    starts = np.diff(subject, prepend=-1) > 0
    if "reset" not in roles:
        return starts, {}
    column = roles["reset"][0]
    codes, names = read_labels(sheet, column, "reset")
    starts |= np.diff(codes, prepend=-1) != 0
    lone = starts & np.append(starts[1:], True)
    if (
        len(names) == 2
        and lone[codes == 1].all()
        and not lone.all()
        and spelling(names[0]) in ("0", "false", "no")
    ):
        raise InputError(
            f"{column} marks single rows, but reset needs a label for each block; use its cumulative sum"
        )
    return starts, {str(column): names.take(codes[starts])}


def read_available(
    sheet: Sheet, roles: Roles, action: Labels
) -> tuple[Labels, Bool[np.ndarray, "row action"]]:
    """The actions, now with those that were offered and never taken, and which were on offer in each row."""
    known = {spelling(name): name for name in action.names}
    listings = []
    for column in roles["available"]:
        codes, cells = pd.factorize(sheet.cells[column].astype(str).fillna(""))
        words = [[x] if spelling(x) in known else re.findall(r"""[^\s,;|'"\[\]()]+""", x) for x in cells]
        words = [
            [x for x in cell if spelling(x) in known or spelling(x) not in NOT_AVAILABLE] for cell in words
        ]
        listings.append((codes, words))
        for word in (word for cell in words for word in cell):
            known.setdefault(spelling(word), word)
    if len(known) > MANY_ACTIONS:
        raise InputError(f"a log with an available column may have at most {MANY_ACTIONS} actions")
    every = distinct_labels(pd.Series(list(known.values()), dtype=object), numbers=True)
    code_of = dict(zip(known, every.codes, strict=True))
    taken = np.array([code_of[spelling(name)] for name in action.names])[action.codes]
    available = np.zeros((len(taken), len(every.names)), bool)
    for codes, words in listings:
        offered = [
            np.isin(np.arange(len(every.names)), [code_of[spelling(x)] for x in cell]) for cell in words
        ]
        available |= np.array(offered)[codes]
    if (bad := ~available[np.arange(len(taken)), taken]).any():
        sheet.refuse(
            bad, roles["action"][0], f"{{}} is not among those listed in {listed(roles['available'])}"
        )
    return Labels(taken, every.names), available


def read_successors(
    sheet: Sheet, roles: Roles, state: Labels, run: np.ndarray, truncated: np.ndarray
) -> tuple[Int[np.ndarray, " row"], Bool[np.ndarray, " row"]]:
    """Each row's next state, and whether the row ends its episode."""
    elsewhere, last_row = len(state.names), np.diff(run, append=run[-1] + 1) > 0
    terminated = read_flags(sheet, roles["terminated"][0]) if "terminated" in roles else None
    if "next_state" not in roles:
        if terminated is None or "state" not in roles:  # a bandit
            return state.codes, np.ones(len(run), bool)
        following = np.where(last_row | truncated, elsewhere, np.roll(state.codes, -1))
        return np.where(terminated, state.codes, following), terminated
    codes, names = distinct_labels(sheet.cells[roles["next_state"][0]])
    known = {
        spell(name): code for spell in (without_zero_decimals, str) for code, name in enumerate(state.names)
    }
    found = [known.get(str(name), known.get(without_zero_decimals(name), elsewhere)) for name in names]
    next_state, blank = np.array([*found, elsewhere])[codes], codes < 0
    if terminated is None:
        # A state that leads nowhere is an ending, unless the log just stops the one time it gets there.
        cut_short = last_row & ~blank & (np.bincount(codes + 1)[codes + 1] == 1)
        terminated = (next_state == elsewhere) & ~truncated & ~cut_short
        if endings := names[np.unique(codes[terminated & ~blank])].tolist():
            warnings.warn(
                f"the log has no terminated column, so reaching a state in which it never acts ends an "
                f"episode: {listed(endings)}",
                stacklevel=4,
            )
    if (blank & ~terminated).any():
        sheet.refuse(
            blank & ~terminated, roles["next_state"][0], "is missing, which only a terminated row allows"
        )
    if unknown := names[np.unique(codes[(next_state == elsewhere) & ~terminated])].tolist():
        warnings.warn(
            f"the log goes on to {listed(unknown)} but never acts there, so that part of the return is "
            f"unknown; mark such rows as terminated if they end an episode",
            stacklevel=4,
        )
    return np.where(terminated, state.codes, next_state), terminated


def warn_if_unordered(sheet: Sheet, starts: Bool[np.ndarray, " row"]) -> None:
    """Trial numbers that fall within a run betray shuffled rows, or blocks or subjects that nothing marks."""
    for name, cells in sheet.cells.items():
        if letters(name) == "trial":
            codes, numbers = distinct_labels(cells)
            falls = np.flatnonzero((np.diff(codes, prepend=-1) < 0) & (codes >= 0) & ~starts)
            if len(falls):
                warnings.warn(
                    f"{name} falls back to {numbers[codes[falls[0]]]} at {sheet.place(falls[0])}, but "
                    "learning runs on in the rows' order; sort them, or name the subject or reset column",
                    stacklevel=4,
                )
