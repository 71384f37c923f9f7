"""What agents know, and how they learn."""

from .dirichlet import DirichletBelief
from .distributional import CategoricalBelief, QuantileBelief
from .normal_gamma import NormalGammaBelief

__all__ = ["CategoricalBelief", "DirichletBelief", "NormalGammaBelief", "QuantileBelief"]
