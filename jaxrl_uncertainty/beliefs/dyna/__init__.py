"""Dyna-BCQL's belief, and the memory that it is rebuilt from."""

from .belief import DynaBelief, DynaPrior

__all__ = ["DynaBelief", "DynaPrior"]
