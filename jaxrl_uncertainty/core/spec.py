"""What an environment declares to every agent."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp

from .errors import InputError, require
from .spaces import AnySpaces
from .tracing import is_traced, largest, smallest

NOISE_MARGIN = 4.0  # standard deviations of summed reward noise that a range of returns allows for


@dataclasses.dataclass(frozen=True)
class Spec:
    """Everything that a default prior or support may use. None of it reveals the solution.

    Attributes:
        spaces: A `Spaces` or a `VectorSpaces`.
        discount: From 0 to 1.
        step_rewards: The lowest and highest mean reward of steps that do not terminate, or None if all do.
        final_rewards: The same for steps that terminate, or None if none do.
        step_noise: The largest standard deviation of a reward, on steps that do not terminate.
        final_noise: The same for steps that terminate.
        horizon: Every episode terminates within this many steps.
        time_limit: Episodes are cut off here, which does not stop bootstrapping.

    >>> from jaxrl_uncertainty import Spaces
    >>> Spec(Spaces(16, 4), discount=0.5, step_rewards=(-1, 1), final_rewards=None).value_range()
    (-2.0, 2.0)
    """

    spaces: AnySpaces
    discount: float
    step_rewards: tuple[float, float] | None
    final_rewards: tuple[float, float] | None
    step_noise: float = 0.0
    final_noise: float = 0.0
    horizon: int | None = None
    time_limit: int | None = None

    def reward_range(self) -> tuple[float, float]:
        """The range of mean rewards, on steps of either kind."""
        ends = [*(self.step_rewards or ()), *(self.final_rewards or ())]
        if not ends:
            raise InputError("the environment declares no rewards; give it a reward_range, or give a support")
        return min(ends), max(ends)

    def reward_noise(self) -> float:
        """The largest standard deviation of a reward."""
        return max(self.step_noise, self.final_noise)

    def reward_scale(self) -> float:
        """The size of one step's rewards: their range or noise, and never 0."""
        low, high = self.reward_range()
        return max(high - low, self.reward_noise()) or abs(low) or 1.0

    def value_range(self) -> tuple[float, float]:
        """A range that holds the expected return of any policy. At discount 1 an end may be infinite."""
        self.reward_range()  # refuses an environment that declares none
        ends = list(self.final_rewards or ())
        for reward in self.step_rewards or ():
            collected = reward * _geometric_sum(self.discount, self._steps()) if reward else 0.0
            left = _power(self.discount, self._steps())
            ends += [collected + left * end for end in self.final_rewards or (0.0,)]
        return smallest(*ends), largest(*ends)

    def return_range(self) -> tuple[float, float]:
        """A range that holds the discounted return of any policy, but for far tails of the noise."""
        variance = self.step_noise and self.step_noise**2 * _geometric_sum(self.discount**2, self._steps())
        low, high = _widen(self.value_range(), NOISE_MARGIN * (variance + self.final_noise**2) ** 0.5)
        require(
            high - low < math.inf, "returns have no bound at discount 1; give a support or a lower discount"
        )
        return _widen((low, high), (low == high) * (abs(low) + (low == 0)))  # never a single point

    def closed_range(self) -> tuple[float, float]:
        """A range that reward + discount * z never leaves while z is in it, but for the same far tails."""
        return dataclasses.replace(
            self,
            step_rewards=self.step_rewards and _widen(self.step_rewards, NOISE_MARGIN * self.step_noise),
            final_rewards=self.final_rewards and _widen(self.final_rewards, NOISE_MARGIN * self.final_noise),
            horizon=None,
        ).value_range()

    def effective_horizon(self) -> float:
        """The most steps that a return can span, each weighted by its discount."""
        return _geometric_sum(self.discount, self._steps() + 1)

    def _steps(self) -> float:
        """The most steps before the one that terminates."""
        if self.step_rewards is None:
            return 0
        return math.inf if self.horizon is None else self.horizon - 1


def _widen(bounds: tuple[float, float], margin: float) -> tuple[float, float]:
    return bounds[0] - margin, bounds[1] + margin


def _power(ratio: Any, exponent: float) -> Any:
    return 1.0 * (ratio == 1) if exponent == math.inf else ratio**exponent


def _geometric_sum(ratio: Any, terms: float) -> Any:
    if not is_traced(ratio):
        return terms if ratio == 1 else (1 - ratio**terms) / (1 - ratio)
    return jnp.where(ratio == 1, terms, (1 - _power(ratio, terms)) / jnp.where(ratio == 1, 1, 1 - ratio))
