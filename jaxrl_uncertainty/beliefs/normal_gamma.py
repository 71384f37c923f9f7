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
from ..numerics.normal_gamma import NormalGamma, add_increment, mixture_increment, moment_increment
from ..numerics.student_t import student_t_density, student_t_reach

UPDATES = {"mixture": mixture_increment, "moment": moment_increment}
RETURN_POINTS = 129


class NormalGammaState(NamedTuple):
    q_mean: Float[Array, "state action"]
    pseudo_count: Float[Array, "state action"]
    gamma_shape: Float[Array, "state action"]
    gamma_rate: Float[Array, "state action"]


class NormalGammaBelief(Belief):
    """Bayesian Q-learning. The fields of `prior` broadcast to [state, action]."""

    prior: NormalGamma
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    updating: str = eqx.field(static=True, default="mixture")
    backup: Backup = eqx.field(default_factory=Max)

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std")

    def init(self, key: PRNGKeyArray) -> NormalGammaState:
        shape = (self.spaces.num_states, self.spaces.num_actions)
        return NormalGammaState(*(jnp.broadcast_to(jnp.asarray(x, float), shape) for x in self.prior))

    def update(self, key: PRNGKeyArray, state: NormalGammaState, transition: Transition) -> NormalGammaState:
        backup_key, draw_key, rounding_key = subkeys(key, 3)
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = self.predict(state, successor)
        evidence = Evidence(values.mean, values.std, available=self.spaces.available_in(successor))
        mixture = self.backup.mixture(backup_key, values.mean, evidence)
        discount = jnp.where(transition.terminated, 0, self.discount)
        old, next_belief = _read(state, *pair), _read(state, successor, mixture.draw(draw_key))
        reward = transition.reward + discount * mixture.shift
        increment = UPDATES[self.updating](old, reward, discount, next_belief)
        new = NormalGammaState(*add_increment(old, increment, uniform(rounding_key)))
        return write(state, *pair, value=new)

    def predict(self, state: NormalGammaState, observation: Observation) -> StudentT:
        mean, count, shape, rate = _read(state, observation)
        return StudentT(mean, jnp.sqrt(rate / (shape * count)), 2 * shape)

    def returns(self, state: NormalGammaState, observation: Observation) -> Discrete:
        """The predictive Student-t, on a grid that is finest at its centre."""
        belief = jax.tree.map(lambda x: x[:, None], _read(state, observation))
        grid = student_t_reach(2 * belief.shape) * jnp.linspace(-1, 1, RETURN_POINTS)
        weights = student_t_density(jnp.sinh(grid), 2 * belief.shape) * jnp.cosh(grid)
        points = belief.mean + belief.return_scale * jnp.sinh(grid)
        return Discrete(points, weights / weights.sum(-1, keepdims=True), belief.mean[:, 0])


def _read(state: NormalGammaState, *index: Array) -> NormalGamma:
    return NormalGamma(*(read(table, *index) for table in state))
