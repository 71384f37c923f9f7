"""From a seed to random keys."""

import jax
from jaxtyping import ArrayLike, Int, PRNGKeyArray


def seed_key(seed: Int[ArrayLike, ""]) -> PRNGKeyArray:
    """A Philox key. On a CPU it fuses into the surrounding loop, which JAX's default does not."""
    return jax.random.key(seed, impl="philox2x32")


def subkeys(key: PRNGKeyArray, count: int) -> list[PRNGKeyArray]:
    """Like `jax.random.split`, but under `vmap` each key is its own vector, and unused ones cost nothing."""
    return [jax.random.fold_in(key, index) for index in range(count)]
