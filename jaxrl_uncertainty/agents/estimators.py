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
from ..core import Agent, Belief, ExplorationRule, InputError, PowerDecay, Problem, Schedule, Spec
from ..core.errors import check_count, check_flag, check_name, check_number, check_numbers
from ..core.tracing import array_module, largest, smallest
from ..exploration import EpsilonGreedy
from ..exploration.disagreement import RetryDisputed
from .belief_agent import BeliefAgent
from .centring import centred_belief, centred_rate
from .defaults import agent_spec, choose, horizon, own_discount, rescaled_rate
from .parts import make_learning_rate, make_rule

MAX_MEMBERS = 10_000
NOISE_ALLOWANCE = 2.0  # times the declared reward noise; with less, unlucky actions stay underestimated
# An estimated beta is high just when the noise has widened a gap, so one stream needs less than Fox's.
# The centred form's variance errs on the wide side, which has the same effect.
MULTIPLIERS = {"centred": 1.5, "moments": 0.25, "bootstrap": 0.125, "independent": 1.0}
HORIZONS = 1.5  # how fast the default rates forget; see rescaled_rate
LEAST_EPSILON = 0.179  # at a state's first visit, as tuned for docs/leaderboard.md
LONG_HORIZON = 100  # a wrong choice costs more value the longer the horizon, so epsilon rises to 1 here
DISPUTE_WIDTH = 3.0  # of the bonus for disagreement; a few tables often agree by chance


def q(
    env: Problem,
    learning_rate: float | None = None,
    decay: float | None = None,
    initial_value: Any = None,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule | None = None,
    backup: str | Backup = "max",
) -> Agent:
    """Q-learning, by default epsilon-greedy with epsilon falling as 1 / sqrt(visits to the state).

    Q += rate * (reward + discount * max Q(next state) - Q).

    Args:
        env: The environment to build it for.
        learning_rate: From 0 to 1. Alone, it is constant. By default it decays at a pace set by the horizon.
        decay: A pair's n-th update has the rate learning_rate * n^-decay.
        initial_value: One number, or a [state, action] table. By default it follows `optimistic`.
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "epsilon-greedy:0.1". By default epsilon decays.
        backup: How the next state's actions combine: "max", "softmax", "mellowmax" or a `Backup`.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("q", ju.make_env("chain"), learning_rate=0.1)
    """
    spec = agent_spec(env, discount)
    rate = make_learning_rate(learning_rate, decay, rescaled_rate(spec, HORIZONS))
    belief = ScalarBelief(**_shared(spec, initial_value, optimistic, rate, backup))
    rule = EpsilonGreedy(_epsilon(spec)) if exploration is None else exploration
    return BeliefAgent(belief, make_rule(rule, spec))


def double_q(
    env: Problem,
    learning_rate: float | None = None,
    decay: float | None = None,
    initial_value: Any = None,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule | None = None,
    backup: str | Backup = "max",
) -> Agent:
    """Double Q-learning: one table chooses the next action, and the other values it.

    It is van Hasselt's (2010). By default it is epsilon-greedy, with a bonus for an action on which the
    tables disagree.

    Args:
        env: The environment to build it for.
        learning_rate: From 0 to 1. Alone, it is constant. By default it decays at a pace set by the horizon.
        decay: A pair's n-th update has the rate learning_rate * n^-decay.
        initial_value: One number, or a [state, action] table. By default it follows `optimistic`.
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "epsilon-greedy:0.1". By default epsilon decays.
        backup: How the next state's actions combine: "max", "softmax", "mellowmax" or a `Backup`.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("double-q", ju.make_env("chain"), decay=0.8)
    """
    spec = agent_spec(env, discount)
    rate = make_learning_rate(learning_rate, decay, rescaled_rate(spec, HORIZONS))
    belief = DoubleBelief(**_shared(spec, initial_value, optimistic, rate, backup))
    rule = RetryDisputed(_epsilon(spec), DISPUTE_WIDTH) if exploration is None else exploration
    return BeliefAgent(belief, make_rule(rule, spec))


