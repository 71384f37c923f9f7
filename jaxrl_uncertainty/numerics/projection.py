"""The categorical projection, for any values and for a Bellman target on evenly spaced atoms."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import leading_index, materialise, runs_last, take_leading, total
from ..backend.derivatives import with_cpu_shortcut
from .arguments import as_floats


def project_categorical(
    atoms: Float[ArrayLike, " atom"], values: Float[ArrayLike, " n"], weights: Float[ArrayLike, " n"]
) -> Float[Array, " atom"]:
    """Move weighted values onto increasing `atoms` (Bellemare et al. 2017).

    Each weight is split between the two atoms around its value, in the proportion that keeps the
    mean. A value outside the support goes to the nearest end.

    Args:
        atoms: Two or more increasing numbers.
        values: Where the mass is.
        weights: How much is at each value.

    Returns:
        The mass on each atom.

    >>> project_categorical(jnp.arange(3.0), jnp.array([0.25, 7.0]), jnp.array([0.5, 0.5]))
    Array([0.375, 0.125, 0.5  ], dtype=float32)
    """
    values, weights, atoms = as_floats(values, weights, atoms)
    chex.assert_rank([atoms, values, weights], [1, 1, {0, 1}])
    upper = jnp.clip(jnp.searchsorted(atoms, values, method="scan_unrolled"), 1, len(atoms) - 1)
    share = _clip((values - atoms[upper - 1]) / (atoms[upper] - atoms[upper - 1]), 0, 1)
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


def project_any_slope(target: Target) -> Float[Array, "atom *runs"]:
    """The projected target, in linear time even if its slope is tiny. Call it within `runs_last`."""

    def over_every_source(target: Target, weights: Array) -> Array:
        return _over_every_source(jnp.zeros_like, target, weights)[0]

    return with_cpu_shortcut(over_every_source, _scatter)(target, target.probs * (1 / total(target.probs)))


def expect_over_counts(
    target: Target, function: Callable[..., Array], *arguments: Float[Array, "atom *runs"]
) -> tuple[Float[Array, "atom *runs"], Float[Array, "atom *runs"]]:
    """The means of c and of function(*arguments, c), where c is the unit count of a draw from the target.

    `function` acts on each atom's share of the count, and must be zero at shares of 0 and 1.
    """
    probs, _, slope = target
    # With no discount every source lands on one point, so one source can stand for them all.
    weights = jnp.where(slope == 0, leading_index(probs) == 0, probs * (1 / total(probs)))
    sums = (functools.partial(f, function) for f in (_over_every_source, _over_nearby_sources))
    return with_cpu_shortcut(*sums)(target, weights, *arguments)


def _over_every_source(
    function: Callable[..., Array], target: Target, weights: Array, *arguments: Array
) -> tuple[Array, Array]:
    """The definition: each source atom lands between two atoms, and is shared between them."""
    probs, offset, slope = target
    atom, last = leading_index(probs), len(probs) - 1
    source = jnp.where(slope == 0, total(probs * atom) / total(probs), atom)  # their mean, for the derivative
    landing = _clip(offset + slope * source, 0, last)[:, None]
    lower = jnp.minimum(jnp.floor(landing), last - 1)
    share = (atom == lower) * (lower + 1 - landing) + (atom == lower + 1) * (landing - lower)
    return (weights[:, None] * share).sum(0), (weights[:, None] * function(*arguments, share)).sum(0)


def _over_nearby_sources(
    function: Callable[..., Array], target: Target, weights: Array, *arguments: Array
) -> tuple[Array, Array]:
    """The same in linear time: only about 2 / slope consecutive sources land within a spacing of an atom."""
    atom, last = leading_index(weights), len(weights) - 1
    offset, slope = target.offset, jnp.where(target.slope == 0, 1, target.slope)
    too_low, too_high = atom < -offset / slope, atom > (last - offset) / slope
    inside = jnp.where(too_low | too_high, 0, weights)
    clipped = jnp.where(atom == 0, total(weights * too_low), (atom == last) * total(weights * too_high))
    first = jnp.clip(jnp.floor((atom - 1 - offset) / slope) + 1, 0, last + 1).astype(jnp.int32)

    def add_source(k: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        source = first + k
        weight = jnp.where(source <= last, take_leading(inside, jnp.minimum(source, last)), 0)
        share = jnp.maximum(1 - jnp.abs(offset + slope * source - atom), 0)
        return sums[0] + weight * share, sums[1] + weight * function(*arguments, share)

    sources = jnp.minimum(jnp.ceil(2 / jnp.where(slope > 0, slope, 1).min()), last + 1).astype(jnp.int32)
    return jax.lax.fori_loop(jnp.int32(0), sources, add_source, (clipped, jnp.zeros_like(clipped)))


def _scatter(target: Target, weights: Array) -> Array:
    """Each source adds to the two atoms around it. On a CPU the order of such additions is fixed."""
    last, runs = len(weights) - 1, math.prod(weights.shape[1:])
    landing = _clip(target.offset + target.slope * leading_index(weights), 0, last)
    lower = jnp.minimum(jnp.floor(landing), last - 1)
    place = lower.astype(jnp.int32) * runs + jnp.arange(runs, dtype=jnp.int32).reshape(weights.shape[1:])
    to_upper = weights * (landing - lower)
    shares = jax.lax.complex(weights - to_upper, to_upper)  # one scatter then carries both
    place, shares = materialise((place.ravel(), shares.ravel()))
    sums = jnp.zeros_like(shares).at[place].add(shares, mode="drop", wrap_negative_indices=False)
    sums = sums.reshape(weights.shape)
    return sums.real + jnp.roll(sums.imag, 1, axis=0)


def _clip(x: Array, low: float, high: float) -> Array:
    """On a bound it keeps the whole derivative, where `jnp.clip` would halve it."""
    return jnp.where(x < low, low, jnp.where(x > high, high, x))
