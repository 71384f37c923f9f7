"""Which states to rebuild next: prioritised sweeping (Moore and Atkeson 1993), a vector at a time.

States are dealt among several queues, state i to queue i mod the number of queues, and each step takes one
state from each. So a step's shape is fixed. A queue has two levels: its entries
in groups, and the highest entry of each group.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ...backend.batching import materialise, read, write

NUM_QUEUES = 14  # with the two states of the last transition, they fill a vector
MAX_UNQUEUED = 64  # a table of up to this many states is rebuilt whole, which costs less
NUM_PREDECESSORS = 8  # the most recent ones of each state. Others hear of a change when their turn comes
ROTATION = 4  # one queue in this many gives the state whose turn it is, so that none waits for ever


class Queues(NamedTuple):
    """An entry is a priority's bits, the lowest replaced by its place. So a maximum is also an argmax."""

    entries: Int[Array, "queue group member"]
    highest: Int[Array, "queue group"]
    predecessors: Int[Array, "state predecessor"]


def empty_queues(num_states: int) -> Queues | None:
    if num_states <= MAX_UNQUEUED:
        return None
    side = math.isqrt(_length(num_states) - 1) + 1
    return Queues(
        jnp.zeros((NUM_QUEUES, side, side), jnp.int32),
        jnp.zeros((NUM_QUEUES, side), jnp.int32),
        jnp.full((num_states, NUM_PREDECESSORS), num_states, jnp.int32),
    )


def link(queues: Queues, here: Int[Array, ""], successor: Int[Array, ""]) -> Queues:
    """Move `here` to the front of the successor's predecessors. Termination has none."""
    known = read(queues.predecessors, jnp.minimum(successor, len(queues.predecessors) - 1))
    is_behind = jnp.arange(len(known)) > jnp.where(known == here, jnp.arange(len(known)), len(known)).min()
    row = jnp.where(is_behind, known, jnp.append(here, known[:-1]))
    return queues._replace(predecessors=write(queues.predecessors, successor, value=row))


def pop(queues: Queues, time: Int[Array, ""]) -> tuple[Queues, Int[Array, " queue"]]:
    """Take a state from each queue. Some may be past the end of the table."""
    length, side = _length(len(queues.predecessors)), queues.highest.shape[1]
    queue, top = jnp.arange(NUM_QUEUES, dtype=jnp.int32), queues.highest.max(1)
    place = jnp.where(top > 0, top & _place_mask(queues), time % length)
    place = jnp.where(queue % ROTATION == time % ROTATION, time // ROTATION % length, place)
    group, member = materialise(jnp.divmod(place, side))
    rest = jnp.where(jnp.arange(side) == member[:, None], 0, read(queues.entries, queue, group))
    entries, highest = write(queues[:2], queue, group, value=(rest, rest.max(1)))
    states = place * NUM_QUEUES + queue
    states += states >= len(queues.predecessors)  # past termination too
    return Queues(entries, highest, queues.predecessors), materialise(states)


def push(queues: Queues, states: Int[Array, " n"], change: Float[Array, " n"]) -> Queues:
    """Raise the priority of these states' predecessors to the change in their values."""
    num_states, side = len(queues.predecessors), queues.highest.shape[1]
    before = read(queues.predecessors, jnp.minimum(states, num_states - 1))
    place, queue = before // NUM_QUEUES, before % NUM_QUEUES
    # Positive floats are in the same order as their bits.
    bits = jax.lax.stop_gradient(change).astype(jnp.float32).view(jnp.int32) & ~_place_mask(queues)
    entry = jnp.where(
        (before < num_states) & ((states < num_states) & (bits > 0))[:, None], bits[:, None] | place, 0
    )

    def raised(table: Array, index: Array) -> Array:
        flat = table.ravel().at[materialise(index.ravel())]
        return flat.max(materialise(entry.ravel()), mode="drop", wrap_negative_indices=False).reshape(
            table.shape
        )

    return queues._replace(
        entries=raised(queues.entries, queue * side**2 + place),
        highest=raised(queues.highest, queue * side + place // side),
    )


def _length(num_states: int) -> int:
    return math.ceil(num_states / NUM_QUEUES)


def _place_mask(queues: Queues) -> int:
    return 2 ** _length(len(queues.predecessors)).bit_length() - 1
