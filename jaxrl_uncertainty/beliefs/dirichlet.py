"""BCQL's belief: a Dirichlet over the probabilities of a categorical return (Antonov and Dayan 2024)."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..backend.batching import leading_index, read, runs_last, total, write
from ..backend.keys import subkeys, uniform
from ..backups import Backup, Evidence, Max
from ..core import Belief, Discrete, Gaussian, Observation, Spaces, Transition
from ..numerics.dirichlet import DirichletSolver, IncrementSolver
from ..numerics.projection import bellman_target
from ..numerics.special import LARGE_COUNT, add_unbiased


class DirichletState(NamedTuple):
    concentration: Float[Array, "state action atom"]
    # Q's moments follow from the concentration. Keeping them spares a pass over every action's atoms.
    q_mean: Float[Array, "state action"]
    q_std: Float[Array, "state action"]


class DirichletBelief(Belief):
    """Algorithm C1, on atoms spaced evenly over `support`. `prior` is the initial concentration."""

    prior: Float[ArrayLike, "#state #action atom"]
    support: Float[ArrayLike, " 2"]
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    solver: DirichletSolver = IncrementSolver()
    backup: Backup = Max()

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std")

    def init(self, key: PRNGKeyArray) -> DirichletState:
        prior = jnp.asarray(self.prior)
        mean, std = jnp.vectorize(self._moments, signature="(atom)->(),()")(prior)
        return DirichletState(*(jnp.broadcast_to(x, self.spaces + x.shape[2:]) for x in (prior, mean, std)))

    def update(self, key: PRNGKeyArray, state: DirichletState, transition: Transition) -> DirichletState:
        """Take the successor's predicted returns, shift and discount them, and add what they teach."""
        tie_key, rounding_key = subkeys(key, 2)
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = self.predict(state, successor)
        evidence = Evidence(values.mean, values.std, available=self.spaces.available_in(successor))
        mixture = self.backup.mixture(tie_key, values.mean, evidence)
        next_probs = mixture.pool(lambda action: read(state.concentration, successor, action))
        discount = jnp.where(transition.terminated, 0, self.discount)
        reward = transition.reward + discount * mixture.shift
        target = bellman_target(self.support, reward, discount, next_probs)
        old = read(state.concentration, *pair)
        new = _add_with_floor(old, self.solver.increment(old, target), uniform(rounding_key))
        rows = DirichletState(new, *self._moments(new))
        return write(state, *pair, value=rows)

    def predict(self, state: DirichletState, observation: Observation) -> Gaussian:
        return Gaussian(read(state.q_mean, observation), read(state.q_std, observation))

    def returns(self, state: DirichletState, observation: Observation) -> Discrete:
        concentration = read(state.concentration, observation)
        low, high = jnp.asarray(self.support)
        atoms = jnp.linspace(low, high, concentration.shape[-1])
        probs = concentration / concentration.sum(-1, keepdims=True)
        return Discrete(jnp.broadcast_to(atoms, probs.shape), probs)

    def _moments(self, concentration: Float[Array, " atom"]) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The mean and standard deviation of Q, the expected return."""
        low, high = jnp.asarray(self.support)
        spacing = (high - low) / (len(concentration) - 1)
        mean, std = _moments_in_spacings(concentration)
        return low + spacing * mean, spacing * std


@runs_last
def _add_with_floor(
    old: Float[Array, "atom *runs"], increment: Array, draw: Array
) -> Float[Array, "atom *runs"]:
    # Small counts round to nearest, so that actions with the same history tie exactly.
    new = add_unbiased(old, increment, jnp.where(old > LARGE_COUNT, draw, 0.5))
    return jnp.where(new < 1, 1, new)


@runs_last
def _moments_in_spacings(concentration: Float[Array, "atom *runs"]) -> tuple[Array, Array]:
    atom, evidence = leading_index(concentration), total(concentration)
    mean = total(concentration * atom) / evidence
    return mean, jnp.sqrt(total(concentration * (atom - mean) ** 2) / (evidence * (evidence + 1)))
