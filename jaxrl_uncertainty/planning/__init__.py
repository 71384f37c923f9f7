"""Solving an MDP whose tables are known, or learned."""

from .distributional import meta_prior, return_distributions
from .exact import Solution, solve
from .learned import BernsteinBonus, ModelRule, Planner, PosteriorSample

__all__ = [
    "BernsteinBonus",
    "ModelRule",
    "Planner",
    "PosteriorSample",
    "Solution",
    "meta_prior",
    "return_distributions",
    "solve",
]
