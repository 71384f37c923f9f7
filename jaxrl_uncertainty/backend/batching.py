"""Write a kernel for one run, and have `vmap` put the runs side by side in the processor's vectors."""

import functools
import math
from collections.abc import Callable
from typing import Any, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Shaped

from .barriers import barrier
from .derivatives import differentiated_as

MAX_UNROLLED = 16


def runs_last[Kernel: Callable[..., Any]](kernel: Kernel) -> Kernel:
    """Batch `kernel` by appending the runs as a last axis to each of its array arguments.

    `vmap` puts runs first, which makes a sum over a dozen atoms a short scalar loop. With runs last
    it is a dozen vector additions. The kernel must reduce over leading axes only, and broadcast
    over trailing ones.
    """
    batched = jax.custom_batching.custom_vmap(kernel)

    @batched.def_vmap
    def append_axis(size: int, is_batched: Any, *args: Any) -> tuple[Any, Any]:
        def to_last(x: Array, has_runs: bool) -> Array:
            if not has_runs:
                return jnp.broadcast_to(x[..., None], (*x.shape, size))
            return materialise(x) if x.ndim == 1 else jnp.moveaxis(x, 0, -1)

        result = batched(*jax.tree.map(to_last, args, tuple(is_batched)))
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), result), jax.tree.map(lambda _: True, result)

    @functools.wraps(kernel)
    def call(*args: Any) -> Any:
        return differentiated_as(kernel, batched)(*jax.tree.map(jnp.asarray, args))

    return cast(Kernel, call)


def leading_index(like: Shaped[Array, "n *runs"]) -> Int[Array, "n *runs"]:
    """Each element's position along the first axis."""
    return jax.lax.broadcasted_iota(jnp.int32, like.shape, 0)


def materialise[Tree](tree: Tree) -> Tree:
    """Compute these arrays once. XLA would otherwise repeat the work inside each reader's scalar loop."""
    leaves, structure = jax.tree.flatten(tree)
    return jax.tree.unflatten(structure, barrier.bind(*map(jnp.asarray, leaves))) if leaves else tree


def total(x: Float[Array, "n *runs"]) -> Float[Array, "*runs"]:
    """Sum over the first axis, as a product with ones, which XLA vectorises better on a CPU."""
    return jnp.tensordot(jnp.ones(len(x), x.dtype), materialise(x), axes=1, precision="highest")


def fold[Tree](combine: Callable[[Tree, Tree], Tree], arrays: Any, identity: Tree) -> Tree:
    """Reduce a tuple of arrays together along their first axis, reading each element once.

    XLA may round a value differently each time that it is read, so two passes can disagree.
    """
    if len(arrays[0]) > MAX_UNROLLED:
        return jax.lax.reduce(arrays, identity, combine, [0])
    return functools.reduce(combine, cast(Any, zip(*arrays, strict=True)))  # unrolled, it vectorises


def take_leading(x: Shaped[Array, "n *runs"], index: Int[Array, "m *runs"]) -> Shaped[Array, "m *runs"]:
    """`take_along_axis` on the first axis, for indices known to be in range."""
    runs = math.prod(x.shape[1:])
    flat_index = index * runs + jnp.arange(runs, dtype=jnp.int32).reshape(x.shape[1:])
    return x.ravel().at[flat_index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def read(table: Shaped[ArrayLike, "..."], *index: Int[ArrayLike, "..."]) -> Shaped[Array, "..."]:
    """`table[index]` for indices known to be in range, without the cost of checking them."""
    place = _place(jnp.asarray(table), index)
    # A gather is a scalar loop, and so would be any arithmetic fused with it.
    return materialise(place.get(mode="promise_in_bounds", wrap_negative_indices=False))


def write[Tree](tables: Tree, *index: Int[ArrayLike, ""], value: Any) -> Tree:
    """A table with `value` at an index, or tables with one value each. An index out of range is dropped."""

    def write_one(table: Shaped[Array, "..."], entry: Shaped[ArrayLike, "..."]) -> Shaped[Array, "..."]:
        place = _place(table, index)
        rows = place.set(entry, mode="drop", wrap_negative_indices=False)
        return rows.reshape(table.shape)

    # Every write then waits for all the reads behind any value, so no table needs copying.
    return jax.tree.map(write_one, tables, materialise(value))


def _place(table: Shaped[Array, "..."], index: tuple[Any, ...]) -> Any:
    """`table.at[index]`, with the indexed axes as one, since XLA clamps each index of each gather."""
    if 1 in table.shape[: len(index)]:  # to drop such an axis, XLA would copy the table at every step
        return table.at[materialise(tuple(jnp.asarray(position, int) for position in index))]
    flat = jnp.asarray(index[0], int)
    for size, position in zip(table.shape[1:], index[1:], strict=False):
        flat = jnp.where((position >= 0) & (position < size), flat * size + position, -1)
    return jax.lax.collapse(table, 0, len(index)).at[materialise(flat)]
