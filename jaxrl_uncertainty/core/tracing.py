"""Settings are computed in float64 on the host, unless JAX is tracing one of them."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def array_module(*values: Any) -> Any:
    """jax.numpy if any of the values is traced, and otherwise NumPy."""
    return jnp if is_traced(*values) else np


def smallest(*numbers: Any) -> Any:
    return functools.reduce(jnp.minimum, numbers) if is_traced(*numbers) else min(numbers)


def largest(*numbers: Any) -> Any:
    return functools.reduce(jnp.maximum, numbers) if is_traced(*numbers) else max(numbers)
