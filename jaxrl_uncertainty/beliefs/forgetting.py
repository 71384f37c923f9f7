"""Evidence that fades with time, for a world that changes.

Every pair loses the share `forgetting` of its evidence at every step. To keep a step's cost free of the
table's size, a pair keeps the time of its last update, and is aged whenever it is read.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from ..backend.batching import read, write
from ..core import Spaces
from ..core.errors import check_number, require
from ..core.tracing import is_traced

Forgetting = Float[ArrayLike, ""] | None  # None keeps no clock, and so costs nothing


class Clock(NamedTuple):
    now: Int[Array, ""]
    updated: Int[Array, "state action"]


def check_forgetting(value: Any) -> Forgetting:
    """The setting as a belief holds it."""
    share = check_number("forgetting", value, 0, 1)
    require(share < 1, "forgetting must be below 1, or nothing could be learnt")
    return share if is_traced(share) or share > 0 else None


def start_clock(forgetting: Forgetting, spaces: Spaces) -> Clock | None:
    return None if forgetting is None else Clock(jnp.int32(0), jnp.zeros(spaces, jnp.int32))


def tick(clock: Clock | None, state: Int[Array, ""], action: Int[Array, ""]) -> Clock | None:
    """The clock after a step that updated this pair."""
    if clock is None:
        return None
    return Clock(clock.now + 1, write(clock.updated, state, action, value=clock.now))


def share_kept(forgetting: Any, clock: Clock, *index: Int[ArrayLike, ""]) -> Float[Array, "*action"]:
    """Of the evidence stored for a pair, or for each action of a state: (1 - forgetting)^age."""
    return jnp.exp((clock.now - read(clock.updated, *index)) * jnp.log1p(-forgetting))


def read_prior(table: Float[ArrayLike, "#state #action ..."], *index: Int[ArrayLike, ""]) -> Array:
    """`read` for a table that pairs may share. Broadcasting it first would cost a whole table."""
    table = jnp.array(table, float, ndmin=2)
    for position in index:
        table = table[0] if len(table) == 1 else read(table, position)
    return table
