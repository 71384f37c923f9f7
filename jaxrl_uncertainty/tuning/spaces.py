"""What to search for an agent: a default space, or a user's, checked."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..agents import find_recipe, make_agent
from ..agents.bounds import BOUNDS
from ..beliefs import DirichletBelief
from ..core import InputError, Problem
from ..core.errors import check_count, check_name, keyword_defaults
from .search import Range, Space

LEVELS = 6  # values tried of a range of whole numbers. Most set a shape, and each shape is a compilation.


def default_space(name: str, env: Problem, fixed: Mapping[str, Any]) -> dict[str, Range]:
    """For Antonov and Dayan's agents, the parameters of their appendix D.1, on the scale of the prior."""
    atoms, rates = Range(10, 50), Range(0.01, BOUNDS["learning_rate"][1], log=True)
    agent: Any = make_agent(name, env, **fixed)
    if name == "bcql":
        space = {"num_atoms": atoms, "prior_strength": Range(BOUNDS["prior_strength"][0], 10, log=True)}
        if not isinstance(agent.belief, DirichletBelief):  # the default's choices do not depend on its atoms
            del space["num_atoms"]
        elif getattr(env, "presets", "") != "modified-loop":  # off the paper's task, few atoms often do best
            space["num_atoms"] = Range(3, 50)
    elif name == "bql":
        prior = agent.belief.prior
        variance = float(np.mean(prior.rate / (prior.shape - 1) * (1 + 1 / prior.count)))
        space = {"prior_variance": Range(variance / 250, variance * 0.9)}
    elif name == "catql":
        space = {"num_atoms": atoms, "learning_rate": rates}
    elif name == "qql":
        width = float(np.ptp(agent.belief.prior)) or 1.0
        space = {"num_quantiles": atoms, "learning_rate": Range(width / 2000, width / 5, log=True)}
    elif {"learning_rate", "decay"} <= keyword_defaults(find_recipe(name)).keys():
        space = {"learning_rate": rates, "decay": Range(*BOUNDS["decay"])}
    else:
        raise InputError(f"{name} has no default search space; name the parameters to search")
    return {parameter: values for parameter, values in space.items() if parameter not in fixed}


def check_space(name: str, env: Problem, space: Any, fixed: Mapping[str, Any]) -> Space:
    """The space with lists for its whole numbers, once the agent has accepted each end and each choice."""
    if not isinstance(space, Mapping) or not space:
        raise InputError(f"there is nothing to search for {name}; map a parameter to a Range or a list")
    recipe, checked = find_recipe(name), {}
    for parameter, values in space.items():
        check_name(f"{name} parameter", parameter, keyword_defaults(recipe))
        if parameter in fixed:
            raise InputError(f"{parameter} is both fixed and searched")
        checked[parameter] = _check_values(parameter, values, _is_whole(recipe, parameter))
    ends = {p: [v.low, v.high] if isinstance(v, Range) else v for p, v in checked.items()}
    for index in range(max(map(len, ends.values()))):
        make_agent(name, env, **fixed, **{p: values[index % len(values)] for p, values in ends.items()})
    return checked


def _check_values(parameter: str, values: Any, whole: bool) -> Range | list:
    if isinstance(values, Range) and whole:
        low, high = (check_count(parameter, end, low=0) for end in (values.low, values.high))
        if high - low < LEVELS:
            return list(range(low, high + 1))
        return np.unique(np.geomspace(low + 1, high + 1, LEVELS).round().astype(int) - 1).tolist()
    if isinstance(values, Range):
        return values
    if not isinstance(values, list | range | np.ndarray) or not len(values):
        raise InputError(f"search {parameter} over a Range(low, high) or a list of values, not {values!r}")
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _is_whole(recipe: Callable, name: str) -> bool:
    parameter = inspect.signature(recipe).parameters[name]
    if parameter.annotation is parameter.empty:
        return isinstance(parameter.default, int)
    types = set(re.findall(r"\w+", str(parameter.annotation)))
    return "int" in types and "float" not in types
