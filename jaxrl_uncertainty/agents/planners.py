"""Recipes for the agents that remember transitions: Dyna-BCQL and its baselines.

Their defaults are the settings of docs/leaderboard.md.
"""

import math

import numpy as np

from ..beliefs import DynaBelief, DynaPrior
from ..beliefs.forgetting import check_forgetting
from ..core import Agent, ExplorationRule, InputError, Problem, Spec
from ..core.errors import check_count, check_flag, check_number, require
from ..core.tracing import array_module, largest, smallest
from ..exploration import UCB
from .belief_agent import BeliefAgent
from .defaults import agent_spec, own_discount
from .parts import make_rule
from .planning import BernsteinBonus, ModelRule, Planner, PosteriorSample

MAX_MODEL_ENTRIES = 200_000_000  # states x actions x successors
MAX_DENSE_STATES, NUM_SUCCESSORS = 32, 8  # a larger model is sparse, with this many successors for each pair
PROMPT_PAIRS = 1024  # a larger model, whose plans cost more and whose pairs stay new for longer, reacts later
MAX_ATOMS, MAX_OUTCOMES = 1000, 64
TINY = 1e-6  # the least of a setting that is divided by


def dyna_bcql(
    env: Problem,
    optimism: float = 1.35,
    headroom: float = 0.32,
    untried_std: float = 0.76,
    surprise_count: float = 0.0135,
    pooled_count: float = 0.5,
    shrinkage: float = 0.5,
    neglect: float = 1.0,
    propagation: float = 1.0,
    revisit_weight: float = 0.6,
    optimistic: bool = True,
    num_atoms: int = 32,
    num_outcomes: int = 8,
    discount: float | None = None,
    exploration: str | ExplorationRule | None = None,
    forgetting: float = 0.0,
) -> Agent:
    """Dirichlet beliefs about returns, rebuilt from remembered outcomes. Explores deeply with no tuning.

    It takes the action with the highest Q + optimism * std(Q), where the standard deviation joins a pair's
    own standard error to that of its successors' values. docs/dyna-bcql.md has the formulas.

    Args:
        env: The environment to build it for.
        optimism: The standard deviations by which an action may outdo its mean.
        headroom: How hard it searches while the best declared reward has not been found.
        untried_std: Of an untried action, as a multiple of that of an unknown outcome.
        surprise_count: Pseudo-observations, for each pair, of an outcome that it has not yet shown.
        pooled_count: Pseudo-observations, for each pair, of the variance that other pairs have shown.
        shrinkage: How far noisy mean rewards are drawn towards their prior, as a weight on the rewards'
            variance in the formulas' w. 0 leaves them as observed.
        neglect: How fast uncertainty grows about an action that is passed over. 0 stops it.
        propagation: The share of a successor's uncertainty that passes back, from 0 to 1. It multiplies ū.
        revisit_weight: How much a pair's error counts again for each return to its state. It multiplies d.
        optimistic: False suits a log: values rest only on actions that were taken, and there is no neglect.
        num_atoms: For the shape of the return. Choices by mean and standard deviation do not depend on it.
        num_outcomes: The outcomes that it keeps for each pair. A further one merges the two most alike.
            Memory is roughly this plus `num_atoms`, times the number of pairs.
        discount: The agent's own, in place of the environment's. It must be below 1 unless the environment
            declares a horizon.
        exploration: A rule, or its name. By default UCB, as wide as `optimism`.
        forgetting: The share of its evidence that it loses at each step, for a world that changes. Every
            count and scatter loses it. As a pair's count falls from 1 to 0, the pair becomes untried again.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("dyna-bcql", ju.make_env("reversal-bandit"), forgetting=0.02)
    """
    spec, optimistic = _planning_spec(env, discount), check_flag("optimistic", optimistic)
    (low, high), (worst, best), scale = spec.reward_range(), spec.value_range(), _unknown_reward_scale(spec)
    # Where episodes never end, values share a large common part. A state not yet rebuilt must have it too.
    first = smallest(largest(0.0, worst), best) if spec.final_rewards else (worst + best) / 2
    prior = DynaPrior(
        reward_range=np.array([low, high]),
        reward_noise=np.array([spec.step_noise, spec.final_noise]),
        initial_value=check_number("the initial value", first),
        scale=np.asarray(scale),
        headroom=check_number("headroom", headroom, low=0) * (best - worst) / scale,
        untried_std=check_number("untried_std", untried_std, low=TINY),
        surprise_count=check_number("surprise_count", surprise_count, low=TINY),
        pooled_count=check_number("pooled_count", pooled_count, low=0),
        shrinkage=check_number("shrinkage", shrinkage, low=0),
        neglect=check_number("neglect", neglect, low=0) * optimistic,
        unvisited_std=check_number("the range of values", best - worst) / math.sqrt(12),  # as if uniform
    )
    belief = DynaBelief(
        prior,
        own_discount(spec),
        check_number("optimism", optimism, low=TINY),
        check_number("propagation", propagation, 0, 1),
        check_number("revisit_weight", revisit_weight, low=0),
        spec.spaces,
        check_count("num_atoms", num_atoms, 2, MAX_ATOMS),
        check_count("num_outcomes", num_outcomes, 1, MAX_OUTCOMES),
        optimistic,
        check_forgetting(forgetting),
    )
    return BeliefAgent(belief, UCB(optimism) if exploration is None else make_rule(exploration, spec))


