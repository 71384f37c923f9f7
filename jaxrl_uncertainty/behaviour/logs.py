"""Logged choices as arrays."""

import dataclasses
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ..core import InputError, Spaces, Transition
from ..core.errors import check_name
from .cells import (
    NOT_AVAILABLE,
    Labels,
    distinct_labels,
    read_flags,
    read_labels,
    read_numbers,
    spelling,
    typed,
    without_zero_decimals,
)
from .columns import Roles, check_columns, expected_names, find_roles, listed
from .sheets import MAX_ROWS, Sheet, read_sheet

MAX_SUBJECTS = 100_000
MAX_PAIRS = 100_000_000  # over all runs' tables
MAX_TABLE_PAIRS = 20_000_000
MANY_ACTIONS = 100  # beyond it, a table has room only for each state's own actions
FEW_ACTIONS = 20  # among more, a number such as 99 is likely to be one of them
SUSPECT_ACTIONS = {"-1", "-9", "-99", "-999", "99", "999", "none", "miss", "missed", "timeout", "noresponse"}

Source = pd.DataFrame | str | os.PathLike


@dataclasses.dataclass(frozen=True)
class Log:
    """The trials that were not missed, by run. A run is one subject's trials from a reset to the next."""

    run: Int[np.ndarray, " row"]
    state: Int[np.ndarray, " row"]
    slot: Int[np.ndarray, " row"]  # where a belief's table holds the action
    reward: Float[np.ndarray, " row"]
    next_state: Int[np.ndarray, " row"]  # len(states) for a state in which the log never acts
    terminated: Bool[np.ndarray, " row"]
    truncated: Bool[np.ndarray, " row"]
    available: Bool[np.ndarray, "row slot"] | None
    position: Int[np.ndarray, " row"]  # in `table`
    menu: Int[np.ndarray, "state slot"]  # the action that each slot holds, or -1
    subject_of_run: Int[np.ndarray, " run"]
    runs: pd.DataFrame  # their subjects and blocks, if the log has any
    subjects: pd.DataFrame  # their names, if it has any, and their numbers of trials and of missed ones
    states: pd.Index
    actions: pd.Index
    table: pd.DataFrame  # the log as it was given, with its missed trials
    trial: Int[np.ndarray, " given"]  # each of the table's rows' number among its subject's, from 1
    given_subjects: pd.Index  # and its subject
    roles: Roles

    @property
    def action(self) -> Int[np.ndarray, " row"]:
        return self.menu[self.state, self.slot]

    @property
    def subject(self) -> Int[np.ndarray, " row"]:
        return self.subject_of_run[self.run]

    @property
    def lengths(self) -> Int[np.ndarray, " run"]:
        return np.bincount(self.run)

    @property
    def first_rows(self) -> Int[np.ndarray, " run"]:
        return np.flatnonzero(np.diff(self.run, prepend=-1))

    @property
    def starts_episode(self) -> Bool[np.ndarray, " row"]:
        return (np.diff(self.run, prepend=-1) > 0) | np.roll(self.terminated | self.truncated, 1)

    @property
    def spaces(self) -> Spaces:
        offered = self.menu >= 0
        return Spaces.with_available(offered | ~offered.any(1, keepdims=True))

    @property
    def transitions(self) -> Transition:
        return Transition(
            self.state, self.slot, self.reward, self.next_state, self.terminated, self.truncated
        )

    def label(self, run: np.ndarray, state: np.ndarray, action: np.ndarray) -> pd.DataFrame:
        """The first columns of the tables of values and returns."""
        states = {"state": self.states.take(state)} if "state" in self.roles else {}
        return self.runs.take(run).reset_index(drop=True).assign(**states, action=self.actions.take(action))


