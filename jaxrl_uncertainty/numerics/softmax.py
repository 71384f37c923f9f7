"""Soft maxima, and the inverse temperatures at which they do not overestimate."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

NEWTON_STEPS = 12  # each at least halves the error, and most square it


def unbiased_inverse_temperature(
    mean: Float[ArrayLike, "*shape"], variance: Float[ArrayLike, "*shape"]
) -> Float[Array, "*shape"]:
    """2 |mean| / variance, of the estimated difference between two actions (Fox 2019, Proposition 1).

    If that estimate is Gaussian, the softmax expectation is then unbiased for the better value. A zero
    mean gives 0, the plain average. Otherwise a zero variance gives the largest float, the hard max.

    >>> print(unbiased_inverse_temperature(-1.0, 4.0), unbiased_inverse_temperature(0.0, 0.0))
    0.5 0.0
    """
    return _finite(2 * jnp.abs(mean) / jnp.where(jnp.asarray(mean) == 0, 1, variance))


def softmax_weights(
    values: Float[Array, " action"], beta: Float[ArrayLike, ""], prior: Float[ArrayLike, "#action"] = 1.0
) -> Float[Array, " action"]:
    """The policy proportional to prior * exp(beta * values), for any beta from 0 to infinity."""
    weights = prior * jnp.exp(scaled(_below_best(values, prior)[1], beta))
    return weights / weights.sum()


def mellowmax(
    values: Float[Array, " action"], beta: Float[ArrayLike, ""], prior: Float[ArrayLike, "#action"] = 1.0
) -> Float[Array, ""]:
    """log(E[exp(beta * values)]) / beta, over actions weighted by `prior` (Asadi and Littman 2017).

    >>> print(mellowmax(jnp.array([1.0, 3.0]), 0.0), mellowmax(jnp.array([1.0, 3.0]), jnp.inf))
    2.0 3.0
    """
    best, gaps = _below_best(values, prior)
    probs = jnp.broadcast_to(prior, values.shape).astype(gaps.dtype)
    probs, logits = probs / probs.sum(), scaled(gaps, beta)
    shortfall = (probs * jnp.expm1(logits)).sum()
    log_mean = jnp.where(shortfall > -0.5, jnp.log1p(shortfall), jnp.log((probs * jnp.exp(logits)).sum()))
    is_flat = -logits.min() < jnp.finfo(gaps.dtype).eps
    return best + jnp.where(is_flat, (probs * gaps).sum(), log_mean / jnp.where(is_flat, 1, beta))


def matched_inverse_temperature(
    members: Float[Array, "action member"], prior: Float[ArrayLike, "#action"] = 1.0
) -> Float[Array, ""]:
    """The beta at which the members' mean mellowmax is the highest of their mean values (Liang et al. 2021).

    Mellowmax is convex and falling in 1 / beta, so Newton's method from 0 rises to the root.
    """
    probs = jnp.broadcast_to(prior, members.shape[:1]).astype(members.dtype)
    members = members - _below_best(members.mean(1), probs)[0]

    def value_and_divergence(values: Array, beta: Array) -> tuple[Array, Array]:
        weights = softmax_weights(values, beta, probs)
        ratio = jnp.where(weights > 0, weights * probs.sum() / probs, 1)
        return mellowmax(values, beta, probs), (weights * jnp.log(ratio)).sum()

    def newton_step(_: int, temperature: Array) -> Array:
        excess, slope = map(jnp.mean, jax.vmap(value_and_divergence, (1, None))(members, 1 / temperature))
        return temperature + jnp.where((excess > 0) & (slope > 0), excess / slope, 0)

    return _finite(1 / jax.lax.fori_loop(0, NEWTON_STEPS, newton_step, jnp.zeros((), members.dtype)))


def scaled(gaps: Float[Array, "*shape"], beta: Float[ArrayLike, "*#shape"]) -> Float[Array, "*shape"]:
    """beta * gaps, finite even where beta is not."""
    return _finite(jnp.where(gaps == 0, 0, beta * gaps))


def _below_best(values: Float[Array, " action"], prior: Float[ArrayLike, "#action"]) -> tuple[Array, Array]:
    """The highest value that the prior allows, and each allowed value less that."""
    allowed = jnp.asarray(prior) > 0
    best = jnp.where(allowed, values, -jnp.inf).max()
    return best, jnp.where(allowed, values - best, 0)


def _finite(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.clip(x, jnp.finfo(x.dtype).min, jnp.finfo(x.dtype).max)
