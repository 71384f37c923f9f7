"""What agents know, and how they learn."""

from .adaptive import AdaptiveDirichletBelief
from .categorical import CategoricalBelief
from .centred import CentredBelief
from .dirichlet import DirichletBelief
from .double import DoubleBelief
from .dyna.belief import DynaBelief, DynaPrior
from .ensemble import EnsembleBelief
from .moments import MomentBelief
from .normal_gamma import NormalGammaBelief
from .quantile import QuantileBelief
from .scalar import ScalarBelief

__all__ = [
    "AdaptiveDirichletBelief",
    "CategoricalBelief",
    "CentredBelief",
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
