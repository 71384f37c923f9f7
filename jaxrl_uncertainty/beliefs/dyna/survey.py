"""What the states have in common, summed over a slice of the table at each step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ...backend.batching import materialise

SLICE = 64  # states. A table of up to this many is surveyed whole at every step


class Tallies(NamedTuple):
    """Sums over a state's pairs, or over all pairs."""

    steps: Float[Array, "*state"]
    tried: Float[Array, "*state"]
    reward: Float[Array, "*state"]  # above the middle of the declared range
    variance: Float[Array, "*state"]  # of the targets, beyond the declared noise
    freedom: Float[Array, "*state"]  # 1 - 1/n: the share of a pair's variance that n targets can show
    branching: Float[Array, "*state"]  # the pairs that have had several successors
    varying: Float[Array, "*state"]  # and those whose rewards vary by more than the declared noise
    contrast: Float[Array, "*state"]  # squared differences between mean rewards and their state's, less noise
    contrast_freedom: Float[Array, "*state"]


class Survey(NamedTuple):
    tallies: Float[Array, " tally"]
    moments: Float[Array, " moment"]  # over the states seen: 1, V - centre, its square, and V's uncertainty
    centre: Float[Array, ""]  # the last survey's mean of V, so that nothing cancels in its variance
    found_reward: Float[Array, ""]

    def values(self) -> tuple[Float[Array, ""], Float[Array, ""], Float[Array, ""]]:
        """The mean and variance of discounted values among the states seen, and their mean uncertainty."""
        _, offset, square, std = self.moments / jnp.maximum(self.moments[0], 1)
        return self.centre + offset, jnp.maximum(square - offset**2, 0), std


def blank_survey(centre: Float[Array, ""], lowest_reward: Float[Array, ""]) -> Survey:
    return Survey(jnp.zeros(len(Tallies._fields)), jnp.zeros(4), centre, lowest_reward)


def survey_slice(
    complete: Survey,
    partial: Survey,
    time: Int[Array, ""],
    visits: Int[Array, " state"],
    onward: tuple[Float[Array, " successor"], ...],
    tallies: Float[Array, "tally state"],
    found_reward: Float[Array, "action state"],
) -> tuple[Survey, Survey]:
    """The last complete survey and the one under way, after one more slice.

    Each starts from nothing. Running totals would keep the rounding errors of early, far larger terms.
    """
    size, slices = min(SLICE, len(visits)), -(-len(visits) // SLICE)
    first = time % slices * size
    start = jnp.minimum(first, len(visits) - size)
    visits, mean, std, tallies, found_reward = (
        jax.lax.dynamic_slice_in_dim(x, start, size, -1) for x in (visits, *onward, tallies, found_reward)
    )
    counted, offset = (visits > 0) & (start + jnp.arange(size) >= first), mean - partial.centre
    terms = jnp.concatenate([tallies, jnp.stack([jnp.ones_like(std), offset, offset**2, std])])
    sums = materialise(jnp.where(counted, terms, 0).sum(-1))
    partial = Survey(
        partial.tallies + sums[: len(tallies)],
        partial.moments + sums[len(tallies) :],
        partial.centre,
        jnp.maximum(partial.found_reward, found_reward.max()),
    )
    finished = partial, blank_survey(partial.values()[0], found_reward.min())
    return jax.tree.map(
        lambda x, y: jnp.where(time % slices == slices - 1, x, y), finished, (complete, partial)
    )
