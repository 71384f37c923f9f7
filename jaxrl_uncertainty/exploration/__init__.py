"""How agents act on what they believe."""

from .rules import VPI

__all__ = ["VPI"]