def soft_q(
    env: Problem,
    slope: float | None = None,
    beta: float | None = None,
    cooling: float = 22.4,
    prior_policy: Any = 1.0,
    learning_rate: float | None = None,
    decay: float | None = None,
    initial_value: Any = None,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule | None = None,
) -> Agent:
    """Soft Q-learning: mellowmax at G-learning's beta = slope * steps, or at a constant beta.

    The next state is worth log(E[exp(beta * Q)]) / beta, under the prior policy.

    Args:
        env: The environment to build it for.
        slope: What beta gains at each step.
        beta: A constant inverse temperature, in place of a slope.
        cooling: With neither, beta is this times a pair's mean number of updates, over the rewards' size.
        prior_policy: The weight of each action in the mellowmax.
        learning_rate: From 0 to 1. Alone, it is constant. By default it decays at a pace set by the horizon.
        decay: A pair's n-th update has the rate learning_rate * n^-decay.
        initial_value: One number, or a [state, action] table. By default it follows `optimistic`.
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "epsilon-greedy:0.1". By default epsilon decays.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("soft-q", ju.make_env("chain"), beta=2.0)
    """
    if slope is not None and beta is not None:
        raise InputError("give soft-q a slope or a constant beta, not both")
    default_slope = check_number("cooling", cooling, low=0) / math.prod(env.spaces) / env.spec.reward_scale()
    rising = LinearTemperature(default_slope if slope is None else slope)
    backup = Mellowmax(rising if beta is None else ConstantTemperature(beta), prior_policy)
    return q(env, learning_rate, decay, initial_value, optimistic, discount, exploration, backup)


def eql(
    env: Problem,
    form: str = "centred",
    multiplier: float | None = None,
    num_members: int = 10,
    learning_rate: float | None = None,
    decay: float | None = None,
    initial_value: Any = None,
    optimistic: bool = True,
    initial_std: float | None = None,
    prior_noise: float | None = None,
    discount: float | None = None,
    exploration: str | ExplorationRule = "thompson",
    backup: str | Backup | None = None,
) -> Agent:
    """Entropy-regularised Q-learning: a softmax backup, as soft as the estimates are uncertain.

    It is the agent of Fox (2019). The backup's inverse temperature is multiplier * 2 |mean| / variance, of
    the gap between two actions' values.

    Args:
        env: The environment to build it for.
        form: How it measures its uncertainty: "centred" as the default bcql does, "moments" from its own
            errors, or across an ensemble whose members are "bootstrap" or "independent".
        multiplier: Of Fox's inverse temperature. By default 1.5, 0.25, 0.125 and 1, for those four forms.
        num_members: In the two ensemble forms.
        learning_rate: From 0 to 1. Alone, it is constant. By default it decays at a pace set by the horizon.
        decay: A pair's n-th update has the rate learning_rate * n^-decay.
        initial_value: One number, or a [state, action] table. By default it follows `optimistic`.
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        initial_std: The first uncertainty of each value. By default half the range of values, or for an
            ensemble the size of a reward.
        prior_noise: The noise that the other two forms expect of a target. By default twice the declared one.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "thompson" or "ucb:1.5".
        backup: An operator or its name, in place of Fox's softmax.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("eql", ju.make_env("chain"), form="bootstrap")
    """
    check_name("form", form, MULTIPLIERS)
    if backup is None:
        backup = Softmax(UnbiasedTemperature(MULTIPLIERS[form] if multiplier is None else multiplier))
    elif multiplier is not None:
        raise InputError("give eql a multiplier or a backup of your own, not both")
    spec = agent_spec(env, discount)
    worst, best = _finite_range(spec)
    # Members' starting noise feeds their backups, so it is kept to the size of one reward.
    default_std = largest((best - worst) / 2 if form in ("centred", "moments") else 0, spec.reward_scale())
    std = default_std if initial_std is None else initial_std
    noise = NOISE_ALLOWANCE * spec.reward_noise() if prior_noise is None else prior_noise
    noise, size = (
        check_number("prior_noise", noise, low=0),
        check_count("num_members", num_members, 2, MAX_MEMBERS),
    )
    std = check_number("initial_std", std, low=0)
    default_rate = centred_rate(spec) if form == "centred" else rescaled_rate(spec, HORIZONS)
    rate = make_learning_rate(learning_rate, decay, default_rate)
    fields = _shared(spec, initial_value, optimistic, rate, backup)
    belief: Belief
    if form == "centred":
        belief = centred_belief(
            spec,
            mean=fields["initial_value"],
            std=std,
            noise=noise,
            strength=1.0,
            value_range=spec.value_range(),
            learning_rate=rate,
            backup=fields["backup"],
        )
    elif form == "moments":
        belief = MomentBelief(**fields, initial_std=std, prior_noise=noise)
    else:
        belief = EnsembleBelief(**fields, initial_std=std, num_members=size, bootstrap=form == "bootstrap")
    return BeliefAgent(belief, make_rule(exploration, spec))


