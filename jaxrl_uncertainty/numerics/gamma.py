"""Gamma draws at a fixed cost."""

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from ..backend.batching import materialise
from ..backend.keys import subkeys, uniform


def log_gamma_draw(key: PRNGKeyArray, shape: Float[Array, "*size"]) -> Float[Array, "*size"]:
    """The logarithm of a Gamma(shape, 1) draw, which does not underflow however small the shape is.

    Marsaglia and Tsang's method draws Gamma(shape + 1), and a uniform to the power 1 / shape lowers it. A
    rejected proposal is replaced by a second, untested one. That keeps loops out, and errs by under 0.3%
    in total variation.
    """
    size, shape = shape.shape, materialise(shape.ravel())  # a short last axis would not vectorise
    first, second, test, boost = (uniform(draw_key, shape.shape) for draw_key in subkeys(key, 4))
    centre = shape + 2 / 3

    def log_ratio(normal: Array) -> Array:
        return 3 * jnp.log(jnp.maximum(1 + normal * jax.lax.rsqrt(9 * centre), 1e-3))

    # The test, written as a series in the step since its terms cancel at large shapes.
    proposal = ndtri(first)
    step = proposal * jax.lax.rsqrt(9 * centre)
    exact = log_ratio(proposal) - 3 * step + 1.5 * step**2 - step**3
    fit = centre * jnp.where(jnp.abs(step) < 0.05, step**4 * (0.6 * step - 0.75), exact)
    accepted = jnp.where(jnp.log(test) < fit, proposal, ndtri(second))
    lowered = jnp.where(shape > 0, jnp.log(boost) / jnp.where(shape > 0, shape, 1), -jnp.inf)
    return materialise(jnp.log(centre) + log_ratio(accepted) + lowered).reshape(size)
