"""Exploration for beliefs that keep several tables."""

from typing import Any

from jaxtyping import ArrayLike, Float

from ..core import ActionValues, Gaussian, Observation, Schedule
from ..core.errors import check_number
from .rules import EpsilonGreedy


class RetryDisputed(EpsilonGreedy):
    """Epsilon-greedy on each action's mean plus `width` times the standard deviation of its tables.

    An action that one table still overrates is backed up in that table until it is tried again. If the
    choice followed the mean alone, it might never be, and every value upstream would stay too low.
    """

    width: Float[ArrayLike, ""]

    def __init__(self, epsilon: float | Schedule, width: float) -> None:
        super().__init__(epsilon)
        self.width = check_number("width", width, low=0)

    def needs(self) -> set[str]:
        return {"disagreement"} | super().needs()

    def values(self, belief: Any, state: Any, observation: Observation) -> ActionValues:
        values = belief.predict(state, observation)
        return Gaussian(values.mean + self.width * belief.disagreement(state, observation), values.std)
