"""A fixed-size memory of what followed each state and action."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from ...numerics.special import add_unbiased


class Outcomes(NamedTuple):
    """Clusters of transitions that share a successor. Each transition is counted in exactly one."""

    count: Int[Array, "outcome action state"]  # type: ignore[assignment]  # it hides tuple.count
    successor: Int[Array, "outcome action state"]  # the number of states stands for termination
    reward: Float[Array, "outcome action state"]  # their mean
    scatter: Float[Array, "outcome action state"]  # their sum of squared deviations from it


def remember(
    known: Outcomes,
    successor: Int[Array, ""],
    reward: Float[Array, ""],
    onward_mean: Float[Array, " successor"],
    onward_std: Float[Array, " successor"],
    rounding: Float[ArrayLike, ""],
) -> Outcomes:
    """One pair's outcomes with one more transition, after merging the two that are most alike.

    Likeness is Ward's: the variance that merging would hide. Outcomes with one successor merge first.
    Failing that, the rarer one's reward absorbs the difference between the successors' discounted
    values, `onward_mean`, so that the pair's mean and variance stay as they are.
    """
    fresh = Outcomes(jnp.int32(1), successor, reward, jnp.zeros_like(reward))
    count, successor, reward, scatter = jax.tree.map(jnp.append, known, fresh)
    weight, slot = count.astype(reward.dtype), jnp.arange(len(count))
    mean, std = onward_mean[successor], onward_std[successor]

    # Entry [i, j] is about merging j into i.
    share = weight / jnp.maximum(weight[:, None] + weight, 1)
    difference = (reward - reward[:, None]) + (mean - mean[:, None])
    hidden = weight[:, None] * share * difference**2
    allowed = (slot[:, None] != slot) & (count[:, None] >= count)
    faithful = allowed & ((successor[:, None] == successor) | (count == 0))
    cost = hidden + weight[:, None] * share * (std - std[:, None]) ** 2
    cost = jnp.where(jnp.where(faithful.any(), faithful, allowed), cost, jnp.inf)
    kept, dropped = jnp.divmod(jnp.argmin(cost), len(count))

    shift = (share * difference)[kept, dropped]
    merged = Outcomes(
        count[kept] + count[dropped],
        successor[kept],
        add_unbiased(reward[kept], shift, jnp.asarray(rounding)),
        add_unbiased(scatter[kept], scatter[dropped] + hidden[kept, dropped], jnp.asarray(rounding)),
    )

    def close_up(column: Array, value: Array) -> Array:
        column = jnp.where(slot == kept, value, column)
        return jnp.where(slot == dropped, column[-1], column)[:-1]

    return jax.tree.map(close_up, Outcomes(count, successor, reward, scatter), merged)
