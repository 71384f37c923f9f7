"""Give a user's own `jit` on a CPU the speed of a sweep on one core, with no compiler options to set.

XLA makes each fused operation a kernel, and to dispatch one costs more than its arithmetic on a few numbers.
It joins the kernels of the very smallest loops into one, by marking a call. The same mark serves here.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.checkify import error_checks  # it has no public name
from jax.experimental.xla_metadata import xla_metadata_call
from jax.extend.core import Jaxpr, Primitive, create_call_primitive, jaxpr_as_fun
from jax.extend.core.primitives import closed_call_p, scan_p
from jax.interpreters import batching, mlir
from jaxtyping import Array

TILE_RUNS = 64  # enough to fill the vector registers
# From this version XLA ignores a mark on what it cannot join, such as a sort. Before it, XLA may abort.
CAN_MARK = jax.__version_info__ >= (0, 12, 2)

# These are compiled alike, and differ only in what `vmap` makes of them.
kernel, loop_kernel, lone_kernel = map(create_call_primitive, ["kernel", "loop_kernel", "lone_kernel"])
on_one_cpu = Primitive("on_one_cpu")  # a constant that is known only when compiling


def as_kernel[Result](function: Callable[[], Result]) -> Result:
    """`function()`, as one kernel on a CPU. Under `vmap` it is compiled as usual.

    It needs JAX 0.12.2. A sort or a callback stays apart, and is slower.
    """
    return _bind(kernel, function)


def as_loop_kernel[Result](loop: Callable[[], Result]) -> Result:
    """The same for a whole run. Under `vmap`, the runs go a tile at a time."""
    return _bind(loop_kernel, loop)


def as_lone_kernel[Result](function: Callable[[], Result]) -> Result:
    """The same, and also under a `vmap` of one run, as in a sweep of large tables.

    A kernel rounds differently, so a run's last digits can then depend on whether it is alone.
    """
    return _bind(lone_kernel, function)


def _bind[Result](primitive: Primitive, function: Callable[[], Result]) -> Result:
    if not CAN_MARK or jax.config.values["jax_disable_jit"]:
        return function()
    traced, shapes = jax.make_jaxpr(lambda: function(), return_shape=True)()
    results = primitive.bind(*traced.consts, call_jaxpr=traced.replace(consts=[]))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _batch_plainly(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    return batching.fancy_primitive_batchers[closed_call_p](axis, arguments, in_axes, call_jaxpr=call_jaxpr)


def _batch_if_alone(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    if axis.size != 1:  # inside a kernel, XLA would copy the tables of several runs
        return _batch_plainly(axis, arguments, in_axes, call_jaxpr)
    one_run, out_axes = _side_by_side(call_jaxpr, axis, in_axes)
    return lone_kernel.bind(*arguments, call_jaxpr=one_run), out_axes


def _batch_in_tiles(axis: Any, arguments: Sequence[Array], in_axes: Sequence, call_jaxpr: Jaxpr) -> Any:
    is_split = axis.explicit_mesh_axis or axis.spmd_name
    # A tile's padding would repeat effects, and a collective needs all the runs at once.
    if call_jaxpr.effects or is_split or jax.export.is_symbolic_dim(axis.size) or not axis.size:
        return _batch_plainly(axis, arguments, in_axes, call_jaxpr)
    rows = {k: jnp.moveaxis(arguments[k], place, 0) for k, place in enumerate(in_axes) if place is not None}
    if not rows:  # one run serves them all
        return loop_kernel.bind(*arguments, call_jaxpr=call_jaxpr), [None] * len(call_jaxpr.out_avals)
    runs, tiles = axis.size, math.ceil(axis.size / TILE_RUNS)
    width = math.ceil(runs / tiles)
    row_axes = [None if place is None else 0 for place in in_axes]
    all_runs, out_axes = _side_by_side(call_jaxpr, axis, row_axes)
    one_tile, _ = _side_by_side(call_jaxpr, dataclasses.replace(axis, size=width), row_axes)

    def with_shared(own: dict[int, Array]) -> list[Array]:
        return [own.get(k, shared) for k, shared in enumerate(arguments)]

    def in_tiles(rows: dict[int, Array]) -> list[Array]:
        order = jnp.minimum(jnp.arange(tiles * width), runs - 1).reshape(tiles, width)
        tiled = jax.tree.map(lambda x: x[order], rows)
        results = jax.lax.map(lambda tile: kernel.bind(*with_shared(tile), call_jaxpr=one_tile), tiled)
        placed = zip(results, out_axes, strict=True)
        return [x[0] if place is None else jax.lax.collapse(x, 0, 2)[:runs] for x, place in placed]

    def at_once(rows: dict[int, Array]) -> list[Array]:
        return jaxpr_as_fun(all_runs)(*with_shared(rows))

    return jax.lax.cond(on_one_cpu.bind(), in_tiles, at_once, rows), out_axes


def _side_by_side(jaxpr: Jaxpr, axis: Any, in_axes: Sequence) -> tuple[Jaxpr, list[int | None]]:
    """`vmap` of a jaxpr, and its results' axes. What all runs share has none, as `out_axes` may ask."""
    wanted = [batching.zero_if_mapped] * len(jaxpr.out_avals)
    batched, has_runs = batching.batch_jaxpr_axes(jaxpr, axis, in_axes, wanted)
    return batched, [0 if x else None for x in has_runs]


def _lower(context: Any, *arguments: Any, call_jaxpr: Jaxpr) -> Any:
    function = jaxpr_as_fun(call_jaxpr)
    if _is_on_one_cpu(context) and not call_jaxpr.effects:
        equations = [
            x.replace(primitive=marked_scan) if x.primitive is scan_p else x for x in call_jaxpr.eqns
        ]
        function = _marked(jaxpr_as_fun(call_jaxpr.replace(eqns=equations)))
    return mlir.lower_fun(function)(context, *arguments)


def _is_on_one_cpu(context: Any) -> bool:
    """As within `shard_map`. A program for several devices or platforms is best left as the user wrote it."""
    module = context.module_context
    return list(module.platforms) == ["cpu"] and getattr(module.axis_context, "num_devices", 1) == 1


def _marked(function: Callable[..., Any]) -> Callable[..., Any]:
    return xla_metadata_call(function, xla_cpu_small_call=True, inlineable=False)


def _marked_scan(*arguments: Array, jaxpr: Jaxpr, length: int, reverse: bool, **params: Any) -> list[Array]:
    """`lax.scan`, with its writing of rows inside the mark too. XLA would share those among threads."""
    scan = functools.partial(scan_p.bind, jaxpr=jaxpr, length=length, reverse=reverse, **params)
    # The arguments are constants, the carry and the rows to scan. The results are the carry and new rows.
    inputs = [x for x, one in zip(arguments, jaxpr.in_avals, strict=True) if x.ndim > one.ndim]
    shapes = zip(jax.eval_shape(scan, *arguments), jaxpr.out_avals, strict=True)
    outputs = [jnp.zeros_like(x) for x, one in shapes if x.ndim > one.ndim]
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
mlir.register_lowering(on_one_cpu, lambda x: [mlir.ir_constant(np.bool_(_is_on_one_cpu(x)))], cacheable=False)

batching.fancy_primitive_batchers[kernel] = _batch_plainly
batching.fancy_primitive_batchers[loop_kernel] = _batch_in_tiles
batching.fancy_primitive_batchers[lone_kernel] = _batch_if_alone
for primitive in (kernel, loop_kernel, lone_kernel):
    mlir.register_lowering(primitive, _lower, cacheable=False)
    error_checks[primitive] = error_checks[closed_call_p]
