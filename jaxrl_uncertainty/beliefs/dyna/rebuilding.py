"""Some states' Q and its uncertainty, worked out afresh from their remembered outcomes.

docs/dyna-bcql.md derives the formulas.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from ...backend.batching import MAX_UNROLLED, materialise, read
from .outcomes import Outcomes, at_least_a_trace
from .state import DynaPrior, Onward
from .survey import Survey, Tallies

UNIFORM_VARIANCE = 1 / 12  # over a range of 1
PATIENCE = 8.0  # how many times rarer than usual an action gets before its own variance is inflated
NARROWING = 0.8  # the terms of a pair's own error are each generous, so that together they cover too much
DAMPING = 0.93  # the share that passes back of a successor's uncertainty above the average state's

# A pair's mean reward is expected near that of its state's other actions. The variance between them is this
# many times the one seen so far, plus this share of the square of the declared reward not yet found.
CONTRAST_MARGIN, CONTRAST_HEADROOM = 4.5, 0.65
CONTRAST_COUNT = 3.0  # the tries at which a pair has half its weight in that variance

# Before any pair has shown several successors, or rewards that vary, this many are taken to have.
BRANCHING_COUNT, VARYING_COUNT = 0.15, 0.002
REWARD_SURPRISE = 10.0  # the weight of an unseen reward, relative to that of an unseen successor
SURPRISE_HEADROOM = 2.4  # the value not yet found behind an unseen successor, relative to an untried action
LEAST_CORRELATION = 0.25  # between a pair's own error and the one that it inherits

Table = Float[Array, "action state"]


class Sample(NamedTuple):
    """Each pair's outcomes, summarised. A scatter is a sum of squared deviations from the mean."""

    evidence: Table  # the count, which may have faded
    size: Table  # at least 1
    target: Table
    target_scatter: Table
    reward: Table  # above the middle of the declared range
    reward_scatter: Table
    noise_variance: Table  # as declared
    inherited_std: Table
    branches: Table  # 1 if it has had several successors


def rebuild(
    prior: DynaPrior,
    outcomes: Outcomes,
    onward: Onward,
    survey: Survey,
    propagation: Float[ArrayLike, ""],
    revisits: Float[Array, " state"],
    num_available: Shaped[ArrayLike, "#state"],
) -> tuple[Table, Table, Tallies]:
    """The mean and standard deviation of Q for the states whose outcomes are given, and their tallies.

    The outcomes have the axes [outcome, action, state].
    """
    value_mean, value_variance, value_std = survey.values()
    sample = _summarise(prior, outcomes, onward, value_std, propagation)
    here, everywhere = materialise(_tally(prior, sample)), Tallies(*survey.tallies)
    middle, highest = jnp.mean(prior.reward_range), jnp.asarray(prior.reward_range)[1]
    unfound = jnp.maximum(highest - survey.found_reward, 0)
    unknown_variance, headroom = UNIFORM_VARIANCE * prior.scale**2 + value_variance, prior.headroom * unfound

    # Uncertainty grows about an action that others leave behind, so that bad luck cannot bury it for ever.
    usual_here = prior.neglect * here.steps / num_available
    rarity = jnp.sqrt(1 + prior.neglect * everywhere.steps / jnp.maximum(everywhere.tried, 1) / sample.size)

    expected_reward, shrinkage = _reward_prior(prior, sample, here, everywhere, unfound)
    scatter = _inflated_scatter(prior, sample, here, everywhere, shrinkage, usual_here, rarity)

    # An outcome not yet seen is as likely as other pairs have shown such things to be.
    successor_rate, reward_rate = (
        jnp.sqrt(count / (1 + everywhere.freedom))
        for count in (everywhere.branching + BRANCHING_COUNT, everywhere.varying + VARYING_COUNT)
    )
    surprise = successor_rate * (unknown_variance + (SURPRISE_HEADROOM * headroom) ** 2)
    surprise += reward_rate * REWARD_SURPRISE * (highest - middle - sample.reward) ** 2
    own = NARROWING * jnp.sqrt(scatter + prior.surprise_count * surprise * jnp.sqrt(rarity)) / sample.size

    # A pair's own error recurs in its successors' values with each revisit, up to perfect correlation.
    inherited = sample.inherited_std
    recurring = jnp.minimum(revisits * own + LEAST_CORRELATION * inherited, inherited)
    tried_mean = sample.target + shrinkage * (expected_reward - sample.reward)
    tried_std = jnp.sqrt(own**2 + 2 * own * recurring + inherited**2)

    # An untried action pays the middle reward, or the mean so far if higher, and leads to an average state.
    untried_mean = middle + jnp.maximum(everywhere.reward / (1 + everywhere.steps), 0) + value_mean
    untried_variance = (unknown_variance + headroom**2) * jnp.sqrt(1 + usual_here)
    untried_std = prior.untried_std * jnp.sqrt(untried_variance) + propagation * value_std

    # As the last of its evidence fades, an action becomes untried again.
    tried = jnp.minimum(sample.evidence, 1)
    mean, std = (
        tried * x + (1 - tried) * y for x, y in ((tried_mean, untried_mean), (tried_std, untried_std))
    )
    return materialise((mean, std, here))


