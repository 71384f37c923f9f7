"""Decision problems."""

from .registry import ENVIRONMENTS, make_env
from .sampling import sample_env
from .tabular import TabularMDP, tabular_mdp

__all__ = ["ENVIRONMENTS", "TabularMDP", "make_env", "sample_env", "tabular_mdp"]
