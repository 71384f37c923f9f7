"""What the public functions do with their arguments first."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def as_floats(*arguments: ArrayLike) -> list[Float[Array, "..."]]:
    """Arrays of the first argument's floating type, from arrays, lists or numbers."""
    dtype = jnp.result_type(jnp.asarray(arguments[0]), float)
    return [jnp.asarray(argument, dtype) for argument in arguments]
