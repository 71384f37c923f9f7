"""Give a user's own `jit` the speed of a sweep, with no compiler options to set."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, Primitive, create_call_primitive, jaxpr_as_fun
from jax.interpreters import batching, mlir
from jaxtyping import Array

from .devices import cpu_cores
from .kernel_lowering import STAND_INS, copies_that_fit, lower_for_cpu

TILE_RUNS = 64  # enough to fill the vector registers
MAX_SHARES = 4  # of a batch, that run at once: each is compiled apart

call, kernel, loop_kernel = map(create_call_primitive, ["call", "kernel", "loop_kernel"])


def as_kernel[Result](function: Callable[[], Result]) -> Result:
    """`function()`, as one kernel on a CPU if it is small and plain enough, and not under `vmap`."""
    return _bind(kernel, function)


def as_loop_kernel[Result](loop: Callable[[], Result]) -> Result:
    """The same for a whole run. Under `vmap`, each core takes a share of the runs, a tile at a time."""
    return _bind(loop_kernel, loop)


def _bind[Result](primitive: Primitive, function: Callable[[], Result]) -> Result:
    if jax.config.values["jax_disable_jit"]:
        return function()
    traced, shapes = jax.make_jaxpr(lambda: function(), return_shape=True)()
    results = primitive.bind(*traced.consts, call_jaxpr=traced.replace(consts=[]))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _batch_plainly(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    return batching.fancy_primitive_batchers[call](axis, arguments, in_axes, call_jaxpr=call_jaxpr)


def _batch_in_tiles(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    widest = min(copies_that_fit(call_jaxpr), TILE_RUNS)
    if not widest or all(place is None for place in in_axes):
        return _batch_plainly(axis, arguments, in_axes, call_jaxpr)
    runs, batched = axis.size, {k: place for k, place in enumerate(in_axes) if place is not None}
    shares = min(cpu_cores(), MAX_SHARES, max(1, runs // TILE_RUNS))
    tiles = math.ceil(runs / shares / widest)
    width = math.ceil(runs / shares / tiles)

    def one_run(own: dict[int, Array]) -> list[Array]:
        return jaxpr_as_fun(call_jaxpr)(*(own.get(k, shared) for k, shared in enumerate(arguments)))

    def in_tiles(rows: dict[int, Array]) -> list[Array]:
        order = jnp.minimum(jnp.arange(shares * tiles * width), runs - 1).reshape(shares, tiles, width)
        one_tile = jax.jit(lambda tile: as_kernel(lambda: jax.vmap(one_run)(tile)))
        parts = [jax.lax.map(one_tile, jax.tree.map(lambda x, own=own: x[own], rows)) for own in order]
        return jax.tree.map(lambda *x: jax.lax.collapse(jnp.concatenate(x), 0, 2)[:runs], *parts)

    rows = {k: jnp.moveaxis(arguments[k], place, 0) for k, place in batched.items()}
    results = jax.lax.platform_dependent(rows, cpu=in_tiles, default=jax.vmap(one_run))
    return results, [0] * len(results)


batching.fancy_primitive_batchers[kernel] = _batch_plainly
batching.fancy_primitive_batchers[loop_kernel] = _batch_in_tiles
for primitive in (kernel, loop_kernel):
    mlir.register_lowering(primitive, lower_for_cpu, "cpu", cacheable=False)
    STAND_INS[primitive] = call
