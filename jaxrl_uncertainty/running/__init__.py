"""Running agents in environments."""

from .merging import load_results
from .replaying import replay
from .rollout import rollout
from .setup import setup
from .sweep import sweep

__all__ = ["load_results", "replay", "rollout", "setup", "sweep"]
