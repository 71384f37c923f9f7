"""Environments by name."""

from collections.abc import Callable
from typing import Any

from ..core import Problem
from ..core.errors import check_name, check_parameters
from .antonov_dayan import ModifiedLoop, bimodal_chain
from .fox import fox_grid, maximization_bias, noisy_grid

ENVIRONMENTS: dict[str, Callable[..., Problem]] = {
    "modified-loop": ModifiedLoop,
    "bimodal-chain": bimodal_chain,
    "fox-grid": fox_grid,
    "noisy-grid": noisy_grid,
    "maximization-bias": maximization_bias,
}


def make_env(name: str, **parameters: Any) -> Problem:
    """One MDP, or a distribution over MDPs. `jaxrl-uncertainty list` shows names and parameters.

    >>> make_env("modified-loop", discount=0.9).spaces
    Spaces(num_states=9, num_actions=2)
    """
    check_name("environment", name, ENVIRONMENTS)
    check_parameters(name, ENVIRONMENTS[name], parameters)
    return ENVIRONMENTS[name](**parameters)
