"""Rules that turn a belief about action values into an action."""

import abc
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..backend.batching import materialise
from ..backend.keys import subkeys, uniform
from ..core import Action, ActionValues, Belief, ExplorationRule, Observation, Schedule
from ..core.errors import check_number
from ..numerics.choice import argmax_probs, random_argmax
from ..numerics.special import safe_log


class _Maximising(ExplorationRule):
    """A rule that takes the action with the highest score, and breaks ties at random."""

    @abc.abstractmethod
    def scores(self, values: ActionValues) -> Float[Array, " action"]: ...

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        return random_argmax(key, self.scores(values))

    def log_probs(self, values: ActionValues) -> Float[Array, " action"]:
        return safe_log(argmax_probs(self.scores(values)))


class VPI(_Maximising):
    """Take the action whose mean plus value of perfect information is highest (Dearden et al. 1998).

    VPI is the gain from one better choice. A `weight` above 1 counts that many later choices.
    """

    weight: Float[ArrayLike, ""]

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = check_number("weight", weight, low=0)

    def needs(self) -> set[str]:
        return {"spread"}

    def scores(self, values: ActionValues) -> Float[Array, " action"]:
        return values.mean + self.weight * values.vpi()


class Thompson(ExplorationRule):
    """Draw a value for each action, afresh at every step, and take the highest.

    `log_probs` is exact for two Gaussians, and for atoms, quantiles or members, but for ties among over 16
    actions. Otherwise it is a quadrature, within 0.001 in probability. Small chances are within 1% of their
    logarithm for Gaussians, but for Student's t in float32 those under 1e-6 are rough.
    """

    def needs(self) -> set[str]:
        return {"spread"}

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        sample_key, tie_key = subkeys(key, 2)
        return random_argmax(tie_key, materialise(values.sample(sample_key)))

    def log_probs(self, values: ActionValues) -> Float[Array, " action"]:
        return values.log_prob_highest()


class UCB(_Maximising):
    """Take the action whose mean plus `width` standard deviations is highest."""

    width: Float[ArrayLike, ""]

    def __init__(self, width: float = 2.0) -> None:
        self.width = check_number("width", width, low=0)

    def needs(self) -> set[str]:
        return {"spread"}

    def scores(self, values: ActionValues) -> Float[Array, " action"]:
        return values.mean + self.width * values.std


class Greedy(_Maximising):
    """Take the action whose mean is highest."""

    def scores(self, values: ActionValues) -> Float[Array, " action"]:
        return values.mean


class _Dithering(ExplorationRule):
    """A rule that adds an amount of noise: a number, or a schedule in the belief's `visits`."""

    @property
    @abc.abstractmethod
    def amount(self) -> Any: ...

    def needs(self) -> set[str]:
        return {"visits"} if isinstance(self.amount, Schedule) else set()

    def at(self, belief: Belief, state: Any, observation: Observation) -> ExplorationRule:
        if not isinstance(self.amount, Schedule):
            return self
        visits = belief.visits(state, observation)
        assert visits is not None
        return eqx.tree_at(lambda rule: rule.amount, self, self.amount(visits + 1))


class EpsilonGreedy(_Dithering):
    """With probability `epsilon` take any action, and otherwise the one whose mean is highest."""

    epsilon: Float[ArrayLike, ""] | Schedule

    def __init__(self, epsilon: float | Schedule = 0.1) -> None:
        self.epsilon = _check_amount("epsilon", epsilon, high=1)

    @property
    def amount(self) -> Any:
        return self.epsilon

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        coin_key, tie_key = subkeys(key, 2)
        return random_argmax(tie_key, jnp.where(uniform(coin_key) < self.amount, _level(values), values.mean))

    def log_probs(self, values: ActionValues) -> Float[Array, " action"]:
        epsilon = jnp.where(self.amount > 1, 1, self.amount)
        return safe_log(epsilon * argmax_probs(_level(values)) + (1 - epsilon) * argmax_probs(values.mean))


class Boltzmann(_Dithering):
    """Take each action with probability proportional to exp(mean / temperature)."""

    temperature: Float[ArrayLike, ""] | Schedule

    def __init__(self, temperature: float | Schedule) -> None:
        self.temperature = _check_amount("temperature", temperature, high=math.inf)

    @property
    def amount(self) -> Any:
        return self.temperature

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        noise_key, tie_key = subkeys(key, 2)
        noise = -jnp.log(-jnp.log(uniform(noise_key, values.mean.shape)))  # Gumbel
        return random_argmax(tie_key, values.mean - values.mean.max() + self.amount * noise)

    def log_probs(self, values: ActionValues) -> Float[Array, " action"]:
        is_warm, level = self.amount > 0, _level(values)
        gaps = jnp.where(level == 0, values.mean - values.mean.max(), 0)
        soft = jax.nn.log_softmax(gaps / jnp.where(is_warm, self.amount, 1) + level)
        return jnp.where(is_warm, soft, Greedy().log_probs(values))


def _level(values: ActionValues) -> Float[Array, " action"]:
    """Scores that are the same for every available action."""
    zeros = jnp.zeros_like(values.mean)
    return zeros if values.available is None else jnp.where(values.available, zeros, -jnp.inf)


def _check_amount(name: str, amount: float | Schedule, high: float) -> Any:
    return amount if isinstance(amount, Schedule) else check_number(name, amount, 0, high)
