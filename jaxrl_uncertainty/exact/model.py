"""An MDP as the sparse matrices of its Bellman equation, in float64 on the host."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from ..envs import TabularMDP

ROUNDING = 4 * np.finfo(np.float64).eps  # of a short sum, relative to the size of its terms
MAX_UNROLLED = 8  # NumPy reduces a short last axis slowly, so up to this length go column by column

Values = Float[np.ndarray, " state"]
Pairs = Float[np.ndarray, "state action"]
Policy = Int[np.ndarray, " state"]


class Rounded(NamedTuple):
    """Numbers, each with a bound on its own rounding error."""

    value: np.ndarray
    error: np.ndarray

    def snapped(self) -> "Rounded":
        """With 0 for each number that cannot be told from it."""
        return Rounded(np.where(np.abs(self.value) <= self.error, 0, self.value), self.error)


class Model:
    """Q = rewards + lookahead @ V. The MDPs of a batch are laid end to end, as one.

    A discount is a chance of stopping, so `lookahead` holds each pair's chances of going on.
    """

    def __init__(self, mdp: TabularMDP) -> None:
        self.states_per_mdp: int = mdp.spaces.num_states
        self.num_actions: int = mdp.spaces.num_actions
        num_outcomes = mdp.next_state.shape[-1]
        self.mdp, self.available = mdp, mdp.available.reshape(-1, self.num_actions)
        self.num_states = len(self.available)
        self._discount = np.asarray(mdp.discount, np.float64)[..., None, None]
        self._probability = mdp.probability
        self.rewards = self._expected(mdp.reward_mean)
        self.rewards[~self.available] = -np.inf

        # Rows keep their padding, since a product is twice as fast when all have one length.
        weights = self._discount[..., None] * self._probability
        weights[np.asarray(mdp.terminated)] = 0
        self.weights = weights.reshape(-1, num_outcomes)
        self.successors = stacked_successors(mdp).astype(np.int32, copy=False).reshape(-1, num_outcomes)
        self.lookahead = self._matrix(self.weights, self.successors)

    @functools.cached_property
    def edges(self) -> sparse.coo_array:
        """`lookahead` without its zeros."""
        edges = self.lookahead.tocoo()
        edges.eliminate_zeros()
        return edges

    @functools.cached_property
    def stop(self) -> Pairs:
        """One minus the sum of each row of `lookahead`, without the rounding of that subtraction."""
        stop = np.zeros(self._probability.shape[:-1])
        if np.any(self.mdp.terminated):
            stop = self._discount * self._expected(self.mdp.terminated).reshape(stop.shape)
        stop += 1 - self._discount
        return stop.reshape(self.rewards.shape)

    @functools.cached_property
    def rounded_rewards(self) -> Rounded:
        """With 0 for an unavailable action, which `available` must rule out."""
        size = np.where(self.available, self._expected(np.abs(self.mdp.reward_mean)), 0)
        return Rounded(np.where(self.available, self.rewards, 0), ROUNDING * size).snapped()

    def moves(self, rows: Int[np.ndarray, " state"]) -> sparse.csr_array:
        """These rows of `lookahead`, as a new matrix."""
        return self._matrix(self.weights.take(rows, 0), self.successors.take(rows, 0))

    def replace_moves(self, moves: sparse.csr_array, states: np.ndarray, rows: np.ndarray) -> None:
        """Give these states other rows, in a matrix that `moves` returned."""
        for entries, table in ((moves.data, self.weights), (moves.indices, self.successors)):
            entries.reshape(self.num_states, -1)[states] = table.take(rows, 0)

    def ahead(self, values: Values) -> Pairs:
        """Each pair's discounted expectation of the next state's value."""
        return (self.lookahead @ values).reshape(self.rewards.shape)

    def back_up(self, rewards: Rounded, values: Rounded) -> Rounded:
        error = rewards.error + self.ahead(values.error + ROUNDING * np.abs(values.value))
        return Rounded(rewards.value + self.ahead(values.value), error)

    def chosen(self, policy: Policy) -> Int[np.ndarray, " state"]:
        """The rows of `lookahead` that a policy takes, which also index a flattened table of pairs."""
        return np.arange(0, self.rewards.size, self.num_actions) + policy

    def _matrix(self, weights: np.ndarray, successors: np.ndarray) -> sparse.csr_array:
        index = sparse.get_index_dtype(maxval=weights.size)
        starts = np.arange(0, weights.size + 1, weights.shape[1], dtype=index)
        return sparse.csr_array(
            (weights.ravel(), successors.ravel(), starts), (len(weights), self.num_states)
        )

    def _expected(self, table: object) -> Pairs:
        means = np.einsum("...o,...o->...", self._probability, np.asarray(table, np.float64))
        return means.reshape(-1, self.num_actions)


def row_max(table: Pairs) -> Values:
    return functools.reduce(np.maximum, table.T) if table.shape[1] <= MAX_UNROLLED else table.max(1)


def stacked_successors(mdp: TabularMDP) -> Int[np.ndarray, "*batch state action outcome"]:
    """Successors numbered as if the MDPs of a batch were laid end to end."""
    *batch, num_states, _, _ = mdp.next_state.shape
    if not batch:
        return np.asarray(mdp.next_state)
    return np.asarray(mdp.next_state) + num_states * np.arange(np.prod(batch)).reshape(*batch, 1, 1, 1)
