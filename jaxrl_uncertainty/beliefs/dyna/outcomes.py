"""A fixed-size memory of what followed each state and action."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Real

from ...numerics.special import add_unbiased

TRACE = 1e-12  # of a transition: less than this counts as none


class Outcomes(NamedTuple):
    """Clusters of transitions that share a successor. Each transition is counted in exactly one."""

    # Whole numbers, unless evidence fades. The name hides tuple.count.
    count: Real[Array, "state action outcome"]  # type: ignore[assignment]
    successor: Int[Array, "state action outcome"]  # the number of states stands for termination
    reward: Float[Array, "state action outcome"]  # their mean
    scatter: Float[Array, "state action outcome"]  # their sum of squared deviations from it

    def faded(self, kept: Float[Array, "..."]) -> "Outcomes":
        """With only this share of each pair's evidence left."""
        return self._replace(count=self.count * kept, scatter=self.scatter * kept)


def at_least_a_trace(count: Real[Array, "*shape"]) -> Float[Array, "*shape"]:
    """A count that is safe to divide by."""
    return jnp.maximum(count, TRACE)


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
    fresh = Outcomes(jnp.ones_like(known.count[0]), successor, reward, jnp.zeros_like(reward))
    count, successor, reward, scatter = jax.tree.map(jnp.append, known, fresh)
    weight, slot = count.astype(reward.dtype), jnp.arange(len(count))
    mean, std = onward_mean[successor], onward_std[successor]

    # Entry [i, j] is about merging j into i.
    share = weight / at_least_a_trace(weight[:, None] + weight)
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
