"""Quantile Q-learning (Dabney et al. 2018)."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..backend.batching import read, runs_last, total, write
from ..backend.keys import subkeys, uniform
from ..backups import Evidence
from ..core import Discrete, Observation, Transition
from ..numerics.quantiles import quantile_step
from ..numerics.special import add_unbiased
from .distributional import ReturnBelief


class QuantileState(NamedTuple):
    quantiles: Float[Array, "state action quantile"]
    q_mean: Float[Array, "state action"]
    updates: Int[Array, "state action"]


class QuantileBelief(ReturnBelief):
    """QQL. `prior` holds the initial quantiles, and the learning rate is in the units of the rewards.

    The tests follow it step by step with rlax.
    """

    def init(self, key: PRNGKeyArray) -> QuantileState:
        return QuantileState(*self._tables(jnp.mean(self.prior, -1)))

    def update(self, key: PRNGKeyArray, state: QuantileState, transition: Transition) -> QuantileState:
        backup_key, draw_key, rounding_key = subkeys(key, 3)
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = read(state.q_mean, successor)
        mixture = self.backup.mixture(
            backup_key, values, Evidence(values, available=self.spaces.available_in(successor))
        )
        discount = jnp.where(transition.terminated, 0, self.discount)
        next_quantiles = read(state.quantiles, successor, mixture.draw(draw_key))
        targets = transition.reward + discount * (next_quantiles + mixture.shift)
        updates = read(state.updates, *pair) + 1
        rate = self.learning_rate(updates)
        quantiles, mean = _regress(read(state.quantiles, *pair), targets, rate, uniform(rounding_key))
        return write(state, *pair, value=QuantileState(quantiles, mean, updates))

    def predict(self, state: QuantileState, observation: Observation) -> Discrete:
        quantiles = read(state.quantiles, observation)
        probs = jnp.full_like(quantiles, 1 / quantiles.shape[-1])
        return Discrete(quantiles, probs, read(state.q_mean, observation))


@runs_last
def _regress(
    old: Float[Array, "quantile *runs"], targets: Array, rate: Array, draw: Array
) -> tuple[Array, Array]:
    new = add_unbiased(old, rate * quantile_step(old, targets), draw)
    return new, total(new) / len(new)
