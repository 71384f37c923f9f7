"""Categorical Q-learning (Rowland et al. 2018)."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import leading_index, read, runs_last, total, write
from ..backups import Evidence
from ..core import Discrete, Observation, Transition
from ..numerics.projection import bellman_target, project_target
from .distributional import ReturnBelief


class CategoricalState(NamedTuple):
    probs: Float[Array, "state action atom"]
    q_mean: Float[Array, "state action"]  # kept, to spare a pass over every action's atoms
    updates: Int[Array, "state action"]


class CategoricalBelief(ReturnBelief):
    """CatQL, on atoms spaced evenly over `support`. `prior` holds the initial probabilities.

    The tests follow it step by step with rlax.
    """

    support: Float[ArrayLike, " 2"]

    def init(self, key: PRNGKeyArray) -> CategoricalState:
        return CategoricalState(*self._tables((self._atoms() * self.prior).sum(-1)))

    def update(self, key: PRNGKeyArray, state: CategoricalState, transition: Transition) -> CategoricalState:
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = read(state.q_mean, successor)
        mixture = self.backup.mixture(
            key, values, Evidence(values, available=self.spaces.available_in(successor))
        )
        discount = jnp.where(transition.terminated, 0, self.discount)
        next_probs = mixture.pool(lambda action: read(state.probs, successor, action))
        reward = transition.reward + discount * mixture.shift
        target = project_target(bellman_target(self.support, reward, discount, next_probs))
        updates = read(state.updates, *pair) + 1
        probs, share = _blend(read(state.probs, *pair), target, self.learning_rate(updates))
        low, high = jnp.asarray(self.support)
        return write(state, *pair, value=CategoricalState(probs, low + (high - low) * share, updates))

    def predict(self, state: CategoricalState, observation: Observation) -> Discrete:
        probs = read(state.probs, observation)
        return Discrete(jnp.broadcast_to(self._atoms(), probs.shape), probs, read(state.q_mean, observation))

    def _atoms(self) -> Float[Array, " atom"]:
        low, high = jnp.asarray(self.support)
        return jnp.linspace(low, high, jnp.shape(self.prior)[-1])


@runs_last
def _blend(old: Float[Array, "atom *runs"], target: Array, rate: Array) -> tuple[Array, Array]:
    """The new probabilities, and how far along the support their mean lies."""
    new = old + jnp.where(rate > 1, 1, rate) * (target - old)
    return new, total(new * leading_index(new)) / (len(new) - 1)
