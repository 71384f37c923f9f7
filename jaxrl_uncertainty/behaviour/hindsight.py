"""A second pass, with each pair's prior centred on the value that the subject's whole log implies.

In one pass, the prior and the targets built on it stay in a running average for ever: at discount 0.9
the error falls only as about n^-0.1. Here the belief learns the return less that value, from Bellman
residuals. Their discounted sum telescopes, so the distribution of returns is only shifted.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from ..core import InputError, Spaces, Spec, Transition
from .logs import Log, rank_within
from .visits import Queries, Visits

TOLERANCE = 1e-11  # of the subject's largest reward
MAX_SWEEPS = 100_000
TAIL = 3.0  # standard deviations of a return. A narrower prior would also pass for evidence about the mean.


class Centred(NamedTuple):
    """A problem with one state for each pair, one action, and returns in [-1, 1]."""

    spec: Spec
    transitions: Transition
    queries: Queries
    shift: Float[np.ndarray, " pair"]
    scale: Float[np.ndarray, " pair"]
    targets: Float[np.ndarray, " row"]  # each reward plus the discounted value of what followed


def centre(log: Log, visits: Visits, discount: float) -> Centred:
    pair, next_place = visits.of_row, _next_places(log, visits)
    first_rows, first_of_place = np.flatnonzero(log.trial == 0), visits.first_of_place

    def subject_max(per_row: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(per_row, first_rows)

    def pair_mean(per_row: np.ndarray) -> np.ndarray:
        return np.bincount(pair, per_row) / visits.total

    unit = subject_max(np.abs(log.reward))
    unit[unit == 0] = unit.max() or 1
    reward, weight = log.reward / unit[log.subject], discount * ~log.terminated
    shape = (len(visits.total), len(first_of_place))
    lookahead = sparse.csr_array((weight / visits.total[pair], (pair, next_place)), shape)
    value = _fixed_point(pair_mean(reward), lambda q: lookahead @ np.maximum.reduceat(q, first_of_place))
    best = visits.best(value)
    next_pair = best[next_place]
    residual = reward + weight * value[next_pair] - value[pair]

    size = np.maximum(subject_max(np.abs(residual)), TOLERANCE)[log.subject]
    variance = _fixed_point(pair_mean((residual / size) ** 2), lambda v: discount * (lookahead @ v[best]))
    std, next_std = size * np.sqrt(variance[pair]), size * np.sqrt(variance[next_pair])
    reach = subject_max(np.maximum(np.abs(residual) + TAIL * weight * next_std, TAIL * std))
    # Residuals hide as much spread as the pairs' means have absorbed: all of it, at one visit each.
    rows = np.bincount(log.subject)
    steps = np.minimum(rows, 1 / np.maximum(1 - np.bincount(log.subject, weight) / rows, TOLERANCE))
    half_range = (subject_max(reward) + subject_max(-reward)) / 2
    reach += np.bincount(visits.subject) / rows * steps * np.where(half_range > 0, half_range, 1)

    own = rank_within(visits.subject)
    columns = (
        own[pair],
        0 * pair,
        residual / reach[log.subject],
        own[next_pair],
        log.terminated,
        log.truncated,
    )
    spaces = Spaces(2 ** int(own.max()).bit_length(), 1)  # rounded up, so that similar logs compile once
    return Centred(
        Spec(spaces, discount, step_rewards=(discount - 1, 1 - discount), final_rewards=(-1.0, 1.0)),
        Transition(*columns),
        Queries(visits.subject, own, visits.drawn),
        value * unit[visits.subject],
        (reach * unit)[visits.subject],
        (value[pair] + residual) * unit[log.subject],
    )


def _next_places(log: Log, visits: Visits) -> Int[np.ndarray, " row"]:
    """A state in which the subject never acts counts as the one in which it acts most."""
    first, width = visits.first_of_place, len(log.states) + 1
    subject = visits.subject[first]
    keys, wanted = subject * width + visits.state[first], log.subject * width + log.next_state
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    commonest = np.lexsort((-np.add.reduceat(visits.total, first), subject))[rank_within(subject) == 0]
    return np.where(keys[found] == wanted, found, commonest[log.subject])


def _fixed_point(now: np.ndarray, later: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The solution of x = now + later(x)."""
    x = now
    for _ in range(MAX_SWEEPS):
        x, previous = now + later(x), x
        if np.abs(x - previous).max() <= TOLERANCE:
            return x
    raise InputError("the log's values do not converge at this discount; lower it")
