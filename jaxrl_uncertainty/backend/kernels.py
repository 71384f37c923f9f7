"""Give a user's own `jit` on a CPU the speed of a sweep on one core, with no compiler options to set.

XLA makes each fused operation a kernel, and to dispatch one costs more than its arithmetic on a few numbers.
It joins the kernels of the very smallest loops into one, by marking a call. The same mark serves here.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import xla_metadata_call
from jax.extend.core import Jaxpr, Primitive, create_call_primitive, jaxpr_as_fun
from jax.extend.core.primitives import scan_p
from jax.interpreters import batching, mlir
from jaxtyping import Array

TILE_RUNS = 64  # enough to fill the vector registers
# From this version XLA ignores a mark on what it cannot join, such as a sort. Before it, XLA may abort.
CAN_MARK = jax.__version_info__ >= (0, 12, 2)

call = create_call_primitive("call")
# These are compiled alike, and differ only in what `vmap` makes of them.
kernel, loop_kernel, lone_kernel = map(create_call_primitive, ["kernel", "loop_kernel", "lone_kernel"])
on_one_cpu = Primitive("on_one_cpu")  # a constant that is known only when compiling


def as_kernel[Result](function: Callable[[], Result]) -> Result:
    """`function()`, as one kernel on a CPU. Under `vmap` it is compiled as usual."""
    return _bind(kernel, function)


def as_loop_kernel[Result](loop: Callable[[], Result]) -> Result:
    """The same for a whole run. Under `vmap`, the runs go a tile at a time."""
    return _bind(loop_kernel, loop)


def as_lone_kernel[Result](function: Callable[[], Result]) -> Result:
    """The same, and also under a `vmap` of one run, as in a sweep of large tables."""
    return _bind(lone_kernel, function)


def _bind[Result](primitive: Primitive, function: Callable[[], Result]) -> Result:
    if not CAN_MARK or jax.config.values["jax_disable_jit"]:
        return function()
    traced, shapes = jax.make_jaxpr(lambda: function(), return_shape=True)()
    primitive = call if traced.effects else primitive  # a tile's padding would repeat them
    results = primitive.bind(*traced.consts, call_jaxpr=traced.replace(consts=[]))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _batch_plainly(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    return batching.fancy_primitive_batchers[call](axis, arguments, in_axes, call_jaxpr=call_jaxpr)


def _batch_if_alone(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    if axis.size != 1:  # inside a kernel, XLA would copy the tables of several runs
        return _batch_plainly(axis, arguments, in_axes, call_jaxpr)
    one_run = jax.vmap(jaxpr_as_fun(call_jaxpr), tuple(in_axes), axis_size=axis.size)
    results = as_lone_kernel(lambda: one_run(*arguments))
    return results, [0] * len(results)


def _batch_in_tiles(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    rows = {k: jnp.moveaxis(arguments[k], place, 0) for k, place in enumerate(in_axes) if place is not None}
    if not rows or not axis.size:
        return _batch_plainly(axis, arguments, in_axes, call_jaxpr)
    runs, tiles = axis.size, math.ceil(axis.size / TILE_RUNS)
    width = math.ceil(runs / tiles)

    @jax.vmap
    def side_by_side(own: dict[int, Array]) -> list[Array]:
        return jaxpr_as_fun(call_jaxpr)(*(own.get(k, shared) for k, shared in enumerate(arguments)))

    def in_tiles(rows: dict[int, Array]) -> list[Array]:
        order = jnp.minimum(jnp.arange(tiles * width), runs - 1).reshape(tiles, width)
        tiled = jax.tree.map(lambda x: x[order], rows)
        results = jax.lax.map(lambda tile: as_kernel(lambda: side_by_side(tile)), tiled)
        return [jax.lax.collapse(x, 0, 2)[:runs] for x in results]

    results = jax.lax.cond(on_one_cpu.bind(), in_tiles, side_by_side, rows)
    return results, [0] * len(results)


def _lower_for_cpu(context: Any, *arguments: Any, call_jaxpr: Jaxpr) -> Any:
    function = jaxpr_as_fun(call_jaxpr)
    if _is_on_one_device(context):
        equations = [
            x.replace(primitive=marked_scan) if x.primitive is scan_p else x for x in call_jaxpr.eqns
        ]
        function = _marked(jaxpr_as_fun(call_jaxpr.replace(eqns=equations)))
    return mlir.lower_fun(function)(context, *arguments)


def _is_on_one_device(context: Any) -> bool:
    """As within `shard_map`. A program that XLA splits among devices is best left as the user wrote it."""
    return getattr(context.module_context.axis_context, "num_devices", 1) == 1


def _marked(function: Callable[..., Any]) -> Callable[..., Any]:
    return xla_metadata_call(function, xla_cpu_small_call=True, inlineable=False)


def _marked_scan(*arguments: Array, jaxpr: Jaxpr, length: int, reverse: bool, **params: Any) -> list[Array]:
    """`lax.scan`, with its writing of rows inside the mark too. XLA would share those among threads."""
    scan = functools.partial(scan_p.bind, jaxpr=jaxpr, length=length, reverse=reverse, **params)
    # The arguments are constants, the carry and the rows to scan. The results are the carry and new rows.
    inputs = [x for x, one in zip(arguments, jaxpr.in_avals, strict=True) if x.ndim > one.ndim]
    shapes = zip(jax.eval_shape(scan, *arguments), jaxpr.out_avals, strict=True)
    outputs = [jnp.zeros(x.shape, x.dtype) for x, one in shapes if x.ndim > one.ndim]
    carried, given = len(jaxpr.out_avals) - len(outputs), len(arguments) - len(inputs)
    constants, first = arguments[: given - carried], list(arguments[given - carried : given])

    def take_step(trip: Array, state: tuple[list, list]) -> tuple[list, list]:
        (carry, outputs), row = state, length - 1 - trip if reverse else trip
        results = jaxpr_as_fun(jaxpr)(*constants, *carry, *(x[row] for x in inputs))
        rows = zip(outputs, results[carried:], strict=True)
        return results[:carried], [jax.lax.dynamic_update_index_in_dim(x, new, row, 0) for x, new in rows]

    loop = _marked(lambda state: jax.lax.fori_loop(0, length, _marked(take_step), state))
    last, outputs = loop((first, outputs)) if length else (first, outputs)
    return [*last, *outputs]


marked_scan = Primitive("marked_scan")
marked_scan.multiple_results = True
marked_scan.def_effectful_abstract_eval(scan_p.abstract_eval)
mlir.register_lowering(marked_scan, mlir.lower_fun(_marked_scan))

on_one_cpu.def_impl(lambda: jnp.array(jax.default_backend() == "cpu"))
on_one_cpu.def_abstract_eval(lambda: jax.typeof(np.True_))
mlir.register_lowering(on_one_cpu, lambda _: [mlir.ir_constant(np.False_)])
mlir.register_lowering(on_one_cpu, lambda x: [mlir.ir_constant(np.bool_(_is_on_one_device(x)))], "cpu")

batching.fancy_primitive_batchers[kernel] = _batch_plainly
batching.fancy_primitive_batchers[loop_kernel] = _batch_in_tiles
batching.fancy_primitive_batchers[lone_kernel] = _batch_if_alone
for primitive in (kernel, loop_kernel, lone_kernel):
    mlir.register_lowering(primitive, _lower_for_cpu, "cpu", cacheable=False)
