"""Checks on what is passed to an agent. Shapes and types are checked while tracing, at no cost to a run."""

from typing import Any

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from .errors import InputError
from .interfaces import Observation, Transition
from .spaces import AnySpaces, VectorSpaces
from .tracing import is_traced


def check_observation(spaces: AnySpaces, observation: Any, steps: tuple[int, ...] = ()) -> Observation:
    """`observation` as an array, after the leading axes `steps`."""
    if isinstance(spaces, VectorSpaces):
        chex.assert_shape(jnp.asarray(observation), (*steps, *spaces.observation_shape))
        return jnp.asarray(observation, float)
    return _check_index("observation", observation, spaces.num_states, steps)


def check_transition(spaces: AnySpaces, transition: Transition, steps: tuple[int, ...] = ()) -> Transition:
    """`transition` as arrays of the usual types, whether it held those, Python's numbers or NumPy's."""
    observation, action, reward, successor, terminated, truncated = transition
    outcome = jnp.asarray(reward, float), jnp.asarray(terminated, bool), jnp.asarray(truncated, bool)
    chex.assert_shape(outcome, steps, custom_message="A reward or a flag has the wrong shape.")
    if isinstance(spaces, VectorSpaces):
        successor = check_observation(spaces, successor, steps)
    else:  # nothing follows termination, so its successor may be any number
        successor = _check_index("next_observation", successor, spaces.num_states, steps, unless=terminated)
    checked = Transition(
        check_observation(spaces, observation, steps),
        _check_index("action", action, spaces.num_actions, steps),
        outcome[0],
        successor,
        *outcome[1:],
    )
    if spaces.available is not None and not is_traced(observation, action):
        taken = np.asarray(observation), np.asarray(action)
        if not (allowed := spaces.available[taken]).all():
            state, action = (index.flat[allowed.argmin()] for index in taken)
            raise InputError(f"action {action} is not available in state {state}")
    return checked


def is_possible(spaces: AnySpaces, transition: Transition) -> Bool[Array, ""]:
    """Whether a transition fits the spaces: the check for indices that are traced, and cannot be refused."""
    possible = _in_range(transition.action, spaces.num_actions)
    if isinstance(spaces, VectorSpaces):
        return possible
    possible &= _in_range(transition.observation, spaces.num_states)
    possible &= _in_range(transition.next_observation, spaces.num_states) | transition.terminated
    available = spaces.available_in(transition.observation)
    return possible if available is None else possible & available[transition.action]


def void_if_impossible(spaces: AnySpaces, transition: Transition) -> Transition:
    """An impossible transition gets an action past the last. A table drops such a write, at no cost."""
    return transition._replace(
        action=jnp.where(is_possible(spaces, transition), transition.action, spaces.num_actions)
    )


def _check_index(name: str, index: Any, count: int, steps: tuple[int, ...], unless: Any = False) -> Array:
    array = jnp.asarray(index)
    chex.assert_shape(array, steps, custom_message=f"The {name} has the wrong shape.")
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise InputError(f"{name} must be an integer, not {array.dtype}")
    if not is_traced(index, unless):
        fits = _in_range(np.asarray(index), count) | np.asarray(unless, bool)
        if not fits.all():
            place, found = f"[{fits.argmin()}]" if steps else "", np.ravel(index)[fits.argmin()]
            raise InputError(f"{name}{place} must be from 0 to {count - 1}, not {found}")
    return array.astype(jnp.int32)


def _in_range(index: Any, count: int) -> Any:
    return (index >= 0) & (index < count)
