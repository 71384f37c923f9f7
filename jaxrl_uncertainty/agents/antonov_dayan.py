"""Recipes for the agents of Antonov and Dayan (2024)."""

from typing import Any

import numpy as np

from ..backups import BACKUPS, Backup
from ..beliefs import DirichletBelief
from ..core import Agent, ExplorationRule, InputError, Problem
from ..core.errors import check_count, check_name, check_number, check_numbers, check_support
from ..numerics.dirichlet import DirichletSolver, IncrementSolver, MinkaSolver
from ..planning import meta_prior
from .belief_agent import BeliefAgent
from .defaults import agent_spec, choose
from .parts import make_rule

MAX_ATOMS = 10_000
PRIOR_FLOOR = 0.05  # of a uniform atom's probability; without it an empty atom makes the prior infinite
SOLVERS: dict[str, type[DirichletSolver]] = {"increment": IncrementSolver, "minka": MinkaSolver}


def bcql(
    env: Problem,
    num_atoms: int = 51,
    support: tuple[float, float] | None = None,
    prior: Any = "uniform",
    prior_strength: float = 1.0,
    discount: float | None = None,
    solver: str | DirichletSolver = "increment",
    exploration: str | ExplorationRule = "vpi",
    backup: str | Backup = "max",
) -> Agent:
    """Bayesian Categorical Q-learning: Dirichlet beliefs about returns, explored by VPI."""
    spec = agent_spec(env, discount)
    bounds = check_support(spec.return_range() if support is None else support)
    atoms = np.linspace(bounds[0], bounds[1], check_count("num_atoms", num_atoms, 2, MAX_ATOMS))
    probs = np.maximum(prior_probabilities(env, atoms, prior), PRIOR_FLOOR / len(atoms))
    concentration = (
        check_number("prior_strength", prior_strength, low=1) * probs / probs.min(-1, keepdims=True)
    )
    belief = DirichletBelief(
        concentration,
        bounds,
        np.asarray(spec.discount),
        spec.spaces,
        choose("solver", solver, SOLVERS),
        choose("backup", backup, BACKUPS),
    )
    return BeliefAgent(belief, make_rule(exploration, spec))


def loop_settings(env: Any, **settings: Any) -> dict[str, Any]:
    """The paper's support and prior on the modified loop: [-5, 15] at the default mode offset."""
    # Pooled, since each pair's own meta-prior favours leaving the left loop, and agents never finish it.
    return {"support": env.spec.final_rewards, "prior": "pooled-meta", **settings}


def prior_probabilities(env: Problem, atoms: np.ndarray, prior: Any) -> np.ndarray:
    """Return probabilities, shaped [state or 1, action or 1, atom], from a name or from weights."""
    if isinstance(prior, str):
        check_name("prior", prior, ["uniform", "meta", "pooled-meta"])
        if prior == "uniform":
            return np.full((1, 1, len(atoms)), 1 / len(atoms))
        per_pair = meta_prior(env, atoms)
        return per_pair if prior == "meta" else per_pair.mean((0, 1), keepdims=True)
    weights = check_numbers("prior", prior, low=0)
    shapes = [atoms.shape, (*env.spaces, len(atoms))]
    if weights.shape not in shapes or not weights.any(-1).all():
        raise InputError(f"prior must hold weights, not all zero, of shape {shapes[0]} or {shapes[1]}")
    return np.array(weights / weights.sum(-1, keepdims=True), ndmin=3)
