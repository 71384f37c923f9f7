"""Names for the arrays in a state, and for their axes, from the annotations of its NamedTuples."""

import inspect
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp


def named_arrays(tree: Any, name: str = "", annotation: Any = None) -> Iterator[tuple[str, str, Any]]:
    """Each array's name, its annotated axes (such as "state action", or ""), and the array."""
    if isinstance(tree, jax.Array | jax.ShapeDtypeStruct):
        if not jnp.issubdtype(tree.dtype, jax.dtypes.prng_key):
            yield name or "value", getattr(annotation, "dim_str", ""), tree
        return
    annotations = inspect.get_annotations(type(tree), eval_str=True)
    for path, child in jax.tree.leaves_with_path(tree, is_leaf=lambda node: node is not tree):
        if path:
            field = jax.tree_util.keystr(path, simple=True)
            # A plain tuple only groups its members, so one that has names of its own adds nothing to them.
            is_group = type(tree) is tuple and hasattr(child, "_fields")
            child_name = name if is_group else f"{name}_{field}".lstrip("_")
            yield from named_arrays(child, child_name, annotations.get(field))


def axis_names(name: str, annotated: str, ndim: int) -> tuple[str, ...]:
    """The annotated axes where they fit the array, and numbered ones otherwise."""
    axes = tuple(annotated.split())
    if len(set(axes)) == len(axes) == ndim and all(axis.isidentifier() for axis in axes):
        return axes
    return tuple(f"{name}_axis{index}" for index in range(ndim))
