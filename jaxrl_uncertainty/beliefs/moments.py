"""EQL's belief as first and second moments (Fox 2019, section 4.3), estimated along one stream."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import read, write
from ..backend.keys import subkeys
from ..backups import Evidence
from ..core import Gaussian, Observation, Transition
from ..numerics.special import safe_sqrt
from .scalar import TemporalDifference, move


class MomentState(NamedTuple):
    q_mean: Float[Array, "state action"]
    average: Float[Array, "state action"]
    variance: Float[Array, "state action"]
    initial_error: Float[Array, "state action"]
    visits: Int[Array, "state action"]


class MomentBelief(TemporalDifference):
    """One table of estimates, with the moments of each estimate as a random variable.

    The first moment is the estimate's `average` over its updates, weighted towards the later ones. It is
    far less noisy than the estimate, so a lucky estimate does not raise its own beta. The `variance` is
    that of the noise in the targets, as the learning rate passes it on.

    `initial_error` is what is left of `initial_std`. It fades as the initial value does, by the same backups.
    It is mostly common to a state's actions, so it widens the predicted spread but does not lower beta.
    So does `prior_noise` / sqrt(visits + 1), lest a few targets that happen to agree end exploration.

    With learning rate a and temporal-difference error d, the n-th update of a pair is:

        Q += a * d
        average += 2 * (Q - average) / (n + 1)
        variance = (1 - a)^2 * variance + (a * d)^2
        initial_error += a * (discount * the successor's initial_error - initial_error)
    """

    initial_std: Float[ArrayLike, ""]
    prior_noise: Float[ArrayLike, ""]

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std")

    def init(self, key: PRNGKeyArray) -> MomentState:
        table, std = self.initial_table(), jnp.full(self.spaces, self.initial_std, float)
        return MomentState(table, table, std**2, std, jnp.zeros(self.spaces, jnp.int32))

    def update(self, key: PRNGKeyArray, state: MomentState, transition: Transition) -> MomentState:
        tie_key, estimate_key, average_key, error_key = subkeys(key, 4)
        pair = (transition.observation, transition.action)
        old = jax.tree.map(lambda table: read(table, *pair), state)
        ahead = jax.tree.map(lambda table: read(table, transition.next_observation), state)
        evidence = Evidence(
            ahead.average,
            safe_sqrt(ahead.variance),
            available=self.spaces.available_in(transition.next_observation),
        )
        target = self.target(transition, self.backup.value(ahead.q_mean, evidence))
        mixture = self.backup.mixture(tie_key, ahead.q_mean, evidence)
        next_error = self.discounted(
            transition, (mixture.weights * ahead.initial_error[mixture.actions]).sum()
        )

        visits = old.visits + 1
        rate = self.learning_rate(visits)
        estimate = move(estimate_key, old.q_mean, target, rate)
        new = MomentState(
            estimate,
            move(average_key, old.average, estimate, 2 / (visits + 1.0)),
            (1 - rate) ** 2 * old.variance + (rate * (target - old.q_mean)) ** 2,
            move(error_key, old.initial_error, next_error, rate),
            visits,
        )
        return write(state, *pair, value=new)

    def predict(self, state: MomentState, observation: Observation) -> Gaussian:
        row = jax.tree.map(lambda table: read(table, observation), state)
        variance = row.variance + row.initial_error**2 + jnp.square(self.prior_noise) / (row.visits + 1)
        return Gaussian(row.q_mean, safe_sqrt(variance))

    def visits(self, state: MomentState, observation: Observation) -> Int[Array, ""]:
        return read(state.visits, observation).sum()
