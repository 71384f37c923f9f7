"""The environments, and each agent's one setting for all of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents.registry import PRESETS

STEPS = 10_000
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
LARGE = 40  # states, above which planning is slow and an environment gets fewer seeds

Setting = dict[str, float]
# What `tune` found. An empty setting means that the agent's defaults are the tuned ones.
SETTINGS: dict[str, Setting] = {
    "dyna-bcql": {},
    "psrl": {},
    "ucbvi": {},
    "bql": {"reach": 0.466, "prior_shape": 2.9},
    "catql": {"learning_rate": 1.0, "decay": 0.152},
    "qql": {"reach": 0.147, "step": 0.848, "decay": 0.102},
    "bcql": {"prior_strength": 1.25},
    "eql": {"learning_rate": 1.0, "decay": 0.12, "multiplier": 1.11},
    "q": {"learning_rate": 0.917, "decay": 0.256, "epsilon_decay": 1.48},
    "double-q": {"learning_rate": 0.876, "decay": 0.97, "epsilon_decay": 0.924},
    "soft-q": {"learning_rate": 0.891, "decay": 0.148, "epsilon_decay": 2.5, "cooling": 51.1},
    "uql": {"learning_rate": 0.733, "decay": 0.244, "epsilon_decay": 3.92, "multiplier": 2.1},
}


def make_suite(labels: Iterable[str] = SUITE) -> dict[str, Any]:
    return {label: ju.make_env(SUITE[label][0], **SUITE[label][1]) for label in labels}


def build(name: str, env: Any, setting: Mapping[str, float]) -> ju.Agent:
    """The agent with this setting, or with its paper's on that paper's own environment.

    One setting must suit every scale of reward, so `reach` and `step` are shares of the range of values.
    """
    if (name, env.name) in PRESETS:
        return ju.make_agent(name, env)
    parameters: dict[str, Any] = dict(setting)
    worst, best = env.spec.value_range()
    if "reach" in parameters:
        parameters["support"] = best + parameters.pop("reach") * (best - worst) * np.array([-1, 1])
    if "step" in parameters:
        parameters["learning_rate"] = parameters.pop("step") * (best - worst)
    if "epsilon_decay" in parameters:
        parameters["exploration"] = ju.EpsilonGreedy(ju.PowerDecay(1.0, parameters.pop("epsilon_decay")))
    return ju.make_agent(name, env, **parameters)


def play(agents: Mapping[str, ju.Agent], env: Any, seeds: range, steps: int, fewer: int) -> xr.Dataset:
    """Each agent's runs. A large environment gets one in `fewer` of the seeds."""
    used = seeds[::fewer] if env.spaces.num_states > LARGE else seeds
    return ju.sweep(agents, env, used, steps, record_every=steps)
