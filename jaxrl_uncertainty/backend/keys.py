"""Random keys and draws that fuse into the surrounding loop.

Keys have JAX's default type, so all of `jax.random` takes them. Its own draws compile to a loop on a CPU,
which would cost more than a step of most agents. These hash the key's 64 bits instead, as SplitMix does
(Steele, Lea and Flood 2014). Draws are in float32, so that a seed draws the same in either precision.
"""

import math

import chex
import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, UInt32

from .batching import materialise

GOLDEN_RATIO = 0x9E3779B9  # its fractional part, in 32 bits
MURMUR_MULTIPLIERS = 0x85EBCA6B, 0xC2B2AE35  # of MurmurHash3's finaliser
MANTISSA_BITS = 23


def seed_key(seed: Int[ArrayLike, ""]) -> PRNGKeyArray:
    """A key of its own for each seed from 0 to 2^32 - 1."""
    return fold_in(_key(jnp.uint32(0), jnp.uint32(0)), seed)


def fold_in(key: PRNGKeyArray, number: Int[ArrayLike, ""]) -> PRNGKeyArray:
    """Like `jax.random.fold_in`. Distinct numbers give distinct keys, and so do distinct keys."""
    high, low = _words(key)
    high = scramble(high ^ scramble(low, jnp.uint32(number)), 0)  # a Python int would not fit `jit`'s int32
    return _key(high, scramble(high ^ low, 1))


def subkeys(key: PRNGKeyArray, count: int) -> list[PRNGKeyArray]:
    """Like `jax.random.split`."""
    high, low = materialise(_words(key))
    return [_key(scramble(high, index), scramble(low, index)) for index in range(count)]


def bits(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> UInt32[Array, "*shape"]:
    high, low = materialise(_words(key)) if shape else _words(key)
    position = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    return scramble(high ^ scramble(low, position), 2)


def uniform(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*shape"]:
    """Draws from between 0 and 1, and never either."""
    cell = (bits(key, shape) >> (32 - MANTISSA_BITS)).astype(jnp.int32)
    return materialise((cell.astype(jnp.float32) + 0.5) * 2.0**-MANTISSA_BITS)


def normal(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*shape"]:
    return materialise(ndtri(uniform(key, shape)))


def integers(
    key: PRNGKeyArray, count: Int[ArrayLike, ""], shape: tuple[int, ...] = ()
) -> Int[Array, "*shape"]:
    """Draws from 0 to count - 1, whose chances differ by at most 2^-32."""
    return (bits(key, shape) % jnp.asarray(count).astype(jnp.uint32)).astype(jnp.int32)


@jax.jit(inline=True)  # a step calls it dozens of times, and tracing each was a tenth of a short command
def scramble(word: UInt32[Array, "*shape"], index: Int[ArrayLike, "*shape"]) -> UInt32[Array, "*shape"]:
    """Unrelated bits for each index. With either argument fixed, it is one to one in the other."""
    x = word + (jnp.uint32(index) + 1) * jnp.uint32(GOLDEN_RATIO)
    x = (x ^ (x >> 16)) * jnp.uint32(MURMUR_MULTIPLIERS[0])
    x = (x ^ (x >> 13)) * jnp.uint32(MURMUR_MULTIPLIERS[1])
    return x ^ (x >> 16)


def _words(key: PRNGKeyArray) -> tuple[UInt32[Array, ""], UInt32[Array, ""]]:
    data = jax.random.key_data(key)
    chex.assert_rank(data, 1, custom_message="Give one key, and use jax.vmap for several.")
    return data[0], data[-1]


def _key(high: UInt32[Array, ""], low: UInt32[Array, ""]) -> PRNGKeyArray:
    return jax.random.wrap_key_data(jnp.stack([high, low]), impl="threefry2x32")
