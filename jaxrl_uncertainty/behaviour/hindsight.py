"""A second pass, with each pair's prior centred on the value that a run's whole log implies.

In one pass, the prior and the targets built on it stay in a running average for ever: at discount 0.9
the error falls only as about n^-0.1. Here the belief learns the return less that value, from Bellman
residuals. Their discounted sum telescopes, so the distribution of returns is only shifted.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.special import ndtr, stdtrit

from ..core import InputError, Spaces, Spec, Transition
from ..envs import DeclaredEnvironment, sparse_mdp
from ..exact import solve
from ..exact.linear import LinearSystem
from .logs import Log, rank_within
from .visits import Queries, Visits

TOLERANCE = 1e-11  # of the run's largest reward
TAIL = 3.0  # standard deviations of a return. A narrower prior would also pass for evidence about the mean.
SOLVED_ENTRIES = 5_000_000  # of the table in which several runs' MDPs are solved together
POOLED_VISITS = 4  # how many of a pair's own visits the noise of the whole run is worth


class Centred(NamedTuple):
    """A problem with one state for each pair, one action, and returns in [-1, 1]."""

    env: DeclaredEnvironment
    transitions: Transition
    queries: Queries
    shift: Float[np.ndarray, " pair"]
    scale: Float[np.ndarray, " pair"]
    least_std: Float[np.ndarray, " pair"]  # the error of `shift` that the log itself shows
    targets: Float[np.ndarray, " row"]  # each reward plus the discounted value of what followed


def centre(log: Log, visits: Visits, discount: float) -> Centred:
    pair, (next_place, is_known) = visits.of_row, _next_places(log, visits)

    def run_max(per_row: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(per_row, log.first_rows)

    def pair_mean(per_row: np.ndarray) -> np.ndarray:
        return np.bincount(pair, per_row) / visits.total

    unit = run_max(np.abs(log.reward))
    unit[unit == 0] = 1
    reward, weight = log.reward / unit[log.run], discount * ~log.terminated
    value = _solve(visits, pair_mean(reward), np.where(log.terminated, -1, next_place), discount)
    best = visits.best(value)
    next_pair = best[next_place]
    residual = reward + weight * value[next_pair] - value[pair]

    shape = (len(visits.total), len(best))
    lookahead = sparse.csr_array((weight / visits.total[pair], (pair, next_place)), shape)
    most_places = int(np.bincount(visits.run[best]).max())

    def accumulate(now: np.ndarray, decay: float) -> np.ndarray:
        """The discounted sum of `now` under the best actions. It stays finite in a loop at discount 1."""
        ahead = min(decay, 1 - TOLERANCE) * lookahead
        if not (now.any() and weight.any()):
            return now
        return now + np.maximum(ahead @ LinearSystem(ahead[best], most_places).solve(now[best]), 0)

    size = np.maximum(run_max(np.abs(residual)), TOLERANCE)[log.run]
    variance = accumulate(pair_mean((residual / size) ** 2), discount)
    std, next_std = size * np.sqrt(variance[pair]), size * np.sqrt(variance[next_pair])
    reach = run_max(np.maximum(np.abs(residual) + TAIL * weight * next_std, TAIL * std))
    # Residuals hide as much spread as the pairs' means have absorbed: all of it, at one visit each.
    rows, span = log.lengths, run_max(reward) + run_max(-reward)
    steps = np.minimum(rows, 1 / np.maximum(1 - np.bincount(log.run, weight) / rows, TOLERANCE))
    span[span == 0] = 2
    reach += np.bincount(visits.run) / rows * steps * span / 2

    # What follows a state in which the run never acts could be worth anything that its rewards allow.
    horizon = rows if discount == 1 else 1 / (1 - discount)
    unknown = accumulate(pair_mean(weight * ~is_known * (span * horizon)[log.run]), 1)
    sampling = np.sqrt(accumulate(_sampling_variance(log, visits, reward, residual), discount))

    own = rank_within(visits.run)
    columns: Any = (
        own[pair],
        0 * pair,
        residual / reach[log.run],
        own[next_pair],
        log.terminated,
        log.truncated,
    )
    spaces = Spaces(2 ** int(own.max()).bit_length(), 1)  # rounded up, so that similar logs compile once
    spec = Spec(spaces, discount, step_rewards=(discount - 1, 1 - discount), final_rewards=(-1.0, 1.0))
    return Centred(
        DeclaredEnvironment(spec, "a log"),
        Transition(*columns),
        Queries(visits.run, own, visits.drawn),
        value * unit[visits.run],
        (reach * unit)[visits.run],
        np.hypot(sampling, unknown) * unit[visits.run],
        (value[pair] + residual) * unit[log.run],
    )


def _next_places(log: Log, visits: Visits) -> tuple[Int[np.ndarray, " row"], Bool[np.ndarray, " row"]]:
    """Each row's next place, and whether its run ever acts there. If not, the commonest stands in."""
    first, width = visits.first_of_place, len(log.states) + 1
    run = visits.run[first]
    keys, wanted = run * width + visits.state[first], log.run * width + log.next_state
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    commonest = np.lexsort((-np.add.reduceat(visits.total, first), run))[rank_within(run) == 0]
    return np.where(keys[found] == wanted, found, commonest[log.run]), keys[found] == wanted


