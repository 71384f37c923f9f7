"""The shape of a return, on atoms in standard units that follow its mass."""

import functools
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ...backend.batching import materialise

NEGLIGIBLE = 1e-4  # a probability that the atoms do not stretch to reach


def project(
    points: Float[Array, "outcome atom"], mass: Float[Array, "outcome atom"], blur: Float[Array, "outcome 1"]
) -> tuple[Float[Array, " atom"], Float[Array, " atom"]]:
    """Evenly spaced atoms that span the points, in standard units, and the probability of each.

    Each point is spread evenly, with variance `blur`. With none, this is the categorical projection.
    """
    num_atoms, reach = points.shape[-1], jnp.sqrt(3 * blur)
    matters = mass > NEGLIGIBLE * _over_outcomes(jnp.maximum, mass).max()
    low = _over_outcomes(jnp.minimum, jnp.where(matters, points - reach, jnp.inf)).min()
    high = _over_outcomes(jnp.maximum, jnp.where(matters, points + reach, -jnp.inf)).max()
    spacing = (high - low) / (num_atoms - 1)
    position, slope = materialise(((points - low) / spacing, jax.lax.rsqrt(1 + 12 * blur / spacing**2)))
    atoms = jnp.arange(num_atoms, dtype=points.dtype)
    below = (
        weight[:, None] * jnp.clip((atoms + 0.5 - centre[:, None]) * steepness + 0.5, 0, 1)
        for weight, centre, steepness in zip(mass, position, slope, strict=True)
    )
    cumulative = _over_outcomes(jnp.add, below).sum(0) / _over_outcomes(jnp.add, mass).sum()
    probs = jnp.maximum(jnp.diff(cumulative.at[-1].set(1), prepend=0), 0)
    return standardise(atoms, probs), probs


def standardise(atoms: Float[Array, " atom"], probs: Float[Array, " atom"]) -> Float[Array, " atom"]:
    """Projection adds variance, which would compound along a path if the atoms kept it."""
    centred = atoms - (probs * atoms).sum()
    return centred * jax.lax.rsqrt((probs * centred**2).sum())


def _over_outcomes(combine: Callable[[Array, Array], Array], rows: Iterable[Array]) -> Array:
    """Unrolled, so that XLA vectorises over the atoms."""
    return materialise(functools.reduce(combine, rows))
