"""What recipes share in turning an environment into default settings."""

import dataclasses
import math
from collections.abc import Callable, Mapping

import equinox as eqx
from jaxtyping import ArrayLike, Float

from ..core import Problem, Spec
from ..core.errors import check_flag, check_name, check_number
from ..core.schedules import RescaledLinear
from ..core.tracing import array_module, is_traced, largest, smallest

# Each projection adds variance in proportion to the atoms' spacing, so mass spills past the true returns as
# 1 / atoms. A margin of SPILL / (atoms - 3) ranges of returns holds the worst loss of mean, measured at
# discount 1, near 0.1% of the range. With 3 atoms or fewer no margin does, and it stops at MAX_SPILL ranges.
SPILL, MAX_SPILL = 32, 512


def agent_spec(env: Problem, discount: float | None) -> Spec:
    """What the environment declares, with the agent's own discount if it has one."""
    if discount is None:
        return env.spec
    checked = check_number("discount", discount, 0, 1)
    return dataclasses.replace(env.spec, discount=checked if is_traced(checked) else float(checked))


def sizing_spec(env: Problem, spec: Spec) -> Spec:
    """What default shapes follow. They cannot depend on a traced discount, so they take the environment's."""
    return env.spec if is_traced(spec.discount) else spec


def own_discount(spec: Spec) -> Float[ArrayLike, ""]:
    """The discount, as a part keeps its numbers."""
    return check_number("discount", spec.discount, 0, 1)


def default_support(spec: Spec, num_atoms: int, optimistic: bool = False) -> tuple[float, float]:
    """A support that clips nothing, centred on the highest possible value or else on the middle one.

    A uniform prior has that centre as its mean. Projection spreads mass past the true returns, the
    further the fewer the atoms, and backups of that mass must fit as well.

    >>> from jaxrl_uncertainty import Spaces
    >>> costs = Spec(Spaces(5, 2), discount=0.5, step_rewards=(-4.0, -1.0), final_rewards=None)
    >>> default_support(costs, 3), default_support(costs, 3, optimistic=True)
    ((-8.0, -2.0), (-8.0, 4.0))
    """
    (low, high), (floor, ceiling) = spec.return_range(), spec.closed_range()
    centre = _prior_mean(spec, optimistic)
    needed, closed = largest(centre - low, high - centre), largest(centre - floor, ceiling - centre)
    margin = (high - low) * (SPILL / (num_atoms - 3) if num_atoms > 3 else MAX_SPILL)
    radius = largest(needed, smallest(needed + margin, closed))
    return centre - radius, centre + radius


def prior_range(spec: Spec, optimistic: bool, reach: float) -> tuple[float, float]:
    """Where a belief with no edges spreads its prior: `reach` ranges of returns each side of that centre."""
    low, high = spec.return_range()
    centre = _prior_mean(spec, optimistic)
    return centre - reach * (high - low), centre + reach * (high - low)


def default_num_atoms(spec: Spec) -> int:
    """Atoms for the published BCQL: 13 for a bandit, down to 3 where returns span 6 steps or more.

    Each atom is at least one count of prior, and the more there are, the sooner the belief grows sure of
    bootstrapped targets that still hold that prior. The projection keeps means with any number.
    """
    # Where episodes end long before discounting pulls projected mass back, 3 would need a vast support.
    (floor, ceiling), longest = spec.closed_range(), spec.effective_horizon()
    fewest = 7 if spec.horizon and ceiling - floor > 20 * longest * spec.reward_scale() else 3
    return max(fewest, 1 + 2 * math.ceil(6 / longest))


def horizon(spec: Spec) -> Float[ArrayLike, ""]:
    """The effective horizon. Where nothing bounds it, the number of states stands in."""
    declared = spec.step_rewards or spec.final_rewards
    longest = (spec if declared else dataclasses.replace(spec, step_rewards=(0.0, 0.0))).effective_horizon()
    xp = array_module(longest)
    return xp.where(xp.isfinite(longest), longest, float(spec.spaces.num_states))


def is_episodic(spec: Spec) -> bool:
    """Whether some steps end an episode and others go on. A target's noise is then as large as a value."""
    return spec.step_rewards is not None and spec.final_rewards is not None


def rescaled_rate(spec: Spec, horizons: float) -> RescaledLinear:
    """The default learning rate, under which an initial error fades about as n^-horizons at any discount."""
    return RescaledLinear(horizons * (horizon(spec) - 1))


def choose[Part: eqx.Module](kind: str, choice: str | Part, named: Mapping[str, Callable[[], Part]]) -> Part:
    """A component as given, or the one with that name and its default settings."""
    if isinstance(choice, eqx.Module):
        return choice
    check_name(kind, choice, named)
    return named[choice]()


def _prior_mean(spec: Spec, optimistic: bool) -> float:
    # From the middle, the first action tried can look better than all the untried ones for ever.
    worst, best = spec.value_range()
    return best if check_flag("optimistic", optimistic) else (worst + best) / 2
