"""Agents by name."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..core import Agent, InputError, Problem
from ..core.errors import check_name, check_parameters
from ..core.interfaces import check_env
from .antonov_dayan import bcql, bql, catql, loop_settings, qql

AGENTS: dict[str, Callable[..., Agent]] = {
    "bcql": bcql,
    "bql": bql,
    "catql": catql,
    "qql": qql,
}

# A paper's own settings are the defaults on that paper's environment.
PRESETS: dict[tuple[str, str], Callable[[Any], dict[str, Any]]] = {
    ("bcql", "modified-loop"): lambda env: loop_settings(env, num_atoms=12, prior_strength=1.02),
    ("bql", "modified-loop"): lambda env: loop_settings(env, prior_variance=6.45),
    ("catql", "modified-loop"): lambda env: loop_settings(env, num_atoms=10, learning_rate=0.17),
    ("qql", "modified-loop"): lambda env: loop_settings(env, num_quantiles=23, learning_rate=0.57),
}


def make_agent(name: str, env: Problem, **parameters: Any) -> Agent:
    """A named agent for `env`. `jaxrl-uncertainty list` shows names and parameters."""
    check_name("agent", name, AGENTS)
    check_parameters(name, AGENTS[name], parameters)
    check_env(env)
    preset = PRESETS.get((name, env.name))
    return AGENTS[name](env, **((preset(env) if preset else {}) | parameters))


def make_grid(name: str, env: Problem, **choices: Sequence[Any]) -> dict[str, Agent]:
    """One agent for each combination of parameters, labelled by those that vary, ready for `sweep`.

    >>> from jaxrl_uncertainty import make_env
    >>> list(make_grid("bcql", make_env("bimodal-chain"), num_atoms=[12], prior_strength=[1, 2]))
    ['bcql prior_strength=1', 'bcql prior_strength=2']
    """
    for parameter, values in choices.items():
        if isinstance(values, str) or not hasattr(values, "__iter__") or not len(values):
            raise InputError(f"{parameter} must be a list of one or more values to try, not {values!r}")
    agents = {}
    for combination in itertools.product(*choices.values()):
        parameters = dict(zip(choices, combination, strict=True))
        label = " ".join([name, *(f"{k}={v}" for k, v in parameters.items() if len(choices[k]) > 1)])
        agents[label] = make_agent(name, env, **parameters)
    return agents
