"""A family of random MDPs."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float, PRNGKeyArray

from ...backend.keys import subkeys
from ...core import EnvironmentDistribution, Spaces, Spec
from ...core.errors import check_count, check_number
from ..tabular import Table, TabularMDP

MAX_SIZE = 100_000


class RandomMDP(EnvironmentDistribution):
    """Each action has a few random successors, with random probabilities and a mean reward in [0, 1]."""

    discount: Float[Table, ""]
    reward_std: Float[Table, ""]
    reward_density: Float[Table, ""]  # the share of actions whose mean reward is not 0
    spaces: Spaces = eqx.field(static=True)
    branching: int = eqx.field(static=True)
    name: ClassVar[str] = "random-mdp"

    def __init__(
        self,
        num_states: int = 20,
        num_actions: int = 4,
        branching: int = 3,
        reward_std: float = 0.3,
        reward_density: float = 1.0,
        discount: float = 0.95,
    ) -> None:
        self.spaces = Spaces(
            check_count("num_states", num_states, high=MAX_SIZE),
            check_count("num_actions", num_actions, high=MAX_SIZE),
        )
        self.branching = check_count("branching", branching, high=MAX_SIZE)
        self.reward_std = check_number("reward_std", reward_std, low=0)
        self.reward_density = check_number("reward_density", reward_density, 0, 1)
        self.discount = check_number("discount", discount, 0, 1)

    @property
    def spec(self) -> Spec:
        return Spec(self.spaces, float(self.discount), (0.0, 1.0), None, step_noise=float(self.reward_std))

    def sample(self, key: PRNGKeyArray) -> TabularMDP:
        """Successors are drawn with replacement, and their probabilities from a flat Dirichlet."""
        successor_key, weight_key, reward_key = subkeys(key, 3)
        shape = (*self.spaces, self.branching)
        weights = jax.random.exponential(weight_key, shape, jnp.float32).astype(float) + 2.0**-24
        reward, coin = jax.random.uniform(reward_key, (2, *self.spaces, 1), jnp.float32).astype(float)
        return TabularMDP(
            probability=weights / weights.sum(-1, keepdims=True),
            next_state=jax.random.randint(successor_key, shape, 0, self.spaces.num_states, jnp.int32),
            reward_mean=reward * (coin < self.reward_density),
            reward_std=self.reward_std,
            discount=self.discount,
            name="random-mdp sample",
        )