def rank_within(group: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Each item's position in its group, for sorted groups."""
    return np.arange(len(group)) - np.searchsorted(group, group)


def read_log(
    source: Source, columns: Mapping[str, Any] | None = None, missed: Any = None, decimal: str | None = None
) -> Log:
    """The arguments are those of `fit`."""
    if decimal is not None:
        check_name("decimal mark", decimal, ".,")
    given = check_columns(columns)
    whole = _open(source, given)
    roles = find_roles(whole, given)
    absent = _find_missed(whole, roles, missed)
    subject, subjects = _labels_or_one(whole, roles, "subject")
    if len(subjects) > MAX_SUBJECTS:
        raise InputError(f"the log is over the limit of {MAX_SUBJECTS:,} subjects; fit fewer at a time")
    given_subjects = subjects.take(subject)
    order = np.argsort(subject, kind="stable")
    trial = np.empty_like(order)
    trial[order] = rank_within(subject[order]) + 1
    counts = {
        "trials": np.bincount(subject, ~absent).astype(int),
        "missed": np.bincount(subject, absent).astype(int),
    }
    table = pd.DataFrame(({"subject": subjects} if "subject" in roles else {}) | counts)
    if not counts["trials"].all():
        idle = subjects[counts["trials"] == 0].tolist()
        warnings.warn(f"subject {listed(idle)} missed every trial, and is left out", stacklevel=3)

    position = order[~absent[order]]
    sheet = dataclasses.replace(whole, cells=whole.cells.iloc[position])
    subject = np.unique(subject[position], return_inverse=True)[1]
    table = table[counts["trials"] > 0].reset_index(drop=True)
    starts, blocks = _read_resets(sheet, roles, subject)
    run = starts.cumsum() - 1
    state, action = _labels_or_one(sheet, roles, "state"), read_labels(sheet, roles["action"][0], strict=True)
    available = None
    if "available" in roles:
        action, available = _read_available(sheet, roles, action)
    truncated = read_flags(sheet, roles["truncated"][0]) if "truncated" in roles else np.zeros(len(run), bool)
    next_state, terminated = _read_successors(sheet, roles, state, run, truncated)
    menu, slot = _make_menu(
        state.codes, action, available, max(len(state.names), next_state.max() + 1), run[-1] + 1
    )
    return Log(
        run=run,
        state=state.codes,
        slot=slot,
        reward=np.sum([read_numbers(sheet, name, decimal) for name in roles["reward"]], 0),
        next_state=next_state,
        terminated=terminated,
        truncated=truncated,
        available=available,
        position=position,
        menu=menu,
        subject_of_run=subject[starts],
        runs=table.drop(columns=list(counts)).take(subject[starts]).reset_index(drop=True).assign(**blocks),
        subjects=table,
        states=state.names,
        actions=action.names,
        table=typed(whole, decimal, roles["reward"]),
        trial=trial,
        given_subjects=given_subjects,
        roles=roles,
    )


def _open(source: Source, given: Roles) -> Sheet:
    if isinstance(source, pd.DataFrame):
        in_index = [name for name in source.index.names if name is not None and name not in source]
        sheet = Sheet(source.reset_index(in_index).set_axis(source.index))
    elif isinstance(source, str | os.PathLike):
        sheet = read_sheet(Path(source), expected_names(given))
    else:
        raise InputError(f"the log must be a DataFrame or a file's path, not {type(source).__name__}")
    if len(sheet.cells) > MAX_ROWS:
        raise InputError(f"the log is over the limit of {MAX_ROWS:,} rows; fit fewer subjects at a time")
    return sheet


def _labels_or_one(sheet: Sheet, roles: Roles, role: str) -> Labels:
    if role in roles:
        return read_labels(sheet, roles[role][0], strict=role == "subject")
    return Labels(np.zeros(len(sheet.cells), int), pd.Index([None]))


def _find_missed(sheet: Sheet, roles: Roles, missed: Any) -> Bool[np.ndarray, " row"]:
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
        is_suspect = spelling(name) in SUSPECT_ACTIONS
        if (
            is_suspect
            and rewards[codes == code].nunique() <= 1 < rewards[~absent & (codes != code)].nunique()
        ):
            raise InputError(
                f"the action {name!r} always has the same reward: does it mark a missed trial? "
                f"If so, give missed={name!r} (--missed={name}); if not, missed=[] (--missed=)"
            )
    return absent


def _read_resets(sheet: Sheet, roles: Roles, subject: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """Which rows start a run, and the runs' labels."""
    starts = np.diff(subject, prepend=-1) > 0
    if "reset" not in roles:
        return starts, {}
    column = roles["reset"][0]
    codes, names = read_labels(sheet, column)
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


def _read_available(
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


def _make_menu(
    state: np.ndarray, action: Labels, available: np.ndarray | None, states: int, runs: int
) -> tuple[Int[np.ndarray, "state slot"], Int[np.ndarray, " row"]]:
    """The actions that the log shows in each state, and the slot that holds each row's."""
    count = len(action.names)
    row, offered = (np.arange(len(state)), action.codes) if available is None else np.nonzero(available)
    pairs = np.unique(state[row] * count + offered)
    own_state, own_action = np.divmod(pairs, count)
    slot = rank_within(own_state) if count > MANY_ACTIONS else own_action
    if (size := states * (slot.max() + 1)) > min(MAX_TABLE_PAIRS, MAX_PAIRS / runs):
        raise InputError(
            f"{runs:,} subjects or blocks x {states:,} states x {size // states:,} actions is over the "
            f"limit of {MAX_PAIRS:,}, or {MAX_TABLE_PAIRS:,} each; fit fewer at a time, or use coarser states"
        )
    menu = np.full((states, slot.max() + 1), -1, np.int32)
    menu[own_state, slot] = own_action
    return menu, slot[np.searchsorted(pairs, state * count + action.codes)]


def _read_successors(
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
