"""The categorical projection, for any values and for a Bellman target on evenly spaced atoms."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import leading_index, runs_last, take_leading, total


def project_categorical(
    atoms: Float[ArrayLike, " atom"], values: Float[ArrayLike, " n"], weights: Float[ArrayLike, " n"]
) -> Float[Array, " atom"]:
    """Move weighted values onto increasing `atoms` (Bellemare et al. 2017).

    Each weight is split between the two atoms around its value, in the proportion that keeps the
    mean. A value outside the support goes to the nearest end.

    >>> project_categorical(jnp.arange(3.0), jnp.array([0.25, 7.0]), jnp.array([0.5, 0.5]))
    Array([0.375, 0.125, 0.5  ], dtype=float32)
    """
    atoms, values, weights = jnp.asarray(atoms), jnp.asarray(values), jnp.asarray(weights)
    upper = jnp.clip(jnp.searchsorted(atoms, values, method="scan_unrolled"), 1, len(atoms) - 1)
    share = jnp.clip((values - atoms[upper - 1]) / (atoms[upper] - atoms[upper - 1]), 0, 1)
    to_upper = weights * share
    return jnp.zeros(len(atoms), to_upper.dtype).at[upper].add(to_upper).at[upper - 1].add(weights - to_upper)


class Target(NamedTuple):
    """The law of reward + discount * return, which puts `probs[j]` at atom number offset + slope * j."""

    probs: Float[Array, "atom *runs"]
    offset: Float[Array, "*runs"]
    slope: Float[Array, "*runs"]


def bellman_target(
    support: Float[ArrayLike, " 2"],
    reward: Float[Array, ""],
    discount: Float[Array, ""],
    next_probs: Float[Array, " atom"],
) -> Target:
    """The target for atoms spaced evenly over `support`. `next_probs` need not be normalised."""
    low, high = jnp.asarray(support)
    spacing = (high - low) / (len(next_probs) - 1)
    return Target(next_probs, (reward - (1 - discount) * low) / spacing, discount)


@runs_last
def project_target(target: Target) -> Float[Array, "atom *runs"]:
    """`project_categorical` for a Bellman target, without the scatter that makes that slow."""
    return expect_over_counts(target, jnp.zeros_like)[0]


def expect_over_counts(
    target: Target, function: Callable[[Array], Array]
) -> tuple[Float[Array, "atom *runs"], Float[Array, "atom *runs"]]:
    """The means of c and of function(c), where c is the unit count of a draw from the target.

    `function` acts on each atom's share of the count, and must be zero at shares of 0 and 1.
    """
    probs, offset, slope = target
    atom, last = leading_index(probs), len(probs) - 1
    # With no discount every source lands on one point, so one source can stand for them all.
    probs = jnp.where(slope == 0, atom == 0, probs * (1 / total(probs)))
    slope = jnp.where(slope == 0, 1, slope)
    too_low, too_high = atom < -offset / slope, atom > (last - offset) / slope
    inside = jnp.where(too_low | too_high, 0, probs)
    clipped = jnp.where(atom == 0, total(probs * too_low), (atom == last) * total(probs * too_high))

    def terms(source: Array, weight: Array) -> tuple[Array, Array]:
        share = jnp.maximum(1 - jnp.abs(offset + slope * source - atom), 0)
        return weight * share, weight * function(share)

    def sum_nearby_sources() -> tuple[Array, Array]:
        # Only about 2 / slope consecutive sources land within one spacing of an atom.
        first = jnp.clip(jnp.floor((atom - 1 - offset) / slope) + 1, 0, last + 1).astype(jnp.int32)
        reach = jnp.ceil(2 / jnp.where(slope > 0, slope, 1).min())

        def add_source(k: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            source = first + k
            weight = jnp.where(source <= last, take_leading(inside, jnp.minimum(source, last)), 0)
            return jax.tree.map(jnp.add, sums, terms(source, weight))

        sources = jnp.minimum(reach, last + 1).astype(jnp.int32)
        return jax.lax.fori_loop(jnp.int32(0), sources, add_source, (clipped, jnp.zeros_like(clipped)))

    def sum_all_sources() -> tuple[Array, Array]:
        # On an accelerator one fused reduction beats a loop whose length the host must ask for.
        counts, values = terms(atom[:, None], inside[:, None])
        return clipped + counts.sum(0), values.sum(0)

    return jax.lax.platform_dependent(cpu=sum_nearby_sources, default=sum_all_sources)
