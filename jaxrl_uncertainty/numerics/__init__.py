"""Plain functions of one unbatched input. Each works under `jit`, `vmap` and `grad`, and keeps its dtype."""

from .choice import random_argmax
from .dirichlet import IncrementSolver, MinkaSolver, dirichlet_mixture_update
from .normal_gamma import NormalGamma, normal_gamma_mixture_update
from .projection import project_categorical
from .quantiles import wasserstein
from .softmax import mellowmax, unbiased_inverse_temperature
from .special import inverse_digamma
from .student_t import student_t_vpi
from .vpi import gaussian_vpi

__all__ = [
    "IncrementSolver",
    "MinkaSolver",
    "NormalGamma",
    "dirichlet_mixture_update",
    "gaussian_vpi",
    "inverse_digamma",
    "mellowmax",
    "normal_gamma_mixture_update",
    "project_categorical",
    "random_argmax",
    "student_t_vpi",
    "unbiased_inverse_temperature",
    "wasserstein",
]
