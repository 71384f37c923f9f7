"""The value of perfect information (Howard 1966; Dearden et al. 1998)."""

import math

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import fold, runs_last, total
from .arguments import as_floats

FAR = 40.0  # standard deviations, past which a Gaussian's density and tail both underflow


@runs_last
def rival_mean(mean: Float[Array, "action *runs"]) -> Float[Array, "action *runs"]:
    """The best mean among the other actions: what an action's value must cross to change the choice.

    An only action has no rival, and gets minus infinity.
    """

    def top_two(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.maximum(a[0], b[0]), jnp.maximum(jnp.minimum(a[0], b[0]), jnp.maximum(a[1], b[1]))

    nothing = jnp.array(-jnp.inf, mean.dtype)
    best, second = fold(top_two, (mean, jnp.full_like(mean, nothing)), (nothing, nothing))
    return jnp.where(mean > (best + second) / 2, second, best)


def standard_distance(
    gap: Float[Array, "*shape"], scale: Float[Array, "*shape"], most: float
) -> Float[Array, "*shape"]:
    """min(|gap| / scale, most), with finite derivatives at an infinite gap and at a scale of 0."""
    is_near = jnp.abs(gap) < most * scale
    return jnp.where(is_near, jnp.abs(jnp.where(is_near, gap, 0)) / jnp.where(is_near, scale, 1), most)


def gaussian_cdf(gap: Float[Array, "*shape"], std: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """P(X <= gap) for X ~ N(0, std^2)."""
    tail = 0.5 * jax.lax.erfc(standard_distance(gap, std, FAR) * math.sqrt(0.5))
    return jnp.where(gap < 0, tail, 1 - tail)


def gaussian_overshoot(gap: Float[Array, "*shape"], std: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """E[max(X - |gap|, 0)] for X ~ N(0, std^2)."""
    z = standard_distance(gap, std, FAR)
    density = jnp.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))
    return std * jnp.maximum(density - 0.5 * z * jax.lax.erfc(z * math.sqrt(0.5)), 0)


@runs_last
def discrete_overshoot(
    points: Float[Array, "point *shape"], probs: Float[Array, "point *shape"], mean: Array, threshold: Array
) -> Float[Array, "*shape"]:
    """The expected distance past `threshold`, on the side away from the mean."""
    away = jnp.where(threshold < mean, -1, 1)
    distance = away * (points - threshold)
    return total(probs * jnp.where(distance > 0, distance, 0))


def gaussian_vpi(
    mean: Float[ArrayLike, " action"], std: Float[ArrayLike, " action"]
) -> Float[Array, " action"]:
    """Each action's VPI under Gaussian beliefs (Antonov and Dayan 2024, Proposition 1, corrected).

    VPI = std * (pdf(z) - z * cdf(-z)), where z = |mean - best other mean| / std.

    Args:
        mean: Of the belief about each action's value.
        std: Its standard deviation.

    Returns:
        The expected gain from learning each action's true value.

    >>> [round(x, 3) for x in gaussian_vpi([1.0, 0.0, 0.5], [2.0, 1.0, 3.0]).tolist()]
    [0.573, 0.083, 0.963]
    """
    mean, std = as_floats(mean, std)
    chex.assert_rank([mean, std], [1, {0, 1}])
    return gaussian_overshoot(mean - rival_mean(mean), std)
