"""A barrier to fusion that only a CPU heeds.

A CPU vectorises short, simple loops best. On a GPU each barrier would cost a kernel launch.
"""

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

barrier = Primitive("materialise")
barrier.multiple_results = True
barrier.def_impl(lambda *arrays: arrays)
barrier.def_abstract_eval(lambda *arrays: arrays)
ad.primitive_jvps[barrier] = lambda primals, tangents: (barrier.bind(*primals), tangents)
batching.primitive_batchers[barrier] = lambda arrays, axes: (barrier.bind(*arrays), axes)
mlir.register_lowering(barrier, lambda _, *arrays: arrays)
mlir.register_lowering(barrier, mlir.lower_fun(lambda *arrays: jax.lax.optimization_barrier(arrays)), "cpu")
