"""Return distributions learned at a set rate: categorical and quantile Q-learning.

Neither knows how well it knows. Like Antonov and Dayan (2024, A.2 and A.3), they offer the
distribution of the return itself as their belief about its mean.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import leading_index, read, runs_last, total, write
from ..backend.keys import subkeys, uniform
from ..backups import Backup, Evidence, Max
from ..core import Belief, Discrete, Observation, Schedule, Spaces, Transition
from ..numerics.projection import bellman_target, project_target
from ..numerics.quantiles import quantile_step
from ..numerics.special import add_unbiased


class CategoricalState(NamedTuple):
    probs: Float[Array, "state action atom"]
    q_mean: Float[Array, "state action"]  # kept, to spare a pass over every action's atoms
    updates: Int[Array, "state action"]


class QuantileState(NamedTuple):
    quantiles: Float[Array, "state action quantile"]
    q_mean: Float[Array, "state action"]
    updates: Int[Array, "state action"]


class _ReturnBelief(Belief):
    prior: Float[ArrayLike, "#state #action point"]
    learning_rate: Schedule
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    backup: Backup = eqx.field(default_factory=Max, kw_only=True)

    def __check_init__(self) -> None:
        self.backup.check(self.spaces)

    def returns(self, state: Any, observation: Observation) -> Discrete:
        values = self.predict(state, observation)
        assert isinstance(values, Discrete)
        return values

    def visits(self, state: Any, observation: Observation) -> Int[Array, ""]:
        return read(state.updates, observation).sum()

    def _tables(self, mean: Float[Array, "#state #action"]) -> list[Array]:
        shape = (self.spaces.num_states, self.spaces.num_actions)
        rows = (jnp.asarray(self.prior), mean, jnp.zeros((1, 1), jnp.int32))
        return [jnp.broadcast_to(x, shape + x.shape[2:]) for x in rows]


class CategoricalBelief(_ReturnBelief):
    """CatQL, on atoms spaced evenly over `support`. `prior` holds the initial probabilities."""

    support: Float[ArrayLike, " 2"]

    def init(self, key: PRNGKeyArray) -> CategoricalState:
        return CategoricalState(*self._tables((self._atoms() * self.prior).sum(-1)))

    def update(self, key: PRNGKeyArray, state: CategoricalState, transition: Transition) -> CategoricalState:
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = read(state.q_mean, successor)
        mixture = self.backup.mixture(key, values, Evidence(values))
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


class QuantileBelief(_ReturnBelief):
    """QQL. `prior` holds the initial quantiles, and the learning rate is in the units of the rewards."""

    def init(self, key: PRNGKeyArray) -> QuantileState:
        return QuantileState(*self._tables(jnp.mean(self.prior, -1)))

    def update(self, key: PRNGKeyArray, state: QuantileState, transition: Transition) -> QuantileState:
        backup_key, draw_key, rounding_key = subkeys(key, 3)
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = read(state.q_mean, successor)
        mixture = self.backup.mixture(backup_key, values, Evidence(values))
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
def _blend(old: Float[Array, "atom *runs"], target: Array, rate: Array) -> tuple[Array, Array]:
    """The new probabilities, and how far along the support their mean lies."""
    new = old + jnp.minimum(rate, 1) * (target - old)
    return new, total(new * leading_index(new)) / (len(new) - 1)


@runs_last
def _regress(
    old: Float[Array, "quantile *runs"], targets: Array, rate: Array, draw: Array
) -> tuple[Array, Array]:
    new = add_unbiased(old, rate * quantile_step(old, targets), draw)
    return new, total(new) / len(new)
