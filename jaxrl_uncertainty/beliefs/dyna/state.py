"""What Dyna-BCQL holds, and what it assumes."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from .outcomes import Outcomes


class DynaState(NamedTuple):
    """Each pair's Dirichlet, as `DynaBelief.dirichlet` reads it, and what it is rebuilt from."""

    q_mean: Float[Array, "action state"]
    q_std: Float[Array, "action state"]
    return_std: Float[Array, "action state"]
    atoms: Float[Array, "action state atom"]  # in standard units
    probs: Float[Array, "action state atom"]
    outcomes: Outcomes
    found_reward: Float[Array, "action state"]  # a lower bound on the best outcome's mean reward
    visits: Int[Array, " state"]
    recency: Float[Array, " state"]  # this episode's visits, each discounted by its age
    revisits: Float[Array, " state"]  # the mean discounted number of later visits that follow one
    turn: Int[Array, ""]  # the pair whose atoms are refitted next


class DynaPrior(NamedTuple):
    """What is assumed before the evidence. Every field but the counts is in units of reward."""

    reward_range: Float[ArrayLike, " 2"]
    reward_noise: Float[ArrayLike, " 2"]  # on steps that go on, and on those that terminate
    initial_value: Float[ArrayLike, ""]
    scale: Float[ArrayLike, ""]  # the range of an unknown reward
    headroom: Float[ArrayLike, ""]  # the spread of value for each unit of declared reward not yet found
    untried_std: Float[ArrayLike, ""]  # of an untried action, in units of an unknown outcome's
    surprise_count: Float[ArrayLike, ""]  # pseudo-observations of an unknown outcome
    pooled_count: Float[ArrayLike, ""]  # and of the variance that other pairs have shown
    shrinkage: Float[ArrayLike, ""]  # the weight of the prior on mean rewards
    neglect: Float[ArrayLike, ""]  # how fast uncertainty grows about an action that is passed over

    def noise(self, ends: Bool[Array, "*shape"]) -> Float[Array, "*shape"]:
        """The declared noise of outcomes, given whether they terminate."""
        going_on, ending = jnp.asarray(self.reward_noise)
        return jnp.where(ends, ending, going_on)
