"""Which agents run in which environments, from the forms that `sweep` takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..agents import make_agent
from ..core import Agent, Environment, InputError, Problem
from ..core.errors import check_name
from ..core.interfaces import check_env
from ..loops.rollout import check_fit
from .uniform import UniformActions, uniform_states

Agents = Agent | Mapping[str, Agent] | Sequence[str]


class Entry(NamedTuple):
    env: Problem
    agents: dict[str, Agent]


def label_environments(envs: Mapping[str, Problem] | Sequence[Problem]) -> dict[str, Problem]:
    """Those in a list are labelled by their names."""
    for env in envs.values() if isinstance(envs, Mapping) else envs:
        check_env(env)
    labelled = dict(envs) if isinstance(envs, Mapping) else {env.name: env for env in envs}
    if len(labelled) < len(envs):
        raise InputError("two environments have the same name; give a dict from labels to environments")
    if not labelled or not all(isinstance(label, str) for label in labelled):
        raise InputError("env must map one or more text labels to environments")
    return labelled


def agents_for_each(agents: Any, labels: Sequence[str]) -> list[Agents]:
    """A mapping has each environment's own, unless it labels single agents, and not by the environments."""
    if not isinstance(agents, Mapping):
        return [agents] * len(labels)
    if set(agents) != set(labels) and all(isinstance(x, Agent) for x in agents.values()):
        return [agents] * len(labels)
    for label in agents:
        check_name("environment label in agents", label, labels)
    if missing := [label for label in labels if label not in agents]:
        raise InputError(f"agents has none for the environment {missing[0]!r}")
    return [agents[label] for label in labels]


def enter(agents: Any, env: Problem, sampling: str, has_samples: bool) -> Entry:
    """Labelled agents that fit `env`, and both as `sampling` needs them."""
    if isinstance(agents, str):
        agents = [agents]
    if isinstance(agents, list | tuple):
        if not all(isinstance(name, str) for name in agents):
            raise InputError("a list of agents holds their names; give built ones as a dict from labels")
        agents = {name: make_agent(name, env) for name in agents}
    labelled = dict(agents) if isinstance(agents, Mapping) else {"agent": agents}
    if not labelled or not all(isinstance(label, str) for label in labelled):
        raise InputError("agents must map one or more text labels to agents")
    for label, agent in labelled.items():
        check_fit(repr(label), agent, env)
    if has_samples and isinstance(env, Environment):
        raise InputError(f"env_samples needs a distribution over environments; {env.name} is a single one")
    check_name("sampling", sampling, ["online", "uniform"])
    if sampling == "online":
        return Entry(env, labelled)
    return Entry(uniform_states(env), {label: UniformActions(agent) for label, agent in labelled.items()})
