"""Dyna-BCQL's belief, and the memory that it is rebuilt from."""

from .belief import DynaBelief
from .state import DynaPrior

__all__ = ["DynaBelief", "DynaPrior"]
