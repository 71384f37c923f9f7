"""Recipes for the agents of Antonov and Dayan (2024)."""

from typing import Any

from ..backups import BACKUPS, Backup
from ..beliefs import CategoricalBelief, DirichletBelief, NormalGammaBelief, QuantileBelief
from ..beliefs.normal_gamma import UPDATES
from ..core import Agent, ExplorationRule, PowerDecay, Problem
from ..core.errors import check_count, check_flag, check_name, check_number, check_support, require
from ..core.tracing import array_module
from ..numerics.dirichlet import DirichletSolver, IncrementSolver, MinkaSolver
from ..numerics.normal_gamma import MIN_SHAPE, NormalGamma
from .belief_agent import BeliefAgent
from .defaults import (
    agent_spec,
    choose,
    default_num_atoms,
    default_support,
    own_discount,
    prior_range,
    sizing_spec,
)
from .parts import make_learning_rate, make_rule
from .priors import prior_moments, prior_probabilities, prior_quantiles, spaced_atoms

MAX_ATOMS = 10_000
PRIOR_FLOOR = 0.05  # of a uniform atom's probability; without it an empty atom makes the prior infinite
MAX_QUANTILES = 1000  # an update compares every pair
MIN_PRIOR_COUNT = 0.01  # BQL's, where the variance of Q alone exceeds the prior's variance
OPTIMISTIC_REACH = 0.398  # of BQL's prior, in ranges of returns, as tuned for docs/leaderboard.md
EPISTEMIC_SHARE = 0.9  # of the variance of BQL's prior: the part that is uncertainty about Q
SOLVERS: dict[str, type[DirichletSolver]] = {"increment": IncrementSolver, "minka": MinkaSolver}


def bcql(
    env: Problem,
    num_atoms: int | None = None,
    support: tuple[float, float] | None = None,
    prior: Any = "uniform",
    prior_strength: float = 1.0,
    optimistic: bool = True,
    discount: float | None = None,
    solver: str | DirichletSolver = "increment",
    exploration: str | ExplorationRule = "vpi",
    backup: str | Backup = "max",
) -> Agent:
    """Bayesian Categorical Q-learning: Dirichlet beliefs about returns, explored by VPI."""
    spec = agent_spec(env, discount)
    count = (
        default_num_atoms(sizing_spec(env, spec))
        if num_atoms is None
        else check_count("num_atoms", num_atoms, 2, MAX_ATOMS)
    )
    bounds = check_support(default_support(spec, count, optimistic) if support is None else support)
    atoms = spaced_atoms(bounds, count)
    probs = array_module(prior).maximum(prior_probabilities(env, atoms, prior), PRIOR_FLOOR / len(atoms))
    concentration = (
        check_number("prior_strength", prior_strength, low=1) * probs / probs.min(-1, keepdims=True)
    )
    belief = DirichletBelief(
        concentration,
        bounds,
        own_discount(spec),
        spec.spaces,
        choose("solver", solver, SOLVERS),
        choose("backup", backup, BACKUPS),
    )
    return BeliefAgent(belief, make_rule(exploration, spec))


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
) -> Agent:
    """Bayesian Q-learning: normal-gamma beliefs about Gaussian returns, explored by VPI.

    The first predicted return has the mean and variance of `prior` on `support`. Of that variance,
    `prior_variance` is uncertainty about Q, by default 90%. The support limits nothing afterwards.
    """
    spec = agent_spec(env, discount)
    check_name("updating", updating, UPDATES)
    # An optimistic prior has the tuned reach. From the middle, the prior must cover every return.
    reach = OPTIMISTIC_REACH if check_flag("optimistic", optimistic) else 1
    bounds = check_support(prior_range(spec, optimistic, reach) if support is None else support)
    mean, variance = prior_moments(env, bounds, prior)
    q_variance = (
        EPISTEMIC_SHARE * variance
        if prior_variance is None
        else check_number("prior_variance", prior_variance)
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

    A rate that is given is constant unless `decay` is given too. By default it is 1, with decay 0.5.
    """
    spec = agent_spec(env, discount)
    count = check_count("num_atoms", num_atoms, 2, MAX_ATOMS)
    bounds = check_support(default_support(spec, count, optimistic) if support is None else support)
    belief = CategoricalBelief(
        prior_probabilities(env, spaced_atoms(bounds, count), prior),
        make_learning_rate(*_rate_and_decay(learning_rate, decay, default_rate=1.0)),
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

    The rate is in the units of the rewards. One that is given is constant unless `decay` is given too.
    By default it is half the support's width, with decay 0.5. The support only places the prior.
    """
    spec = agent_spec(env, discount)
    # Outer quantiles move slowly, so a wide prior lingers. A step wider than the prior ends all optimism.
    bounds = check_support(prior_range(spec, optimistic, reach=1 / 3) if support is None else support)
    rate, decay = _rate_and_decay(learning_rate, decay, default_rate=(bounds[1] - bounds[0]) / 2)
    belief = QuantileBelief(
        prior_quantiles(env, bounds, prior, check_count("num_quantiles", num_quantiles, 1, MAX_QUANTILES)),
        PowerDecay(check_number("learning_rate", rate, low=0), check_number("decay", decay, 0, 1)),
        own_discount(spec),
        spec.spaces,
        backup=choose("backup", backup, BACKUPS),
    )
    return BeliefAgent(belief, make_rule(exploration, spec))


def _rate_and_decay(rate: float | None, decay: float | None, default_rate: float) -> tuple[float, float]:
    """The paper's rates are constant, so a given one is too. The default decays, so values settle."""
    if rate is None:
        return default_rate, 0.5 if decay is None else decay
    return rate, 0.0 if decay is None else decay
