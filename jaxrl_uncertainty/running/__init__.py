"""Running agents in environments."""

from .replaying import replay
from .rollout import rollout
from .setup import setup
from .sweep import sweep

__all__ = ["replay", "rollout", "setup", "sweep"]
