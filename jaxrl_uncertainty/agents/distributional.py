"""Recipes for the agents of Antonov and Dayan (2024)."""

import math
from typing import Any

import numpy as np
import scipy.special
from jaxtyping import Float

from ..backups import BACKUPS, Backup
from ..beliefs import (
    AdaptiveDirichletBelief,
    CategoricalBelief,
    CentredBelief,
    DirichletBelief,
    NormalGammaBelief,
    QuantileBelief,
)
from ..beliefs.adaptive import REACH
from ..beliefs.forgetting import Forgetting, check_forgetting
from ..beliefs.normal_gamma import UPDATES
from ..core import Agent, Belief, ExplorationRule, Problem, Spec
from ..core.errors import (
    check_count,
    check_flag,
    check_name,
    check_number,
    check_numbers,
    check_support,
    require,
)
from ..core.schedules import RescaledLinear
from ..core.tracing import array_module, largest
from ..exploration import VPI
from ..numerics.dirichlet import DirichletSolver, IncrementSolver, MinkaSolver
from ..numerics.normal_gamma import MIN_SHAPE, NormalGamma
from .belief_agent import BeliefAgent
from .bounds import BOUNDS
from .centring import centred_belief, centred_rate
from .defaults import (
    agent_spec,
    choose,
    default_num_atoms,
    default_support,
    horizon,
    is_episodic,
    own_discount,
    prior_range,
    rescaled_rate,
    sizing_spec,
)
from .parts import make_learning_rate, make_rule
from .priors import moments, prior_moments, prior_probabilities, prior_quantiles, spaced_atoms

MAX_ATOMS = 10_000
PRIOR_FLOOR = 0.05  # of a uniform atom's probability; without it an empty atom makes the prior infinite
MAX_QUANTILES = 1000  # an update compares every pair
MIN_PRIOR_COUNT = 0.01  # BQL's, where the variance of Q alone exceeds the prior's variance
OPTIMISTIC_REACH = 0.398  # of BQL's prior, in ranges of returns, as tuned for docs/leaderboard.md
EPISTEMIC_SHARE = 0.9  # of the variance of BQL's prior: the part that is uncertainty about Q
# Where episodes end by chance, one early ending must not convince BQL. Its prior is wider, and noisier.
EPISODIC_REACH, EPISODIC_SHARE = 1.0, 0.5
CATEGORICAL_HORIZONS, QUANTILE_HORIZONS = 1.5, 1.0  # how fast the default rates forget
QUANTILE_STEP = 0.75  # of the support's width: the first step of a quantile
DEFAULT_ATOMS = 51
VPI_WEIGHT = 30.0  # later choices that a discovery improves. At 1, an action 0.3 std behind is never retried
USEFUL_MEMORY = 0.1  # with forgetting, those choices are at most this share of the 1 / forgetting remembered
FIXED_HORIZONS = 2.0  # sets how fast a Dirichlet on fixed atoms forgets
UNKNOWN_NOISE = 0.25  # of the size of the rewards: the noise that a prior without optimism allows for
SOLVERS: dict[str, type[DirichletSolver]] = {
    "published": IncrementSolver,
    "increment": IncrementSolver,
    "minka": MinkaSolver,
}


