"""Replay many runs side by side, in tiles that keep every core or accelerator busy."""

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int

from ..backend.compiler import CPU_OPTIONS
from ..backend.devices import share_out, worker_devices
from ..backend.kernels import CAN_MARK, as_kernel
from ..backend.keys import seed_key
from ..backend.programs import BoundedJit
from ..core import Transition
from ..core.shapes import device_bytes, state_shapes
from ..loops.replay import Learner, Learning, begin, learn
from .tiling import runs_per_tile

WINDOW_ROWS = 8192  # for each compiled call, over all of a tile's runs
MOST_PADDING = 4  # times its real rows, beyond which a tile gives its longest runs a narrow one


class Runs(NamedTuple):
    """Each run learns afresh from `length` rows in a row. One with none is skipped."""

    first: Int[np.ndarray, " run"]
    length: Int[np.ndarray, " run"]
    seed: Int[np.ndarray, " run"]


class Pause(NamedTuple):
    """A tile after `time` steps. Its states are valid only during the call that receives them."""

    runs: Int[np.ndarray, " run"]  # the last is repeated to fill the tile
    time: int
    ended: Int[np.ndarray, " position"]  # of the runs whose last row has just been learnt
    states: Any  # those of runs that have ended go on to learn from padding
    rows: Int[np.ndarray, " row"]  # those replayed since the last pause
    seen: Any  # what `observe` made of each of them


def replay_runs(
    learner: Learner,
    transitions: Transition,
    runs: Runs,
    on_pause: Callable[[Pause], None],
    *,
    pauses: Int[np.ndarray, " time"] | None = None,
    observe: Callable[[Any, Any, Transition, Any], Any] | None = None,
    context: Any = None,
) -> None:
    """Pass each run's rows through `learner`, as `replay` would.

    Args:
        learner: An agent or a belief.
        transitions: Arrays on the host, with a first axis of rows.
        runs: Which rows each run learns from.
        on_pause: Called from a worker thread wherever a run ends, at `pauses`, and now and then between.
        pauses: More times at which to call it.
        observe: `observe(learner, state, transition, context)` summarises the state just before a row.
        context: More arrays with a first axis of rows, for `observe`.
    """
    workers, extra = worker_devices(jax.local_devices()), np.zeros(0, int) if pauses is None else pauses
    advance = _advance_on_cpu if workers[0].platform == "cpu" else _advance_on_accelerator

    def run(tile: tuple[np.ndarray, int], device: Any, stop: threading.Event) -> None:
        members, size = tile
        padded, steps = np.pad(members, (0, size - len(members)), "edge"), max(WINDOW_ROWS // size, 1)
        first, length, seed = (column[padded] for column in runs)
        length[len(members) :] = 0
        time = 0
        with jax.default_device(device):
            learning = _begin(learner, seed.astype(np.uint32))
            for until in np.unique(np.r_[length[: len(members)], steps : length.max() : steps, extra]):
                if stop.is_set():
                    raise CancelledError
                times = time + np.arange(steps)[:, None]
                rows = np.minimum(first + times, len(transitions.reward) - 1)
                window = jax.tree.map(lambda column, rows=rows: column[rows], (transitions, context))
                learning, seen = advance((learner, observe, window, np.array(until - time)), learning)
                real = np.nonzero(times < np.minimum(length, until))
                seen = jax.tree.map(lambda x, real=real: np.asarray(x)[real], seen)
                time, ended = int(until), np.flatnonzero(length[: len(members)] == until)
                on_pause(Pause(padded, time, ended, learning.state, rows[real], seen))

    run_bytes = max(device_bytes(state_shapes(learner)), 1)
    size = runs_per_tile(len(runs.first), run_bytes, learner.small_steps, workers)
    # XLA copies the tables of a lone run at every step, unless its loop is one kernel.
    fewest = 1 if CAN_MARK and learner.small_steps and workers[0].platform == "cpu" else 2
    share_out(run, _tiles(runs.length, max(size, fewest), fewest), workers)


def _tiles(lengths: Int[np.ndarray, " run"], size: int, fewest: int) -> Iterator[tuple[np.ndarray, int]]:
    """Each tile's runs and size. Runs of similar length share a tile, and the outliers get narrow ones."""
    waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(waiting):
        longest, rows = lengths[waiting[0]], lengths[waiting[:size]].sum()
        width = fewest if longest > WINDOW_ROWS and rows * MOST_PADDING < longest * size else size
        yield waiting[:width], width
        waiting = waiting[width:]


@eqx.filter_jit
def _begin(learner: Learner, seeds: Int[ArrayLike, " run"]) -> Learning:
    return jax.vmap(lambda seed: begin(learner, seed_key(seed)))(seeds)


def _advance(given: tuple, learning: Learning) -> tuple[Learning, Any]:
    """Learn from the first `count` steps of a window of shape [step, run]."""
    learner, observe, window, count = given
    if len(learning.time) > 1:
        return _learn_window(learner, observe, window, count, learning, jax.vmap)
    window, learning = jax.tree.map(lambda x: x[:, 0], window), jax.tree.map(lambda x: x[0], learning)
    alone = functools.partial(_learn_window, learner, observe, window, count, learning, lambda step: step)
    learning, seen = as_kernel(alone)
    return jax.tree.map(lambda x: x[None], learning), jax.tree.map(lambda x: x[:, None], seen)


def _learn_window(
    learner: Learner,
    observe: Callable | None,
    window: tuple,
    count: Int[Array, ""],
    learning: Learning,
    each_run: Callable,
) -> tuple[Learning, Any]:
    def look(step: Int[ArrayLike, ""], learning: Learning) -> Any:
        rows = jax.tree.map(lambda column: column[step], window)
        return observe and each_run(lambda *row: observe(learner, *row))(learning.state, *rows)

    def take(step: Array, carry: tuple) -> tuple:
        transitions = jax.tree.map(lambda column: column[step], window[0])
        learning = each_run(lambda *row: learn(learner, *row))(carry[0], transitions)
        # Look after the last update, and not before the next, or XLA copies the tables to keep them apart.
        seen = look(step + 1, learning)
        return learning, jax.tree.map(lambda rows, x: rows.at[step + 1].set(x, mode="drop"), carry[1], seen)

    record = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(window[0].reward), *x.shape)), look(0, learning))
    return jax.lax.fori_loop(0, count, take, (learning, record))


_advance_on_cpu = BoundedJit(_advance, donate_argnames="state", compiler_options=CPU_OPTIONS)
_advance_on_accelerator = BoundedJit(_advance, donate_argnames="state")
