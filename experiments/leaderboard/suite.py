"""The environments, and the agents that compete on them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents.defaults import prior_range
from jaxrl_uncertainty.agents.presets import find_preset

from ..common import tabular_agents

STEPS = 10_000
ENTRANTS = [name for name in tabular_agents() if name not in ("kalman", "delta")]  # those model people
PLANNERS = ["psrl", "ucbvi", "dyna-bcql"]
SUITE: dict[str, tuple[str, dict[str, Any]]] = {
    "chain": ("chain", {}),
    "loop": ("loop", {}),
    "flag-maze": ("flag-maze", {}),
    "river-swim": ("river-swim", {}),
    "six-arms": ("six-arms", {}),
    "deep-sea": ("deep-sea", {"size": 14}),
    "stochastic deep-sea": ("deep-sea", {"size": 14, "stochastic": True}),
    "random-mdp": ("random-mdp", {}),
    "modified-loop": ("modified-loop", {}),
    "fox-grid": ("fox-grid", {}),
    "noisy-grid": ("noisy-grid", {}),
    "maximization-bias": ("maximization-bias", {}),
}
CHEAP_DYNA: dict[str, Any] = {"num_atoms": 2}  # its choices read a mean and a spread, which two atoms hold

Setting = dict[str, float]
# Settings that were tuned for regret on the suite alone, and make poor defaults.
CHALLENGERS: dict[str, Setting] = {
    "qql, tuned": {"reach": 0.0901, "step": 0.536, "decay": 0.5},
    "eql, tuned": {"learning_rate": 1.0, "decay": 0.5, "multiplier": 0.68},
    "double-q, tuned": {"learning_rate": 1.0, "decay": 0.789, "epsilon": 0.408},
    "uql, tuned": {"learning_rate": 1.0, "decay": 0.692, "epsilon": 0.205, "multiplier": 2.06},
    "catql, unsettled": {"learning_rate": 1.0, "decay": 0.152},
}


def make_suite(labels: Iterable[str] = SUITE) -> dict[str, Any]:
    return {label: ju.make_env(SUITE[label][0], **SUITE[label][1]) for label in labels}


def build(name: str, env: Any, setting: Setting) -> ju.Agent:
    """The agent with this setting, or with its paper's on that paper's own environment.

    One setting must suit every scale of reward, so `reach` and `step` are shares of the range of returns.
    """
    if find_preset(name, env)[1]:
        return ju.make_agent(name, env)
    parameters: dict[str, Any] = dict(setting)
    if name == "dyna-bcql":
        parameters |= CHEAP_DYNA
    if "reach" in parameters:
        parameters["support"] = prior_range(env.spec, True, parameters.pop("reach"))
    if "step" in parameters:
        parameters["learning_rate"] = parameters.pop("step") * np.ptp(env.spec.return_range())
    if "epsilon" in parameters:
        parameters["exploration"] = f"epsilon-decay:{parameters.pop('epsilon')}"
    return ju.make_agent(name, env, **parameters)


def entrant(label: str, env: Any) -> ju.Agent:
    """An agent with its defaults, or a challenger."""
    return build(label.partition(",")[0], env, CHALLENGERS.get(label, {}))


def play(
    make_agents: Callable[[Any], Mapping[str, ju.Agent]],
    envs: Mapping[str, Any],
    seeds: int | range,
    steps: int,
    **options: Any,
) -> xr.Dataset:
    """One sweep over all the environments, each with the agents that are made for it."""
    agents = {label: make_agents(env) for label, env in envs.items()}
    return ju.sweep(agents, envs, seeds, steps, progress=True, **{"record_every": steps, **options})
