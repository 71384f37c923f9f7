"""The chance that each of several Gaussian draws is the highest, in logarithms that hold in the tails."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr, logsumexp
from jaxtyping import Array, Bool, Float

GRID = np.linspace(0, 1, 48)
TAIL = 6.0  # standard deviations, beyond which a draw has a chance of 1e-9
NARROWEST = 1e-3  # share of the widest standard deviation that the grid can resolve


def probit_log_probs(
    mean: Float[Array, " action"], std: Float[Array, " action"], available: Bool[Array, " action"]
) -> Float[Array, " action"]:
    """log P(a) = log of the integral of pdf_a(x) * prod(cdf_b(x) for b != a), over the available actions.

    For two actions it is exact. For more it is the trapezoid rule, on a grid that is finest just above
    the lowest that the highest draw can be, since a narrow Gaussian can only win near there. A likelihood
    needs the small probabilities that `Gaussian.log_prob_highest` rounds to 0.

    Args:
        mean: Of each draw. Finite even where the action is not available.
        std: Of each draw. At least one available action's is above 0.
        available: Which actions take part.

    Returns:
        The log probabilities: minus infinity for an action that is not available.
    """
    if len(mean) == 2:
        both = log_ndtr((mean - mean[::-1]) / jnp.sqrt((std**2).sum()))
        return jnp.where(available, jnp.where(available.all(), both, 0), -jnp.inf)
    std = jnp.maximum(std, NARROWEST * jnp.where(available, std, 0).max())
    low, high = (jnp.where(available, mean + side * TAIL * std, -jnp.inf).max() for side in (-1, 1))
    unit = TAIL * jnp.where(available, std, jnp.inf).min()
    angle = jnp.arcsinh((high - low) / unit) * jnp.asarray(GRID, mean.dtype)[:, None]
    z = (low + unit * jnp.sinh(angle) - mean) / std
    below = jnp.where(available, log_ndtr(z), 0)
    log_density = jnp.log(jnp.cosh(angle)) - z**2 / 2 - jnp.log(std)
    unnormalised = logsumexp(log_density + below.sum(1, keepdims=True) - below, axis=0)
    return jax.nn.log_softmax(jnp.where(available, unnormalised, -jnp.inf))
