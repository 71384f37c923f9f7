"""Several environments within one run. What each has its own of gains a first axis, unless there is one."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from ..backend.keys import fold_in
from .errors import InputError
from .interfaces import Transition


def envs_axis(num_envs: int) -> tuple[int, ...]:
    return () if num_envs == 1 else (num_envs,)


def each_env[Function: Callable[..., Any]](num_envs: int, function: Function) -> Function:
    """`function`, which is written for one environment, for them all."""
    return function if num_envs == 1 else jax.vmap(function)


def env_indices(num_envs: int) -> Int[np.ndarray, "*env"]:
    return np.arange(num_envs, dtype=np.int32).reshape(envs_axis(num_envs))


def env_keys(num_envs: int, key: PRNGKeyArray) -> PRNGKeyArray:
    return key if num_envs == 1 else jax.vmap(fold_in, (None, 0))(key, env_indices(num_envs))


def first_env[Tree](num_envs: int, tree: Tree) -> Tree:
    return tree if num_envs == 1 else jax.tree.map(lambda x: x[0], tree)


def check_envs_axis(num_envs: int, transition: Transition, steps: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The axes before each of a transition's fields: `steps`, and then the environments."""
    axes = (*steps, *envs_axis(num_envs))
    if num_envs == 1:
        return axes
    for name in ("reward", "terminated", "truncated"):
        if (found := jnp.asarray(getattr(transition, name)).shape) != axes:
            raise InputError(
                f"with num_envs={num_envs}, {name} must have a last axis of {num_envs} environments, but its "
                f"shape is {found}; for one stream of experience, use num_envs=1"
            )
    return axes


def check_rounds(name: str, steps: int, num_envs: int) -> int:
    """The steps that each environment takes, when `steps` are shared among them."""
    if steps % num_envs:
        raise InputError(
            f"{name} counts the steps of all environments, so num_envs needs a multiple of {num_envs}, "
            f"such as {steps + -steps % num_envs}, not {steps}"
        )
    return steps // num_envs
