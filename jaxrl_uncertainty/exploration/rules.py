"""Rules that turn a belief about action values into an action."""

import abc
import math
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..backend.batching import materialise
from ..backend.keys import subkeys, uniform
from ..core import Action, ActionValues, Belief, ExplorationRule, Observation, Schedule
from ..core.errors import check_number
from ..numerics.choice import random_argmax


class VPI(ExplorationRule):
    """Take the action whose mean plus value of perfect information is highest (Dearden et al. 1998).

    VPI is the gain from one better choice. A `weight` above 1 counts that many later choices.
    """

    weight: Float[ArrayLike, ""]

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = check_number("weight", weight, low=0)

    def needs(self) -> set[str]:
        return {"spread"}

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        return random_argmax(key, values.mean + self.weight * values.vpi())


class Thompson(ExplorationRule):
    """Draw a value for each action, afresh at every step, and take the highest."""

    def needs(self) -> set[str]:
        return {"spread"}

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        sample_key, tie_key = subkeys(key, 2)
        return random_argmax(tie_key, materialise(values.sample(sample_key)))


class UCB(ExplorationRule):
    """Take the action whose mean plus `width` standard deviations is highest."""

    width: Float[ArrayLike, ""]

    def __init__(self, width: float = 2.0) -> None:
        self.width = check_number("width", width, low=0)

    def needs(self) -> set[str]:
        return {"spread"}

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        return random_argmax(key, values.mean + self.width * values.std)


class Greedy(ExplorationRule):
    """Take the action whose mean is highest."""

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        return random_argmax(key, values.mean)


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
        return random_argmax(tie_key, jnp.where(uniform(coin_key) < self.amount, 0, values.mean))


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


def _check_amount(name: str, amount: float | Schedule, high: float) -> Any:
    return amount if isinstance(amount, Schedule) else check_number(name, amount, 0, high)
