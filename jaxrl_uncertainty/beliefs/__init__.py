"""What agents know, and how they learn."""

from .categorical import CategoricalBelief
from .dirichlet import DirichletBelief
from .double import DoubleBelief
from .dyna.belief import DynaBelief, DynaPrior
from .ensemble import EnsembleBelief
from .moments import MomentBelief
from .normal_gamma import NormalGammaBelief
from .quantile import QuantileBelief
from .scalar import ScalarBelief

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
