"""Work that a run needs only now and then. A CPU skips it. An accelerator masks it, to keep from the host."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int


def repeat_while[Tree](
    goes_on: Callable[[Tree], Bool[Array, ""]],
    change: Callable[[Int[Array, ""], Tree], Tree],
    state: Tree,
    most: int,
) -> Tree:
    """Apply `change(trip, state)` while `goes_on(state)`, at most `most` times.

    Under `vmap`, `lax.cond` computes both branches and a loop copies its state. On a CPU this does no work
    when no run has any. XLA hoists out of the loop whatever depends on neither argument, to be paid always.
    """
    change = jax.jit(change)  # so that it is traced once for both platforms

    def take_trip(trip: Array, state: Tree) -> Tree:
        return _select(goes_on(state), change(trip, state), state)

    def while_needed(state: Tree) -> Tree:
        return jax.lax.while_loop(
            lambda carry: (carry[0] < most) & _any_run(goes_on(carry[1])),
            lambda carry: (carry[0] + 1, take_trip(*carry)),
            (jnp.int32(0), state),
        )[1]

    def every_trip(state: Tree) -> Tree:
        return jax.lax.scan(
            lambda x, trip: (take_trip(trip, x), None), state, jnp.arange(most, dtype="int32")
        )[0]

    return jax.lax.platform_dependent(state, cpu=while_needed, default=every_trip)


def replace_if[Tree](
    due: Bool[Array, ""], make: Callable[[Any, Tree], Tree], inputs: Any, old: Tree, group: int
) -> Tree:
    """`make(inputs, old)` if it is due, and otherwise `old`, for runs that fall due at different steps.

    A CPU gathers the runs that are due, at most `group` at a time. `make` may not close over a run's arrays.
    """
    make = jax.jit(make)

    @jax.custom_batching.custom_vmap
    def if_due(due: Array, inputs: Any, old: Tree) -> Tree:
        return jax.lax.cond(due, make, lambda _, old: old, inputs, old)

    @if_due.def_vmap
    def in_groups(size: int, is_batched: Any, *arguments: Any) -> tuple[Tree, Any]:
        due, inputs, old = jax.tree.map(
            lambda x, has_runs: x if has_runs else jnp.broadcast_to(x, (size, *jnp.shape(x))),
            arguments,
            tuple(is_batched),
        )

        def next_group(carry: tuple) -> tuple:
            waiting, results = carry
            # Spare places hold an index past the end, which reads the last run and writes nothing.
            (runs,) = jnp.nonzero(waiting, size=max(1, min(group, size // 8)), fill_value=size)
            made = jax.vmap(make)(*jax.tree.map(lambda x: jnp.asarray(x)[runs], (inputs, results)))
            results = jax.tree.map(lambda rows, new: rows.at[runs].set(new), results, made)
            return waiting.at[runs].set(False), results

        if size == 1:  # XLA would find that every trip does the same work, and hoist it out of the loop
            new = jax.lax.cond(due[0], jax.vmap(make), lambda _, old: old, inputs, old)
        else:
            new = jax.lax.while_loop(lambda carry: carry[0].any(), next_group, (due, old))[1]
        return new, jax.tree.map(lambda _: True, new)

    def masked(due: Array, inputs: Any, old: Tree) -> Tree:
        return _select(due, make(inputs, old), old)

    return jax.lax.platform_dependent(due, inputs, old, cpu=if_due, default=masked)


def _select[Tree](condition: Bool[Array, ""], new: Tree, old: Tree) -> Tree:
    return jax.tree.map(functools.partial(jnp.where, condition), new, old)


@jax.custom_batching.custom_vmap
def _any_run(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    return flag


_any_run.def_vmap(lambda size, is_batched, flags: (_any_run(flags.any()), False))