def uql(
    env: Problem,
    multiplier: float = 1.0,
    prior_policy: Any = 1.0,
    num_members: int = 5,
    bootstrap: bool = True,
    learning_rate: float | None = None,
    decay: float | None = None,
    initial_value: Any = None,
    optimistic: bool = True,
    initial_std: float | None = None,
    discount: float | None = None,
    exploration: str | ExplorationRule | None = None,
) -> Agent:
    """Unbiased soft Q-learning: an ensemble, and the mellowmax that matches its highest mean.

    Its beta solves: the members' mean of mellowmax(Q) = the highest of their mean Q.

    Args:
        env: The environment to build it for.
        multiplier: Of that inverse temperature.
        prior_policy: The weight of each action in the mellowmax.
        num_members: In the ensemble.
        bootstrap: Whether each member learns from a random half of the transitions, or they take turns.
        learning_rate: From 0 to 1. Alone, it is constant. By default it decays at a pace set by the horizon.
        decay: A pair's n-th update has the rate learning_rate * n^-decay.
        initial_value: One number, or a [state, action] table. By default it follows `optimistic`.
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        initial_std: How far apart the members start. By default a tenth of the size of a reward.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "epsilon-greedy:0.1". By default epsilon decays.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("uql", ju.make_env("chain"), num_members=10)
    """
    form = "bootstrap" if check_flag("bootstrap", bootstrap) else "independent"
    backup = Mellowmax(MatchedTemperature(multiplier), prior_policy)
    # Members that start far apart make the backup so soft that unexplored states look bad.
    spread = 0.1 * env.spec.reward_scale() if initial_std is None else initial_std
    rule = RetryDisputed(_epsilon(agent_spec(env, discount)), DISPUTE_WIDTH)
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
        exploration=rule if exploration is None else exploration,
        backup=backup,
    )


def _epsilon(spec: Spec) -> PowerDecay:
    return PowerDecay(largest(LEAST_EPSILON, smallest(horizon(spec) / LONG_HORIZON, 1.0)), 0.5)


def _shared(
    spec: Spec,
    initial_value: Any,
    optimistic: bool,
    learning_rate: Schedule,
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
        "learning_rate": learning_rate,
        "backup": choose("backup", backup, BACKUPS),
    }


def _finite_range(spec: Spec) -> tuple[float, float]:
    """The range of values. At discount 1 it may have no end, and then that end is taken as 0."""
    xp = array_module(spec.discount)
    ends = [xp.where(xp.isfinite(end), end, 0.0) for end in spec.value_range()]
    return smallest(*ends), largest(*ends)
