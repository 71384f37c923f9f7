"""A barrier to fusion that only a CPU heeds.

A CPU vectorises short, simple loops best. On a GPU each barrier would cost a kernel launch.
"""

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

barrier = Primitive("materialise")
barrier.def_impl(lambda x: x)
barrier.def_abstract_eval(lambda x: x)
ad.deflinear2(barrier, lambda cotangent, _: [cotangent])
batching.defvectorized(barrier)
mlir.register_lowering(barrier, lambda _, x: [x])
mlir.register_lowering(barrier, mlir.lower_fun(jax.lax.optimization_barrier, multiple_results=False), "cpu")
