"""Running agents in environments."""

from .rollout import rollout
from .setup import setup
from .sweep import sweep

__all__ = ["rollout", "setup", "sweep"]
