"""Q-learning that fits its starting value in hindsight, and knows its own error. docs/bcql.md derives it."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Real

from ..backend.batching import materialise, read, write
from ..backend.keys import subkeys
from ..backups import Backup, Evidence, Mixture
from ..core import ActionValues, Belief, Gaussian, Observation, Schedule, Spaces, Transition
from ..numerics.special import safe_sqrt
from .forgetting import Clock, Forgetting, share_kept, start_clock, tick
from .scalar import move

# None of these has units. They were set on other random MDPs than those that docs/untuned.md reports.
POOLED_POWER = 2  # what all pairs share weights the t-th step as t^2
LEVEL_INFORMATION = 2.0  # that the level starts with, so that no step moves it by over half an error
FEW_TARGETS = 2.0  # widens a variance that rests on few targets, as Student's t would
CORRELATION = 0.5  # the share of a successor's inherited variance that is passed on again
POOLED_WEIGHT = 0.5  # of the other pairs' noise, in the prior on a pair's own
SPREAD_POWER = 4  # the prior's spread fades as this power of its share in the mean
UPSIDE_WEIGHT = 0.1  # of the squared distance to the best outcome, in a variance
UPSIDE_LIMIT = 5.0  # times the range of the rewards seen: beyond that, a declared range is taken to be loose
UPSIDE_DELAY = 3.0  # leaves an arm that has failed n times a spread near 1 / n, as a uniform prior would


class Level(NamedTuple):
    """The starting value that fits a table's temporal-difference errors best."""

    value: Float[Array, ""]
    information: Float[Array, ""]
    variance: Float[Array, ""]

    def learn(self, share: Array, complement: Array, error: Array, steps: Array) -> "Level":
        """One step of recursive least squares.

        Args:
            share: The weight of the level in the pair's estimate.
            complement: One minus the step's discount. Raising the level lowers the error by share times this.
            error: The temporal-difference error.
            steps: How many there have been, with this one.
        """
        information = self.information * (steps / (steps + POOLED_POWER)) + share**2 * complement
        gain = share / (information + LEVEL_INFORMATION)
        variance = (1 - gain * share * complement) ** 2 * self.variance + (gain * error) ** 2
        return Level(self.value + gain * error, information, variance)


class Pairs(NamedTuple):
    """The data's estimate of Q is origin + from_rewards + level_share * level."""

    from_rewards: Float[Array, "state action"]
    level_share: Float[Array, "state action"]
    prior_share: Float[Array, "state action"]  # of the prior mean in the prediction
    sampling_variance: Float[Array, "state action"]  # of the estimate, from the noise in its targets
    inherited_variance: Float[Array, "state action"]  # and from the errors of its successors
    visits: Real[Array, "state action"]  # with forgetting, what is left of them


class Pooled(NamedTuple):
    steps: Int[Array, ""]
    origin: Float[Array, ""]  # values are measured from here, so that an offset costs no precision
    squared_error: Float[Array, ""]
    mean_reward: Float[Array, ""]
    lowest_reward: Float[Array, ""]
    highest_reward: Float[Array, ""]


class CentredState(NamedTuple):
    pairs: Pairs
    level: Level
    pooled: Pooled
    clock: Clock | None = None


class Step(NamedTuple):
    """What an update worked out, for a belief that learns more from it. Values are from the origin."""

    reward: Float[Array, ""]
    discount: Float[Array, ""]
    mixture: Mixture
    next_estimates: Float[Array, " action"]
    old_estimate: Float[Array, ""]
    new_estimate: Float[Array, ""]
    visits: Real[Array, ""]


class SharedError(ActionValues):
    """Gaussian values with an error in common, which widens `std` but cannot change which is best."""

    own: Gaussian
    shared_variance: Float[Array, " action"]

    @property
    def mean(self) -> Float[Array, " action"]:
        return self.own.mean

    @property
    def std(self) -> Float[Array, " action"]:
        return safe_sqrt(self.own.std**2 + self.shared_variance)

    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        return self.own.overshoot(threshold)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        return self.own.sample(key)

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        return self.own.log_prob_highest(available)


class ValuePrior(eqx.Module):
    """What is assumed before any data.

    Attributes:
        mean: Of an untried pair's value.
        std: The same.
        noise: A guess at the standard deviation of a target, beside what the data suggest.
        fade: The rate at which a pair's visits replace the prior.
        reach: The share of a successor's prior that a backup passes on, beside the discount.
        value_range: The lowest and highest possible value. Either may be infinite.
        best_reward: The highest mean reward. It may be infinite.
        horizon: Roughly how many rewards make up a value.
    """

    mean: Float[ArrayLike, "#state #action"]
    std: Float[ArrayLike, "#state #action"]
    noise: Float[ArrayLike, ""]
    fade: Float[ArrayLike, ""]
    reach: Float[ArrayLike, ""]
    value_range: Float[ArrayLike, " 2"]
    best_reward: Float[ArrayLike, ""]
    horizon: Float[ArrayLike, ""]