def _summarise(
    prior: DynaPrior, outcomes: Outcomes, onward: Onward, usual_std: Array, propagation: Float[ArrayLike, ""]
) -> Sample:
    evidence, is_used = _sum(outcomes.count).astype(float), outcomes.count > 0

    def average(x: Float[Array, "outcome action state"]) -> Table:
        return _sum(outcomes.count * x) / at_least_a_trace(evidence)

    def mean_and_scatter(x: Float[Array, "outcome action state"]) -> tuple[Table, Table]:
        mean = materialise(average(x))
        return mean, materialise(_sum(outcomes.count * (x - mean) ** 2 + is_used * outcomes.scatter))

    next_mean, next_std = materialise([read(x, outcomes.successor) for x in onward])
    next_std = jnp.minimum(next_std, usual_std + DAMPING * (next_std - usual_std))
    last_successor = functools.reduce(jnp.maximum, outcomes.successor)  # an empty place holds 0
    return Sample(
        evidence,
        jnp.maximum(evidence, 1),
        *mean_and_scatter(outcomes.reward + next_mean),
        *mean_and_scatter(outcomes.reward - jnp.mean(prior.reward_range)),
        noise_variance=average(prior.noise(outcomes.successor == len(onward.mean) - 1) ** 2),
        inherited_std=average(next_std) * propagation,
        branches=jnp.minimum(_sum(outcomes.count * (outcomes.successor != last_successor)), 1).astype(float),
    )


def _tally(prior: DynaPrior, sample: Sample) -> Tallies:
    count, size, noise, scatter = sample.evidence, sample.size, sample.noise_variance, sample.reward_scatter
    steps, reward = _sum(count), _sum(count * sample.reward)
    # Far in the tail of the chi-squared law that noise alone would give, and above rounding error.
    varies = scatter > noise * (2 * size + 16) + size * (1e-4 * prior.scale) ** 2
    explained = jnp.minimum(jnp.minimum(scatter, sample.target_scatter), 4 * size * noise)
    weight, freedom = count / (count + CONTRAST_COUNT), 1 - count / at_least_a_trace(steps)
    contrast = (sample.reward - reward / at_least_a_trace(steps)) ** 2
    contrast -= freedom * jnp.maximum(noise, scatter / size) / size
    return Tallies(
        steps=steps,
        tried=_sum(jnp.minimum(count, 1)),
        reward=reward,
        variance=_sum((sample.target_scatter - explained) / size),
        freedom=_sum(1 - 1 / size),
        branching=_sum(sample.branches),
        varying=_sum(varies.astype(float)),
        contrast=_sum(weight * contrast),
        contrast_freedom=_sum(weight * freedom),
    )


def _reward_prior(
    prior: DynaPrior, sample: Sample, here: Tallies, everywhere: Tallies, unfound: Float[Array, ""]
) -> tuple[Table, Table]:
    """The mean reward that the state's other actions predict, and its weight in a normal posterior."""
    declared = UNIFORM_VARIANCE * prior.scale**2
    contrast = (jnp.maximum(everywhere.contrast, 0) + declared) / (everywhere.contrast_freedom + 1)
    contrast = CONTRAST_MARGIN * contrast + CONTRAST_HEADROOM * unfound**2
    others = jnp.maximum(here.steps - sample.evidence, 0)
    noise = jnp.maximum(sample.noise_variance, sample.reward_scatter / sample.size)
    # The others' share of the prediction, for each of their tries. The middle of the range has the rest.
    share = 1 / at_least_a_trace(others + (contrast * others + noise) / declared)
    expected = jnp.where(others > 0, share * (here.reward - sample.evidence * sample.reward), 0)
    variance = prior.shrinkage * (sample.reward_scatter + sample.noise_variance) / sample.size
    return expected, variance / (variance + sample.size * declared * jnp.maximum(1 - share * others, 1e-6))


def _inflated_scatter(
    prior: DynaPrior,
    sample: Sample,
    here: Tallies,
    everywhere: Tallies,
    shrinkage: Table,
    usual_here: Float[Array, " state"],
    rarity: Table,
) -> Table:
    """A few targets say little of their variance, so borrow that of the state's other actions, and of all."""
    pooled = (here.variance + everywhere.variance / (1 + everywhere.freedom)) / (1 + here.freedom)
    noise = (1 - shrinkage) * sample.noise_variance
    observed = jnp.maximum(sample.target_scatter - shrinkage * sample.reward_scatter, sample.size * noise)
    neglected = jnp.sqrt(1 + usual_here / (PATIENCE * sample.size))
    return observed * neglected + noise + prior.pooled_count * pooled * rarity


def _sum(x: Shaped[Array, "n *rest"]) -> Shaped[Array, "*rest"]:
    """Unrolled over a few outcomes or actions, so that XLA fuses it and vectorises over the states."""
    return functools.reduce(jnp.add, x) if len(x) <= MAX_UNROLLED else x.sum(0)
