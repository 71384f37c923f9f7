"""Decision problems."""

from .adapters.gymnasium import from_gymnasium
from .adapters.gymnax import from_gymnax
from .arrays import sparse_mdp, tabular_mdp
from .binary import binary_actions
from .builtin.deep_sea import deep_sea_solved_at
from .changing import ChangingMDP, changing_mdp
from .declared import DeclaredEnvironment
from .features import with_features
from .grids import grid_world
from .priors import MDPPrior
from .registry import ENVIRONMENTS, make_env
from .sampling import sample_env
from .tabular import TabularMDP

__all__ = [
    "ENVIRONMENTS",
    "ChangingMDP",
    "DeclaredEnvironment",
    "MDPPrior",
    "TabularMDP",
    "binary_actions",
    "changing_mdp",
    "deep_sea_solved_at",
    "from_gymnasium",
    "from_gymnax",
    "grid_world",
    "make_env",
    "sample_env",
    "sparse_mdp",
    "tabular_mdp",
    "with_features",
]
