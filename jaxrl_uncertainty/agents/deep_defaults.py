"""The network agents' defaults, which follow the kind of observation and the declared rewards."""

import math
from typing import Any, NamedTuple

from ..beliefs.network.convolution import shorter_side
from ..core import LinearDecay, PowerDecay, Schedule, Spec, VectorSpaces
from ..core.spec import NOISE_MARGIN
from ..core.tracing import largest, smallest

UNDECLARED_RETURN = 10.0
MIN_IMAGE_SIDE = 3  # that of the default kernel


class Pace(NamedTuple):
    """The defaults that depend on the kind of observation."""

    network: Any
    learning_rate: float | Schedule
    decay_steps: int
    batch_size: int
    update_every: int
    target_rate: float
    target_steps: int  # at a horizon of 100 or more
    prior_scale: float
    epsilon: Schedule


# A tabular state says nothing of any other, so each must be fitted soon after it is first seen.
TABULAR_PACE = Pace(
    network=(64,),
    learning_rate=5e-3,
    decay_steps=50_000,
    batch_size=128,
    update_every=1,
    target_rate=0.1,
    target_steps=1,
    prior_scale=1.0,
    epsilon=LinearDecay(1.0, 0.01, 5000),
)
VECTOR_PACE = TABULAR_PACE._replace(
    network=(64, 64), learning_rate=2e-3, batch_size=64, update_every=4, target_rate=0.05, target_steps=10
)
# Updates are dear and runs are long. A game goes on showing new situations, so exploration fades slowly, and
# a network never quite cancels its prior on so many of them, so priors are narrow.
IMAGE_PACE = Pace(
    network="conv",
    learning_rate=1e-3,
    decay_steps=500_000,
    batch_size=64,
    update_every=32,
    target_rate=0.05,
    target_steps=5,
    prior_scale=0.1,
    epsilon=PowerDecay(30.0, 0.5),
)


def default_pace(spec: Spec) -> Pace:
    if not isinstance(spec.spaces, VectorSpaces):
        return TABULAR_PACE
    shape = spec.spaces.observation_shape
    pace = IMAGE_PACE if len(shape) == 3 and shorter_side(shape) >= MIN_IMAGE_SIDE else VECTOR_PACE
    # Longer targets learn long horizons sooner, but count exploring actions on the way as the policy's.
    horizon = min(1 / max(1 - spec.discount, 0.01), spec.horizon or math.inf)
    return pace._replace(target_steps=max(1, round(pace.target_steps * horizon / 100)))


def default_span(spec: Spec, explores: bool) -> tuple[float, float]:
    """It only sets the units, so where no rewards are declared, a guess is safe."""
    if spec.step_rewards is None and spec.final_rewards is None:
        return -UNDECLARED_RETURN, UNDECLARED_RETURN
    low, high = spec.return_range()
    if isinstance(spec.spaces, VectorSpaces) and not explores:
        return low, high
    # Priors and Adam's jitter are shares of the unit, and blur values whose declared range is loose. A sum
    # of independent rewards spreads only as the root of their number.
    one_step = spec.reward_scale() / 2 + NOISE_MARGIN * spec.reward_noise()
    radius = smallest(one_step * spec.effective_horizon() ** 0.5, (high - low) / 2)
    # Where rewards are sparse most returns are near 0, and values that start far from there mislead for long.
    centre = smallest(largest(low, 0.0), high) if explores else (low + high) / 2
    return centre - radius, centre + radius
