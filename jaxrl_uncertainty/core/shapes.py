"""The shapes and sizes of what would be computed, found without computing it."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from ..backend.keys import seed_key
from . import Agent, AnySpaces, Belief, Observation, VectorSpaces
from .value_errors import with_value_errors


def shapes_of(function: Callable[..., Any], *arguments: Any) -> Any:
    """`eqx.filter_eval_shape`, remembered: tracing again would take a tenth of a short sweep."""
    leaves, structure = jax.tree.flatten(arguments)
    blanks = tuple(
        jax.ShapeDtypeStruct(x.shape, jax.typeof(x).dtype) if eqx.is_array(x) else x for x in leaves
    )
    return _traced_shapes(function, structure, blanks, jax.enable_x64.value)


def state_shapes(learner: Agent | Belief) -> Any:
    return shapes_of(_initial_state, learner)


def with_arrays(state: Any) -> Any:
    """A state whose Python numbers have become arrays, as they do in a compiled loop."""
    return jax.tree.map(lambda x: jnp.asarray(x) if isinstance(x, int | float) else x, state)


def diagnostic_shapes(agent: Agent) -> Any:
    def diagnose(agent: Agent, state: Any) -> Any:
        return with_value_errors(agent.diagnostics(state), None)

    return eqx.filter_eval_shape(diagnose, agent, state_shapes(agent))


def device_bytes(tree: Any) -> int:
    """The memory for these arrays or shapes, where float64 on the host may become float32."""
    word = 8 if jax.enable_x64.value else 4
    arrays = [leaf for leaf in jax.tree.leaves(tree) if hasattr(leaf, "shape")]
    return sum(x.size * min(x.dtype.itemsize, word) for x in arrays)


@functools.lru_cache(maxsize=256)
def _traced_shapes(function: Callable[..., Any], structure: Any, blanks: tuple, x64: bool) -> Any:
    return eqx.filter_eval_shape(function, *jax.tree.unflatten(structure, blanks))


def _initial_state(learner: Agent | Belief) -> Any:
    return with_arrays(learner.init(seed_key(0)))


def blank_observation(spaces: AnySpaces) -> Observation:
    return jnp.zeros(spaces.observation_shape) if isinstance(spaces, VectorSpaces) else jnp.int32(0)