def _solve(
    visits: Visits, reward: Float[np.ndarray, " pair"], next_place: Int[np.ndarray, " row"], discount: float
) -> Float[np.ndarray, " pair"]:
    """The optimal values of the MDP that each run's rows show. A next place of -1 ends the episode."""
    if (next_place < 0).all():
        return reward
    width, action = visits.place[-1] + 2, rank_within(visits.place)
    keys, counts = np.unique(visits.of_row * width + next_place + 1, return_counts=True)
    pair, successor = keys // width, keys % width - 1
    entries = (action.max() + 1) * np.bincount(pair).max()
    first_place = visits.place[np.searchsorted(visits.run, visits.run)]
    values = np.empty(len(reward))
    for at in pd.Series(pair).groupby(first_place[pair] * entries // SOLVED_ENTRIES).indices.values():
        own, ends = pair[at], successor[at] < 0
        state = visits.place[own] - visits.place[own[0]]
        try:
            mdp = sparse_mdp(
                state,
                action[own],
                np.where(ends, state, successor[at] - visits.place[own[0]]),
                reward[own],
                probability=counts[at] / visits.total[own],
                terminated=ends,
                discount=discount,
                start=np.full(state[-1] + 1, 1 / (state[-1] + 1)),
            )
            values[own] = solve(mdp).q_values[state, action[own]]
        except InputError as error:
            raise InputError(
                f"the log's own MDP cannot be solved, so give hindsight=False: {error}"
            ) from error
    return values


def _sampling_variance(log: Log, visits: Visits, reward: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Of each pair's mean target, widened so that 2 standard deviations cover as Student's t does.

    A pair's own spread leans on the run's. With no pair visited twice, the spread of all rewards bounds it.
    """
    rows, squares = log.lengths, np.bincount(visits.of_row, residual**2)
    dof = rows - np.bincount(visits.run)
    overall = np.bincount(log.run, (reward - (np.bincount(log.run, reward) / rows)[log.run]) ** 2)
    pooled = np.where(dof > 0, np.bincount(visits.run, squares), overall)
    dof = np.where(dof > 0, dof, np.maximum(rows - 1, 1))
    pooled = np.where(rows > 1, pooled / dof, 1)
    noise = (squares + POOLED_VISITS * pooled[visits.run]) / (visits.total - 1 + POOLED_VISITS)
    return noise / visits.total * (stdtrit(dof, ndtr(2)) / 2)[visits.run] ** 2
