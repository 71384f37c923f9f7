"""Replay many subjects at once, each in its own vector lane, on every core or accelerator."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from ..backend.compiler import compile_loop
from ..backend.devices import share_out, worker_devices
from ..backend.keys import seed_key
from ..core import ActionValues, Belief, Discrete, Transition
from ..core.shapes import device_bytes, state_shapes
from ..loops.replay import Learning, begin, learn

LANES = 32
FEWEST_LANES = 2  # in a single lane, XLA copies the tables at every step
LANE_BYTES = 2**21  # a larger belief gets the fewest lanes
WINDOW = 4096  # rows per compiled call, over all lanes
MOST_PADDING = 8  # a full tile costs about as much as this many narrow ones


class Stream(NamedTuple):
    """Transitions grouped by subject."""

    subject: Int[np.ndarray, " row"]
    time: Int[np.ndarray, " row"]  # picks the random draws, so no subject's depend on another's
    columns: tuple[np.ndarray, ...]  # the fields of a Transition


class Queries(NamedTuple):
    """What to ask each subject's final belief, grouped by subject."""

    subject: Int[np.ndarray, " query"]
    observation: Int[np.ndarray, " query"]
    drawn: Bool[np.ndarray, " query"]  # whether to ask for the distribution of returns too


class Replayed(NamedTuple):
    before: Any  # what `observe` made of each row
    after: ActionValues  # for each query
    returns: Discrete | None  # for each drawn query


