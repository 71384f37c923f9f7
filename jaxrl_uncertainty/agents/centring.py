"""The belief about Q that the default `bcql` and `eql` share."""

import math
from typing import Any

from ..backups import Backup
from ..beliefs.centred import CentredBelief, ValuePrior
from ..beliefs.forgetting import Forgetting
from ..core import Schedule, Spec
from ..core.schedules import RescaledLinear
from ..core.tracing import array_module, smallest
from .defaults import horizon, own_discount

DELAY = 3.0  # the n-th target has the weight n^3, which costs 2.3 times the variance of a plain mean
PRIOR_REACH = 0.8  # with more, optimism draws the agent further afield, and takes longer to fade


def centred_rate(spec: Spec) -> RescaledLinear:
    """The level takes care of the horizon, so this need not grow with it. A bandit has a plain mean."""
    return RescaledLinear(smallest(DELAY, horizon(spec) - 1))


def centred_belief(
    spec: Spec,
    *,
    mean: Any,
    std: Any,
    noise: Any,
    strength: Any,
    value_range: Any,
    learning_rate: Schedule,
    backup: Backup,
    forgetting: Forgetting = None,
) -> CentredBelief:
    """`ValuePrior` describes the arguments. Each visit leaves strength / (1 + strength) of the prior."""
    discount = own_discount(spec)
    xp = array_module(discount, mean, std, noise, strength, value_range)
    declared = spec.step_rewards or spec.final_rewards
    is_shared = xp.size(mean) == xp.size(std) == 1
    mean, std = (xp.broadcast_to(x, (1, 1) if is_shared else tuple(spec.spaces)) for x in (mean, std))
    numbers = {
        "mean": mean,
        "std": std,
        "noise": noise,
        "fade": 1 / (1 + strength),
        "reach": PRIOR_REACH,
        "value_range": value_range,
        "best_reward": spec.reward_range()[1] if declared else math.inf,
        "horizon": horizon(spec),
    }
    prior = ValuePrior(**{name: xp.array(x, float) for name, x in numbers.items()})
    return CentredBelief(
        spec.spaces, discount, xp.asarray(1 - discount), prior, learning_rate, backup, forgetting
    )
