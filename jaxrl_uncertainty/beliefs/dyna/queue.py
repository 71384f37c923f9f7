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

# With the two states of the last transition, the queues fill whole vectors. More of them keep up better with
# the evidence, but each costs more once the table has outgrown the cache.
MANY_QUEUES, FEW_QUEUES, MAX_CACHED = 62, 14, 4096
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
    num_queues = MANY_QUEUES if num_states <= MAX_CACHED else FEW_QUEUES
    side = math.isqrt(math.ceil(num_states / num_queues) - 1) + 1
    return Queues(
        jnp.zeros((num_queues, side, side), jnp.int32),
        jnp.zeros((num_queues, side), jnp.int32),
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
    length, (num_queues, side) = _length(queues), queues.highest.shape
    queue, top = jnp.arange(num_queues, dtype=jnp.int32), queues.highest.max(1)
    place = jnp.where(top > 0, top & _place_mask(queues), time % length)
    place = jnp.where(queue % ROTATION == time % ROTATION, time // ROTATION % length, place)
    group, member = materialise(jnp.divmod(place, side))
    rest = jnp.where(jnp.arange(side) == member[:, None], 0, read(queues.entries, queue, group))
    entries, highest = write(queues[:2], queue, group, value=(rest, rest.max(1)))
    states = place * num_queues + queue
    states += states >= len(queues.predecessors)  # past termination too
    return Queues(entries, highest, queues.predecessors), materialise(states)


def push(queues: Queues, states: Int[Array, " n"], change: Float[Array, " n"]) -> Queues:
    """Raise the priority of these states' predecessors to the change in their values."""
    num_states, (num_queues, side) = len(queues.predecessors), queues.highest.shape
    before = read(queues.predecessors, jnp.minimum(states, num_states - 1))
    place, queue = before // num_queues, before % num_queues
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


def _length(queues: Queues) -> int:
    return math.ceil(len(queues.predecessors) / len(queues.highest))


def _place_mask(queues: Queues) -> int:
    return 2 ** _length(queues).bit_length() - 1
