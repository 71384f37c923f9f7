"""Plain functions of one unbatched input. Each works under `jit` and `vmap`, and keeps its dtype."""

from .choice import random_argmax
from .dirichlet import IncrementSolver, MinkaSolver, dirichlet_mixture_update
from .projection import project_categorical
from .softmax import mellowmax, unbiased_inverse_temperature
from .special import inverse_digamma
from .vpi import gaussian_vpi

__all__ = [
    "IncrementSolver",
    "MinkaSolver",
    "dirichlet_mixture_update",
    "gaussian_vpi",
    "inverse_digamma",
    "mellowmax",
    "project_categorical",
    "random_argmax",
    "unbiased_inverse_temperature",
]
