"""Any part as JSON, to tell one experiment from another."""

import dataclasses
import hashlib
import math
import re
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

MAX_LISTED = 256  # a larger array is described by its shape and a digest
ROUNDING = 1e-5  # between processors, in a prior that was computed from float32 samples


def describe(value: Any) -> Any:
    """Any pytree, dataclass or plain value, with its static fields too."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if eqx.is_array(value):
        return _describe_array(value)
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=str)
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [describe(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    else:
        children = jax.tree.leaves_with_path(value, is_leaf=lambda node: node is not value)
        parts = {jax.tree_util.keystr(path, simple=True): child for path, child in children}
    if "" in parts:  # a leaf, such as a function
        return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))
    return {"class": type(value).__qualname__, **describe(parts)}


def describe_ids(ids: np.ndarray) -> Any:
    """A count for 0, 1, 2 and so on, as `sweep` takes it."""
    return len(ids) if np.array_equal(ids, np.arange(len(ids))) else describe(ids.astype(np.uint32))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def difference(old: Any, new: Any, path: str = "") -> str | None:
    """The first place where two descriptions differ, in words.

    >>> difference({"env": {"discount": 0.9}}, {"env": {"discount": 0.5}})
    'env.discount is 0.9 there and 0.5 here'
    """
    if old == new or (path.startswith("agents") and _equal_to_rounding(old, new)):
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        inner = ((old.get(key), new.get(key), f"{path}.{key}".lstrip(".")) for key in old | new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        inner = ((*pair, f"{path}[{index}]") for index, pair in enumerate(zip(old, new, strict=True)))
    elif max(len(repr(old)), len(repr(new))) < 30:
        return f"{path} is {old!r} there and {new!r} here"
    else:
        return f"the difference is in {path}"
    return next(filter(None, (difference(*pair) for pair in inner)), None)


def _equal_to_rounding(old: Any, new: Any) -> bool:
    """For rows of numbers. The tolerance shrinks with their spread, so that an offset hides no change."""
    if not all(isinstance(row, list) and {type(x) for x in row} == {float} for row in (old, new)):
        return False
    tolerance = ROUNDING * np.minimum(np.abs(old), np.ptp(old))
    return len(old) == len(new) and bool((np.abs(np.subtract(old, new)) <= tolerance).all())


def _describe_array(value: Any) -> Any:
    is_key = jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
    array = np.asarray(jax.random.key_data(value) if is_key else value)
    if array.size <= MAX_LISTED:
        return describe(array.tolist())
    return {"shape": list(array.shape), "dtype": array.dtype.name, "digest": digest(array.tobytes())}
