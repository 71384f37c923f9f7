"""Logged choices as arrays."""

import dataclasses
import functools
import os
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
    Labels,
    read_flags,
    read_labels,
    read_numbers,
    typed,
)
from .columns import Roles, check_columns, expected_names, find_roles, listed
from .roles import MANY_ACTIONS, find_missed, read_available, read_resets, read_successors, warn_if_unordered
from .sheets import MAX_ROWS, Sheet, read_sheet

MAX_SUBJECTS = 100_000
MAX_PAIRS = 100_000_000  # over all runs' tables
MAX_TABLE_PAIRS = 20_000_000

type Source = pd.DataFrame | str | os.PathLike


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
    given: Sheet  # the log with its missed trials
    decimal: str | None
    trial: Int[np.ndarray, " given"]  # each of the table's rows' number among its subject's, from 1
    given_subjects: pd.Index  # and its subject
    roles: Roles

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """The log as it was given, with its numbers as numbers."""
        return typed(self.given, self.decimal, self.roles["reward"])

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
        columns: Any = self.state, self.slot, self.reward, self.next_state, self.terminated, self.truncated
        return Transition(*columns)  # they stay on the host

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
    absent = find_missed(whole, roles, missed)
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
    starts, blocks = read_resets(sheet, roles, subject)
    run = starts.cumsum() - 1
    if "state" not in roles and given.get("reset") != []:
        warn_if_unordered(sheet, starts)
    state, action = _labels_or_one(sheet, roles, "state"), read_labels(sheet, roles["action"][0], "action")
    available = None
    if "available" in roles:
        action, available = read_available(sheet, roles, action)
    truncated = read_flags(sheet, roles["truncated"][0]) if "truncated" in roles else np.zeros(len(run), bool)
    next_state, terminated = read_successors(sheet, roles, state, run, truncated)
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
        given=whole,
        decimal=decimal,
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
        return read_labels(sheet, roles[role][0], role)
    return Labels(np.zeros(len(sheet.cells), int), pd.Index([None]))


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
