"""Running agents in environments."""

from .merging import load_results
from .replaying import replay
from .rollout import rollout
from .setup import setup
from .sweep import sweep
from .trained import TrainedAgent, load_agent

__all__ = ["TrainedAgent", "load_agent", "load_results", "replay", "rollout", "setup", "sweep"]
