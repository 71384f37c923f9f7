"""How a bootstrapping belief values the state that it lands in."""

from .operators import BACKUPS, Backup, Max, Mellowmax, Mixture, Softmax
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
    "LinearTemperature",
    "MatchedTemperature",
    "Max",
    "Mellowmax",
    "Mixture",
    "Softmax",
    "Temperature",
    "UnbiasedTemperature",
]
