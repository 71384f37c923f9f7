"""What agents know, and how they learn."""

from .adaptive import AdaptiveDirichletBelief
from .categorical import CategoricalBelief
from .centred import CentredBelief
from .delta import DeltaBelief
from .dirichlet import DirichletBelief
from .double import DoubleBelief
from .dyna.belief import DynaBelief, DynaPrior
from .ensemble import EnsembleBelief
from .kalman import KalmanBelief
from .last_choice import WithLastChoice
from .moments import MomentBelief
from .normal_gamma import NormalGammaBelief
from .quantile import QuantileBelief
from .scalar import ScalarBelief

__all__ = [
    "AdaptiveDirichletBelief",
    "CategoricalBelief",
    "CentredBelief",
    "DeltaBelief",
    "DirichletBelief",
    "DoubleBelief",
    "DynaBelief",
    "DynaPrior",
    "EnsembleBelief",
    "KalmanBelief",
    "MomentBelief",
    "NormalGammaBelief",
    "QuantileBelief",
    "ScalarBelief",
    "WithLastChoice",
]