def psrl(
    env: Problem,
    transition_count: float = 0.000345,
    reward_level: float = 0.637,
    reward_spread: float = 0.203,
    noise_scale: float = 0.333,
    noise_floor: float = 0.0657,
    noise_count: float = 31.4,
    period: float = 0.115,
    discount: float | None = None,
    num_successors: int | None = None,
) -> Agent:
    """Posterior sampling: act optimally in a model drawn from Dirichlet and normal-gamma posteriors.

    It is the agent of Strens (2000) and Osband et al. (2013).

    Up to 32 states it plans by policy iteration, which is exact. Above that it uses modified policy iteration
    from the last plan, to 0.1% of the range of values or for two horizons of sweeps. A declared horizon is
    planned by backward induction. A model of over 2e8 entries is refused. With over 2,300 pairs, the plan
    that follows a doubled count may wait sqrt(pairs / 1,024) steps, so that several share it.

    Args:
        env: The environment to build it for.
        transition_count: The Dirichlet prior's total for each pair, spread evenly over the successors.
        reward_level: The prior mean of a mean reward: 0 is the lowest declared reward, and 1 the highest.
        reward_spread: Its prior standard deviation, as a share of the range of rewards.
        noise_scale, noise_floor: The noise that it expects of a reward is the root sum of squares of these
            shares of the declared noise and of the range of rewards.
        noise_count: The observations that this expectation is worth, at least 1.
        period: The longest that a plan is followed, in effective horizons. It also plans when an episode ends
            or a pair's count doubles. An episode with a declared horizon keeps one plan.
        discount: The agent's own, in place of the environment's.
        num_successors: The successors that it keeps for each pair. By default all, or 8 above 32 states.
            A further one counts as the kept one that is nearest in value, and its reward makes up the
            difference.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("psrl", ju.make_env("chain"), transition_count=1.0)
    """
    spec = _planning_spec(env, discount)
    (low, high), scale, can_end = (
        spec.reward_range(),
        _unknown_reward_scale(spec),
        spec.final_rewards is not None,
    )
    each = check_number("transition_count", transition_count, low=TINY) / (spec.spaces.num_states + can_end)
    declared = check_number("noise_scale", noise_scale, low=0) * np.array([spec.step_noise, spec.final_noise])
    rule = PosteriorSample(
        concentration=each * np.array([1, can_end]),
        reward_mean=low + check_number("reward_level", reward_level) * (high - low),
        reward_std=check_number("reward_spread", reward_spread, low=TINY) * scale,
        noise=array_module(noise_scale, noise_floor).hypot(
            declared, check_number("noise_floor", noise_floor, low=TINY) * scale
        ),
        noise_count=check_number("noise_count", noise_count, low=1),
    )
    return _planner(rule, spec, period, num_successors)


def ucbvi(
    env: Problem,
    variance_scale: float = 0.386,
    count_scale: float = 0.0166,
    period: float = 0.129,
    discount: float | None = None,
    num_successors: int | None = None,
) -> Agent:
    """Upper-confidence value iteration: act optimally in the empirical model, with Bernstein bonuses.

    It follows Azar et al. (2017). A pair tried n times has the bonus variance_scale * sqrt(variance of its
    target / n) + count_scale * range of values / n. An untried pair has the highest possible value.
    It plans as `psrl` does.

    Args:
        env: The environment to build it for.
        variance_scale, count_scale: The weights of the bonus's two terms.
        period: The longest that a plan is followed, in effective horizons. It also plans when an episode ends
            or a pair's count doubles. An episode with a declared horizon keeps one plan.
        discount: The agent's own, in place of the environment's.
        num_successors: The successors that it keeps for each pair. By default all, or 8 above 32 states.
            A further one counts as the kept one that is nearest in value.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("ucbvi", ju.make_env("chain"), variance_scale=1.0)
    """
    spec = _planning_spec(env, discount)
    worst, best = spec.value_range()
    rule = BernsteinBonus(
        variance_scale=check_number("variance_scale", variance_scale, low=0),
        count_bonus=check_number("count_scale", count_scale, low=0) * (best - worst),
        best_value=check_number("the highest value", best),
        noise=np.asarray(spec.reward_noise()),
    )
    return _planner(rule, spec, period, num_successors)


def _planner(rule: ModelRule, spec: Spec, period: float, num_successors: int | None) -> Planner:
    """`period` is in effective horizons. An episode with a declared horizon keeps one plan throughout."""
    num_states, num_actions = spec.spaces
    if num_successors is None:
        num_successors = num_states if num_states <= MAX_DENSE_STATES else NUM_SUCCESSORS
    kept = min(check_count("num_successors", num_successors), num_states)
    if num_states * num_actions * kept > MAX_MODEL_ENTRIES:
        raise InputError(
            f"a model of {num_states:,} states with {kept:,} successors for each action is too large; "
            "lower num_successors, or use dyna-bcql"
        )
    steps = check_number("period", period, low=0) * spec.effective_horizon()
    return Planner(
        rule,
        own_discount(spec),
        check_number("period", spec.horizon or steps),
        spec.spaces,
        spec.horizon,
        None if kept == num_states else kept,
        check_number(
            "reaction", spec.horizon or max(1, round(math.sqrt(num_states * num_actions / PROMPT_PAIRS)))
        ),
    )


def _planning_spec(env: Problem, discount: float | None) -> Spec:
    spec = agent_spec(env, discount)
    require(
        spec.effective_horizon() < math.inf,
        "planning needs a horizon or a discount below 1; give the agent one, such as 0.99",
    )
    return spec


def _unknown_reward_scale(spec: Spec) -> float:
    """The range of rewards. Where episodes can end, it includes the 0 that is earned ever after."""
    ends = [*spec.reward_range(), *([0.0] if spec.final_rewards and spec.step_rewards else [])]
    return max(ends) - min(ends) or spec.reward_scale()
