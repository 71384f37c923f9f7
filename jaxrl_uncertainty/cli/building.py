"""Environments and agents from the words on a command line."""

import ast
import contextlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..agents import find_recipe, make_grid
from ..agents.presets import find_preset
from ..core import Agent, InputError, Problem
from ..core.errors import check_name, keyword_defaults
from ..envs import make_env


def build_env(name: str, settings: Sequence[str]) -> Problem:
    parameters: dict[str, Any] = {}
    for parameter, value in map(parse_setting, settings):
        if parameters.setdefault(parameter, value) != value:
            raise InputError(f"environment parameter {parameter} is set twice; run each value on its own")
    return make_env(name, **parameters)


def build_envs(names: Sequence[str], settings: Sequence[str]) -> dict[str, Problem]:
    """Labelled as typed. A setting goes to them all, or as ENV.NAME=VALUE to one."""
    own: dict[str, list[str]] = {name: [] for name in names}
    for setting in settings:
        owner, dot, _ = parse_setting(setting)[0].rpartition(".")
        if owner:
            check_name("environment in --env-param", owner, own)
        for name in [owner] if owner else own:
            own[name].append(setting.strip().removeprefix(owner + dot))
    return {name: build_env(name, given) for name, given in own.items()}


def build_agents(names: Sequence[str], settings: Sequence[str], env: Problem) -> dict[str, Agent]:
    choices = settings_by_agent(names, settings)
    agents = {
        label: agent for name in choices for label, agent in make_grid(name, env, **choices[name]).items()
    }
    announce_presets(choices, env)
    return agents


def announce_presets(given: Mapping[str, Collection[str]], env: Problem) -> None:
    """Print the settings that each agent takes from the environment, given those that the user set."""
    for name, parameters in given.items():
        _, preset = find_preset(name, env, parameters)
        used = [f"{key}={x}" for key, x in preset.items() if key not in parameters and x is not None]
        if used:
            print(f"{name} uses the preset of {env.name}: {', '.join(used)}")


def settings_by_agent(names: Sequence[str], settings: Sequence[str]) -> dict[str, dict[str, list]]:
    """Each setting goes to the agent that it names, or else to every agent that takes it."""
    recipes = {name: find_recipe(name) for name in names}
    choices: dict[str, dict[str, list]] = {name: {} for name in names}
    for key, value in map(parse_setting, settings):
        owner, _, parameter = key.rpartition(".")
        if owner:
            check_name("agent in --param", owner, names)
        takes = {name: keyword_defaults(recipes[name]) for name in ([owner] if owner else names)}
        check_name("agent parameter", parameter, {p: None for defaults in takes.values() for p in defaults})
        for name in takes:
            if parameter in takes[name]:
                choices[name].setdefault(parameter, []).append(value)
    return choices


def fixed_settings(names: Sequence[str], settings: Sequence[str], remedy: str) -> dict[str, dict[str, Any]]:
    """`settings_by_agent`, where a parameter may have only one value."""
    choices = settings_by_agent(names, settings)
    repeated = [key for given in choices.values() for key in given if len(given[key]) > 1]
    if repeated:
        raise InputError(f"{repeated[0]} is set twice; {remedy}")
    return {name: {key: values[0] for key, values in given.items()} for name, given in choices.items()}


def parse_setting(setting: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is a Python literal or else text."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not (key and equals and text):
        raise InputError(f"write a parameter as NAME=VALUE, not {setting!r}")
    owner, dot, name = key.rpartition(".")
    value = text
    with contextlib.suppress(ValueError, SyntaxError):
        value = ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text.lower(), text))
    return owner + dot + name.replace("-", "_"), value
