"""Names for the arrays in a state, and for their axes, from the annotations of its NamedTuples."""

import collections
import inspect
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

REPEAT = "__"  # between a name that several arrays share and each later one's number


def named_arrays(tree: Any, prefix: str = "") -> Iterator[tuple[str, str, Any]]:
    """Each array's own name, its annotated axes (such as "state action", or ""), and its numbers."""
    uses: collections.Counter[str] = collections.Counter()
    for name, axes, array in _arrays(tree, prefix, None):
        uses[name] += 1
        yield name if uses[name] == 1 else f"{name}{REPEAT}{uses[name]}", axes, to_numbers(array)


def to_numbers(array: Any) -> Any:
    """An array, or its shape, in a type that files can hold: a key's bits, or float32 for bfloat16."""
    if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
        convert: Any = jax.random.key_data
    elif array.dtype.kind == "V":
        convert = jnp.float32
    else:
        return array
    return jax.eval_shape(convert, array) if isinstance(array, jax.ShapeDtypeStruct) else convert(array)


def from_numbers(numbers: Any, like: Any) -> jax.Array:
    """Reverse `to_numbers`, for an array of the type of `like`."""
    if jnp.issubdtype(like.dtype, jax.dtypes.prng_key):
        return jax.random.wrap_key_data(numbers.astype(jnp.uint32), dtype=like.dtype)
    # A state that starts from a Python 0 may have become a float.
    return jnp.asarray(numbers if like.weak_type else numbers.astype(like.dtype))


def _arrays(tree: Any, name: str, annotation: Any) -> Iterator[tuple[str, str, Any]]:
    if eqx.is_array(tree) or isinstance(tree, jax.ShapeDtypeStruct):
        yield name or "value", getattr(annotation, "dim_str", ""), tree
        return
    annotations = inspect.get_annotations(type(tree), eval_str=True)
    for path, child in jax.tree.leaves_with_path(tree, is_leaf=lambda node: node is not tree):
        if path:
            field = jax.tree_util.keystr(path, simple=True)
            # A plain tuple only groups its members, so one that has names of its own adds nothing to them.
            is_group = type(tree) is tuple and hasattr(child, "_fields")
            child_name = name if is_group else f"{name}_{field}".lstrip("_")
            yield from _arrays(child, child_name, annotations.get(field))


def axis_names(name: str, annotated: str, ndim: int) -> tuple[str, ...]:
    """The annotated axes where they fit the array, and numbered ones otherwise."""
    axes = tuple(annotated.split())
    if len(set(axes)) == len(axes) == ndim and all(axis.isidentifier() for axis in axes):
        return axes
    return tuple(f"{name}_axis{index}" for index in range(ndim))
