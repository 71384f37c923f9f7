"""A belief for a log, from the recipes that build agents for environments."""

from collections.abc import Callable, Mapping
from typing import Any

from ..agents import AGENTS, make_agent
from ..core import Belief, InputError, Spec
from ..core.errors import keyword_defaults
from ..envs import DeclaredEnvironment
from ..loops.replay import belief_of

# Defaults for a log, in the recipes that take them. Nobody explores in a replay, so optimism is only bias.
# Nor is the noise known, so the belief about it starts as weak as the paper's.
EITHER_PASS = {"optimistic": False, "prior_shape": 1.51}
# With no level left to learn, a belief can afford the atoms to draw a distribution.
SECOND_PASS = {"num_atoms": 21}


def is_default(agent: Any, parameters: Mapping[str, Any]) -> bool:
    """Whether the library chooses all but the belief's sizes, and so may recentre and rescale it."""
    return isinstance(agent, str) and agent in AGENTS and all(name.startswith("num_") for name in parameters)


def make_belief(
    agent: str | Callable[..., Any], spec: Spec, parameters: Mapping[str, Any], second_pass: bool = False
) -> Belief:
    env = DeclaredEnvironment(spec, "a log")
    if callable(agent):
        return belief_of(agent(env, **parameters))
    if not isinstance(agent, str):
        raise InputError(f"agent must be a name or a function of an environment, not {type(agent).__name__}")
    takes = keyword_defaults(AGENTS[agent]) if agent in AGENTS else {}
    defaults = EITHER_PASS | (SECOND_PASS if second_pass else {})
    settings = {name: value for name, value in defaults.items() if name in takes} | dict(parameters)
    return belief_of(make_agent(agent, env, **settings))
