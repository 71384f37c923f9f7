"""The shape of a return, on atoms in standard units that follow its mass."""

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
    num_atoms, reach, matters = points.shape[-1], jnp.sqrt(3 * blur), mass > NEGLIGIBLE * mass.max()
    low = (points - reach).min(where=matters, initial=jnp.inf)
    spacing = ((points + reach).max(where=matters, initial=-jnp.inf) - low) / (num_atoms - 1)
    position, slope = materialise(((points - low) / spacing, jax.lax.rsqrt(1 + 12 * blur / spacing**2)))
    atoms = jnp.arange(num_atoms, dtype=points.dtype)
    below = jnp.clip((atoms + 0.5 - position[..., None]) * slope[..., None] + 0.5, 0, 1)
    cumulative = jnp.tensordot(mass / mass.sum(), below, precision="highest")
    probs = jnp.maximum(jnp.diff(cumulative.at[-1].set(1), prepend=0), 0)
    return standardise(atoms, probs), probs


def standardise(atoms: Float[Array, " atom"], probs: Float[Array, " atom"]) -> Float[Array, " atom"]:
    """Projection adds variance, which would compound along a path if the atoms kept it."""
    centred = atoms - (probs * atoms).sum()
    return centred * jax.lax.rsqrt((probs * centred**2).sum())
