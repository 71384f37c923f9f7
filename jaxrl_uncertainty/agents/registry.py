"""Agents by name."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..core import Agent, Belief, InputError, Problem
from ..core.errors import check_name, check_parameters
from ..core.interfaces import check_env
from ..core.plugins import check_call, is_reference, load_reference
from ..core.spaces import check_tabular
from ..exploration import VPI
from .belief_agent import BeliefAgent
from .clipping import check_own_support
from .deep import NETWORK_AGENTS
from .distributional import bcql, bql, catql, qql
from .estimators import double_q, eql, q, soft_q, uql
from .learners import delta, kalman
from .planners import dyna_bcql, psrl, ucbvi
from .presets import find_preset

AGENTS: dict[str, Callable[..., Agent]] = {
    "bcql": bcql,
    "bql": bql,
    "catql": catql,
    "qql": qql,
    "eql": eql,
    "q": q,
    "double-q": double_q,
    "soft-q": soft_q,
    "uql": uql,
    "psrl": psrl,
    "ucbvi": ucbvi,
    "dyna-bcql": dyna_bcql,
    "kalman": kalman,
    "delta": delta,
    **NETWORK_AGENTS,
}


def find_recipe(name: str) -> Callable[..., Agent | Belief]:
    """The function of an environment and settings that builds this agent: ours, or a user's module:name."""
    if is_reference(name):
        recipe = load_reference(name)
        check_call(name, recipe, "env")
        return recipe
    check_name("agent", name, AGENTS)
    return AGENTS[name]


def make_agent(name: str, env: Problem, **parameters: Any) -> Agent:
    """A named agent for `env`.

    `help(ju.agents.bcql)` and `jaxrl-uncertainty list bcql` explain an agent's settings.

    Args:
        name: bcql, bql, catql, qql, eql, q, double-q, soft-q, uql, dyna-bcql, psrl, ucbvi, kalman, delta,
            dqn, c51, qr-dqn, boot-dqn or deep-eql. Or your own recipe as module:name; if that returns a
            belief, VPI explores it.
        env: On a paper's own environment, that paper's settings are the defaults.
        **parameters: The recipe's settings. Continuous ones may be traced.

    Returns:
        The agent, which holds no state: `init` makes that.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("bql", ju.make_env("chain"), exploration="thompson")
    >>> agent.exploration
    Thompson()
    """
    recipe = find_recipe(name)
    check_parameters(name, recipe, parameters)
    check_env(env)
    if name in AGENTS and name not in NETWORK_AGENTS:
        check_tabular(name, env.spaces, env.name)
    built_for, preset = find_preset(name, env, parameters)
    built = recipe(built_for, **(preset | parameters))
    agent = BeliefAgent(built, VPI()) if isinstance(built, Belief) else built
    if not isinstance(agent, Agent):
        raise InputError(f"{name} must return an Agent or a Belief, not {type(agent).__name__}")
    if parameters.get("support") is not None:
        check_own_support(agent, env, parameters.get("discount"))
    return agent


def make_grid(name: str, env: Problem, **choices: Sequence[Any]) -> dict[str, Agent]:
    """One agent for each combination of parameters, labelled by those that vary, ready for `sweep`.

    Args:
        name, env: As for `make_agent`.
        **choices: For each parameter, a list of the values to try.

    Returns:
        The agents, by label.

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