def bcql(
    env: Problem,
    num_atoms: int | None = None,
    support: tuple[float, float] | None = None,
    prior: Any = "uniform",
    prior_strength: float = 1.0,
    optimistic: bool = True,
    discount: float | None = None,
    solver: str | DirichletSolver | None = None,
    exploration: str | ExplorationRule | None = None,
    backup: str | Backup = "max",
    forgetting: float = 0.0,
) -> Agent:
    """Bayesian Categorical Q-learning: Dirichlet beliefs about returns, explored by VPI.

    By default the belief discounts stale targets, and its atoms follow the returns unless a `support` or a
    `prior` places them. With any `solver`, it is Algorithm C1 of Antonov and Dayan (2024) exactly.

    Args:
        env: The environment to build it for.
        num_atoms: Points that carry the distribution of returns: 51 by default. With a `solver` it is 13 for
            a bandit, down to 3 at long horizons, since each atom costs a count of prior.
        support: The lowest and highest atom, which fixes the atoms. Returns beyond them are clipped.
        prior: "uniform", "meta", "pooled-meta", or weights on even points across the support, of shape
            [atom] or [state, action, atom]. "meta" is each pair's `meta_prior`, and "pooled-meta" their mean.
        prior_strength: At least 1: the total initial concentration, or with a `solver` the smallest.
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        discount: The agent's own, in place of the environment's.
        solver: "published" (which is "increment"), "minka" or one from `numerics`, for the paper's update.
        exploration: A rule, or its name. By default "vpi:30", or "vpi" with a `solver`.
        backup: How the next state's actions combine: "max", "softmax", "mellowmax" or a `Backup`.
        forgetting: The share of its evidence that it loses at each step, for a world that changes. With
            k = (1 - forgetting)^age, n visits count as k * n, and VPI's default weight falls to
            1 / (1/30 + 10 * forgetting). With a `solver`, the concentration is prior + k * (itself - prior).

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("bcql", ju.make_env("chain"), solver="published", num_atoms=12)
    """
    spec, is_published = agent_spec(env, discount), solver is not None
    strength = check_number("prior_strength", prior_strength, *BOUNDS["prior_strength"])
    operator, lost = choose("backup", backup, BACKUPS), check_forgetting(forgetting)
    if num_atoms is None and not isinstance(prior, str):
        num_atoms = max((*check_numbers("prior", prior).shape[-1:], 2))
    elif num_atoms is None:
        num_atoms = default_num_atoms(sizing_spec(env, spec)) if is_published else DEFAULT_ATOMS
    bounds, probs = _prior_on_atoms(env, spec, num_atoms, support, prior, optimistic)
    belief: Belief
    if solver is not None:
        probs = array_module(probs).maximum(probs, PRIOR_FLOOR / probs.shape[-1])
        concentration = strength * probs / probs.min(-1, keepdims=True)
        update = choose("solver", solver, SOLVERS)
        belief = DirichletBelief(
            concentration, bounds, own_discount(spec), spec.spaces, update, operator, lost
        )
    else:
        is_vague = isinstance(prior, str) and prior == "uniform"
        fixed = None if is_vague and support is None else bounds
        values = _values(spec, fixed, None if is_vague else probs, strength, optimistic, operator, lost)
        if fixed is None:  # a standard normal shape
            probs = scipy.special.softmax(-(np.linspace(-REACH, REACH, probs.shape[-1]) ** 2) / 2)[None, None]
        rate = values.learning_rate if fixed is None else rescaled_rate(spec, FIXED_HORIZONS)
        belief = AdaptiveDirichletBelief(values, strength * probs, rate, fixed)
    default_rule = VPI(1.0 if is_published else _vpi_weight(lost))
    return BeliefAgent(belief, make_rule(default_rule if exploration is None else exploration, spec))


def _vpi_weight(lost: Forgetting) -> Any:
    return VPI_WEIGHT if lost is None else 1 / (1 / VPI_WEIGHT + lost / USEFUL_MEMORY)


def _prior_on_atoms(
    env: Problem, spec: Spec, num_atoms: int, support: Any, prior: Any, optimistic: bool
) -> tuple[Float[np.ndarray, " 2"], Float[np.ndarray, "#state #action atom"]]:
    """The support, and the prior's probabilities on evenly spaced atoms across it."""
    count = check_count("num_atoms", num_atoms, 2, MAX_ATOMS)
    bounds = check_support(default_support(spec, count, optimistic) if support is None else support)
    return bounds, prior_probabilities(env, spaced_atoms(bounds, count), prior)


