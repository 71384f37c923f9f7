"""Named recipes and their defaults."""

from .belief_agent import BeliefAgent
from .registry import AGENTS, make_agent, make_grid

__all__ = ["AGENTS", "BeliefAgent", "make_agent", "make_grid"]
