"""The delta rule (Rescorla and Wagner 1972)."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..backend.batching import read, write
from ..backups import Backup, Evidence, Max
from ..core import Belief, Gaussian, Observation, Spaces, Transition


class DeltaState(NamedTuple):
    q_mean: Float[Array, "state action"]


class DeltaBelief(Belief):
    """The chosen value moves by a constant share of the prediction error.

    That share is `learning_rate`, or `loss_learning_rate` if the error is negative. The state's other
    values move `forgetting` of the way back to `initial_value`.
    """

    initial_value: Float[ArrayLike, " action"]
    learning_rate: Float[ArrayLike, ""]
    loss_learning_rate: Float[ArrayLike, ""]
    forgetting: Float[ArrayLike, ""]
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    backup: Backup = eqx.field(default_factory=Max)

    def __check_init__(self) -> None:
        self.backup.check(self.spaces)

    def init(self, key: PRNGKeyArray) -> DeltaState:
        return DeltaState(jnp.full(self.spaces, self.initial_value, float))

    def update(self, key: PRNGKeyArray, state: DeltaState, transition: Transition) -> DeltaState:
        ahead = read(state.q_mean, transition.next_observation)
        evidence = Evidence(ahead, available=self.spaces.available_in(transition.next_observation))
        later = jnp.where(transition.terminated, 0, self.discount * self.backup.value(ahead, evidence))
        values = read(state.q_mean, transition.observation)
        error = transition.reward + later - values
        learnt = jnp.where(error < 0, self.loss_learning_rate, self.learning_rate) * error
        chosen = jnp.arange(len(values)) == transition.action
        change = jnp.where(chosen, learnt, self.forgetting * (self.initial_value - values))
        return write(state, transition.observation, value=DeltaState(values + change))

    def predict(self, state: DeltaState, observation: Observation) -> Gaussian:
        mean = read(state.q_mean, observation)
        return Gaussian(mean, jnp.zeros_like(mean))

    def offers(self) -> set[str]:
        return super().offers() - {"spread"}
