"""Compiled programs that can be dropped one at a time, leaving all of JAX's other caches alone."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax

# A compiled tile holds some hundreds of memory maps, and Linux ends a process that reaches 65,530.
MAX_PROGRAMS = 64


class BoundedJit:
    """`function(fixed, state)` under `jax.jit`, keeping only the programs that were used last.

    Whatever in `fixed` is not an array is static. The state and the result hold arrays alone.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function, self.options = function, options
        self.programs = functools.lru_cache(MAX_PROGRAMS)(self._program)

    def __call__(self, fixed: Any, state: Any = None) -> Any:
        leaves, structure = jax.tree.flatten(fixed)
        arrays = [leaf if eqx.is_array(leaf) else None for leaf in leaves]
        static = [leaf if array is None else None for leaf, array in zip(leaves, arrays, strict=True)]
        types: list = [
            (x.shape, x.dtype) if x is not None else type(y) for x, y in zip(arrays, static, strict=True)
        ]
        return self.programs(structure, tuple(static), tuple(types))(arrays, state)

    def _program(self, structure: Any, static: tuple, types: tuple) -> Callable[..., Any]:
        """A new function for each signature, since JAX keeps a program for as long as its function lives."""

        def program(arrays: list, state: Any) -> Any:
            return self.function(jax.tree.unflatten(structure, eqx.combine(arrays, list(static))), state)

        program.__name__ = self.function.__name__
        return jax.jit(program, **self.options)
