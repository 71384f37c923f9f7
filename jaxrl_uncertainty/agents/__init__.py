"""Named recipes and their defaults."""

from .belief_agent import BeliefAgent
from .clipping import ClippingWarning
from .registry import AGENTS, find_recipe, make_agent, make_grid

__all__ = ["AGENTS", "BeliefAgent", "ClippingWarning", "find_recipe", "make_agent", "make_grid"]
