"""Soft maxima, and the inverse temperatures at which they do not overestimate.

The kernels reduce over leading axes and broadcast over the rest, as `runs_last` needs.
"""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from ..backend.batching import materialise, total
from .arguments import as_floats

NEWTON_STEPS = 12  # each at least halves the error, and near the root squares it
# Hard maxima are cut to these, so that neither they nor their derivatives overflow float32.
MAX_BETA, MAX_LOGIT = 1e30, 1e15

Values = Float[Array, "action *runs"]
Prior = Float[ArrayLike, "#action *#runs"]


def unbiased_inverse_temperature(
    mean: Float[ArrayLike, "*shape"], variance: Float[ArrayLike, "*shape"]
) -> Float[Array, "*shape"]:
    """2 |mean| / variance, of the estimated difference between two actions (Fox 2019, Proposition 1).

    If that estimate is Gaussian, the softmax expectation is then unbiased for the better value. A zero
    mean gives 0, the plain average. Otherwise a zero variance gives the largest float, the hard max.

    Args:
        mean: Of the estimated difference.
        variance: Of that estimate.

    Returns:
        beta, in units of 1 / reward.

    >>> print(unbiased_inverse_temperature(-1.0, 4.0), unbiased_inverse_temperature(0.0, 0.0))
    0.5 0.0
    """
    mean, variance = as_floats(mean, variance)
    return _ratio(2 * jnp.abs(mean), jnp.where(mean == 0, 1, variance))


def softmax_policy(
    values: Values, logits: Values, available: Bool[Array, "action *runs"] | None = None
) -> tuple[Float[Array, "*runs"], Float[Array, "action *runs"]]:
    """The expected value under the policy proportional to exp(logits), and that policy."""
    allowed = True if available is None else available
    best, gaps = _below_best(values, allowed)  # so that rounding in the policy cannot scale a common offset
    powers = materialise(allowed * jnp.exp(_below_best(logits, allowed)[1]))
    policy = powers / total(powers)
    return best + total(policy * gaps), policy


def mellowmax(
    values: Float[ArrayLike, " action"], beta: Float[ArrayLike, ""], prior: Float[ArrayLike, "#action"] = 1.0
) -> Float[Array, ""]:
    """log(E[exp(beta * values)]) / beta, over actions weighted by `prior` (Asadi and Littman 2017).

    Args:
        values: One for each action. Minus infinity marks one as unavailable, which then has no weight.
        beta: The inverse temperature: 0 gives the mean, infinity the maximum, and below 0 a soft minimum.
        prior: Weights of the actions, which need not sum to 1.

    Returns:
        The soft maximum.

    >>> print(mellowmax(jnp.array([1.0, 3.0]), 0.0), mellowmax(jnp.array([1.0, 3.0]), jnp.inf))
    2.0 3.0
    """
    values, beta, prior = as_floats(values, beta, prior)
    chex.assert_rank([values, beta, prior], [1, 0, {0, 1}])
    sign, available = jnp.where(beta < 0, -1, 1), ~jnp.isneginf(values)
    return sign * mellowmax_policy(sign * jnp.where(available, values, 0), sign * beta, prior * available)[0]


def mellowmax_policy(
    values: Values, beta: Float[ArrayLike, "*runs"], prior: Prior
) -> tuple[Float[Array, "*runs"], Float[Array, "action *runs"]]:
    """Mellowmax, and the policy proportional to prior * exp(beta * values), for beta from 0 to infinity."""
    best, gaps = _below_best(values, prior)
    probs = jnp.broadcast_to(prior, gaps.shape).astype(gaps.dtype)
    probs, logits = probs / total(probs), scaled(gaps, beta)
    powers = materialise(probs * jnp.exp(logits))
    # Where the mean power is near 1, its logarithm is taken from its shortfall, which does not cancel.
    mean_power, shortfall = total(powers), total(probs * jnp.expm1(logits))
    log_mean = jnp.where(mean_power > 0.5, jnp.log1p(shortfall), jnp.log(mean_power))
    # Near beta = 0 it is the mean plus beta times half the variance, to within rounding.
    is_flat, mean = -logits.min(0) < jnp.finfo(gaps.dtype).eps ** 0.5, total(probs * gaps)
    series = mean + total(probs * (gaps - mean) * logits) / 2
    below = jnp.where(is_flat, series, log_mean / jnp.where(is_flat, 1, _capped(beta)))
    return best + below, powers / mean_power


def matched_inverse_temperature(
    members: Float[Array, "action member *runs"], prior: Prior = 1.0
) -> Float[Array, "*runs"]:
    """The beta at which the members' mean mellowmax is their highest mean value (Liang et al. 2021).

    Mellowmax is convex and falling in the temperature 1 / beta, so Newton's method from 0 rises to the root.
    """
    weights = jnp.broadcast_to(prior, members[:, 0].shape).astype(members.dtype)
    probs = (weights / total(weights))[:, None]
    _, gaps = _below_best(members, probs)
    hard_excess = -_below_best(total(gaps.swapaxes(0, 1)), weights)[0]  # summed over the members

    def newton_step(_: int, temperature: Array) -> Array:
        logits = scaled(gaps, _ratio(1, temperature))
        powers = materialise(probs * jnp.exp(logits))
        mean_power = total(powers)
        log_mean = materialise(jnp.log(mean_power))
        excess = hard_excess + temperature * total(log_mean)
        divergence = total(total(powers * logits) / mean_power - log_mean)
        rises = (excess > 0) & (divergence > 0)
        return temperature + jnp.where(rises, excess / jnp.where(rises, divergence, 1), 0)

    return _ratio(1, jax.lax.fori_loop(0, NEWTON_STEPS, newton_step, jnp.zeros_like(hard_excess)))


def scaled(gaps: Float[Array, "*shape"], beta: Float[ArrayLike, "*#shape"]) -> Float[Array, "*shape"]:
    """beta * gaps, finite even where beta is not."""
    logits = _capped(beta) * gaps
    is_hard = (jnp.abs(logits) > MAX_LOGIT) | (jnp.asarray(beta) >= MAX_BETA)
    return jnp.where(is_hard, jnp.sign(gaps) * MAX_LOGIT, logits)


def _below_best(values: Values, prior: Prior) -> tuple[Float[Array, "*runs"], Values]:
    """The highest value that the prior allows, and each allowed value less that."""
    values, allowed = materialise(values), jnp.asarray(prior) > 0  # the best one's gap must be exactly 0
    best = jnp.where(allowed, values, -jnp.inf).max(0)
    return best, jnp.where(allowed, values - best, 0)


def _capped(beta: Float[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(jnp.asarray(beta) > MAX_BETA, MAX_BETA, beta)


def _ratio(top: Float[ArrayLike, "*shape"], bottom: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """top / bottom of numbers that are not negative, and the largest float where that is a hard maximum."""
    is_hard = top >= MAX_BETA * bottom
    return jnp.where(is_hard, jnp.finfo(bottom.dtype).max, top / jnp.where(is_hard, 1, bottom))
