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
from .schedules import LinearDecay, PowerDecay, Schedule
from .spaces import AnySpaces, Spaces, VectorSpaces
from .spec import Spec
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
]
