"""Environments by name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core import Problem
from ..core.errors import check_name, check_parameters
from ..core.plugins import is_reference, load_part
from .adapters.gymnax import from_gymnax
from .adapters.sources import load_file, load_gymnasium
from .builtin.bimodal import ModifiedLoop, bimodal_chain
from .builtin.deep_sea import DeepSea
from .builtin.hard_exploration import chain, flag_maze, loop, river_swim, six_arms
from .builtin.overestimation import fox_grid, maximization_bias, noisy_grid
from .builtin.random_mdp import RandomMDP
from .builtin.reversal import reversal_bandit

ENVIRONMENTS: dict[str, Callable[..., Problem]] = {
    "modified-loop": ModifiedLoop,
    "bimodal-chain": bimodal_chain,
    "fox-grid": fox_grid,
    "noisy-grid": noisy_grid,
    "maximization-bias": maximization_bias,
    "chain": chain,
    "loop": loop,
    "flag-maze": flag_maze,
    "river-swim": river_swim,
    "six-arms": six_arms,
    "deep-sea": DeepSea,
    "random-mdp": RandomMDP,
    "reversal-bandit": reversal_bandit,
}


def make_env(name: str | Path, /, **parameters: Any) -> Problem:
    """One MDP, or a distribution over MDPs. `jaxrl-uncertainty list` shows names and parameters.

    The name may also be gym:ID, gymnax:ID, the path of a .npz file or of a map, or a user's own module:name.

    Args:
        name: As above.
        **parameters: The environment's settings, such as `discount`. They override those in a .npz file.
            For gym:ID, all but `discount` and `start` go to `gymnasium.make`.

    Returns:
        An `Environment` or an `EnvironmentDistribution`.

    >>> make_env("modified-loop", discount=0.9).spaces
    Spaces(num_states=9, num_actions=2)
    """
    name = str(name)
    if name.startswith("gym:"):
        return load_gymnasium(name.removeprefix("gym:"), **parameters)
    if name.startswith("gymnax:"):
        return from_gymnax(name.removeprefix("gymnax:"), **parameters)
    if is_reference(name):
        return load_part(name, Problem, **parameters)
    if name not in ENVIRONMENTS and (Path(name).suffix or Path(name).is_file()):
        return load_file(Path(name), **parameters)
    check_name("environment", name, ENVIRONMENTS)
    check_parameters(name, ENVIRONMENTS[name], parameters)
    return ENVIRONMENTS[name](**parameters)
