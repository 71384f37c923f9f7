"""Which key serves which purpose. A run's draws depend on its seed and the time alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.keys import fold_in, seed_key, subkeys
from .errors import InputError, check_numbers, require
from .tracing import is_traced

MAX_SEED = 2**32 - 1
ESTIMATE_DRAWS = 4096  # so that a probability's standard error is under 0.008


class RunKeys(NamedTuple):
    sample: PRNGKeyArray  # of the environment, from its distribution
    steps: PRNGKeyArray
    init: PRNGKeyArray
    reset: PRNGKeyArray


class StepKeys(NamedTuple):
    act: PRNGKeyArray
    env: PRNGKeyArray
    update: PRNGKeyArray
    reset: PRNGKeyArray


def check_seeds(seeds: Any) -> Any:
    """A seed or an array of seeds, as unsigned integers. The range of traced ones is not checked."""
    if isinstance(seeds, jax.Array) and jnp.issubdtype(seeds.dtype, jax.dtypes.prng_key):
        raise InputError("a seed is a whole number, not a key")
    numbers = check_numbers("seed", seeds, 0, MAX_SEED)
    is_whole = jnp.issubdtype(numbers.dtype, jnp.integer) if is_traced(numbers) else numbers % 1 == 0
    require(is_whole, "seed must be a whole number")
    return numbers.astype(np.uint32)


def run_keys(key: PRNGKeyArray) -> RunKeys:
    return RunKeys(*subkeys(key, len(RunKeys._fields)))


def step_keys(steps_key: PRNGKeyArray, time: Int[ArrayLike, ""]) -> StepKeys:
    return StepKeys(*subkeys(fold_in(steps_key, time), len(StepKeys._fields)))


def average_over_keys(draw: Callable[[PRNGKeyArray], Float[Array, " action"]]) -> Float[Array, " action"]:
    """A Monte Carlo estimate of the mean of `draw`, from the same keys every time."""
    return jax.vmap(lambda seed: draw(seed_key(seed)))(jnp.arange(ESTIMATE_DRAWS)).mean(0)
