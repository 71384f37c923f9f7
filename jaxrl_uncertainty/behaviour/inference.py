"""Each subject's parameters and their errors, by maximum likelihood or by empirical Bayes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtri, stdtrit

from ..core import InputError
from .likelihood import Likelihood, Score, Theta
from .scoring import RIDGE, Minimum, best_of, minimise

UPPER = 0.975  # the quantile that ends a 95% interval
PROBE = 0.05  # standard errors over which the gradient is differenced, for the observed information
UNKNOWABLE = 100  # a standard error of this many usual ranges says that the choices do not fix a parameter
MAX_ROUNDS, EM_STEPS, SETTLED = 40, 25, 2e-3
# The group's latent spread has a prior worth one subject at this distance, or it could collapse to 0.
PRIOR_SPREAD = 0.25

Advance = Callable[[float], None]  # is told what share of the work has just been done


class Found(NamedTuple):
    theta: Theta
    se: Theta
    low: Theta
    high: Theta
    nll: Float[np.ndarray, " subject"]
    converged: Bool[np.ndarray, " subject"]
    group: dict[str, Float[np.ndarray, " parameter"]]


def maximum_likelihood(likelihood: Likelihood, starts: int, advance: Advance) -> Found:
    """The best of several searches. Errors come from the observed information."""
    free, count = likelihood.free, len(likelihood.log.subjects)

    def evaluate(subjects: np.ndarray, scaled: Theta) -> Score:
        return _rescaled(
            likelihood.score(subjects, np.clip(scaled * free.unit, free.low, free.high)), free.unit
        )

    low, high = free.low / free.unit, free.high / free.unit
    found = _search(evaluate, count, free.starts(starts) / free.unit, low, high, advance)
    theta = np.select(
        [found.theta <= low, found.theta >= high], [free.low, free.high], found.theta * free.unit
    )
    se = np.sqrt(_diagonal(_covariance(_observed_information(evaluate, found, low, high))))
    se = np.where(se < UNKNOWABLE, se * free.unit, np.inf)

    # An interval on the latent scale follows the skew near a bound, but has no meaning on one.
    z, margin = free.to_latent(theta), ndtri(UPPER) * se
    skewed = free.interval(z, np.minimum(margin / np.abs(free.from_latent(z)[1]), 1e3))
    plain = np.clip([theta - margin, theta + margin], free.low, free.high)
    ends = np.where((theta <= free.low) | (theta >= free.high), plain, skewed)
    with np.errstate(invalid="ignore"):  # one subject has no spread
        sd = np.sqrt(((theta - theta.mean(0)) ** 2).sum(0) / np.float64(count - 1))
    mean, error = theta.mean(0), sd / np.sqrt(count)
    reach = stdtrit(count - 1, UPPER) * error
    low, high = np.clip([mean - reach, mean + reach], free.low, free.high)
    group = {"mean": mean, "se": error, "low": low, "high": high, "sd": sd}
    return Found(theta, se, ends[0], ends[1], found.score.nll, found.converged, group)


def empirical_bayes(likelihood: Likelihood, starts: int, advance: Advance) -> Found:
    """Gaussian priors on the latent scale, fitted by EM with Laplace's approximation (Huys et al. 2011).

    Each round finds every subject's posterior mode, and takes the likelihoods to be Gaussian there. Many
    steps of EM then cost no more replays.
    """
    free, count = likelihood.free, len(likelihood.log.subjects)
    usual, identity = free.to_latent(free.starts(starts)), np.eye(len(free.names))
    mean, variance, unbounded = usual[0], np.ones(len(identity)), np.full(len(identity), np.inf)

    def evaluate(subjects: np.ndarray, z: Theta) -> Score:
        theta, slope = free.from_latent(z)
        nll, gradient, information = _rescaled(likelihood.score(subjects, theta), slope)
        penalty = ((z - mean) ** 2 / variance).sum(1) / 2
        return Score(nll + penalty, gradient + (z - mean) / variance, information + identity / variance)

    found = _search(evaluate, count, usual, -unbounded, unbounded, lambda share: advance(share / 2))
    for _ in range(MAX_ROUNDS):
        precision = found.score.information - identity / variance
        pull = (
            np.einsum("npq,nq->np", precision, found.theta)
            - found.score.gradient
            + (found.theta - mean) / variance
        )
        before = np.array([mean, np.sqrt(variance)])
        for _ in range(EM_STEPS):
            mean, mean_covariance, modes, spread = _group_posterior(precision, pull, variance)
            squares = (modes - mean) ** 2 + spread.about_mean
            variance = (squares.sum(0) + PRIOR_SPREAD**2) / (count + 1)
        found = minimise(evaluate, found.theta, -unbounded, unbounded, lambda _: None)
        advance(0.5 / MAX_ROUNDS)
        if settled := np.abs([mean, np.sqrt(variance)] - before).max() < SETTLED:
            break

    (theta, slope), latent_se = free.from_latent(found.theta), np.sqrt(spread.in_all)
    (centre, centre_slope), mean_se = free.from_latent(mean), np.sqrt(np.diag(mean_covariance))
    low, high = free.interval(mean, stdtrit(count - 1, UPPER) * mean_se)
    group = {"mean": centre, "se": abs(centre_slope) * mean_se, "low": low, "high": high}
    group["sd"] = abs(centre_slope) * np.sqrt(variance)
    ends = free.interval(found.theta, ndtri(UPPER) * latent_se)
    nll = found.score.nll - ((found.theta - mean) ** 2 / variance).sum(1) / 2
    return Found(theta, abs(slope) * latent_se, *ends, nll, found.converged & settled, group)


class Spread(NamedTuple):
    """Each subject's posterior variances, with the group mean's own uncertainty."""

    in_all: Theta
    about_mean: Theta


def _group_posterior(
    precision: np.ndarray, pull: Theta, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Theta, Spread]:
    """The group's posterior and the subjects', for log likelihoods z @ pull - z @ precision @ z / 2."""
    identity = np.eye(len(variance))
    covariance = np.linalg.inv(precision + identity / variance)
    shrinkage, own = covariance / variance, np.einsum("npq,nq->np", covariance, pull)
    # A subject's mode is own + shrinkage @ mean. A prior of variance 100 keeps an unknowable mean finite.
    mean_covariance = np.linalg.inv(((identity - shrinkage) / variance[:, None]).sum(0) + identity / 100)
    mean = mean_covariance @ (own.sum(0) / variance)
    spreads = (_diagonal(covariance + x @ mean_covariance @ x.mT) for x in (shrinkage, shrinkage - identity))
    return mean, mean_covariance, own + shrinkage @ mean, Spread(*spreads)


def _search(
    evaluate: Callable[..., Score],
    count: int,
    starts: Theta,
    low: np.ndarray,
    high: np.ndarray,
    advance: Advance,
) -> Minimum:
    each = len(starts)
    found = minimise(
        lambda problems, theta: evaluate(problems // each, theta),
        np.tile(starts, (count, 1)),
        low,
        high,
        lambda ended: advance(ended / count / each),
        each,
    )
    best = best_of(found, each)
    if not np.isfinite(best.score.nll).all():
        raise InputError(
            "the model gives some choice a probability of 0, or NaN; use a noisy rule such as "
            "exploration='softmax', or add a lapse"
        )
    return best


def _observed_information(
    evaluate: Callable[..., Score], found: Minimum, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The Hessian, from differences of the gradient. On a bound or a ridge, the expected one stands in."""
    theta, expected = found.theta, np.nan_to_num(found.score.information)
    count, size = theta.shape
    probes = (PROBE / np.sqrt(1 + _diagonal(expected)))[:, :, None] * np.eye(size)
    ends = np.clip([theta[:, None] + probes, theta[:, None] - probes], low, high)
    subjects = np.tile(np.arange(count).repeat(size), 2)
    above, below = evaluate(subjects, ends.reshape(len(subjects), size)).gradient.reshape(
        2, count, size, size
    )
    hessian = np.nan_to_num((above - below) / _diagonal(ends[0] - ends[1])[:, :, None])
    hessian = (hessian + hessian.mT) / 2
    usable = ((theta > low) & (theta < high)).all(1) & (np.linalg.eigvalsh(hessian) > 0).all(1)
    usable &= (_diagonal(_covariance(expected)) < UNKNOWABLE**2).all(1)
    return np.where(usable[:, None, None], hessian, expected)


def _covariance(information: np.ndarray) -> np.ndarray:
    return np.linalg.inv(
        information * (1 + 1e-14 * np.eye(information.shape[1])) + RIDGE * np.eye(information.shape[1])
    )


def _rescaled(score: Score, slope: np.ndarray) -> Score:
    """The chain rule, for parameters that each depend on one other."""
    return Score(
        score.nll, score.gradient * slope, score.information * slope[..., :, None] * slope[..., None, :]
    )


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...pp->...p", matrices)
