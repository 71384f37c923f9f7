"""The default BCQL: a Dirichlet that forgets, on atoms that follow each pair's returns (docs/bcql.md)."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import read, runs_last, total, write
from ..backend.keys import subkeys, uniform
from ..core import ActionValues, Belief, Discrete, Observation, Schedule, Spaces, Transition
from ..numerics.projection import Target, bellman_target, project_any_slope
from ..numerics.special import add_unbiased, safe_sqrt
from .centred import CentredBelief, CentredState, Level, Step
from .scalar import move

REACH = 5.0  # standard deviations of the return, from its mean to the last atom


class Variances(NamedTuple):
    """The return's variance is from_errors + level_share * level, as its mean is in `CentredBelief`."""

    from_errors: Float[Array, "state action"]
    level_share: Float[Array, "state action"]


class AdaptiveState(NamedTuple):
    concentration: Float[Array, "state action atom"]
    values: CentredState
    variances: Variances
    variance_level: Level


class AdaptiveDirichletBelief(Belief):
    """`values` learns each return's mean. Its variance is learnt likewise, and its shape by a Dirichlet.

    Attributes:
        values: The belief about Q.
        prior: The Dirichlet's initial concentration, whose total is the number of visits that it is worth.
        learning_rate: The share of the concentration that each new target takes.
        support: The first and last atom. If it is None, they lie `REACH` standard deviations from the mean.
    """

    values: CentredBelief
    prior: Float[ArrayLike, "#state #action atom"]
    learning_rate: Schedule
    support: Float[ArrayLike, " 2"] | None

    @property
    def spaces(self) -> Spaces:
        return self.values.spaces

    @property
    def discount(self) -> Float[ArrayLike, ""]:
        return self.values.discount

    def init(self, key: PRNGKeyArray) -> AdaptiveState:
        values = self.values.init(key)
        concentration = jnp.broadcast_to(self.prior, (*self.spaces, jnp.shape(self.prior)[-1]))
        variances = Variances(jnp.zeros(self.spaces), jnp.ones(self.spaces))
        return AdaptiveState(concentration, values, variances, values.level)

    def update(self, key: PRNGKeyArray, state: AdaptiveState, transition: Transition) -> AdaptiveState:
        value_key, draw_key, variance_key, count_key = subkeys(key, 4)
        values, step = self.values.learn(value_key, state.values, transition)
        pair, action = (transition.observation, transition.action), step.mixture.draw(draw_key)
        successor, level = (transition.next_observation, action), state.variance_level
        old, ahead = (Variances(*(read(x, *at) for x in state.variances)) for at in (pair, successor))

        # The variance is the value of squared errors at the squared discount (Sobel 1982).
        # The factor 1 - rate is Welford's: it leaves out the error of the mean itself.
        target_mean = step.reward + step.discount * step.next_estimates[action]
        rate, decay = self.values.learning_rate(step.visits), step.discount**2
        noise = (1 - rate) * (target_mean - step.old_estimate) ** 2
        new = Variances(
            move(variance_key, old.from_errors, noise + decay * ahead.from_errors, rate),
            old.level_share + rate * (decay * ahead.level_share - old.level_share),
        )
        error = noise + decay * _variance(ahead, level) - _variance(old, level)
        new_level = self.values.fit_level(level, old.level_share, 1 - decay, error, values.pooled.steps)

        next_counts = read(state.concentration, *successor)
        if self.support is None:
            spreads = (safe_sqrt(x) for x in (decay * _variance(ahead, level), _variance(new, level)))
            target = _standard_target(next_counts, target_mean - step.new_estimate, *spreads)
        else:
            reward = transition.reward + step.discount * step.mixture.shift
            target = bellman_target(self.support, reward, step.discount, next_counts)
        counts = _forget_and_add(
            read(state.concentration, *pair), target, self._kept_total(step), uniform(count_key)
        )
        return AdaptiveState(
            write(state.concentration, *pair, value=counts),
            values,
            write(state.variances, *pair, value=new),
            new_level._replace(value=jnp.where(new_level.value < 0, 0, new_level.value)),
        )

    def predict(self, state: AdaptiveState, observation: Observation) -> ActionValues:
        return self.values.predict(state.values, observation)

    def returns(self, state: AdaptiveState, observation: Observation) -> Discrete:
        counts = read(state.concentration, observation)
        probs = counts / counts.sum(-1, keepdims=True)
        low, high = (-REACH, REACH) if self.support is None else jnp.asarray(self.support)
        on_atoms = Discrete(jnp.broadcast_to(jnp.linspace(low, high, probs.shape[-1]), probs.shape), probs)
        if self.support is not None:
            return on_atoms
        # Projection blurs the shape and clips its tails, so it is stretched to the moments that were learnt.
        variance = _variance(
            Variances(*(read(x, observation) for x in state.variances)), state.variance_level
        )
        prior_std = self.values.prior_std(
            self.values.read(state.values, observation).prior_share, observation
        )
        stretch = _ratio(safe_sqrt(variance + prior_std**2), on_atoms.std)
        mean = self.predict(state, observation).mean
        points = mean[:, None] + stretch[:, None] * (on_atoms.points - on_atoms.mean[:, None])
        return Discrete(points, probs, mean)

    def visits(self, state: AdaptiveState, observation: Observation) -> Int[Array, ""]:
        return self.values.visits(state.values, observation)

    def _kept_total(self, step: Step) -> Float[Array, ""]:
        """The concentration beside which one new count has the share `learning_rate`."""
        return 1 / self.learning_rate(step.visits + jnp.sum(jnp.asarray(self.prior)[0, 0])) - 1


def _variance(variances: Variances, level: Level) -> Float[Array, "..."]:
    return variances.from_errors + variances.level_share * level.value


def _ratio(top: Array, bottom: Array) -> Array:
    """0 where `bottom` is: a return that is certain has no shape."""
    return jnp.where(bottom > 0, top / jnp.where(bottom > 0, bottom, 1), 0)


def _standard_target(next_counts: Float[Array, " atom"], shift: Array, spread: Array, std: Array) -> Target:
    """The law of (shift + spread * z) / std, where z is the successor's return in its own standard units."""
    middle, slope = (len(next_counts) - 1) / 2, _ratio(spread, std)
    return Target(next_counts, middle * (1 - slope + _ratio(shift, std) / REACH), slope)


@runs_last
def _forget_and_add(
    old: Float[Array, "atom *runs"], target: Target, kept_total: Array, draw: Array
) -> Float[Array, "atom *runs"]:
    return add_unbiased(old * (kept_total / total(old)), project_any_slope(target), draw)
