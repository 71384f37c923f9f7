"""The pairs that each run visited, and a replay's verdict on them."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int

from ..core import ActionValues, Belief, Discrete
from ..sweeps.replays import Pause
from .logs import Log

DRAWN_STATES, DRAWN_ACTIONS, DRAWN_RUNS = 12, 8, 100
FULL_TABLE_ROWS = 1_000_000


class Visits(NamedTuple):
    """Sorted by run, state and action. A place is one run's state."""

    run: Int[np.ndarray, " pair"]
    state: Int[np.ndarray, " pair"]
    action: Int[np.ndarray, " pair"]
    total: Int[np.ndarray, " pair"]
    place: Int[np.ndarray, " pair"]
    drawn: Bool[np.ndarray, " pair"]  # whether the plot shows it
    of_row: Int[np.ndarray, " row"]

    @property
    def first_of_place(self) -> Int[np.ndarray, " place"]:
        return np.flatnonzero(np.diff(self.place, prepend=-1))

    def place_queries(self) -> "Queries":
        first = self.first_of_place
        return Queries(self.run[first], self.state[first], np.logical_or.reduceat(self.drawn, first))

    def best(self, values: Float[np.ndarray, " pair"]) -> Int[np.ndarray, " place"]:
        """The pair of highest value in each place."""
        return np.lexsort((-values, self.place))[self.first_of_place]

    def rival(self, values: Float[np.ndarray, " pair"]) -> Float[np.ndarray, " pair"]:
        """The best value among the other pairs in the same place, or minus infinity."""
        best, others = self.best(values), values.copy()
        others[best] = -np.inf
        rival = values[best][self.place]
        rival[best] = np.maximum.reduceat(others, self.first_of_place)
        return rival


class Queries(NamedTuple):
    """What to ask each run's final belief, grouped by run."""

    run: Int[np.ndarray, " query"]
    observation: Int[np.ndarray, " query"]
    drawn: Bool[np.ndarray, " query"]  # whether to ask for the distribution of returns too


class Answers:
    """The action values for each query, and the returns for each that is drawn. They come in any order."""

    def __init__(self, queries: Queries) -> None:
        self.queries = queries
        self.values: list[tuple[np.ndarray, ActionValues]] = []
        self.returns: list[tuple[np.ndarray, Discrete | None]] = []

    def ask(self, belief: Belief, pause: Pause) -> None:
        """Ask the runs whose rows end at this pause."""
        if not len(pause.ended):
            return
        (run, observation, drawn), ended = self.queries, pause.ended
        bounds = np.searchsorted(run, [pause.runs[ended], pause.runs[ended] + 1])
        asked = np.concatenate([np.arange(*span) for span in bounds.T])
        at = np.repeat(ended, bounds[1] - bounds[0])
        self.values.append((asked, _part(_predict_all(belief, pause.states), (at, observation[asked]))))
        if len(shown := np.flatnonzero(drawn[asked])):
            padded = np.resize(shown, drawn.sum())  # one shape, so one compilation
            returns = _returns(belief, pause.states, at[padded], observation[asked[padded]])
            self.returns.append((asked[shown], _part(returns, slice(len(shown)))))


class Estimates(NamedTuple):
    """Where a replay holds each visited pair, and how its units turn into rewards."""

    answers: Answers
    query: Int[np.ndarray, " pair"]
    slot: Int[np.ndarray, " pair"]
    shift: Float[np.ndarray, " pair"]
    scale: Float[np.ndarray, " pair"]
    least_std: Float[np.ndarray, " pair"]  # a narrower belief is stretched to this


def count_visits(log: Log) -> Visits:
    shape = (len(log.runs), len(log.states), len(log.actions))
    keys = np.ravel_multi_index((log.run, log.state, log.action), shape)
    keys, of_row, total = np.unique(keys, return_inverse=True, return_counts=True)
    run, state, action = np.unravel_index(keys, shape)
    place = np.unique(keys // shape[2], return_inverse=True)[1]
    drawn = np.ones(len(keys), bool)
    for codes, most in ((run, DRAWN_RUNS), (state, DRAWN_STATES), (action, DRAWN_ACTIONS)):
        drawn &= np.isin(codes, np.argsort(-np.bincount(codes, total * drawn), kind="stable")[:most])
    return Visits(run, state, action, total, place, drawn, of_row)


def values_table(log: Log, visits: Visits, estimates: Estimates) -> pd.DataFrame:
    """Every run, state and action, or only those visited where that would be too many."""
    values, at = _joined(estimates.answers.values), (estimates.query, estimates.slot)
    mean, std = map(np.asarray, _moments(values))
    rewards_mean = estimates.shift + estimates.scale * mean[at]
    scale = np.maximum(estimates.scale, estimates.least_std / np.where(std[at] > 0, std[at], np.inf))
    threshold = np.zeros_like(mean)
    threshold[at] = mean[at] + (visits.rival(rewards_mean) - rewards_mean) / scale
    vpi = np.asarray(_overshoot(values, threshold))
    numbers = pd.DataFrame(
        {
            "visits": visits.total,
            "mean": rewards_mean,
            "std": np.maximum(scale * std[at], estimates.least_std),
            "vpi": scale * vpi[at],
        }
    )
    codes, shape = visits[:3], (len(log.runs), len(log.states), len(log.actions))
    if np.prod(shape) <= FULL_TABLE_ROWS:
        every = np.arange(np.prod(shape))
        numbers = numbers.set_axis(np.ravel_multi_index(codes, shape)).reindex(every)
        numbers["visits"] = numbers["visits"].fillna(0).astype(int)
        return log.label(*np.unravel_index(every, shape)).join(numbers)
    return log.label(*codes).join(numbers)


def returns_table(log: Log, visits: Visits, estimates: Estimates) -> pd.DataFrame | None:
    """The drawn pairs' distributions of returns, one row for each point."""
    returns, drawn = _joined(estimates.answers.returns), np.flatnonzero(visits.drawn)
    if returns is None:
        return None
    at = (np.unique(estimates.query[drawn], return_inverse=True)[1], estimates.slot[drawn])
    points = estimates.shift[drawn, None] + estimates.scale[drawn, None] * returns.points[at]
    pair = drawn.repeat(points.shape[1])
    table = log.label(visits.run[pair], visits.state[pair], visits.action[pair])
    return table.assign(**{"return": points.ravel(), "probability": returns.probs[at].ravel()})


def _part(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


def _joined(pieces: list[tuple[np.ndarray, Any]]) -> Any:
    positions, trees = zip(*pieces, strict=True)
    order = np.argsort(np.concatenate(positions))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[order], *trees)


@eqx.filter_jit
@eqx.filter_vmap(in_axes=(None, 0))
def _predict_all(belief: Belief, state: Any) -> ActionValues:
    return jax.vmap(lambda observation: belief.predict(state, observation))(
        np.arange(belief.spaces.num_states)
    )


@eqx.filter_jit
@eqx.filter_vmap(in_axes=(None, None, 0, 0))
def _returns(belief: Belief, states: Any, position: Array, observation: Array) -> Discrete | None:
    return belief.returns(jax.tree.map(lambda leaf: leaf[position], states), observation)


@eqx.filter_jit
def _moments(values: ActionValues) -> tuple[Array, Array]:
    return jax.vmap(lambda one: (one.mean, one.std))(values)


@eqx.filter_jit
def _overshoot(values: ActionValues, threshold: Float[np.ndarray, "query action"]) -> Array:
    return jax.vmap(lambda one, beyond: one.overshoot(beyond))(values, threshold)
