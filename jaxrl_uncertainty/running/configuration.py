"""What makes an experiment the one it is, as JSON, for the library's parts and users' own alike."""

import dataclasses
import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ..core import Agent, Problem, seed_key
from ..envs import sample_env
from .recording import Recording
from .rollout import start, step
from .shapes import state_shapes
from .tiling import Group, Layout

MAX_LISTED = 256  # a larger array is described by its shape and a digest
ROUNDING = 1e-5  # between processors, in a prior that was computed from float32 samples


def describe_sweep(agents: Mapping[str, Agent], layout: Layout, recording: Recording) -> dict[str, Any]:
    """All that decides the results. Devices and tile sizes do not."""
    return {
        "env": {"name": layout.env.name, "parameters": describe(layout.env)},
        "agents": [{"label": label, "parameters": describe(agent)} for label, agent in agents.items()],
        "seeds": describe_ids(layout.seeds),
        "env_samples": None if layout.env_samples is None else describe_ids(layout.env_samples),
        "precision": jax.dtypes.canonicalize_dtype(float).name,
        **{field.name: describe(getattr(recording, field.name)) for field in dataclasses.fields(recording)},
    }


def add_code(
    configuration: dict[str, Any], groups: Sequence[Group], env: Problem, recording: Recording
) -> None:
    """Give each agent a digest of its program, so that edited code is never taken for the saved one.

    The program also holds what parameters cannot show, such as a learning rate in an optimiser's closure.
    """
    for group in groups:
        agent = eqx.combine(jax.tree.map(lambda stacked: stacked[0], group.arrays), group.static)
        code = {"code": _program_digest(_first_step, agent, env, np.uint32(0))}
        if recording.diagnostics:
            code["diagnostics_code"] = _program_digest(type(agent).diagnostics, agent, state_shapes(agent))
        for position in group.positions:
            configuration["agents"][position] |= code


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


def _first_step(agent: Agent, env: Problem, seed: jax.Array) -> Any:
    sample = sample_env(env, seed)
    return step(agent, sample, start(agent, sample, seed_key(seed)))


def _program_digest(function: Callable, *arguments: Any) -> str:
    """Lowered for a CPU, so that it is the same on any machine with this version of JAX."""
    arrays, static = eqx.partition(
        arguments, lambda x: eqx.is_array(x) or isinstance(x, jax.ShapeDtypeStruct)
    )
    traced = jax.jit(lambda arrays: function(*eqx.combine(arrays, static))).trace(arrays)
    return digest(traced.lower(lowering_platforms=("cpu",)).as_text().encode())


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
