"""How a bootstrapping belief values the state that it lands in."""

from .operators import BACKUPS, Backup, FollowVPI, Max, Mellowmax, Mixture, Softmax
from .temperatures import (
    ConstantTemperature,
    Evidence,
    LinearTemperature,
    MatchedTemperature,
    Temperature,
    UnbiasedTemperature,
)

__all__ = [
    "BACKUPS",
    "Backup",
    "ConstantTemperature",
    "Evidence",
    "FollowVPI",
    "LinearTemperature",
    "MatchedTemperature",
    "Max",
    "Mellowmax",
    "Mixture",
    "Softmax",
    "Temperature",
    "UnbiasedTemperature",
]
