"""Compile a small computation, loops and all, into one function for a CPU.

XLA otherwise makes each fused operation a kernel, and to dispatch one costs more than its arithmetic on a few
numbers. XLA does this itself for the very smallest loops, in its SmallWhileLoopHoistingPass, by marking a
call. The same mark serves here, with a rewrite of the two operations that the marked code may not hold.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import xla_metadata_call
from jax.extend.core import Jaxpr, Primitive, jaxpr_as_fun, jaxprs_in_params
from jax.extend.core.primitives import scatter_add_p, scatter_p
from jax.interpreters import mlir
from jaxtyping import Array

from .barriers import barrier

# What compiles to plain loops. Sorts, factorisations and callbacks need XLA's runtime, and so are absent.
ELEMENTWISE = """abs add add_any and asinh atan2 bitcast_convert_type ceil clamp complex convert_element_type
    copy cos cosh digamma div eq erf erf_inv erfc exp exp2 expm1 floor ge gt imag integer_pow is_finite le
    lgamma log log1p logistic lt max min mul ne neg nextafter not or polynomial pow real rem round rsqrt
    select_n shift_left shift_right_arithmetic shift_right_logical sign sin sinh sqrt square stop_gradient sub
    tan tanh xor"""
MOVING = """broadcast_in_dim concatenate dynamic_slice dynamic_update_slice empty gather iota materialise
    pad reshape rev scatter scatter-add slice split squeeze stack tile transpose unstack"""
RANDOM = "random_bits random_fold_in random_seed random_split random_unwrap random_wrap"
CONTROL = "call cond custom_jvp_call custom_vmap_call jit kernel loop_kernel platform_index scan while"
REDUCING = "argmax argmin dot_general reduce reduce_and reduce_max reduce_min reduce_or reduce_sum"
SUPPORTED = set(" ".join([ELEMENTWISE, MOVING, RANDOM, CONTROL, REDUCING]).split())
MAX_REDUCED = 4095  # elements: XLA hands larger sums and products to libraries


def copies_that_fit(jaxpr: Jaxpr) -> int:
    """How many copies of it one kernel could run side by side: none, if it holds what a kernel may not."""
    copies = 0 if jaxpr.effects else MAX_REDUCED
    for equation in jaxpr.eqns:
        if equation.primitive.name not in SUPPORTED:
            return 0
        if equation.primitive.name in REDUCING.split():
            copies = min(copies, MAX_REDUCED // max(1, *(x.aval.size for x in equation.invars)))
        copies = min([copies, *map(copies_that_fit, jaxprs_in_params(equation.params))])
    return copies


def lower_for_cpu(context: Any, *arguments: Any, call_jaxpr: Jaxpr) -> Any:
    function = jaxpr_as_fun(call_jaxpr)
    if copies_that_fit(call_jaxpr):
        function = jaxpr_as_fun(_rewrite(call_jaxpr))
        function = xla_metadata_call(function, xla_cpu_small_call=True, inlineable=False)
    return mlir.lower_fun(function)(context, *arguments)


def _rewrite(jaxpr: Any) -> Any:
    """With each operation that a kernel may not hold replaced by its stand-in, at every depth."""
    if not isinstance(jaxpr, Jaxpr):
        return jaxpr

    def rewrite_equation(equation: Any) -> Any:
        params = {
            name: tuple(map(_rewrite, value)) if name == "branches" else _rewrite(value)
            for name, value in equation.params.items()
        }
        return equation.replace(
            primitive=STAND_INS.get(equation.primitive, equation.primitive), params=params
        )

    return jaxpr.replace(eqns=[rewrite_equation(equation) for equation in jaxpr.eqns])


def _opaque_identity(x: Array) -> Array:
    """XLA does not fuse across this call, and LLVM then removes it."""
    return xla_metadata_call(lambda x: x, inlineable=False)(x)


def _scatter_in_turn(
    table: Array, indices: Array, updates: Array, *, adds: bool, dimension_numbers: Any, mode: Any, **_: Any
) -> Array:
    """`lax.scatter` as a loop, which updates one window of the table at a time."""
    axes, grid = dimension_numbers, indices.shape[:-1]
    count, windows = math.prod(grid), axes.update_window_dims
    if not count:
        return table
    updates = jnp.moveaxis(updates, windows, range(len(grid), updates.ndim))
    updates = updates.reshape(count, *updates.shape[len(grid) :])
    updates = jnp.expand_dims(
        updates, [1 + x for x in axes.inserted_window_dims + axes.operand_batching_dims]
    )
    starts = {
        axis: indices[..., k].astype(jnp.int32) for k, axis in enumerate(axes.scatter_dims_to_operand_dims)
    }
    for axis, along in zip(axes.operand_batching_dims, axes.scatter_indices_batching_dims, strict=True):
        starts[axis] = jax.lax.broadcasted_iota(jnp.int32, grid, along)
    starts = {axis: start.ravel() for axis, start in starts.items()}

    def update_window(table: Array, row: tuple) -> tuple[Array, None]:
        start, update = row
        corner = [start.get(axis, jnp.int32(0)) for axis in range(table.ndim)]
        old = jax.lax.dynamic_slice(table, corner, update.shape, allow_negative_indices=False)
        new = old + update if adds else update
        if mode != jax.lax.GatherScatterMode.CLIP:  # which the slices do by themselves
            for axis, first in start.items():
                new = jnp.where((first >= 0) & (first <= table.shape[axis] - update.shape[axis]), new, old)
        new = _opaque_identity(new)  # or the table would be read as it is written, and so be copied
        return jax.lax.dynamic_update_slice(table, new, corner, allow_negative_indices=False), None

    return jax.lax.scan(update_window, table, (starts, updates))[0]


def _stand_in(original: Primitive, function: Any) -> Primitive:
    primitive = Primitive(f"{original.name} in a kernel")
    primitive.def_effectful_abstract_eval(original.abstract_eval)
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=False))
    return primitive


STAND_INS = {
    barrier: _stand_in(barrier, _opaque_identity),
    scatter_p: _stand_in(scatter_p, functools.partial(_scatter_in_turn, adds=False)),
    scatter_add_p: _stand_in(scatter_add_p, functools.partial(_scatter_in_turn, adds=True)),
}
