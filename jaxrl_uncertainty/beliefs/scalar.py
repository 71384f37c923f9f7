"""Tables of action values, learned by temporal differences."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import read, write
from ..backend.keys import uniform
from ..backups import Backup, Evidence
from ..core import Belief, Gaussian, Observation, Schedule, Spaces, Transition
from ..numerics.special import add_unbiased


class TemporalDifference(Belief):
    """What these beliefs share. The learning rate follows the number of updates of the estimate."""

    spaces: Spaces = eqx.field(static=True)
    discount: Float[ArrayLike, ""]
    initial_value: Float[ArrayLike, "#state #action"]
    learning_rate: Schedule
    backup: Backup

    def target(self, transition: Transition, next_value: Float[Array, "*member"]) -> Float[Array, "*member"]:
        return transition.reward + self.discounted(transition, next_value)

    def discounted(self, transition: Transition, ahead: Float[Array, "*member"]) -> Float[Array, "*member"]:
        return jnp.where(transition.terminated, 0, ahead * self.discount)

    def initial_table(self) -> Float[Array, "state action"]:
        return jnp.full(self.spaces, self.initial_value, float)


def move(
    key: PRNGKeyArray, old: Float[Array, "*shape"], target: Array, rate: Array
) -> Float[Array, "*shape"]:
    """A step towards the target, which still counts when it is below the rounding of `old`."""
    return add_unbiased(old, rate * (target - old), uniform(key))


class ScalarState(NamedTuple):
    q_mean: Float[Array, "state action"]
    visits: Int[Array, "state action"]
    updates: Int[Array, ""]


class ScalarBelief(TemporalDifference):
    """Q-learning (Watkins and Dayan 1992), and soft Q-learning with a soft backup."""

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "updates")

    def init(self, key: PRNGKeyArray) -> ScalarState:
        return ScalarState(self.initial_table(), jnp.zeros(self.spaces, jnp.int32), jnp.int32(0))

    def update(self, key: PRNGKeyArray, state: ScalarState, transition: Transition) -> ScalarState:
        pair = (transition.observation, transition.action)
        visits, updates = read(state.visits, *pair) + 1, state.updates + 1
        values = read(state.q_mean, transition.next_observation)
        evidence = Evidence(
            values, updates=updates, available=self.spaces.available_in(transition.next_observation)
        )
        target = self.target(transition, self.backup.value(values, evidence))
        new = move(key, read(state.q_mean, *pair), target, self.learning_rate(visits))
        return ScalarState(
            write(state.q_mean, *pair, value=new), write(state.visits, *pair, value=visits), updates
        )

    def predict(self, state: ScalarState, observation: Observation) -> Gaussian:
        mean = read(state.q_mean, observation)
        return Gaussian(mean, jnp.zeros_like(mean))

    def visits(self, state: ScalarState, observation: Observation) -> Int[Array, ""]:
        return read(state.visits, observation).sum()

    def offers(self) -> set[str]:
        return super().offers() - {"spread"}