def replay_subjects(
    belief: Belief, stream: Stream, queries: Queries, observe: Any, seed: int, on_rows: Callable[[int], None]
) -> Replayed:
    """`observe(values, transition)`, if given, summarises the belief just before each row."""
    subjects = np.arange(stream.subject[-1] + 2)
    first_row, first_query = (
        np.searchsorted(stream.subject, subjects),
        np.searchsorted(queries.subject, subjects),
    )
    lengths = np.diff(first_row)
    most_drawn = np.bincount(queries.subject, queries.drawn).max().astype(int)
    before, after, returns = _Pieces(), _Pieces(), _Pieces()
    seed_array, workers = np.array(seed, np.uint32), worker_devices(jax.local_devices())
    advance = _advance_on_cpu if workers[0].platform == "cpu" else _advance_on_accelerator

    def answer(states: Any, tile: np.ndarray, lanes: np.ndarray) -> None:
        values = jax.device_get(_predict_all(belief, states))
        asked = [np.arange(first_query[subject], first_query[subject + 1]) for subject in tile[lanes]]
        lane_of, every = np.repeat(lanes, list(map(len, asked))), np.concatenate(asked)
        after.add(every, values, (lane_of, queries.observation[every]))
        for lane in np.unique(lane_of[queries.drawn[every]]):
            drawn = every[(lane_of == lane) & queries.drawn[every]]
            observations = np.resize(queries.observation[drawn], most_drawn)
            returns.add(drawn, _returns(belief, states, np.array(lane), observations), slice(len(drawn)))

    def run(tile: np.ndarray, lanes: int, stop: threading.Event) -> None:
        ends, steps = np.pad(lengths[tile], (0, lanes - len(tile))), np.arange(WINDOW // lanes)[:, None]
        states, time = _first_states(belief, seed_array, lanes), 0
        # Stop wherever a subject ends and read its belief, since its lane goes on to learn from padding.
        for until in np.union1d(lengths[tile], np.arange(len(steps), ends.max(), len(steps))):
            if stop.is_set():
                raise CancelledError
            rows = np.minimum(np.resize(first_row[tile], lanes) + time + steps, len(stream.time) - 1)
            window = stream.time[rows], Transition._make(column[rows] for column in stream.columns)
            states, seen = advance((belief, observe, seed_array, window, np.array(until - time)), states)
            real = time + steps < np.minimum(ends, until)
            before.add(rows[real], seen, real)
            if until in ends:
                answer(states, tile, np.flatnonzero(ends == until))
            on_rows(int(real.sum()))
            time = until

    def run_on(piece: tuple[np.ndarray, int], device: Any, stop: threading.Event) -> None:
        with jax.default_device(device):
            run(*piece, stop)

    share_out(run_on, _tiles(lengths, _most_lanes(belief)), workers)
    return Replayed(before.joined(), after.joined(), returns.joined())


def _tiles(lengths: Int[np.ndarray, " subject"], lanes: int) -> Iterator[tuple[np.ndarray, int]]:
    """Subjects and lanes. Subjects of similar length share a tile, and the outliers get narrow ones."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        longest, rows = lengths[waiting[0]], lengths[waiting[:lanes]].sum()
        mostly_padding = longest > WINDOW and rows * MOST_PADDING < longest * lanes
        width = FEWEST_LANES if mostly_padding or len(lengths) <= FEWEST_LANES else lanes
        yield waiting[:width], width
        waiting = waiting[width:]


def _most_lanes(belief: Belief) -> int:
    is_small = belief.small_steps and device_bytes(state_shapes(belief)) <= LANE_BYTES
    return LANES if is_small else FEWEST_LANES


class _Pieces:
    """Parts of a tree of arrays, which arrive in any order."""

    def __init__(self) -> None:
        self.pieces: list[tuple[np.ndarray, Any]] = []

    def add(self, positions: np.ndarray, tree: Any, part: Any) -> None:
        self.pieces.append((positions, jax.tree.map(lambda leaf: np.asarray(leaf)[part], tree)))

    def joined(self) -> Any:
        positions, trees = zip(*self.pieces, strict=True)
        order = np.argsort(np.concatenate(positions), kind="stable")
        return jax.tree.map(lambda *parts: np.concatenate(parts)[order], *trees)


@eqx.filter_jit
def _first_states(belief: Belief, seed: Int[ArrayLike, ""], lanes: int) -> Any:
    return jax.vmap(lambda: begin(belief, seed_key(seed)).state, axis_size=lanes)()


def _advance(given: tuple, states: Any) -> tuple[Any, Any]:
    """Learn from the first `count` steps of a window of shape [step, lane]."""
    belief, observe, seed, window, count = given

    def look(state: Any, transition: Transition) -> Any:
        return observe and observe(belief.predict(state, transition.observation), transition)

    def look_at(step: Int[ArrayLike, ""], states: Any) -> Any:
        return jax.vmap(look)(states, jax.tree.map(lambda column: column[step], window[1]))

    def take(step: Array, carry: tuple) -> tuple:
        now = jax.tree.map(lambda column: column[step], window)
        key = begin(belief, seed_key(seed)).key
        states = jax.vmap(lambda state, time, row: learn(belief, Learning(key, time, state), row).state)(
            carry[0], *now
        )
        # Look after the last update, and not before the next, or XLA copies the tables to keep them apart.
        seen = look_at(step + 1, states)
        return states, jax.tree.map(lambda rows, row: rows.at[step + 1].set(row, mode="drop"), carry[1], seen)

    record = jax.tree.map(lambda row: jnp.broadcast_to(row, (len(window[0]), *row.shape)), look_at(0, states))
    return jax.lax.fori_loop(0, count, take, (states, record))


_advance_on_cpu, _advance_on_accelerator = compile_loop(_advance)


@eqx.filter_jit
def _predict_all(belief: Belief, states: Any) -> ActionValues:
    predict = jax.vmap(lambda state, observation: belief.predict(state, observation), (None, 0))
    return jax.vmap(predict, (0, None))(states, jnp.arange(belief.spaces.num_states))


@eqx.filter_jit
def _returns(belief: Belief, states: Any, lane: Any, observations: Any) -> Discrete | None:
    state = jax.tree.map(lambda leaf: leaf[lane], states)
    return jax.vmap(lambda observation: belief.returns(state, observation))(observations)
