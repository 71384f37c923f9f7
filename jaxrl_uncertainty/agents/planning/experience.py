"""What a planner has seen, and the models that it makes of that.

A dense table has a column for each state, and a last one for termination. A sparse one has a few columns, and
lists the successor that each stands for. There the number of states stands for termination.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ...backend.batching import read, write
from ...backend.keys import uniform
from ...core import Spaces, Transition
from ...numerics.special import LARGE_COUNT, add_unbiased

Successors = Int[Array, "state action successor"]


class Experience(NamedTuple):
    counts: Int[Array, "state action successor"]
    reward: Float[Array, "state action"]  # the mean
    scatter: Float[Array, "state action"]  # the sum of squared deviations from it
    successors: Successors | None = None  # None in a dense table


class Model(NamedTuple):
    transitions: Float[Array, "state action successor"]  # what a row lacks of 1 terminates
    rewards: Float[Array, "state action"]
    successors: Successors | None = None


def no_experience(spaces: Spaces, num_successors: int | None) -> Experience:
    counts, zeros = (
        jnp.zeros((*spaces, num_successors or spaces.num_states + 1), jnp.int32),
        jnp.zeros(spaces),
    )
    return Experience(counts, zeros, zeros, None if num_successors is None else jnp.zeros_like(counts))


def at_successors(values: Float[Array, " state"], successors: Array | None) -> Float[Array, "..."]:
    """The value of the successor that each column stands for."""
    with_termination = jnp.append(values, 0)
    if successors is None:
        return with_termination
    return with_termination.at[successors].get(mode="promise_in_bounds", wrap_negative_indices=False)


def empirical_model(experience: Experience, untried_value: Float[ArrayLike, "#state #action"]) -> Model:
    count = experience.counts.sum(-1)
    transitions = experience.counts / jnp.maximum(count, 1)[..., None]
    return Model(transitions, jnp.where(count > 0, experience.reward, untried_value), experience.successors)


def record(
    key: PRNGKeyArray,
    experience: Experience,
    transition: Transition,
    onward: Callable[[Int[Array, " n"]], Float[Array, " n"]],
) -> Experience:
    """Count one more transition.

    If a sparse row is full, a new successor counts as the listed one that is nearest in `onward`, the
    discounted value. The reward makes up the difference, so the pair's mean target stays right.
    """
    counts, mean, scatter, successors = experience
    pair, reward = (transition.observation, transition.action), transition.reward
    column = jnp.where(transition.terminated, len(counts), transition.next_observation)
    row = read(counts, *pair)
    if successors is not None:
        listed = jnp.where(row > 0, read(successors, *pair), column)
        excess = onward(column[None]) - onward(listed)
        column = jnp.where(listed == column, -1, jnp.abs(excess)).argmin()
        successors, reward = write(successors, *pair, value=listed), reward + excess[column]
    error, count = reward - read(mean, *pair), row.sum() + 1
    rounding = jnp.where(count > LARGE_COUNT, uniform(key), 0.5)
    return Experience(
        write(counts, *pair, column, value=row[column] + 1),
        write(mean, *pair, value=add_unbiased(read(mean, *pair), error / count, rounding)),
        write(scatter, *pair, value=add_unbiased(read(scatter, *pair), error**2 * (1 - 1 / count), rounding)),
        successors,
    )
