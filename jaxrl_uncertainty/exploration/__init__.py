"""How agents act on what they believe."""

from .choice import ChoiceRule
from .risk import CVaR
from .rules import UCB, VPI, Boltzmann, EpsilonGreedy, Greedy, Thompson

__all__ = ["UCB", "VPI", "Boltzmann", "CVaR", "ChoiceRule", "EpsilonGreedy", "Greedy", "Thompson"]
