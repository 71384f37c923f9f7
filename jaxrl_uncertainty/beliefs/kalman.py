"""A Kalman filter for each action's value (Daw et al. 2006; Gershman 2018)."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..backend.batching import read, write
from ..backups import Backup, Evidence, Max
from ..core import Belief, Gaussian, Observation, Spaces, Transition
from ..numerics.special import safe_sqrt


class KalmanState(NamedTuple):
    q_mean: Float[Array, "state action"]
    q_variance: Float[Array, "state action"]


class KalmanBelief(Belief):
    """An independent Gaussian for each value, which drifts once at each visit to its state.

        gain = variance / (variance + noise_variance)
        mean += gain * (target - mean)
        variance *= 1 - gain

    If the episode goes on, the target is mostly another estimate, so only 1 - discount of that fall counts.
    Then all the state's values move `forgetting` of the way to `prior_mean`, and gain `drift_variance`.
    """

    prior_mean: Float[ArrayLike, " action"]
    prior_variance: Float[ArrayLike, " action"]
    noise_variance: Float[ArrayLike, " action"]
    drift_variance: Float[ArrayLike, " action"]
    forgetting: Float[ArrayLike, ""]
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    backup: Backup = eqx.field(default_factory=Max)

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std")

    def init(self, key: PRNGKeyArray) -> KalmanState:
        return KalmanState(*(jnp.full(self.spaces, x, float) for x in (self.prior_mean, self.prior_variance)))

    def update(self, key: PRNGKeyArray, state: KalmanState, transition: Transition) -> KalmanState:
        ahead = self.predict(state, transition.next_observation)
        evidence = Evidence(
            ahead.mean, ahead.std, available=self.spaces.available_in(transition.next_observation)
        )
        discount = jnp.where(transition.terminated, 0, self.discount)
        target = transition.reward + discount * self.backup.value(ahead.mean, evidence)

        mean, variance = (read(table, transition.observation) for table in state)
        total = variance + self.noise_variance
        chosen = jnp.arange(len(mean)) == transition.action
        gain = chosen * variance / jnp.where(total > 0, total, 1)
        mean, variance = mean + gain * (target - mean), (1 - gain * (1 - discount)) * variance
        drifted = KalmanState(
            mean + self.forgetting * (self.prior_mean - mean),
            (1 - self.forgetting) ** 2 * variance + self.drift_variance,
        )
        return write(state, transition.observation, value=drifted)

    def predict(self, state: KalmanState, observation: Observation) -> Gaussian:
        return Gaussian(read(state.q_mean, observation), safe_sqrt(read(state.q_variance, observation)))
