"""Distributions seen through their quantiles."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import leading_index, runs_last
from .arguments import as_floats

UNROLL = 32  # targets that one fused loop compares


@runs_last
def quantile_step(
    quantiles: Float[Array, "quantile *runs"], targets: Float[Array, "target *runs"]
) -> Float[Array, "quantile *runs"]:
    """The direction of quantile regression: each level, less the share of targets below its quantile."""

    def count(below: Array, target: Array) -> tuple[Array, None]:
        return jnp.where(target < quantiles, below + 1, below), None

    below, _ = jax.lax.scan(count, jnp.zeros_like(quantiles), targets, unroll=UNROLL)
    return (leading_index(quantiles) + 0.5) / len(quantiles) - below / len(targets)


def wasserstein(
    points: Float[ArrayLike, " point"],
    probs: Float[ArrayLike, " point"],
    atoms: Float[ArrayLike, " atom"],
    atom_probs: Float[ArrayLike, " atom"],
) -> Float[Array, ""]:
    """The 1-Wasserstein distance between weighted `points`, in any order, and increasing `atoms`.

    Each point takes its slice of the atoms' quantile function, so the atoms may be many.

    Args:
        points: Where the first distribution has mass.
        probs: How much at each.
        atoms: Where the second has mass.
        atom_probs: How much at each.

    Returns:
        The integral of the absolute difference between their quantile functions.

    >>> print(wasserstein([3.0, 0.0], [0.5, 0.5], [0.0, 1.0], [0.5, 0.5]))
    1.0
    """
    points, probs, atoms, atom_probs = as_floats(points, probs, atoms, atom_probs)
    chex.assert_rank([points, atoms], 1)
    chex.assert_shape([probs, atom_probs], [points.shape, atoms.shape])
    mean = (atoms * atom_probs).sum()  # measuring from here keeps a large common value from cancelling
    points, probs = jax.lax.sort((points - mean, probs), num_keys=1)
    atoms = atoms - mean
    edges, levels, integrals = (
        jnp.cumulative_sum(x, include_initial=True) for x in (probs, atom_probs, atoms * atom_probs)
    )
    crossing = jnp.clip(levels[jnp.searchsorted(atoms, points)], edges[:-1], edges[1:])
    at_edge, at_crossing = (jnp.interp(level, levels, integrals) for level in (edges, crossing))
    own = points * (2 * crossing - edges[:-1] - edges[1:])
    return (own + at_edge[:-1] + at_edge[1:] - 2 * at_crossing).sum()
