"""Decision problems."""

from .arrays import sparse_mdp, tabular_mdp
from .gymnasium import from_gymnasium
from .registry import ENVIRONMENTS, make_env
from .sampling import sample_env
from .tabular import TabularMDP

__all__ = [
    "ENVIRONMENTS",
    "TabularMDP",
    "from_gymnasium",
    "make_env",
    "sample_env",
    "sparse_mdp",
    "tabular_mdp",
]
