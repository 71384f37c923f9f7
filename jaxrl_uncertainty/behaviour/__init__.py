"""Beliefs fitted to logged experience."""

from .fitted import Fit, fit

__all__ = ["Fit", "fit"]
