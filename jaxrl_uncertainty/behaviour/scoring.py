"""Fisher scoring within bounds, for many small problems at once.

Each takes its own number of steps, and only those still moving are evaluated. A compiled optimiser would
run all of them for as long as the slowest, and its bounds could only be approached, never met.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from .likelihood import Score, Theta

MAX_STEPS = 200
TOLERANCE = 1e-8  # a search ends when its next step promises less than this much log likelihood
NEAR_ENOUGH = 0.005  # it has converged if an undamped step promises less than this
JOINED = 0.2  # nearer than this, both in squared standard errors and in usual ranges, searches share a basin
FIRST_DAMPING = 0.1
RIDGE = 1e-10  # keeps a step finite where the choices say nothing of a parameter

Evaluate = Callable[[Int[np.ndarray, " problem"], Theta], Score]


class Minimum(NamedTuple):
    theta: Theta
    score: Score
    converged: Bool[np.ndarray, " problem"]


def minimise(
    evaluate: Evaluate,
    starts: Theta,
    low: np.ndarray,
    high: np.ndarray,
    on_done: Callable[[int], None],
    rivals: int = 1,
) -> Minimum:
    """Levenberg and Marquardt's method on the Fisher information, with Nielsen's (1999) damping.

    Args:
        evaluate: Scores the numbered problems at these parameters, whose usual ranges should be about 1 wide.
        starts: One for each problem.
        low, high: The bounds of each parameter.
        on_done: Is told how many more searches have ended.
        rivals: This many in a row are searches of one problem. One that is about to join a better one ends.
    """
    theta, moving = starts.copy(), np.arange(len(starts))
    score = evaluate(moving, theta)
    curvature, damping = score.information.copy(), np.full(len(theta), FIRST_DAMPING)
    for _ in range(MAX_STEPS):
        before = len(moving)
        moving = moving[_is_finite(score)[moving]]
        step, promise = _step(
            theta[moving], score.gradient[moving], curvature[moving], damping[moving], low, high
        )
        leader = _lowest(score.nll, rivals)[moving // rivals]
        gap = theta[moving] + step - theta[leader]
        joins = (_dot(gap, _times(score.information[leader], gap)) < JOINED) & (
            np.abs(gap).max(1, initial=0) < JOINED
        )
        going = (promise > TOLERANCE) & ~(joins & (leader != moving))
        moving, step = moving[going], step[going]
        on_done(before - len(moving))
        if not len(moving):
            break
        tried = np.clip(theta[moving] + step, low, high)
        found, step = evaluate(moving, tried), tried - theta[moving]
        gained = np.where(_is_finite(found), score.nll[moving] - found.nll, -1)
        expected = -_dot(step, score.gradient[moving] + _times(curvature[moving], step) / 2)
        ratio, better = np.clip(gained / np.maximum(expected, TOLERANCE), 0, 1), gained > 0
        damping[moving] *= np.where(better, np.maximum(0.2, 1 - (2 * ratio - 1) ** 3), 8)
        at, found = moving[better], Score(*(x[better] for x in found))
        curvature[at] = _secant(found.information, step[better], found.gradient - score.gradient[at])
        theta[at] = tried[better]
        for whole, part in zip(score, found, strict=True):
            whole[at] = part
    on_done(len(moving))
    converged = _is_finite(score)
    at = np.flatnonzero(converged)
    converged[at] = (
        _step(theta[at], score.gradient[at], score.information[at], 0 * damping[at] + 1e-4, low, high)[1]
        < NEAR_ENOUGH
    )
    return Minimum(theta, score, converged)


def best_of(found: Minimum, starts: int) -> Minimum:
    """Each group of `starts` problems' lowest."""
    best = _lowest(found.score.nll, starts)
    return Minimum(found.theta[best], Score(*(x[best] for x in found.score)), found.converged[best])


def _lowest(nll: np.ndarray, rivals: int) -> Int[np.ndarray, " group"]:
    return np.arange(0, len(nll), rivals) + np.nan_to_num(nll, nan=np.inf).reshape(-1, rivals).argmin(1)


def _step(
    theta: Theta,
    gradient: Theta,
    curvature: np.ndarray,
    damping: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> tuple[Theta, Float[np.ndarray, " problem"]]:
    """The damped Newton step, and what it promises. A parameter that would leave by its bound stays there."""
    identity, step = np.eye(theta.shape[1]), -gradient
    damped = (
        curvature * (1 + damping[:, None, None] * identity)
        + (RIDGE * (1 + damping))[:, None, None] * identity
    )
    free = np.ones(theta.shape, bool)
    for _ in range(2):  # first by the gradient, and then by the step
        free &= ~((theta <= low) & (step < 0) | (theta >= high) & (step > 0))
        matrix = np.where(free[:, :, None] & free[:, None], damped, identity)
        step = -np.linalg.solve(matrix, (gradient * free)[..., None])[..., 0]
    return step, -_dot(step, gradient) / 2


def _secant(information: np.ndarray, step: Theta, change: Theta) -> np.ndarray:
    """One BFGS update. Where a model is wrong, the information alone misjudges the curvature, and crawls."""
    pushed = _times(information, step)
    met, assumed = _dot(step, change), _dot(step, pushed)
    usable = (met > 0.01 * assumed) & (assumed > RIDGE)
    added, removed = (
        x[:, :, None] * x[:, None] / np.where(usable, size, np.inf)[:, None, None]
        for x, size in ((change, met), (pushed, assumed))
    )
    return information + added - removed


def _is_finite(score: Score) -> Bool[np.ndarray, " problem"]:
    return np.isfinite(score.nll + score.gradient.sum(1) + score.information.sum((1, 2)))


def _dot(a: Theta, b: Theta) -> Float[np.ndarray, " problem"]:
    return (a * b).sum(1)


def _times(matrices: np.ndarray, vectors: Theta) -> Theta:
    return np.einsum("npq,nq->np", matrices, vectors)
