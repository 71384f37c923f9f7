"""Agents that learn a model and plan in it: PSRL and UCBVI."""

from .planner import Planner
from .rules import BernsteinBonus, ModelRule, PosteriorSample

__all__ = ["BernsteinBonus", "ModelRule", "Planner", "PosteriorSample"]
