"""BCQL's belief: a Dirichlet over the probabilities of a categorical return (Antonov and Dayan 2024)."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..backend.batching import leading_index, read, runs_last, total, write
from ..backend.keys import subkeys, uniform
from ..backups import Backup, Evidence, Max
from ..core import Belief, Discrete, Gaussian, Observation, Spaces, Transition
from ..numerics.dirichlet import DirichletSolver, IncrementSolver
from ..numerics.projection import bellman_target
from ..numerics.special import LARGE_COUNT, add_unbiased
from .forgetting import Clock, Forgetting, read_prior, share_kept, start_clock, tick

FLOOR = 1.0  # of each concentration (Algorithm C1, lines 30 to 34), so that no belief is vaguer than uniform


class DirichletState(NamedTuple):
    concentration: Float[Array, "state action atom"]
    # Q's moments follow from the concentration. Keeping them spares a pass over every action's atoms.
    q_mean: Float[Array, "state action"]
    q_std: Float[Array, "state action"]
    clock: Clock | None = None


class DirichletBelief(Belief):
    """Algorithm C1, on atoms spaced evenly over `support`. `prior` is the initial concentration.

    Concentrations above 4,096 are rounded up or down at random, so that float32 keeps counting.
    """

    prior: Float[ArrayLike, "#state #action atom"]
    support: Float[ArrayLike, " 2"]
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    solver: DirichletSolver = IncrementSolver()
    backup: Backup = Max()
    forgetting: Forgetting = None

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std")

    def init(self, key: PRNGKeyArray) -> DirichletState:
        prior = jnp.asarray(self.prior)
        mean, std = jnp.vectorize(self._moments, signature="(atom)->(),()")(prior)
        prior, mean, std = (jnp.broadcast_to(x, self.spaces + x.shape[2:]) for x in (prior, mean, std))
        return DirichletState(prior, mean, std, start_clock(self.forgetting, self.spaces))

    def update(self, key: PRNGKeyArray, state: DirichletState, transition: Transition) -> DirichletState:
        """Take the successor's predicted returns, shift and discount them, and add what they teach.

        The target is not yet on the atoms: the solver projects each of its returns as it needs them.
        """
        tie_key, rounding_key = subkeys(key, 2)
        pair, successor = (transition.observation, transition.action), transition.next_observation
        values = self.predict(state, successor)
        evidence = Evidence(values.mean, values.std, available=self.spaces.available_in(successor))
        mixture = self.backup.mixture(tie_key, values.mean, evidence)
        next_probs = mixture.pool(lambda action: self._read(state, successor, action))
        discount = jnp.where(transition.terminated, 0, self.discount)
        reward = transition.reward + discount * mixture.shift
        target = bellman_target(self.support, reward, discount, next_probs)
        old = self._read(state, *pair)
        new = _add_with_floor(old, self.solver.increment(old, target), uniform(rounding_key))
        tables = write(state._replace(clock=None), *pair, value=DirichletState(new, *self._moments(new)))
        return tables._replace(clock=tick(state.clock, *pair))

    def predict(self, state: DirichletState, observation: Observation) -> Gaussian:
        if state.clock is not None:
            return Gaussian(*jax.vmap(self._moments)(self._read(state, observation)))
        return Gaussian(read(state.q_mean, observation), read(state.q_std, observation))

    def returns(self, state: DirichletState, observation: Observation) -> Discrete:
        concentration = self._read(state, observation)
        low, high = jnp.asarray(self.support)
        atoms = jnp.linspace(low, high, concentration.shape[-1])
        probs = concentration / concentration.sum(-1, keepdims=True)
        return Discrete(jnp.broadcast_to(atoms, probs.shape), probs)

    def _read(self, state: DirichletState, *index: Array) -> Float[Array, "*action atom"]:
        stored = read(state.concentration, *index)
        if state.clock is None:
            return stored
        prior = read_prior(self.prior, *index)
        return prior + share_kept(self.forgetting, state.clock, *index)[..., None] * (stored - prior)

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
    return jnp.where(new < FLOOR, FLOOR, new)


@runs_last
def _moments_in_spacings(concentration: Float[Array, "atom *runs"]) -> tuple[Array, Array]:
    atom, evidence = leading_index(concentration), total(concentration)
    mean = total(concentration * atom) / evidence
    return mean, jnp.sqrt(total(concentration * (atom - mean) ** 2) / (evidence * (evidence + 1)))
