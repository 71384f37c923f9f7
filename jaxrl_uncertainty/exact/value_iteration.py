"""Sweeps of the Bellman equation, which need no linear solve."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy import sparse

from .model import ROUNDING, Model, Pairs, Rounded, Values, row_max

MAX_IMPROVEMENTS = 200
BLOCK, MAX_BLOCKS = 6, 12  # sweeps of one policy between extrapolations, and the most of those
MEMORY = 5  # blocks that an extrapolation mixes
RIDGE = 1e-10  # keeps the mix defined when their changes are parallel
MAX_SWEEPS = 3000  # that may remain at the present rate; past this, exact evaluation is cheaper


def value_iteration(model: Model, max_sweeps: int) -> tuple[Pairs, Rounded | None]:
    """The action values after these sweeps, and the exact state values if the sweeps reached them."""
    values, q_values = np.zeros(model.num_states), model.rewards
    for sweeps in range(max_sweeps):
        previous, values = values, row_max(q_values)
        if np.array_equal(values, previous):
            rows = model.chosen(q_values.argmax(1))
            moves = model.moves(rows)
            error = each_step = model.rounded_rewards.error.take(rows) + ROUNDING * (moves @ np.abs(values))
            for _ in range(sweeps - 1):
                error = each_step + moves @ error
            return q_values, Rounded(values, error)
        q_values = model.rewards + model.ahead(values)
    return q_values, None


def modified_policy_iteration(model: Model, tolerance: float) -> tuple[Pairs, bool]:
    """Action values, and whether they are proven to be within `tolerance`. It gives up if progress is slow.

    If a sweep changes every value by between a and b, the optimal values lie between a / (1 - discount)
    and b / (1 - discount) above those before it (MacQueen 1966; Puterman 1994, section 6.6). Where some
    actions end the episode, each end takes the chance of stopping that widens it most.
    """
    stop = model.stop[model.available]
    longest, shortest = 1 / stop.min(), 1 / stop.max()

    def bounds(change: Values) -> tuple[Float[np.ndarray, " mdp"], float]:
        """The middle of each MDP's bounds, and the largest distance from there to an end."""
        change = change.reshape(-1, model.states_per_mdp)
        low, high = change.min(1), change.max(1)
        low, high = np.minimum(low * longest, low * shortest), np.maximum(high * longest, high * shortest)
        return (low + high) / 2, (high - low).max() / 2

    values, q_values = np.zeros(model.num_states), model.rewards
    rows = model.chosen(q_values.argmax(1))
    moves, rewards = model.moves(rows), model.rewards.take(rows)
    for improvements in range(MAX_IMPROVEMENTS):
        previous, values = values, row_max(q_values)
        middle, width = bounds(values - previous)
        if width + ROUNDING * longest * np.abs(values).max() <= tolerance:
            return q_values + (1 - model.stop) * middle.repeat(model.states_per_mdp)[:, None], True
        beaten = np.flatnonzero(q_values.take(rows) < values)
        rows[beaten] = better = beaten * model.num_actions + q_values.take(beaten, 0).argmax(1)
        rewards[beaten] = model.rewards.take(better)
        model.replace_moves(moves, beaten, better)
        # The fewer actions changed, the more closely this policy is worth evaluating.
        goal = max(width * len(beaten) / len(rows) if improvements else width, tolerance / 2)
        for values, change in _sweep(moves, rewards, values):  # noqa: B007, B020
            if (left := bounds(change)[1]) <= goal:
                break
        q_values = model.ahead(values)
        q_values += model.rewards
        if left > goal and left * min(left / width, 1) ** (MAX_SWEEPS / (BLOCK * MAX_BLOCKS)) > tolerance:
            break
    return q_values, False


def _sweep(moves: sparse.csr_array, rewards: Values, values: Values) -> Iterator[tuple[Values, Values]]:
    """One policy's values, and their last change, after each block of sweeps.

    Each block starts from the mix of the earlier ones that changes least (Anderson 1965).
    """
    results, changes = np.empty((2, MAX_BLOCKS, len(values)))
    products = np.empty((MAX_BLOCKS, MAX_BLOCKS))
    for block in range(MAX_BLOCKS):
        for _ in range(BLOCK):
            previous, values = values, moves @ values
            values += rewards
        change = np.subtract(values, previous, out=changes[block])
        yield values, change
        results[block], kept = values, slice(max(0, block + 1 - MEMORY), block + 1)
        products[block, kept] = products[kept, block] = changes[kept] @ change
        if block:
            gram = products[kept, kept]
            mix = np.linalg.solve(
                gram + np.diag(RIDGE * gram.diagonal() + np.finfo(float).tiny), np.ones(len(gram))
            )
            values = mix / mix.sum() @ results[kept]
