"""The digamma function's inverse, and forms of common functions that neither cancel nor give NaN."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, polygamma
from jaxtyping import Array, ArrayLike, Float

from .arguments import as_floats

LARGE_COUNT = 4096  # below it, rounding a float32 sum to nearest loses under a thousandth of a count
NEWTON_STEPS = 6  # from Batir's bound, enough for float64 everywhere


def inverse_digamma(y: Float[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
    """The x > 0 with digamma(x) = y, by Newton's method.

    It starts from the lower bound 1 / log(1 + exp(-y)) of Batir (2017). Digamma is concave, so the
    iterates rise to the root and never overshoot.

    Args:
        y: Any real numbers.

    Returns:
        x, of the same shape.

    >>> print(f"{inverse_digamma(-0.5772157):.4f}")
    1.0000
    """
    return _inverse_digamma(as_floats(y)[0])


@jax.custom_jvp
def _inverse_digamma(y: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    def newton_step(_: int, x: Array) -> Array:
        step = (y - digamma(x)) / polygamma(1, x)
        return x + jnp.where(jnp.isfinite(step), step, 0)  # the bound is exact where this overflows

    return jax.lax.fori_loop(0, NEWTON_STEPS, newton_step, 1 / jax.nn.softplus(-y))


_inverse_digamma.defjvps(lambda dy, x, y: dy / polygamma(1, x))


def exp_digamma_remainder(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """exp(digamma(x)) - x + 1/2, about 1 / (24 x). A rational fit, within 5e-7 of it for x >= 1/2."""
    numerator, _ = _monic((1.301382681, 1.3214240975, 0.5337145158), x, x)
    denominator, _ = _monic((0.8013585277, 0.8256314401, 0.143543058, 0.0473941298), x, x)
    return numerator * (1 / 24) / denominator


def remainder_change(y: Float[Array, "*shape"], change: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """How much that remainder grows when y = exp(digamma(x)) grows by `change`.

    The divided difference of a rational fit in y, so it stays accurate however small the change.
    """
    top, top_slope = _monic((1.3608309943, 0.9275712636, 0.0550291163), y, y + change)
    bottom, bottom_slope = _monic((1.3609928894, 1.0371246164, 0.2251957792, 0.0075685072), y, y + change)
    return change * (1 / 24) * (top_slope - top / bottom * bottom_slope) / (bottom + change * bottom_slope)


def digamma_above_chord(x: Float[Array, "*shape"], c: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """digamma(x + c) - digamma(x) - c / x for c in [0, 1], to a relative 6e-6 for x >= 1/2.

    It equals c (1 - c) times the sum over n >= 0 of 1 / ((x + n) (x + n + 1) (x + n + c)), in which
    nothing cancels. The first term is exact; the rest is a midpoint rule with a fitted correction.
    """
    d = c - 0.5
    v = x + 1 + d * (1 / 3)
    odd = d * (v * (0.0608228574 * d * d - 0.1247941929) - 0.0369201725)
    correction = (odd + 0.0752587902 * d * d - 0.0915554087) / (v * v + 0.8605949064)
    rest = 1 / (2 * v * v + 0.25 - d * d * (1 / 3) + correction)
    return c * (1 - c) * (1 / (x * (x + 1) * (x + c)) + rest)


def add_unbiased(
    total: Float[Array, "*shape"], increment: Float[Array, "*shape"], uniform: Float[Array, ""]
) -> Float[Array, "*shape"]:
    """total + increment, rounded up or down at random by a draw from [0, 1) so as to be right on average.

    Rounding to nearest biases a float32 count from about 1e6, and stalls it at 1.7e7.
    """
    info = jnp.finfo(total.dtype)
    unsigned = np.dtype(f"uint{info.bits}")
    exponent_mask = np.array(np.inf, total.dtype).view(unsigned)
    power_of_two = (total.view(unsigned) & exponent_mask).view(total.dtype)
    return total + (increment + jnp.where(increment == 0, 0, (uniform - 0.5) * info.eps * power_of_two))


def safe_sqrt(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The square root, with a derivative of 0 at 0, where a spread that has vanished would give NaN."""
    return jnp.where(x == 0, 0, jnp.sqrt(jnp.where(x == 0, 1, x)))


def safe_log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The logarithm, with a derivative of 0 at 0, so that an impossible action spoils no gradient."""
    return jnp.where(x == 0, -jnp.inf, jnp.log(jnp.where(x == 0, 1, x)))


def _monic(coefficients: Sequence[float], x: Array, other: Array) -> tuple[Array, Array]:
    """A monic polynomial's value at x, and the slope of its chord from x to `other`."""
    value, slope = x + coefficients[0], jnp.ones_like(x)
    for coefficient in coefficients[1:]:
        value, slope = value * x + coefficient, slope * other + value
    return value, slope
