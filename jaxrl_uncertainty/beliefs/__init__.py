"""What agents know, and how they learn."""

from .dirichlet import DirichletBelief

__all__ = ["DirichletBelief"]
