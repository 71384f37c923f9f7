"""What Dyna-BCQL holds, and what it assumes."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..forgetting import Clock
from .outcomes import Outcomes
from .queue import Queues
from .survey import Survey


class Onward(NamedTuple):
    """The belief about each state's discounted value, and then about termination's."""

    mean: Float[Array, " successor"]
    std: Float[Array, " successor"]


class Bookkeeping(NamedTuple):
    """What spares a step from passing over the whole table."""

    onward: Onward
    tallies: Float[Array, "tally state"]  # as of each state's last rebuilding
    survey: Survey
    partial_survey: Survey
    queues: Queues | None  # None where the whole table is rebuilt at every step
    last_visit: Int[Array, " state"]  # the time at which each state's `recency` was right
    episode_start: Int[Array, ""]
    time: Int[Array, ""]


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
    books: Bookkeeping
    clock: Clock | None  # only where evidence fades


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
    unvisited_std: Float[ArrayLike, ""] = 0.0  # the least that is reported for a state never visited

    def noise(self, ends: Bool[Array, "*shape"]) -> Float[Array, "*shape"]:
        """The declared noise of outcomes, given whether they terminate."""
        going_on, ending = jnp.asarray(self.reward_noise)
        return jnp.where(ends, ending, going_on)
