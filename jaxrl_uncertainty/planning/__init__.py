"""Solving an MDP whose tables are known."""

from .distributional import meta_prior, return_distributions
from .exact import Solution, solve

__all__ = ["Solution", "meta_prior", "return_distributions", "solve"]
