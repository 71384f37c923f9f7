"""Work that a run needs only now and then. It is skipped, but masked for derivatives."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from .derivatives import differentiated_as


def repeat_while[Tree](
    goes_on: Callable[[Tree], Bool[Array, ""]],
    change: Callable[[Int[Array, ""], Tree], Tree],
    state: Tree,
    most: int,
) -> Tree:
    """Apply `change(trip, state)` while `goes_on(state)`, at most `most` times.

    Under `vmap`, `lax.cond` computes both branches and a loop copies its state. This does no work when
    no run has any. XLA hoists out of the loop whatever depends on neither argument, to be paid always.
    """
    # Traced once for both forms, with what they close over as arguments.
    functions = (
        eqx.filter_closure_convert(goes_on, state),
        eqx.filter_closure_convert(change, np.int32(0), state),
    )

    def take_trip(functions: tuple, trip: Array, state: Tree) -> Tree:
        goes_on, change = functions
        return _select(goes_on(state), change(trip, state), state)

    def while_needed(functions: tuple, state: Tree) -> Tree:
        goes_on, _ = functions
        return jax.lax.while_loop(
            lambda carry: (carry[0] < most) & _any_run(goes_on(carry[1])),
            lambda carry: (carry[0] + 1, take_trip(functions, *carry)),
            (jnp.int32(0), state),
        )[1]

    def every_trip(functions: tuple, state: Tree) -> Tree:
        trips = jnp.arange(most, dtype=jnp.int32)
        return jax.lax.scan(lambda x, trip: (take_trip(functions, trip, x), None), state, trips)[0]

    return differentiated_as(every_trip, while_needed)(functions, state)


def replace_if[Tree](
    due: Bool[Array, ""], make: Callable[[Any, Tree], Tree], inputs: Any, old: Tree, group: int
) -> Tree:
    """`make(inputs, old)` if it is due, and otherwise `old`, for runs that fall due at different steps.

    The runs that are due are gathered, on a CPU at most `group` at a time. `make` may not close over a run's
    arrays.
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

        places = max(1, min(group, size // 8) if jax.default_backend() == "cpu" else size // 2)

        def next_group(carry: tuple) -> tuple:
            waiting, results = carry
            # Spare places hold an index past the end, which reads the last run and writes nothing.
            (runs,) = jnp.nonzero(waiting, size=places, fill_value=size)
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

    return differentiated_as(masked, if_due)(due, inputs, old)


def _select[Tree](condition: Bool[Array, ""], new: Tree, old: Tree) -> Tree:
    return jax.tree.map(functools.partial(jnp.where, condition), new, old)


@jax.custom_batching.custom_vmap
def _any_run(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    return flag


_any_run.def_vmap(lambda size, is_batched, flags: (_any_run(flags.any()), False))
