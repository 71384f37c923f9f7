"""How agents act on what they believe."""

from .risk import CVaR
from .rules import UCB, VPI, Boltzmann, EpsilonGreedy, Greedy, Thompson

__all__ = ["UCB", "VPI", "Boltzmann", "CVaR", "EpsilonGreedy", "Greedy", "Thompson"]
