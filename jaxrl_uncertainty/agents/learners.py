"""Recipes for the standard models of how people and animals learn."""

import dataclasses
from typing import Any

import numpy as np

from ..backups import BACKUPS, Backup
from ..beliefs import DeltaBelief, KalmanBelief
from ..core import Agent, ExplorationRule, InputError, Problem, Spec
from ..core.errors import check_flag, check_number, check_numbers
from ..exploration import ChoiceRule
from .belief_agent import BeliefAgent
from .defaults import agent_spec, choose, own_discount
from .parts import make_rule

NOISE_SHARE = 0.25  # of the rewards' range: the standard deviation of a reward, unless more is declared


def kalman(
    env: Problem,
    prior_mean: Any = None,
    prior_variance: Any = None,
    noise_variance: Any = None,
    drift_variance: Any = 0.0,
    forgetting: float = 0.0,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule = "thompson",
    backup: str | Backup = "max",
) -> Agent:
    """A Kalman filter for each value, explored by Thompson sampling.

    `KalmanBelief` has the formulas. The mean and the variances take one number, or one for each action.

    Args:
        env: The environment.
        prior_mean: By default the highest possible value if `optimistic`, and otherwise the middle one.
        prior_variance: By default, the square of half the range of returns.
        noise_variance: Of a reward. By default the declared one, or that of a quarter of the rewards' range.
        drift_variance: What each value's variance gains at each visit to its state.
        forgetting: The share of the way back to `prior_mean` that values move at each such visit.
        optimistic: See `prior_mean`.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name.
        backup: How it values the next state.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("kalman", ju.make_env("reversal-bandit"), drift_variance=0.01)
    """
    spec = agent_spec(env, discount)
    if prior_mean is None:
        worst, best = spec.value_range()
        prior_mean = best if check_flag("optimistic", optimistic) else (worst + best) / 2
    if prior_variance is None:
        low, high = spec.return_range()
        prior_variance = ((high - low) / 2) ** 2
    if noise_variance is None:
        noise_variance = max(spec.reward_noise(), NOISE_SHARE * spec.reward_scale()) ** 2
    belief = KalmanBelief(
        prior_mean=_per_action("prior_mean", prior_mean, spec),
        prior_variance=_per_action("prior_variance", prior_variance, spec, low=0),
        noise_variance=_per_action("noise_variance", noise_variance, spec, low=0),
        drift_variance=_per_action("drift_variance", drift_variance, spec, low=0),
        forgetting=check_number("forgetting", forgetting, 0, 1),
        discount=own_discount(spec),
        spaces=spec.spaces,
        backup=choose("backup", backup, BACKUPS),
    )
    return BeliefAgent(belief, make_rule(exploration, spec))


def delta(
    env: Problem,
    learning_rate: float = 0.3,
    inverse_temperature: float | None = None,
    loss_learning_rate: float | None = None,
    forgetting: float = 0.0,
    initial_value: Any = 0.0,
    discount: float | None = None,
    exploration: str | ExplorationRule = "softmax",
    backup: str | Backup = "max",
) -> Agent:
    """The delta rule at a constant rate, choosing by softmax.

    Args:
        env: The environment.
        learning_rate: The share of each prediction error that is learnt.
        inverse_temperature: Of the softmax; 1 by default.
        loss_learning_rate: A separate rate for negative prediction errors.
        forgetting: The share of the way back to `initial_value` that the unchosen values move.
        initial_value: One number, or one for each action.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name.
        backup: How it values the next state.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("delta", ju.make_env("reversal-bandit"), inverse_temperature=5)
    """
    spec = agent_spec(env, discount)
    rate = check_number("learning_rate", learning_rate, 0, 1)
    loss_rate = rate if loss_learning_rate is None else loss_learning_rate
    belief = DeltaBelief(
        initial_value=_per_action("initial_value", initial_value, spec),
        learning_rate=rate,
        loss_learning_rate=check_number("loss_learning_rate", loss_rate, 0, 1),
        forgetting=check_number("forgetting", forgetting, 0, 1),
        discount=own_discount(spec),
        spaces=spec.spaces,
        backup=choose("backup", backup, BACKUPS),
    )
    rule = make_rule(exploration, spec)
    if inverse_temperature is not None:
        if not isinstance(rule, ChoiceRule):
            raise InputError(
                f"{type(rule).__name__} has no inverse_temperature; leave it out, or use softmax"
            )
        rule = dataclasses.replace(rule, inverse_temperature=inverse_temperature)
    return BeliefAgent(belief, rule)


def _per_action(name: str, value: Any, spec: Spec, low: float = -np.inf) -> Any:
    numbers, count = check_numbers(name, value, low), spec.spaces.num_actions
    if numbers.shape not in ((), (count,)):
        raise InputError(f"{name} must be one number, or one for each of the {count} actions")
    return numbers + np.zeros(count)
