"""Optimal values of a tabular MDP, in float64 on the host."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ..core import Environment, InputError
from ..envs import TabularMDP

MAX_STATES_TO_FACTORISE = 3000  # above this, fill-in can make a sparse factorisation cubic
CHEAP_SWEEPS = 20  # of value iteration first, which settle short episodes and most of any policy
MAX_SWEEPS = 100_000
NEARLY_ONE = 1 - 1e-13  # keeps the equations of a policy that never ends solvable at discount 1
UNBOUNDED = 1e10  # a value of this many rewards belongs to such a policy
TOLERANCE = 1e-12


class Solution(NamedTuple):
    q_values: Float[np.ndarray, "*batch state action"]

    @property
    def values(self) -> Float[np.ndarray, "*batch state"]:
        return self.q_values.max(-1)

    @property
    def policy(self) -> Int[np.ndarray, "*batch state"]:
        return self.q_values.argmax(-1)

    @property
    def gaps(self) -> Float[np.ndarray, "*batch state action"]:
        """V*(s) - Q*(s, a), exactly 0 for actions that are optimal to within rounding."""
        gaps = self.values[..., None] - self.q_values
        return np.where(gaps > 1e-10 * np.abs(self.values[..., None]), gaps, 0)


def solve(mdp: Environment) -> Solution:
    """The optimal discounted values of an MDP, or of a batch of sampled ones. Time limits play no part.

    It uses policy iteration, or value iteration to convergence given a horizon or over 3,000 states.

    >>> from jaxrl_uncertainty import make_env
    >>> solve(make_env("bimodal-chain", discount=0.5)).q_values.ravel()
    array([0.5, 1. , 2. ])
    """
    if not isinstance(mdp, TabularMDP):
        raise InputError(
            "solve needs one tabular MDP; draw it from a distribution with sample_env(env, seed)"
        )
    *batch, num_states, num_actions, _ = mdp.next_state.shape
    rewards, lookahead = bellman_terms(mdp)
    states = np.arange(lookahead.shape[1])
    factorise = num_states <= MAX_STATES_TO_FACTORISE and mdp.horizon is None
    identity = sparse.eye_array(len(states), format="csr")

    values = np.zeros(len(states))
    for sweep in range(MAX_SWEEPS):
        q_values = rewards + lookahead @ values
        chosen = states * num_actions + q_values.reshape(-1, num_actions).argmax(-1)
        change = np.abs(q_values[chosen] - values).reshape(-1, num_states).max(-1)
        scale = np.abs(values).reshape(-1, num_states).max(-1)
        if (change <= TOLERANCE * scale).all():
            if scale.max() > UNBOUNDED * np.abs(rewards).max():
                break
            return Solution(q_values.reshape(*batch, num_states, num_actions))
        values = q_values[chosen]
        if factorise and sweep >= CHEAP_SWEEPS:
            values = spsolve(identity - lookahead[chosen], rewards[chosen])
    raise InputError(
        f"optimal values do not converge at discount {np.max(mdp.discount):g}; lower the discount"
    )


def bellman_terms(mdp: TabularMDP) -> tuple[Float[np.ndarray, " pair"], sparse.csr_array]:
    """Q = rewards + lookahead @ V, with a row for each pair. The MDPs of a batch are laid end to end."""
    *_, num_actions, num_outcomes = mdp.next_state.shape
    probability = mdp.probability
    rewards = (probability * np.where(probability > 0, mdp.reward_mean, 0)).sum(-1).ravel()
    discount = np.minimum(np.asarray(mdp.discount, np.float64), NEARLY_ONE)[..., None, None, None]
    weights = discount * probability * ~np.asarray(mdp.terminated)
    entries = (weights.ravel(), stacked_successors(mdp).ravel(), np.arange(len(rewards) + 1) * num_outcomes)
    return rewards, sparse.csr_array(entries, (len(rewards), len(rewards) // num_actions))


def stacked_successors(mdp: TabularMDP) -> Int[np.ndarray, "*batch state action outcome"]:
    """Successors numbered as if the MDPs of a batch were laid end to end."""
    *batch, num_states, _, _ = mdp.next_state.shape
    first_states = np.arange(np.prod(batch, dtype=int)) * num_states
    return np.asarray(mdp.next_state) + first_states.reshape(*batch, 1, 1, 1)
