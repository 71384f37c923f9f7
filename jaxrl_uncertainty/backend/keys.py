"""From a seed to random keys."""

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, UInt32

from .batching import materialise


def seed_key(seed: Int[ArrayLike, ""]) -> PRNGKeyArray:
    """A Philox key. On a CPU it fuses into the surrounding loop, which JAX's default does not."""
    return jax.random.key(seed, impl="philox2x32")


def subkeys(key: PRNGKeyArray, count: int) -> list[PRNGKeyArray]:
    """Like `jax.random.split`, at a tenth of the cost.

    A counter-based generator gives independent streams for distinct keys, so a light mix is enough.
    """
    data, generator = materialise(jax.random.key_data(key)), jax.random.key_impl(key)
    return [jax.random.wrap_key_data(scramble(data, index), impl=generator) for index in range(count)]


def uniform(key: PRNGKeyArray) -> Float[Array, ""]:
    """A draw from [0, 1), in float32 so that a seed draws the same in either precision."""
    return materialise(jax.random.uniform(key, dtype=jnp.float32))


def normal(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*shape"]:
    """Standard normal draws in float32, without the scalar logarithm of `jax.random.normal` on a CPU."""
    return ndtri(materialise(jax.random.uniform(key, shape, jnp.float32)) + 2.0**-24)


def scramble(bits: UInt32[Array, "*shape"], index: UInt32[ArrayLike, "*shape"]) -> UInt32[Array, "*shape"]:
    """Unrelated bits for each index, as in SplitMix: a golden-ratio stride, then MurmurHash3's finaliser."""
    x = bits + (jnp.uint32(index) + 1) * jnp.uint32(0x9E3779B9)
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
