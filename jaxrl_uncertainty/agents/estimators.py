"""Recipes for Fox's (2019) agent, and for the estimators that it competes with."""

import math
from typing import Any

from ..backups import (
    BACKUPS,
    Backup,
    ConstantTemperature,
    LinearTemperature,
    MatchedTemperature,
    Mellowmax,
    Softmax,
    UnbiasedTemperature,
)
from ..beliefs import DoubleBelief, EnsembleBelief, MomentBelief, ScalarBelief
from ..core import Agent, ExplorationRule, InputError, Problem, Spec
from ..core.errors import check_count, check_flag, check_name, check_number, check_numbers
from ..core.tracing import array_module, largest, smallest
from .belief_agent import BeliefAgent
from .defaults import agent_spec, choose, own_discount
from .parts import make_learning_rate, make_rule

MAX_MEMBERS = 10_000
NOISE_ALLOWANCE = 2.0  # times the declared reward noise; with less, unlucky actions stay underestimated
# An estimated beta is high just when the noise has widened a gap, so one stream needs less than Fox's.
MULTIPLIERS = {"moments": 0.25, "bootstrap": 0.125, "independent": 1.0}


def q(
    env: Problem,
    learning_rate: float = 1.0,
    decay: float = 0.58,
    initial_value: Any = None,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule = "epsilon-decay:0.179",
    backup: str | Backup = "max",
) -> Agent:
    """Q-learning, by default epsilon-greedy with epsilon falling as 1 / sqrt(visits to the state)."""
    spec = agent_spec(env, discount)
    belief = ScalarBelief(**_shared(spec, initial_value, optimistic, learning_rate, decay, backup))
    return BeliefAgent(belief, make_rule(exploration, spec))


def double_q(
    env: Problem,
    learning_rate: float = 1.0,
    decay: float = 0.6,
    initial_value: Any = None,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule = "epsilon-decay:10",
    backup: str | Backup = "max",
) -> Agent:
    """Double Q-learning: one table chooses the next action, and the other values it.

    An action untried in one table is judged by the other, which undoes optimism, so chance must explore.
    """
    spec = agent_spec(env, discount)
    belief = DoubleBelief(**_shared(spec, initial_value, optimistic, learning_rate, decay, backup))
    return BeliefAgent(belief, make_rule(exploration, spec))


def soft_q(
    env: Problem,
    slope: float | None = None,
    beta: float | None = None,
    cooling: float = 22.4,
    prior_policy: Any = 1.0,
    learning_rate: float = 1.0,
    decay: float = 0.527,
    initial_value: Any = None,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule = "epsilon-decay:0.164",
) -> Agent:
    """Soft Q-learning: mellowmax at G-learning's beta = slope * steps, or at a constant beta.

    By default beta is `cooling` times a pair's mean number of updates, over the size of the rewards.
    """
    if slope is not None and beta is not None:
        raise InputError("give soft-q a slope or a constant beta, not both")
    default_slope = check_number("cooling", cooling, low=0) / math.prod(env.spaces) / env.spec.reward_scale()
    rising = LinearTemperature(default_slope if slope is None else slope)
    backup = Mellowmax(rising if beta is None else ConstantTemperature(beta), prior_policy)
    return q(env, learning_rate, decay, initial_value, optimistic, discount, exploration, backup)


def eql(
    env: Problem,
    form: str = "moments",
    multiplier: float | None = None,
    num_members: int = 10,
    learning_rate: float = 1.0,
    decay: float = 0.6,
    initial_value: Any = None,
    optimistic: bool = True,
    initial_std: float | None = None,
    prior_noise: float | None = None,
    discount: float | None = None,
    exploration: str | ExplorationRule = "thompson",
    backup: str | Backup | None = None,
) -> Agent:
    """Entropy-regularized Q-learning: a softmax backup, as soft as the estimates are uncertain."""
    check_name("form", form, MULTIPLIERS)
    if backup is None:
        backup = Softmax(UnbiasedTemperature(MULTIPLIERS[form] if multiplier is None else multiplier))
    elif multiplier is not None:
        raise InputError("give eql a multiplier or a backup of your own, not both")
    spec = agent_spec(env, discount)
    worst, best = _finite_range(spec)
    # Members' starting noise feeds their backups, so it is kept to the size of one reward.
    default_std = largest((best - worst) / 2 if form == "moments" else 0, spec.reward_scale())
    std = default_std if initial_std is None else initial_std
    noise = NOISE_ALLOWANCE * spec.reward_noise() if prior_noise is None else prior_noise
    noise, size = (
        check_number("prior_noise", noise, low=0),
        check_count("num_members", num_members, 2, MAX_MEMBERS),
    )
    fields = _shared(spec, initial_value, optimistic, learning_rate, decay, backup)
    fields["initial_std"] = check_number("initial_std", std, low=0)
    if form == "moments":
        return BeliefAgent(MomentBelief(**fields, prior_noise=noise), make_rule(exploration, spec))
    belief = EnsembleBelief(**fields, num_members=size, bootstrap=form == "bootstrap")
    return BeliefAgent(belief, make_rule(exploration, spec))


def uql(
    env: Problem,
    multiplier: float = 0.5,
    prior_policy: Any = 1.0,
    num_members: int = 5,
    bootstrap: bool = True,
    learning_rate: float = 1.0,
    decay: float = 0.6,
    initial_value: Any = None,
    optimistic: bool = True,
    initial_std: float | None = None,
    discount: float | None = None,
    exploration: str | ExplorationRule = "epsilon-decay:10",
) -> Agent:
    """Unbiased soft Q-learning: an ensemble, and the mellowmax that matches its highest mean."""
    form = "bootstrap" if check_flag("bootstrap", bootstrap) else "independent"
    backup = Mellowmax(MatchedTemperature(multiplier), prior_policy)
    # Members that start far apart make the backup so soft that unexplored states look bad.
    spread = 0.1 * env.spec.reward_scale() if initial_std is None else initial_std
    return eql(
        env,
        form,
        num_members=num_members,
        learning_rate=learning_rate,
        decay=decay,
        initial_value=initial_value,
        optimistic=optimistic,
        initial_std=spread,
        discount=discount,
        exploration=exploration,
        backup=backup,
    )


def _shared(
    spec: Spec,
    initial_value: Any,
    optimistic: bool,
    learning_rate: float,
    decay: float,
    backup: str | Backup,
) -> dict[str, Any]:
    """The fields of TemporalDifference."""
    if initial_value is None:
        worst, best = _finite_range(spec)
        initial_value = best if check_flag("optimistic", optimistic) else (worst + best) / 2
    initial = check_numbers("initial_value", initial_value)
    if initial.shape not in ((), tuple(spec.spaces)):
        raise InputError(f"initial_value must be one number, or a table of shape {list(spec.spaces)}")
    return {
        "spaces": spec.spaces,
        "discount": own_discount(spec),
        "initial_value": initial,
        "learning_rate": make_learning_rate(learning_rate, decay),
        "backup": choose("backup", backup, BACKUPS),
    }


def _finite_range(spec: Spec) -> tuple[float, float]:
    """The range of values. At discount 1 it may have no end, and then that end is taken as 0."""
    xp = array_module(spec.discount)
    ends = [xp.where(xp.isfinite(end), end, 0.0) for end in spec.value_range()]
    return smallest(*ends), largest(*ends)
