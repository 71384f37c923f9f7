"""Solving an MDP whose tables are known."""

from .distributions import meta_prior, return_distributions
from .optimal import Solution, solve

__all__ = ["Solution", "meta_prior", "return_distributions", "solve"]
