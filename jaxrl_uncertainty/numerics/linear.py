"""Linear systems in which each row's diagonal outweighs the rest, and so no rows need exchanging."""

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

MAX_ELIMINATED = 16  # up to this size, calling a library for each run costs more than it saves


def solve_dominant(system: Float[Array, "n n"], right: Float[Array, " n"]) -> Float[Array, " n"]:
    if len(right) <= MAX_ELIMINATED:
        return _eliminate(system, right)
    # On a CPU, a batched factorisation waits on the thread pool that runs it, and two can deadlock.
    in_turn = jax.custom_batching.sequential_vmap(_factorise)
    return jax.lax.platform_dependent(system, right, cpu=in_turn, default=_factorise)


def _eliminate(system: Float[Array, "n n"], right: Float[Array, " n"]) -> Float[Array, " n"]:
    def clear_column(index: Array, rows: Float[Array, "n n+1"]) -> Float[Array, "n n+1"]:
        pivot = rows[index] / rows[index, index]
        is_pivot = jnp.arange(len(rows))[:, None] == index
        return jnp.where(is_pivot, pivot, rows - rows[:, index, None] * pivot)

    return jax.lax.fori_loop(0, len(right), clear_column, jnp.column_stack([system, right]))[:, -1]


def _factorise(system: Float[Array, "n n"], right: Float[Array, " n"]) -> Float[Array, " n"]:
    factors = jax.lax.linalg.lu(system.T)[0]  # pivoting goes by column, so it leaves the transpose in order
    half = solve_triangular(factors, right, trans="T")
    return solve_triangular(factors, half, trans="T", lower=True, unit_diagonal=True)
