"""The value of perfect information (Howard 1966; Dearden et al. 1998)."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import fold, runs_last, total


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


def gaussian_overshoot(gap: Float[Array, "*shape"], std: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """E[max(X - |gap|, 0)] for X ~ N(0, std^2)."""
    z = jnp.minimum(jnp.abs(gap) / jnp.where(std > 0, std, 1), 40)  # past 40 both terms underflow
    density = jnp.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))
    return std * jnp.maximum(density - 0.5 * z * jax.lax.erfc(z * math.sqrt(0.5)), 0)


@runs_last
def discrete_overshoot(
    points: Float[Array, "point *shape"], probs: Float[Array, "point *shape"], mean: Array, threshold: Array
) -> Float[Array, "*shape"]:
    """The expected distance past `threshold`, on the side away from the mean."""
    away = jnp.where(threshold < mean, -1, 1)
    return total(probs * jnp.maximum(away * (points - threshold), 0))


def gaussian_vpi(
    mean: Float[ArrayLike, " action"], std: Float[ArrayLike, " action"]
) -> Float[Array, " action"]:
    """Each action's VPI under Gaussian beliefs (Antonov and Dayan 2024, Proposition 1, corrected).

    VPI = std * (pdf(z) - z * cdf(-z)), where z = |mean - best other mean| / std.

    >>> [round(x, 3) for x in gaussian_vpi([1.0, 0.0, 0.5], [2.0, 1.0, 3.0]).tolist()]
    [0.573, 0.083, 0.963]
    """
    mean = jnp.asarray(mean, jnp.result_type(jnp.asarray(mean), float))
    return gaussian_overshoot(mean - rival_mean(mean), jnp.asarray(std))
