"""The tail of Student's t at fixed cost. JAX's incomplete beta function loops, and is far slower."""

import math

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import materialise, runs_last
from .arguments import as_floats
from .special import safe_sqrt
from .vpi import rival_mean, standard_distance

SHIFT = 4  # terms of the tail that are summed exactly, each of which adds 2 degrees of freedom to the rest
FAR = 1e15  # in units of the scale; its square still fits float32
GAUSSIAN_DOF = 1e12  # from here on, a t is a Gaussian to within rounding


@runs_last
def student_t_overshoot(
    gap: Float[Array, "*shape"], scale: Float[Array, "*shape"], dof: Float[Array, "*shape"]
) -> Float[Array, "*shape"]:
    """E[max(scale * T - |gap|, 0)] for Student's T, which is infinite unless dof > 1."""
    t = standard_distance(gap, scale, FAR)
    tail, partial_mean = _tail_and_partial_mean(t, dof)
    overshoot = jnp.where(dof > 1, scale * jnp.maximum(partial_mean - t * tail, 0), jnp.inf)
    return materialise(jnp.where(jnp.isinf(gap) | (scale == 0), 0, overshoot))


def student_t_cdf(
    gap: Float[Array, "*shape"], scale: Float[Array, "*shape"], dof: Float[Array, "*shape"]
) -> Float[Array, "*shape"]:
    """P(scale * T <= gap)."""
    tail, _ = _tail_and_partial_mean(standard_distance(gap, scale, FAR), dof)
    return jnp.where(gap < 0, tail, 1 - tail)


def _tail_and_partial_mean(t: Array, dof: Array) -> tuple[Array, Array]:
    """P(T > t) and E[T; T > t], for t >= 0."""
    a = jnp.minimum(dof, GAUSSIAN_DOF) / 2
    odds = t * t / (2 * a)
    x, minus_log_x = 1 / (1 + odds), _log1p(odds)

    # The tail is I_x(a, 1/2) / 2, where I_x(a, 1/2) - I_x(a + 1, 1/2) is elementary (DLMF 8.17.20).
    series, ratio = jnp.zeros_like(x), _half_step_gamma_ratio(a + SHIFT)
    for k in reversed(range(SHIFT)):
        growth = (a + k + 0.5) / (a + k + 1)
        series, ratio = 1 + x * growth * series, ratio * ((a + k) / (a + k + 0.5))
    common = ratio * jnp.exp((0.5 - a) * minus_log_x) * jax.lax.rsqrt(2 * math.pi * a)
    tail = common * (t * x) * series / (2 * a) + _hill_tail(2 * (a + SHIFT), minus_log_x)
    return tail, common * (a / (a - 0.5))


def student_t_vpi(
    loc: Float[ArrayLike, " action"], scale: Float[ArrayLike, " action"], dof: Float[ArrayLike, "#action"]
) -> Float[Array, " action"]:
    """Each action's VPI under Student-t beliefs (Antonov and Dayan 2024, appendix A.4).

    VPI = scale * (pdf(t) * (dof + t^2) / (dof - 1) - t * cdf(-t)), where
    t = |loc - best other loc| / scale. It is within 1e-6 of the scale, and infinite unless dof > 1.

    Args:
        loc: The centre of the belief about each action's value.
        scale: Its scale.
        dof: Its degrees of freedom, for each action or for all.

    Returns:
        The expected gain from learning each action's true value.

    >>> [round(x, 3) for x in student_t_vpi([1.0, 0.0, 0.5], [2.0, 1.0, 3.0], 3).tolist()]
    [0.875, 0.218, 1.419]
    """
    loc, scale, dof = as_floats(loc, scale, dof)
    chex.assert_rank([loc, scale, dof], [1, {0, 1}, {0, 1}])
    return student_t_overshoot(loc - rival_mean(loc), scale, dof)


def student_t_reach(dof: Array) -> Array:
    """Nodes for Student's t must reach sinh of this, to take in its fourth moment or its heavy tail."""
    return 2.6 + 24 / dof


def student_t_density(x: Array, dof: Array) -> Array:
    """Up to a constant factor."""
    return jnp.exp(-(dof + 1) / 2 * _log1p(x * x / dof))


def _log1p(y: Array) -> Array:
    """For y >= 0, by the series for atanh where y is small. XLA does not vectorise its own on a CPU."""
    s = y / (2 + y)
    return jnp.where(
        s < 0.1, 2 * s * (1 + s * s * (1 / 3 + s * s * (1 / 5 + s * s * (1 / 7)))), jnp.log(1 + y)
    )


def _half_step_gamma_ratio(a: Array) -> Array:
    """gamma(a + 1/2) / gamma(a) for a > 4, by Stirling's series. A difference of log-gammas would cancel."""
    y = 1 / a
    return jnp.sqrt(a) * jnp.exp(y * (y * y * (1 / 192 - y * y * (1 / 640)) - 1 / 8))


def _hill_tail(dof: Array, minus_log_x: Array) -> Array:
    """P(T > t), where x = dof / (dof + t^2), by Hill's normalising transformation (Algorithm 395)."""
    y = jnp.minimum((dof - 0.5) * minus_log_x, 100)  # the series fails far out, where the tail is 0
    b = 48 * (dof - 0.5) ** 2
    higher_order = (((0.4 * y + 3.3) * y + 24) * y + 85.5) / (0.8 * y * y + 100 + b)
    z = safe_sqrt(y) * (1 + (y + 3 - higher_order) / b)
    return jnp.where(y < 100, 0.5 * jax.lax.erfc(z * math.sqrt(0.5)), 0)
