"""How far an agent's action values are from the optimal ones."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from .labels import named_arrays


class ValueErrors(NamedTuple):
    bias: Float[Array, ""]  # Q - Q*, averaged over the available pairs
    abs_error: Float[Array, ""]
    greedy_bias: Float[Array, ""]  # max Q - V*, averaged over states
    greedy_abs_error: Float[Array, ""]


def reported_values(diagnostics: Any) -> Float[Array, "state action"] | None:
    return {name: array for name, _, array in named_arrays(diagnostics)}.get("q_mean")


def with_value_errors(diagnostics: Any, optimal: Float[ArrayLike, "state action"] | None) -> Any:
    """Add the errors to diagnostics that hold a `q_mean`. They are NaN where no solution is known."""
    q_mean = reported_values(diagnostics)
    if q_mean is None:
        return diagnostics
    truth = jnp.full_like(q_mean, jnp.nan) if optimal is None else jnp.asarray(optimal)
    pairs, states = q_mean - truth, jnp.where(jnp.isneginf(truth), -jnp.inf, q_mean).max(-1) - truth.max(-1)
    available = ~jnp.isneginf(truth)
    bias, abs_error = pairs.mean(where=available), abs(pairs).mean(where=available)
    return diagnostics, ValueErrors(bias, abs_error, states.mean(), abs(states).mean())
