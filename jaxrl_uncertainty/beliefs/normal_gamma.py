"""BQL's belief: a normal-gamma over the mean and precision of a Gaussian return (Dearden et al. 1998)."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..backend.batching import read, write
from ..backend.keys import subkeys, uniform
from ..backups import Backup, Evidence, Max
from ..core import Belief, Discrete, Observation, Spaces, StudentT, Transition
from ..numerics.normal_gamma import (
    NormalGamma,
    add_increment,
    mixture_increment,
    moment_increment,
    toward_prior,
)
from ..numerics.student_t import student_t_density, student_t_reach
from .forgetting import Clock, Forgetting, read_prior, share_kept, start_clock, tick

UPDATES = {"mixture": mixture_increment, "moment": moment_increment}
RETURN_POINTS = 129


class NormalGammaState(NamedTuple):
    q_mean: Float[Array, "state action"]
    pseudo_count: Float[Array, "state action"]
    gamma_shape: Float[Array, "state action"]
    gamma_rate: Float[Array, "state action"]
    clock: Clock | None = None


class NormalGammaBelief(Belief):
    """Bayesian Q-learning. The fields of `prior` broadcast to [state, action]."""

    prior: NormalGamma
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    updating: str = eqx.field(static=True, default="mixture")
    backup: Backup = eqx.field(default_factory=Max)
    forgetting: Forgetting = None

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std")

    def init(self, key: PRNGKeyArray) -> NormalGammaState:
        mean, count, shape, rate = (jnp.full(self.spaces, x, float) for x in self.prior)
        return NormalGammaState(mean, count, shape, rate, start_clock(self.forgetting, self.spaces))

    def update(self, key: PRNGKeyArray, state: NormalGammaState, transition: Transition) -> NormalGammaState:
        backup_key, draw_key, rounding_key = subkeys(key, 3)
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = self.predict(state, successor)
        evidence = Evidence(values.mean, values.std, available=self.spaces.available_in(successor))
        mixture = self.backup.mixture(backup_key, values.mean, evidence)
        discount = jnp.where(transition.terminated, 0, self.discount)
        old, next_belief = self._read(state, *pair), self._read(state, successor, mixture.draw(draw_key))
        reward = transition.reward + discount * mixture.shift
        increment = UPDATES[self.updating](old, reward, discount, next_belief)
        new = add_increment(old, increment, uniform(rounding_key))
        mean, count, shape, rate = write(_tables(state), *pair, value=new)
        return NormalGammaState(mean, count, shape, rate, tick(state.clock, *pair))

    def predict(self, state: NormalGammaState, observation: Observation) -> StudentT:
        mean, count, shape, rate = self._read(state, observation)
        return StudentT(mean, jnp.sqrt(rate / (shape * count)), 2 * shape)

    def returns(self, state: NormalGammaState, observation: Observation) -> Discrete:
        """The predictive Student-t, on a grid that is finest at its centre."""
        belief = jax.tree.map(lambda x: x[:, None], self._read(state, observation))
        grid = student_t_reach(2 * belief.shape) * jnp.linspace(-1, 1, RETURN_POINTS)
        weights = student_t_density(jnp.sinh(grid), 2 * belief.shape) * jnp.cosh(grid)
        points = belief.mean + belief.return_scale * jnp.sinh(grid)
        return Discrete(points, weights / weights.sum(-1, keepdims=True), belief.mean[:, 0])

    def _read(self, state: NormalGammaState, *index: Array) -> NormalGamma:
        stored = NormalGamma(*(read(table, *index) for table in _tables(state)))
        if state.clock is None:
            return stored
        prior = NormalGamma(*(read_prior(table, *index) for table in self.prior))
        return toward_prior(stored, prior, share_kept(self.forgetting, state.clock, *index))


def _tables(state: NormalGammaState) -> NormalGamma:
    return NormalGamma(state.q_mean, state.pseudo_count, state.gamma_shape, state.gamma_rate)
