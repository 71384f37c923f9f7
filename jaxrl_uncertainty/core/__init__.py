"""The types that every other part speaks in."""

from .errors import InputError
from .interfaces import (
    Action,
    Agent,
    Belief,
    Environment,
    EnvironmentDistribution,
    ExplorationRule,
    Feedback,
    Observation,
    Problem,
    Transition,
)
from .keys import seed_key, subkeys
from .schedules import LinearDecay, PowerDecay, Schedule
from .spec import AnySpaces, Spaces, Spec, VectorSpaces
from .values import ActionValues, Discrete, Gaussian, StudentT

__all__ = [
    "Action",
    "ActionValues",
    "Agent",
    "AnySpaces",
    "Belief",
    "Discrete",
    "Environment",
    "EnvironmentDistribution",
    "ExplorationRule",
    "Feedback",
    "Gaussian",
    "InputError",
    "LinearDecay",
    "Observation",
    "PowerDecay",
    "Problem",
    "Schedule",
    "Spaces",
    "Spec",
    "StudentT",
    "Transition",
    "VectorSpaces",
    "seed_key",
    "subkeys",
]
