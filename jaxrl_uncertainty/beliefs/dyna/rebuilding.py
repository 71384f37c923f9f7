"""One sweep over the remembered outcomes, which gives every pair's Q and its uncertainty afresh.

docs/dyna-bcql.md derives the formulas.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Shaped

from ...backend.batching import materialise, read, total
from .outcomes import Outcomes
from .state import DynaPrior, DynaState

UNIFORM_VARIANCE = 1 / 12  # over a range of 1
PATIENCE = 4.0  # how many times rarer than usual an action gets before its own variance is inflated

Table = Float[Array, "action state"]


class Onward(NamedTuple):
    """The belief about each state's discounted value, and then about termination's."""

    mean: Float[Array, " successor"]
    std: Float[Array, " successor"]


class Sample(NamedTuple):
    """Each pair's outcomes, summarised. A scatter is a sum of squared deviations from the mean."""

    tried: Bool[Array, "action state"]
    size: Table  # at least 1
    target: Table
    target_scatter: Table
    reward: Table
    reward_scatter: Table
    noise_variance: Table  # as declared
    inherited_std: Table


def rebuild(
    prior: DynaPrior,
    state: DynaState,
    onward: Onward,
    revisit_weight: Float[ArrayLike, ""],
    num_available: Shaped[ArrayLike, "#state"],
) -> tuple[Table, Table]:
    """The mean and standard deviation of every pair's Q."""
    sample, seen = _summarise(prior, state.outcomes, onward), state.visits > 0
    middle, shrinkage = jnp.mean(prior.reward_range), _weight_of_prior(prior, sample)
    unknown = _unknown_outcome_variance(prior, state, onward)

    # Uncertainty grows about an action that others leave behind, so that bad luck cannot bury it for ever.
    usual_here = prior.neglect * state.visits / num_available
    rarity = jnp.sqrt(
        1 + prior.neglect * state.visits.sum() / jnp.maximum(sample.tried.sum(), 1) / sample.size
    )
    scatter = (1 - shrinkage) * _inflated_scatter(prior, sample, usual_here, rarity)
    own = jnp.sqrt(scatter + prior.surprise_count * unknown * rarity) / sample.size

    # A pair's own error recurs in its successors' values with each revisit, up to perfect correlation.
    recurring = jnp.minimum(revisit_weight * state.revisits * own, sample.inherited_std)
    tried_mean = sample.target + shrinkage * (middle - sample.reward)
    tried_std = jnp.sqrt(own**2 + 2 * own * recurring + sample.inherited_std**2)

    # An untried action pays the middle reward, or the mean so far if higher, and leads to an average state.
    above_middle = (sample.tried * sample.size * (sample.reward - middle)).sum() / (1 + state.visits.sum())
    untried_mean = middle + jnp.maximum(above_middle, 0) + onward.mean[:-1].mean(where=seen)
    untried_std = prior.untried_std * jnp.sqrt(unknown * jnp.sqrt(1 + usual_here)) + onward.std[:-1].mean(
        where=seen
    )
    return jnp.where(sample.tried, tried_mean, untried_mean), jnp.where(sample.tried, tried_std, untried_std)


def _summarise(prior: DynaPrior, outcomes: Outcomes, onward: Onward) -> Sample:
    size = jnp.maximum(_sum(outcomes.count), 1).astype(float)

    def average(x: Float[Array, "outcome action state"]) -> Table:
        return _sum(outcomes.count * x) / size

    def mean_and_scatter(x: Float[Array, "outcome action state"]) -> tuple[Table, Table]:
        mean = materialise(average(x))
        return mean, materialise(_sum(outcomes.count * (x - mean) ** 2 + outcomes.scatter))

    next_mean, next_std = materialise([read(x, outcomes.successor) for x in onward])
    return Sample(
        _sum(outcomes.count) > 0,
        size,
        *mean_and_scatter(outcomes.reward + next_mean),
        *mean_and_scatter(outcomes.reward),
        noise_variance=average(prior.noise(outcomes.successor == len(onward.mean) - 1) ** 2),
        inherited_std=average(next_std),
    )


def _weight_of_prior(prior: DynaPrior, sample: Sample) -> Table:
    """In a normal posterior for the mean reward, from a prior as wide as the declared range."""
    variance = prior.shrinkage * (sample.reward_scatter + sample.noise_variance) / sample.size
    evidence = sample.size * UNIFORM_VARIANCE * jnp.ptp(prior.reward_range) ** 2
    return variance / jnp.where(variance + evidence > 0, variance + evidence, 1)


def _unknown_outcome_variance(prior: DynaPrior, state: DynaState, onward: Onward) -> Float[Array, ""]:
    """An unknown outcome pays any declared reward, and leads to any state that has been seen."""
    _, highest = jnp.asarray(prior.reward_range)
    unfound = prior.headroom * jnp.maximum(highest - state.found_reward.max(), 0)
    return UNIFORM_VARIANCE * prior.scale**2 + onward.mean[:-1].var(where=state.visits > 0) + unfound**2


def _inflated_scatter(prior: DynaPrior, sample: Sample, usual_here: Array, rarity: Table) -> Table:
    """A few targets say little of their variance, so borrow that of the state's other actions, and of all."""
    variance, freedom = total(sample.target_scatter / sample.size), total(1 - 1 / sample.size)
    pooled = (variance + variance.sum() / (1 + freedom.sum())) / (1 + freedom)
    observed = jnp.maximum(sample.target_scatter, sample.size * sample.noise_variance)
    neglected = jnp.sqrt(1 + usual_here / (PATIENCE * sample.size))
    return observed * neglected + sample.noise_variance + prior.pooled_count * pooled * rarity


def _sum(x: Shaped[Array, "outcome action state"]) -> Shaped[Array, "action state"]:
    """Unrolled over the few outcomes, so that XLA fuses it and vectorises over the states."""
    return functools.reduce(jnp.add, x)
