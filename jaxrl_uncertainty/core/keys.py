"""From a seed to random keys."""

import jax
from jaxtyping import ArrayLike, Int, PRNGKeyArray

from ..numerics.batching import materialise
from ..numerics.choice import scramble


def seed_key(seed: Int[ArrayLike, ""]) -> PRNGKeyArray:
    """A Philox key. On a CPU it fuses into the surrounding loop, which JAX's default does not."""
    return jax.random.key(seed, impl="philox2x32")


def subkeys(key: PRNGKeyArray, count: int) -> list[PRNGKeyArray]:
    """Like `jax.random.split`, at a tenth of the cost.

    A counter-based generator gives independent streams for distinct keys, so a light mix is enough.
    """
    data, generator = materialise(jax.random.key_data(key)), jax.random.key_impl(key)
    return [jax.random.wrap_key_data(scramble(data, index), impl=generator) for index in range(count)]