class CentredBelief(Belief):
    """Q-learning is linear in its starting value, so that value can be chosen after the fact.

    Each pair keeps the weight that the start still has in its estimate, and one `Level` for the whole table
    keeps the start at which the errors average zero. That removes the one error that a long horizon makes
    slow, and corrects pairs that have not been visited since. Optimism is a separate share, which fades
    geometrically, so a loose range of rewards costs visits only in proportion to its logarithm.
    """

    spaces: Spaces = eqx.field(static=True)
    discount: Float[ArrayLike, ""]
    complement: Float[ArrayLike, ""]  # 1 - discount, which float32 would get wrong by a millionth of a value
    prior: ValuePrior
    learning_rate: Schedule
    backup: Backup
    forgetting: Forgetting = None

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std", "updates")

    def init(self, key: PRNGKeyArray) -> CentredState:
        zeros, ones, zero = jnp.zeros(self.spaces), jnp.ones(self.spaces), jnp.zeros(())
        clock = start_clock(self.forgetting, self.spaces)
        pairs = Pairs(
            from_rewards=zeros,
            level_share=ones,
            prior_share=ones,
            sampling_variance=zeros,
            inherited_variance=zeros,
            visits=zeros.astype(jnp.int32) if clock is None else zeros,
        )
        pooled = Pooled(jnp.int32(0), jnp.mean(self.prior.mean), zero, zero, zero, zero)
        return CentredState(pairs, Level(zero, zero, zero), pooled, clock)

    def update(self, key: PRNGKeyArray, state: CentredState, transition: Transition) -> CentredState:
        return self.learn(key, state, transition)[0]

    def learn(
        self, key: PRNGKeyArray, state: CentredState, transition: Transition
    ) -> tuple[CentredState, Step]:
        """`update`, with its working."""
        tie_key, rounding_key = subkeys(key, 2)
        pair, successor = (transition.observation, transition.action), transition.next_observation
        discount = jnp.where(transition.terminated, 0, self.discount)
        complement = jnp.where(transition.terminated, 1, self.complement)
        pooled = self._pool_reward(state.pooled, transition)
        old, ahead = self.read(state, *pair), self.read(state, successor)

        mean, variance, _ = self.moments(ahead, state.level, pooled, successor)
        available = self.spaces.available_in(successor)
        evidence = Evidence(mean, safe_sqrt(variance), updates=pooled.steps, available=available)
        mixture = self.backup.mixture(tie_key, mean, evidence)
        following = Pairs(*materialise([(mixture.weights * x[mixture.actions]).sum() for x in ahead]))
        reward = transition.reward - complement * pooled.origin + discount * mixture.shift
        old_estimate = estimate(old, state.level)
        error = reward + discount * estimate(following, state.level) - old_estimate

        rate = self.learning_rate(old.visits + 1)
        inherited = discount**2 * (following.sampling_variance + CORRELATION * following.inherited_variance)
        prior_share = self.prior.reach * discount * following.prior_share
        new = Pairs(
            move(rounding_key, old.from_rewards, reward + discount * following.from_rewards, rate),
            old.level_share + rate * (discount * following.level_share - old.level_share),
            old.prior_share + self.prior.fade * (prior_share - old.prior_share),
            (1 - rate) ** 2 * old.sampling_variance + (rate * error) ** 2,
            old.inherited_variance + rate * (inherited - old.inherited_variance),
            old.visits + 1,
        )
        level = self.fit_level(state.level, old.level_share, complement, error, pooled.steps)
        level = level._replace(value=self._possible(level.value, pooled.origin))
        pooled = pooled._replace(squared_error=_average(pooled.squared_error, error**2, pooled.steps))
        next_estimates, new_estimate = estimate(ahead, state.level), old_estimate + rate * error
        step = Step(reward, discount, mixture, next_estimates, old_estimate, new_estimate, new.visits)
        pairs = write(state.pairs, *pair, value=new)
        return CentredState(pairs, level, pooled, tick(state.clock, *pair)), step

    def fit_level(self, level: Level, share: Array, complement: Array, error: Array, steps: Array) -> Level:
        """`Level.learn`. An ablation may override it."""
        return level.learn(share, complement, error, steps)

    def predict(self, state: CentredState, observation: Observation) -> ActionValues:
        row = self.read(state, observation)
        mean, own, shared = self.moments(row, state.level, state.pooled, observation)
        return SharedError(Gaussian(state.pooled.origin + mean, safe_sqrt(own)), shared)

    def visits(self, state: CentredState, observation: Observation) -> Real[Array, ""]:
        return self.read(state, observation).visits.sum()

    def read(self, state: CentredState, *index: Array) -> Pairs:
        """A pair, or a state's row of them, as if it had only the visits that are not yet forgotten."""
        pairs = jax.tree.map(lambda table: read(table, *index), state.pairs)
        if state.clock is None:
            return pairs
        visits = share_kept(self.forgetting, state.clock, *index) * pairs.visits
        widening = self.learning_rate(visits) / self.learning_rate(pairs.visits)
        least_share = jnp.exp(visits * jnp.log1p(-jnp.asarray(self.prior.fade)))
        return pairs._replace(
            prior_share=jnp.maximum(pairs.prior_share, least_share),
            sampling_variance=widening * pairs.sampling_variance,
            visits=visits,
        )

    def prior_std(self, prior_share: Float[Array, " action"], observation: Observation) -> Array:
        """What is left of the prior's spread. It goes faster than its mean, since its range may be loose."""
        return prior_share**SPREAD_POWER * self._row(self.prior.std, observation)

    def moments(
        self, row: Pairs, level: Level, pooled: Pooled, observation: Observation
    ) -> tuple[Float[Array, " action"], Float[Array, " action"], Float[Array, " action"]]:
        """The mean from the origin, the variance that bears on the choice of action, and the rest."""
        from_data, prior_mean = estimate(row, level), self._row(self.prior.mean, observation)
        pull = row.prior_share * (prior_mean - pooled.origin - from_data)
        highest, prior_std = jnp.asarray(self.prior.value_range)[1], self._row(self.prior.std, observation)
        highest = jnp.where(jnp.isfinite(highest), highest, prior_mean + prior_std)
        upside = row.prior_share * (highest - pooled.origin - from_data)
        rate = self.learning_rate(row.visits)
        own = (
            (1 + FEW_TARGETS * rate) * row.sampling_variance
            + row.inherited_variance
            + self.prior_noise_variance(pooled, row.visits)
            + UPSIDE_WEIGHT * upside**2
        )
        untried = pull**2 + self.prior_std(row.prior_share, observation) ** 2
        return materialise((from_data + pull, own, row.level_share**2 * level.variance + untried))

    def prior_noise_variance(self, pooled: Pooled, visits: Real[Array, " action"]) -> Float[Array, " action"]:
        """Lest a few targets that happen to agree end a pair's trials."""
        seen = UPSIDE_LIMIT * (pooled.highest_reward - pooled.lowest_reward)
        upside = jnp.minimum(self.prior.best_reward - pooled.mean_reward, seen)
        noise = jnp.square(self.prior.noise) + POOLED_WEIGHT * pooled.squared_error
        kept = (1 + UPSIDE_DELAY) / (jnp.maximum(visits, 1.0) + UPSIDE_DELAY)
        return self.learning_rate(visits) ** 2 * noise + UPSIDE_WEIGHT * (kept * upside) ** 2

    def _pool_reward(self, pooled: Pooled, transition: Transition) -> Pooled:
        """Count a reward. The first also sets the origin, at what it would be worth if it went on."""
        reward, is_first, steps = transition.reward, pooled.steps == 0, pooled.steps + 1
        guess = self._possible(reward * jnp.where(transition.terminated, 1, self.prior.horizon), origin=0.0)
        return Pooled(
            steps,
            jnp.where(is_first, guess, pooled.origin),
            pooled.squared_error,
            _average(pooled.mean_reward, reward, steps),
            jnp.where(is_first | (reward < pooled.lowest_reward), reward, pooled.lowest_reward),
            jnp.where(is_first | (reward > pooled.highest_reward), reward, pooled.highest_reward),
        )

    def _possible(self, value: Array, origin: ArrayLike) -> Float[Array, ""]:
        low, high = jnp.asarray(self.prior.value_range) - origin
        return jnp.where(value < low, low, jnp.where(value > high, high, value))

    def _row(self, table: Float[ArrayLike, "#state #action"], observation: Observation) -> Array:
        return jnp.ravel(table) if jnp.size(table) == 1 else read(table, observation)


def estimate(pairs: Pairs, level: Level) -> Float[Array, "..."]:
    """The data's estimate of Q, measured from the origin."""
    return pairs.from_rewards + pairs.level_share * level.value


def _average(old: Array, new: Array, steps: Array) -> Float[Array, ""]:
    return old + POOLED_POWER / (steps + POOLED_POWER - 1.0) * (new - old)
