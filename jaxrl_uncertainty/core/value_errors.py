"""How far an agent's action values are from the optimal ones, and whether its uncertainty says so."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float
from scipy.special import ndtri

from .labels import named_arrays

COVERAGE_LEVEL = 0.9
LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, COVERAGE_LEVEL, 0.95, 0.99)
ROUNDING = 4  # spacings of floats that an interval is widened by, so that an exact value lies within it


class ValueErrors(NamedTuple):
    bias: Float[Array, ""]  # Q - Q*, averaged over pairs
    abs_error: Float[Array, ""]
    greedy_bias: Float[Array, ""]  # max Q - V*, averaged over states
    greedy_abs_error: Float[Array, ""]


class Coverage(NamedTuple):
    coverage: Float[Array, ""]  # the share of pairs whose 90% interval, Q +- 1.645 std, holds Q*
    calibration: Float[Array, " confidence"]  # the same at each of LEVELS


def reported_values(diagnostics: Any, name: str = "q_mean") -> Float[Array, "state action"] | None:
    return {name: array for name, _, array in named_arrays(diagnostics)}.get(name)


def with_value_errors(
    diagnostics: Any,
    optimal: Float[ArrayLike, "state action"] | None,
    terminal: Bool[ArrayLike, "#state"] = False,
) -> Any:
    """Add the errors to diagnostics that hold a `q_mean`, and the coverage to those with a `q_std` too.

    Args:
        diagnostics: An agent's.
        optimal: Q*, or None for NaN. Infinite values, as of unavailable actions, are left out.
        terminal: States in which no agent ever acts. They are left out too.
    """
    q_mean, q_std = reported_values(diagnostics), reported_values(diagnostics, "q_std")
    if q_mean is None:
        return diagnostics
    truth = jnp.full_like(q_mean, jnp.nan) if optimal is None else jnp.asarray(optimal)
    live = jnp.logical_not(terminal) & ~jnp.isinf(truth.max(-1))
    scored = live[..., None] & ~jnp.isinf(truth)
    pairs = jnp.where(scored, q_mean, 0) - jnp.where(scored, truth, 0)
    states = jnp.where(scored, q_mean, -jnp.inf).max(-1) - jnp.where(live, truth.max(-1), 0)
    means = [x.mean(where=mask) for y, mask in ((pairs, scored), (states, live)) for x in (y, abs(y))]
    if q_std is None:
        return diagnostics, ValueErrors(*means)
    widths = q_std[..., None] * ndtri((1 + np.array(LEVELS)) / 2)
    excess = abs(pairs) - ROUNDING * jnp.finfo(pairs.dtype).eps * abs(jnp.where(scored, truth, 0))
    shares = (excess[..., None] <= widths).mean((0, 1), pairs.dtype, where=scored[..., None])
    return diagnostics, ValueErrors(*means), Coverage(shares[LEVELS.index(COVERAGE_LEVEL)], shares)
