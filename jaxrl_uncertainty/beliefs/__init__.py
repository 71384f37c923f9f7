"""What agents know, and how they learn."""

from .dirichlet import DirichletBelief
from .distributional import CategoricalBelief, QuantileBelief
from .dyna.belief import DynaBelief, DynaPrior
from .ensemble import EnsembleBelief
from .moments import MomentBelief
from .normal_gamma import NormalGammaBelief
from .scalar import DoubleBelief, ScalarBelief

__all__ = [
    "CategoricalBelief",
    "DirichletBelief",
    "DoubleBelief",
    "DynaBelief",
    "DynaPrior",
    "EnsembleBelief",
    "MomentBelief",
    "NormalGammaBelief",
    "QuantileBelief",
    "ScalarBelief",
]
