"""Optimal return distributions by categorical dynamic programming (Bellemare et al. 2023, chapter 5)."""

import equinox as eqx
import jax
import numpy as np
from jaxtyping import ArrayLike, Float, Int
from scipy import sparse
from scipy.special import ndtr

from ..core import Environment, InputError, Problem
from ..core.errors import check_count, check_numbers
from ..envs import TabularMDP, sample_env
from ..envs.arrays import MAX_TABLE_ENTRIES
from .linear import LinearSystem
from .model import stacked_successors
from .optimal import solve

MAX_SWEEPS, SETTLED = 100_000, 1e-11  # the second is the largest change in a probability
SLOW_DISCOUNT, CHEAP_SWEEPS = 0.995, 100  # past both, solving for the fixed point beats sweeping to it
META_PRIOR_FIRST_SEED = 2**32 - 2**24  # far from the seeds that agents are scored on
MAX_SAMPLED_STEPS, NEGLIGIBLE_WEIGHT = 1000, 0.1  # after either, the rest of a return is its expected value


def return_distributions(
    mdp: Environment, atoms: Float[ArrayLike, " atom"]
) -> Float[np.ndarray, "*batch state action atom"]:
    """The probabilities on `atoms` of each action's return, when the optimal policy follows it.

    Gaussian rewards are projected in closed form, so nothing is sampled. An unavailable action's
    return of -inf falls on the lowest atom.

    Args:
        mdp: One tabular MDP, or a batch of sampled ones.
        atoms: Increasing returns. Mass beyond them falls on the two ends.

    Returns:
        The fixed point of the projected distributional Bellman operator.

    >>> from jaxrl_uncertainty import make_env
    >>> return_distributions(make_env("bimodal-chain"), [-4, 2, 8])[2, 0].round(3)
    array([0.167, 0.667, 0.167])
    """
    policy = solve(mdp).policy.ravel()
    assert isinstance(mdp, TabularMDP)
    points = check_numbers("atoms", atoms)
    if points.ndim != 1 or len(points) < 2 or (np.diff(points) <= 0).any():
        raise InputError("atoms must be two or more increasing numbers")
    shape = mdp.next_state.shape
    probability, successor = mdp.probability.ravel(), stacked_successors(mdp).ravel()
    discount = np.broadcast_to(np.asarray(mdp.discount)[..., None, None, None], shape)
    offered = mdp.available[..., None]
    mean, std = np.where(offered, mdp.reward_mean, points[0]), np.where(offered, mdp.reward_std, 0)
    effects = np.stack([mean, std, discount], -1, dtype=np.float64).reshape(-1, 3)
    pair = np.arange(len(probability)) // shape[-1]
    ends = np.flatnonzero((probability > 0) & np.ravel(mdp.terminated))
    goes_on = np.flatnonzero((probability > 0) & ~np.ravel(mdp.terminated))

    from_endings = np.zeros((len(probability) // shape[-1], len(points)))
    final = _project_gaussian(points, effects[ends, 0], effects[ends, 1])
    np.add.at(from_endings, pair[ends], probability[ends, None] * final)

    # Outcomes with the same reward and discount share one atom-to-atom matrix.
    kinds, kind = np.unique(effects[goes_on], axis=0, return_inverse=True)
    matrices = _project_gaussian(points, kinds[:, :1] + kinds[:, 2:] * points, kinds[:, 1:2])
    groups = [goes_on[kind == k] for k in range(len(kinds))]
    next_pair = successor * shape[-2] + policy[successor]

    probs = np.tile(_project_gaussian(points, np.zeros(1), np.zeros(1)), (len(from_endings), 1))
    followed = np.arange(len(policy)) * shape[-2] + policy
    on_policy = np.isin(pair[goes_on], followed)
    is_slow = SLOW_DISCOUNT < discount.max() < 1 and on_policy.sum() * len(points) ** 2 <= MAX_TABLE_ENTRIES
    for sweep in range(MAX_SWEEPS):
        if is_slow and sweep == CHEAP_SWEEPS:
            taken = goes_on[on_policy]
            steps = probability[taken, None, None] * matrices[kind[on_policy]]
            probs[followed] = _fixed_point(
                from_endings[followed], pair[taken] // shape[-2], successor[taken], steps, shape[-3]
            )
        previous, probs = probs, from_endings.copy()
        for group, matrix in zip(groups, matrices, strict=True):
            np.add.at(probs, pair[group], probability[group, None] * (previous[next_pair[group]] @ matrix))
        if np.abs(probs - previous).max() < SETTLED:
            return probs.reshape(*shape[:-1], len(points))
    raise InputError("return distributions do not converge; lower the discount")


def sample_returns(mdp: TabularMDP, discount: float, count: int = 4000) -> Float[np.ndarray, " count"]:
    """Returns from random states and actions, followed by the optimal policy. `mdp` may be a batch."""
    solution = solve(eqx.tree_at(lambda mdp: mdp.discount, mdp, np.asarray(discount)))
    *_, num_actions, _ = mdp.next_state.shape
    successor, ends = stacked_successors(mdp).ravel(), np.ravel(mdp.terminated)
    values, policy = solution.values.ravel(), solution.policy.ravel()
    # With each pair's number added, one sorted list serves the draws of all pairs.
    cumulative = np.reshape(mdp.cumulative, (len(values) * num_actions, -1))
    thresholds = (np.arange(len(cumulative))[:, None] + cumulative).ravel()
    starts = np.arange(0, len(values), mdp.spaces.num_states)[:, None] + np.asarray(mdp.start_states)
    played = np.union1d(starts, successor[(mdp.probability.ravel() > 0) & ~ends])

    rng = np.random.default_rng(0)
    is_finite = np.isfinite(solution.q_values).reshape(len(values), num_actions)[played]
    row, action = rng.choice(np.argwhere(is_finite), count).T
    state = played[row]
    returns, weight = np.zeros(count), np.ones(count)
    for _ in range(MAX_SAMPLED_STEPS):
        outcome = np.searchsorted(thresholds, state * num_actions + action + rng.random(count), side="right")
        returns += weight * rng.normal(np.take(mdp.reward_mean, outcome), np.take(mdp.reward_std, outcome))
        weight *= discount * ~ends[outcome]
        state = np.where(ends[outcome], state, successor[outcome])  # what follows an end may be worth -inf
        action = policy[state]
        if weight.max() < NEGLIGIBLE_WEIGHT:
            break
    return returns + weight * values[state]


def meta_prior(
    env: Problem, atoms: Float[ArrayLike, " atom"], samples: int = 1000
) -> Float[np.ndarray, "state action atom"]:
    """The optimal return distributions averaged over sampled environments (Antonov and Dayan, D.2).

    An unavailable action gets the average of the available ones, so that it does not shift a pooled prior.

    Args:
        env: A distribution over tabular MDPs.
        atoms: As for `return_distributions`.
        samples: How many MDPs to average over. Their seeds run from 2^32 - 2^24 up.

    Returns:
        Each pair's probabilities on the atoms.

    >>> import jaxrl_uncertainty as ju
    >>> ju.meta_prior(ju.make_env("modified-loop"), [-5, 5, 15], samples=10).shape
    (9, 2, 3)
    """
    if isinstance(env, Environment):
        raise InputError(f"a meta-prior needs a distribution over MDPs; {env.name} is a single MDP")
    seeds = META_PRIOR_FIRST_SEED + np.arange(check_count("samples", samples, high=2**24))
    with jax.core.eval_context():  # an agent may be built inside `jit`
        probs = return_distributions(sample_env(env, seeds), atoms).mean(0)
    if (available := env.spaces.available) is not None:
        probs[~available] = probs[available].mean(0)
    return probs


def _fixed_point(
    from_endings: Float[np.ndarray, "state atom"],
    state: Int[np.ndarray, " outcome"],
    successor: Int[np.ndarray, " outcome"],
    steps: Float[np.ndarray, "outcome atom atom"],
    states_per_mdp: int,
) -> Float[np.ndarray, "state atom"]:
    """Solves probs[s] = from_endings[s] + the sum of probs[successor] @ step over the outcomes of s.

    The unknowns are the cumulative probabilities but the last, since in those the backup contracts.
    """
    cumulative, right = steps.cumsum(-1)[..., :-1], from_endings.cumsum(-1)[:, :-1]
    np.add.at(right, state, cumulative[:, -1])
    blocks = (cumulative[:, :-1] - cumulative[:, 1:]).swapaxes(1, 2)
    rows = np.searchsorted(state, np.arange(len(right) + 1))
    moves = sparse.bsr_array((blocks, successor, rows), (right.size, right.size)).tocsr()
    moves.eliminate_zeros()
    solved = LinearSystem(moves, states_per_mdp * right.shape[1]).solve(right.ravel())
    return np.maximum(np.diff(solved.reshape(right.shape), prepend=0, append=1), 0)


def _project_gaussian(
    atoms: Float[np.ndarray, " atom"], mean: Float[np.ndarray, "*shape"], std: Float[np.ndarray, "*shape"]
) -> Float[np.ndarray, "*shape atom"]:
    """The projected mass at or below an atom is the slope of E[max(t - X, 0)] from it to the next."""
    distance, std = atoms - mean[..., None], std[..., None]
    z = np.abs(distance) / np.where(std > 0, std, 1)
    shortfall = np.maximum(distance, 0) + std * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))
    return np.maximum(np.diff(np.diff(shortfall) / np.diff(atoms), prepend=0, append=1), 0)
