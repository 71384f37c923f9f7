"""Any part as JSON: to tell one experiment from another, and to save an agent."""

import dataclasses
import hashlib
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

from ..core.labels import to_numbers
from ..core.spaces import MaskedSpaces
from .migrations import TAGS

MAX_LISTED = 256  # a larger array is described by its shape and a digest
ROUNDING = 1e-5  # between processors, in a prior that was computed from float32 samples
# The entry of a configuration that numbers the ways in which a seed has become random draws. Raise the
# number whenever seeds come to give other runs. Releases up to 0.3.0 wrote none, and count as 1.
STREAMS, RANDOM_STREAMS = "random_streams", 2


def describe(value: Any, special: Callable[[Any, str], Any] | None = None, path: str = "") -> Any:
    """Any pytree, dataclass or plain value, with its static fields too.

    `special(part, path)` may describe a part in its own way, or return None.
    """
    if special and (described := special(value, path)) is not None:
        return described
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if eqx.is_array(value):
        return _describe_array(np.asarray(to_numbers(value)))
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=str)
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [describe(item, special, f"{path}.{index}") for index, item in enumerate(value)]
    if isinstance(value, MaskedSpaces):
        parts: dict[str, Any] = {"available": value.available}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    else:
        children = jax.tree.leaves_with_path(value, is_leaf=lambda node: node is not value)
        parts = {jax.tree_util.keystr(place, simple=True): child for place, child in children}
    if "" in parts:  # a leaf, such as a function
        return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))
    fields = {name: describe(part, special, f"{path}.{name}") for name, part in parts.items()}
    return {"class": tag_of(type(value)), **fields}


def tag_of(kind: type) -> str:
    return TAGS.get(kind.__qualname__, kind.__qualname__)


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
        if not path and (streams := (old.get(STREAMS, 1), new.get(STREAMS, 1)))[0] != streams[1]:
            return "{} is {} there and {} here, so a seed gives another run".format(STREAMS, *streams)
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


def _describe_array(array: np.ndarray) -> Any:
    if array.size <= MAX_LISTED:
        return describe(array.tolist())
    return {"shape": list(array.shape), "dtype": array.dtype.name, "digest": digest(array.tobytes())}