def _values(
    spec: Spec, support: Any, probs: Any, strength: Any, optimistic: bool, backup: Backup, lost: Forgetting
) -> CentredBelief:
    """The default BCQL's belief about Q. It starts from the moments of `probs`, or else from a range."""
    low, high = spec.return_range() if support is None else support
    worst, best = spec.value_range() if support is None else support
    is_optimistic = check_flag("optimistic", optimistic)
    if probs is None:
        mean = best if is_optimistic else (worst + best) / 2
        std = (high - low) / math.sqrt(3 if is_optimistic else 12)  # a uniform value's distance from there
    else:
        mean, variance = moments(spaced_atoms(support, probs.shape[-1]), probs)
        std = variance**0.5
    size = spec.reward_scale() if support is None else (high - low) / horizon(spec)
    return centred_belief(
        spec,
        mean=mean,
        std=std,
        noise=0.0 if is_optimistic else largest(spec.reward_noise(), UNKNOWN_NOISE * size),
        strength=strength,
        value_range=(worst, best),
        learning_rate=centred_rate(spec),
        backup=backup,
        forgetting=lost,
    )


def bql(
    env: Problem,
    updating: str = "mixture",
    support: tuple[float, float] | None = None,
    prior: Any = "uniform",
    prior_variance: float | None = None,
    prior_shape: float = 2.86,
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule = "vpi",
    backup: str | Backup = "max",
    forgetting: float = 0.0,
) -> Agent:
    """Bayesian Q-learning: normal-gamma beliefs about Gaussian returns, explored by VPI.

    It is the agent of Dearden, Friedman and Russell (1998). The first predicted return has the mean and
    variance of `prior` on `support`.

    Args:
        env: The environment to build it for.
        updating: "mixture" for the closest normal-gamma to the mixture of posteriors, or "moment" to count
            the target's mean and variance as one observation, which grows sure much sooner.
        support: The range that places the prior. It clips nothing.
        prior: "uniform", "meta", "pooled-meta", or weights on even points across the support, of shape
            [atom] or [state, action, atom].
        prior_variance: The part of the prior's variance that is about Q: by default 90%, or half in episodes.
        prior_shape: The normal-gamma's initial shape, above 1. Near 1, Q's standard deviation is very large,
            which moves "ucb" far more than "vpi" or "thompson".
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "thompson" or "ucb:1.5".
        backup: How the next state's actions combine: "max", "softmax", "mellowmax" or a `Backup`.
        forgetting: The share of its evidence that it loses at each step, for a world that changes. With
            k = (1 - forgetting)^age, it is the normal-gamma proportional to belief^k * prior^(1 - k).

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("bql", ju.make_env("chain"), updating="moment")
    """
    spec = agent_spec(env, discount)
    check_name("updating", updating, UPDATES)
    # An optimistic prior has the tuned reach. From the middle, the prior must cover every return.
    reach = OPTIMISTIC_REACH if check_flag("optimistic", optimistic) else 1
    reach, share = (EPISODIC_REACH, EPISODIC_SHARE) if is_episodic(spec) else (reach, EPISTEMIC_SHARE)
    bounds = check_support(prior_range(spec, optimistic, reach) if support is None else support)
    mean, variance = prior_moments(env, bounds, prior)
    q_variance = (
        share * variance if prior_variance is None else check_number("prior_variance", prior_variance)
    )
    require(q_variance > 0, "prior_variance must be above 0; without it, the prior must have some variance")
    shape = check_number("prior_shape", prior_shape, low=MIN_SHAPE)
    noise = array_module(variance, q_variance).maximum(variance - q_variance, MIN_PRIOR_COUNT * q_variance)
    belief = NormalGammaBelief(
        NormalGamma(mean, noise / q_variance, shape, (shape - 1) * noise),
        own_discount(spec),
        spec.spaces,
        updating,
        choose("backup", backup, BACKUPS),
        check_forgetting(forgetting),
    )
    return BeliefAgent(belief, make_rule(exploration, spec))


