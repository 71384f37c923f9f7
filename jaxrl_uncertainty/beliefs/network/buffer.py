"""A ring of past transitions. Its capacity is the length of its arrays. Environments fill it in turn."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from ...backend.batching import read, write
from ...backend.keys import integers
from ...core.parallel import env_indices


class Experience(NamedTuple):
    """A transition, with all that is fixed for each member. Storing the priors spares evaluating them."""

    observation: Shaped[Array, "slot ..."]
    action: Int[Array, " slot"]
    reward: Float[Array, " slot"]
    discount: Float[Array, " slot"]  # 0 on termination, but not at a time limit
    next_observation: Shaped[Array, "slot ..."]
    ends_episode: Bool[Array, " slot"]
    weight: Float[Array, "slot member"]
    prior: Float[Array, "slot member"]
    next_prior: Float[Array, "slot member action"]


def empty(capacity: int, like: Experience) -> Experience:
    return jax.tree.map(lambda x: jnp.zeros((capacity, *x.shape), x.dtype), like)


def add(buffer: Experience, count: Int[Array, ""], new: Experience) -> Experience:
    """The buffer after `count` earlier additions and one from each environment, which replace the oldest."""
    slot = (count + env_indices(new.action.size)) % len(buffer.action)
    return jax.tree.map(lambda rows, row: write(rows, slot, value=row.astype(rows.dtype)), buffer, new)


def sample(
    key: PRNGKeyArray, buffer: Experience, count: Int[Array, ""], size: int, steps: int, num_envs: int = 1
) -> Experience:
    """Draw `size` stretches of `steps` transitions, uniformly with replacement, each folded into one.

    A stretch follows one environment. It is cut short by its episode's end, or by the newest addition.
    """
    capacity = len(buffer.action)
    first = last = integers(key, jnp.minimum(count, capacity), (size,))
    batch = jax.tree.map(lambda rows: read(rows, first), buffer)
    reward, discount = batch.reward, batch.discount
    for _ in range(steps - 1):
        goes_on = ~read(buffer.ends_episode, last) & ((count - 1 - last) % capacity >= num_envs)
        last = jnp.where(goes_on, (last + num_envs) % capacity, last)
        reward += jnp.where(goes_on, discount * read(buffer.reward, last), 0)
        discount *= jnp.where(goes_on, read(buffer.discount, last), 1)
    after = {
        name: read(getattr(buffer, name), last) for name in ("next_observation", "next_prior", "ends_episode")
    }
    return batch._replace(reward=reward, discount=discount, **after)
