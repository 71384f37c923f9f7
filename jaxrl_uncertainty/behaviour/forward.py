"""The log as a learner lived it: one pass, in which each row knows only of those before it."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int

from ..core import Belief, InputError, Spaces, Spec, Transition
from .logs import Log, rank_within
from .visits import Queries, Visits

MAX_PAIRS = 20_000_000  # over all subjects' tables
MAX_WIDE_ACTIONS, MAX_WIDE_CELLS = 100, 8_000_000  # for a set of columns per action in the trials
QUANTITIES = ("mean", "std", "vpi")


class Menu(NamedTuple):
    """The actions that the log shows in each state, and the slot of a belief's table that holds each."""

    offered: Bool[np.ndarray, "state slot"]
    action: Int[np.ndarray, "state slot"]
    slot: Int[np.ndarray, " row"]


class Observer(eqx.Module):
    """The mean, std and VPI of every slot, or of the chosen one. Only offered actions are rivals."""

    every_slot: bool = eqx.field(static=True)

    def __call__(
        self, belief: Belief, state: Any, transition: Transition, _: None
    ) -> Float[Array, "3 #slot"]:
        values = belief.action_values(state, transition.observation)
        seen = jnp.stack([values.mean, values.std, values.vpi()])
        return seen if self.every_slot else seen[:, transition.action, None]


def make_menu(log: Log) -> Menu:
    pairs, of_row = np.unique(log.state * len(log.actions) + log.action, return_inverse=True)
    state, action = np.divmod(pairs, len(log.actions))
    slot = rank_within(state)
    if slot.max() + 1 == len(log.actions):  # packing would save nothing
        slot = action
    shape = (max(len(log.states), log.next_state.max() + 1), slot.max() + 1)
    if (subjects := log.subject[-1] + 1) * shape[0] * shape[1] > MAX_PAIRS:
        raise InputError(
            f"{subjects:,} subjects x {shape[0]:,} states x {shape[1]:,} actions is over the limit of "
            f"{MAX_PAIRS:,}; fit fewer subjects at a time, or use coarser states and actions"
        )
    actions = np.full(shape, -1, np.int32)
    actions[state, slot] = action
    return Menu(actions >= 0, actions, slot[of_row])


def forward_spec(log: Log, menu: Menu, discount: float) -> Spec:
    """Ranges of single rewards, and not of their means, so that a default support clips none."""

    def reward_range(rewards: np.ndarray) -> tuple[float, float] | None:
        return (float(rewards.min()), float(rewards.max())) if len(rewards) else None

    steps, finals = reward_range(log.reward[~log.terminated]), reward_range(log.reward[log.terminated])
    spec = Spec(
        Spaces.with_available(menu.offered | ~menu.offered.any(1, keepdims=True)), discount, steps, finals
    )
    if discount < 1:
        return spec
    if finals is None:
        raise InputError("no episode in the log terminates, so the discount must be below 1")
    starts = (log.trial == 0) | np.roll(log.terminated | log.truncated, 1)
    return dataclasses.replace(spec, horizon=int(np.bincount(starts.cumsum()).max()))


def forward_queries(visits: Visits) -> Queries:
    first = visits.first_of_place
    return Queries(visits.subject[first], visits.state[first], np.logical_or.reduceat(visits.drawn, first))


def make_observer(log: Log, menu: Menu) -> Observer:
    if not _is_wide(log):
        warnings.warn(
            f"the trials show only the chosen action, since columns for every action need at most "
            f"{MAX_WIDE_ACTIONS} actions and {MAX_WIDE_CELLS:,} rows x actions",
            stacklevel=3,
        )
    return Observer(_is_wide(log))


def trials_table(log: Log, menu: Menu, seen: Float[np.ndarray, "row 3 #slot"]) -> pd.DataFrame:
    """One row for each of the log's, in its order."""
    table = log.label(log.subject, log.state, log.action).assign(reward=log.reward)
    table.insert(table.columns.get_loc("state"), "trial", log.trial + 1)
    rows = np.arange(len(table))
    columns = dict(zip(QUANTITIES, seen[rows, :, menu.slot % seen.shape[2]].T, strict=True))
    for action, name in enumerate(log.actions if _is_wide(log) else []):
        holds = menu.action == action
        values = np.where(holds.any(1)[log.state], seen[rows, :, holds.argmax(1)[log.state]].T, np.nan)
        columns |= {f"{quantity}_{name}": column for quantity, column in zip(QUANTITIES, values, strict=True)}
    return table.assign(**columns).take(np.argsort(log.position)).set_axis(log.index)


def _is_wide(log: Log) -> bool:
    return len(log.actions) <= min(MAX_WIDE_ACTIONS, MAX_WIDE_CELLS / len(log.action))
