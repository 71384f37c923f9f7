"""Checks on concrete arguments, which fail with one line that names the cause."""

import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .tracing import is_traced


class InputError(ValueError):
    """An argument or a file that cannot be used. The message is one line."""


def require(condition: Any, message: str) -> None:
    """Refuse a condition that is false anywhere. One that is traced passes unchecked."""
    if not is_traced(condition) and not np.all(condition):
        raise InputError(message)


def check_name(kind: str, name: Any, known: Iterable[str]) -> None:
    """Refuse a name that is not among the known ones, suggesting the nearest."""
    known = list(known)
    if name not in known:
        typed = str(name).lower()
        swapped = [option for option in known if sorted(option) == sorted(typed)]
        nearest = swapped or difflib.get_close_matches(typed, known, n=1, cutoff=0.5)
        hint = f"did you mean {nearest[0]!r}? " if nearest else ""
        raise InputError(f"unknown {kind} {name!r}; {hint}choose from: {', '.join(known) or '(none)'}")


def keyword_defaults(function: Callable) -> dict[str, Any]:
    """The parameters of a recipe that a user may set, with their defaults."""
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def check_parameters(owner: str, function: Callable, given: Mapping[str, Any]) -> None:
    for name in given:
        check_name(f"{owner} parameter", name, keyword_defaults(function))


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_count(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """`value` as an int in [low, high]. A whole float such as 1e4 is accepted."""
    if isinstance(value, jax.core.Tracer):
        raise InputError(f"{name} must be a plain whole number; under jit, close over it or make it static")
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and float(value).is_integer()):
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def check_numbers(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """`value` as a finite float64 array within [low, high]. A traced value passes unchecked.

    Components keep their numbers as such arrays. `jit` traces them, so changing one compiles nothing,
    and converts them to the precision in force.
    """
    if is_traced(value):
        return jnp.asarray(value)
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numeric, not {' '.join(repr(value).split())[:60]}") from error
    bad = ~(np.isfinite(array) & (array >= low) & (array <= high))
    if bad.any():
        index = np.argwhere(bad)[0].tolist()
        found = array[tuple(index)]
        bounds = f"at least {low:g}" if high == math.inf else f"in [{low:g}, {high:g}]"
        need = bounds if np.isfinite(found) else "finite"
        raise InputError(f"{name}{index or ''} must be {need}, not {value if value is None else found}")
    return array


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """`check_numbers` for a single number."""
    number = check_numbers(name, value, low, high)
    if number.shape:
        raise InputError(f"{name} must be one number, not {number.size} of them")
    return number


def check_probabilities(name: str, value: Any) -> Any:
    """`value` as distributions along its last axis."""
    probs = check_numbers(name, value, low=0)
    sums = probs.sum(-1, keepdims=True)
    if isinstance(probs, np.ndarray) and (bad := np.abs(sums[..., 0] - 1) > 1e-5).any():
        index = np.argwhere(bad)[0].tolist()
        raise InputError(f"{name}{index or ''} must sum to 1, not {sums[tuple(index)][0]:.6g}")
    return probs / sums


def check_support(support: Any) -> np.ndarray:
    """`support` as the array (low, high) of a non-empty range of returns."""
    bounds = check_numbers("support", support)
    if bounds.shape != (2,):
        raise InputError(f"support must be a pair (low, high), not {bounds.tolist()}")
    if isinstance(bounds, np.ndarray) and not bounds[0] < bounds[1]:
        raise InputError(f"support ({bounds[0]:g}, {bounds[1]:g}) is empty; low must be below high")
    return bounds
