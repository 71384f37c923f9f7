"""Optimal values in a learnt model, inside a compiled step, starting from those of the last plan."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ...backend.batching import materialise
from ...backend.skipping import repeat_while
from ...core import Spaces
from ...numerics.linear import solve_dominant
from .experience import Model, at_successors

ROUNDS_TO_CROSS = 8  # rounds of policy iteration in which sweeps alone would cross the longest chain
MAX_ROUNDS = 2 * ROUNDS_TO_CROSS
ROUNDING = 8  # units in the last place that a change of value must exceed to count
EVALUATION_SWEEPS = 8  # in each round of modified policy iteration

Table = Float[Array, "state action"]


class Effort(NamedTuple):
    """Modified policy iteration stops at the first of these limits."""

    tolerance: float  # the share of the range of values that the greedy policy may lose in a step
    horizons: float  # sweeps, in units of 1 / (1 - discount)
    rounds: int


def solve_dense(
    model: Model, discount: Float[ArrayLike, ""], spaces: Spaces, horizon: int | None, last: Table
) -> Table:
    """Backward induction over a declared horizon, or else policy iteration. Both are exact."""
    transitions, rewards = model.transitions[..., :-1], model.rewards
    states, restrict = jnp.arange(len(rewards)), spaces.restrict

    def look_ahead(values: Float[Array, " state"]) -> Table:
        return rewards + discount * jnp.matmul(transitions, values, precision="highest")

    def sweep(q_values: Table, times: int) -> Table:
        return jax.lax.fori_loop(0, times, lambda _, q: look_ahead(restrict(q).max(-1)), q_values)

    if horizon is not None:
        return sweep(rewards, horizon - 1)

    def improve(q_values: Table, sweeps: int) -> tuple[Table, Array]:
        chosen = (states, restrict(sweep(q_values, sweeps)).argmax(-1))
        system = jnp.eye(len(states)) - discount * transitions[chosen]
        q_values = look_ahead(solve_dominant(system, rewards[chosen]))
        return q_values, (restrict(q_values).max(-1) - q_values[chosen]).max() > _rounding(q_values)

    # Alone, policy iteration can take a round for each state. Sweeps between rounds bound their number.
    sweeps = 1 + len(states) // ROUNDS_TO_CROSS
    return repeat_while(lambda x: x[1], lambda _, x: improve(x[0], sweeps), improve(last, 1), MAX_ROUNDS)[0]


def solve_sparse(
    model: Model,
    discount: Float[ArrayLike, ""],
    spaces: Spaces,
    horizon: int | None,
    last: Table,
    effort: Effort,
) -> Table:
    """Backward induction over a declared horizon, or else modified policy iteration (Puterman and Shin 1978).

    The span of the Bellman residual bounds what the greedy policy loses in a step.
    """
    # With the states last, each column is one loop over them.
    weights, successors, rewards = materialise(
        (
            jnp.multiply(discount, model.transitions.T),
            jnp.asarray(model.successors).T,
            spaces.restrict(model.rewards).T,
        )
    )

    def expect(weights: Array, successors: Array, values: Float[Array, " state"]) -> Array:
        return functools.reduce(jnp.add, weights * materialise(at_successors(values, successors)))

    def look_ahead(values: Float[Array, " state"]) -> Float[Array, "action state"]:
        return materialise(rewards + expect(weights, successors, values))

    def improve(rounds_done: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        q_values = carry[0]
        chosen = (..., materialise(q_values.argmax(0)), jnp.arange(len(last)))
        reward, weight, successor = materialise([x[chosen] for x in (rewards, weights, successors)])
        values = jax.lax.fori_loop(
            0,
            EVALUATION_SWEEPS,
            lambda _, values: reward + expect(weight, successor, values),
            q_values.max(0),
        )
        q_values = look_ahead(values)
        residual = q_values.max(0) - values
        low, high = residual.min(), residual.max()
        # Without termination a shift of all values carries over in full, so MacQueen's bounds can place them.
        shift = jnp.where(terminates, 0, (low + high) / 2 * discount / jnp.where(terminates, 1, 1 - discount))
        span = jnp.where(terminates, jnp.maximum(high, 0) - jnp.minimum(low, 0), high - low)
        is_rough = span > effort.tolerance * jnp.ptp(values) + _rounding(values)
        horizons = (rounds_done + 1) * (EVALUATION_SWEEPS + 1) * (1 - discount)
        return q_values + shift, is_rough & (horizons < effort.horizons)

    if horizon is not None:
        q_values = jax.lax.fori_loop(0, horizon - 1, lambda _, q: look_ahead(q.max(0)), rewards)
    else:
        going_on = expect(weights, successors, jnp.ones(len(last)))
        terminates = (jnp.isfinite(rewards) & (going_on < discount - _rounding(going_on))).any()
        first = look_ahead(spaces.restrict(last).max(-1)), jnp.array(True)
        q_values = repeat_while(lambda x: x[1], improve, first, effort.rounds)[0]
    return jnp.where(jnp.isneginf(rewards), 0, q_values).T  # a state's arrays stay finite


def _rounding(values: Array) -> Float[Array, ""]:
    return ROUNDING * jnp.finfo(values.dtype).eps * jnp.abs(values).max()
