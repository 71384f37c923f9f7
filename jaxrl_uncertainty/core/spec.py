"""What an environment declares to every agent."""

import dataclasses
import math
from typing import Any, NamedTuple

from .errors import InputError

NOISE_MARGIN = 4.0  # standard deviations of summed reward noise that a range of returns allows for


class Spaces(NamedTuple):
    """The shapes that an agent is built for."""

    num_states: int
    num_actions: int


class VectorSpaces(NamedTuple):
    """The same, where observations are arrays of floats. Only network agents fit these."""

    observation_shape: tuple[int, ...]
    num_actions: int


# Or VectorSpaces. Named outright, it would make all tabular code rule out what `make_agent` refuses.
AnySpaces = Spaces | Any


@dataclasses.dataclass(frozen=True)
class Spec:
    """Everything that a default prior or support may use. None of it reveals the solution."""

    spaces: AnySpaces
    discount: float
    step_rewards: tuple[float, float] | None  # range of mean rewards on steps that do not terminate
    final_rewards: tuple[float, float] | None  # and on steps that do; None where there are no such steps
    step_noise: float = 0.0  # the largest standard deviation of each kind of reward
    final_noise: float = 0.0
    horizon: int | None = None  # every episode terminates within this many steps
    time_limit: int | None = None  # episodes are cut off here, which does not stop bootstrapping

    def return_range(self) -> tuple[float, float]:
        """A range that holds the discounted return of any policy, but for far tails of the noise."""
        if self.step_rewards is None and self.final_rewards is None:
            raise InputError("the environment declares no rewards; give it a reward_range, or give a support")
        steps = math.inf if self.horizon is None else self.horizon - 1
        if self.discount == 1 and steps == math.inf:
            steps = self.time_limit or math.inf
        ends = list(self.final_rewards or ())
        for reward in self.step_rewards or ():
            collected = reward * _geometric_sum(self.discount, steps) if reward else 0.0
            ends += [collected + self.discount**steps * final for final in self.final_rewards or (0.0,)]
        variance = self.step_noise**2 * _geometric_sum(self.discount**2, steps) if self.step_noise else 0.0
        margin = NOISE_MARGIN * math.sqrt(variance + self.final_noise**2)
        low, high = min(ends) - margin, max(ends) + margin
        if not math.isfinite(high - low):
            raise InputError("returns have no bound at discount 1; give a support or a lower discount")
        padding = 0.0 if low < high else abs(low) or 1.0
        return low - padding, high + padding


def _geometric_sum(ratio: float, terms: float) -> float:
    return terms if ratio == 1 else (1 - ratio**terms) / (1 - ratio)