def catql(
    env: Problem,
    num_atoms: int = 51,
    learning_rate: float | None = None,
    decay: float | None = None,
    support: tuple[float, float] | None = None,
    prior: Any = "uniform",
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule = "vpi",
    backup: str | Backup = "max",
) -> Agent:
    """Categorical Q-learning, at the rate learning_rate * n^-decay, explored by the return's VPI.

    It is a baseline of Antonov and Dayan (2024): p += rate * (projected target - p).

    Args:
        env: The environment to build it for.
        num_atoms: Points that carry the distribution of returns.
        learning_rate: From 0 to 1. Alone, it is constant. By default it decays at a pace set by the horizon.
        decay: A pair's n-th update has the rate learning_rate * n^-decay.
        support: The lowest and highest atom. By default it is wide enough to clip nothing.
        prior: "uniform", "meta", "pooled-meta", or weights on even points across the support, of shape
            [atom] or [state, action, atom].
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "thompson" or "ucb:1.5".
        backup: How the next state's actions combine: "max", "softmax", "mellowmax" or a `Backup`.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("catql", ju.make_env("chain"), learning_rate=0.1)
    """
    spec = agent_spec(env, discount)
    bounds, probs = _prior_on_atoms(env, spec, num_atoms, support, prior, optimistic)
    rate = rescaled_rate(spec, CATEGORICAL_HORIZONS)
    if is_episodic(spec):  # start from a half, lest one early ending leave a pair no spread to explore by
        rate = RescaledLinear(2 * rate.delay + 1, scale=0.5)
    belief = CategoricalBelief(
        probs,
        make_learning_rate(learning_rate, decay, rate),
        own_discount(spec),
        spec.spaces,
        bounds,
        backup=choose("backup", backup, BACKUPS),
    )
    return BeliefAgent(belief, make_rule(exploration, spec))


def qql(
    env: Problem,
    num_quantiles: int = 23,
    learning_rate: float | None = None,
    decay: float | None = None,
    support: tuple[float, float] | None = None,
    prior: Any = "uniform",
    optimistic: bool = True,
    discount: float | None = None,
    exploration: str | ExplorationRule = "vpi",
    backup: str | Backup = "max",
) -> Agent:
    """Quantile Q-learning, at the rate learning_rate * n^-decay, explored by the return's VPI.

    It is a baseline of Antonov and Dayan (2024). The quantile at level tau moves by
    rate * (tau - the share of targets below it).

    Args:
        env: The environment to build it for.
        num_quantiles: At most 1,000.
        learning_rate: In units of reward. Alone, it is constant. By default it follows the support's width
            and the horizon.
        decay: A pair's n-th update has the rate learning_rate * n^-decay.
        support: The range that places the prior. It clips nothing.
        prior: "uniform", "meta", "pooled-meta", or weights on even points across the support, of shape
            [atom] or [state, action, atom].
        optimistic: Whether an untried action starts at the highest possible value, or at the middle one.
        discount: The agent's own, in place of the environment's.
        exploration: A rule, or its name, such as "thompson" or "ucb:1.5".
        backup: How the next state's actions combine: "max", "softmax", "mellowmax" or a `Backup`.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("qql", ju.make_env("chain"), num_quantiles=11)
    """
    spec = agent_spec(env, discount)
    # Outer quantiles move slowly, so a wide prior lingers. A step wider than the prior ends all optimism.
    bounds = check_support(prior_range(spec, optimistic, reach=1 / 3) if support is None else support)
    width = bounds[1] - bounds[0]
    rate = RescaledLinear(rescaled_rate(spec, QUANTILE_HORIZONS).delay, scale=QUANTILE_STEP * width)
    belief = QuantileBelief(
        prior_quantiles(env, bounds, prior, check_count("num_quantiles", num_quantiles, 1, MAX_QUANTILES)),
        make_learning_rate(learning_rate, decay, rate, unit=width / 2),
        own_discount(spec),
        spec.spaces,
        backup=choose("backup", backup, BACKUPS),
    )
    return BeliefAgent(belief, make_rule(exploration, spec))
