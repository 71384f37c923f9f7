"""The papers' own settings, which are the defaults on each paper's own environment.

An environment says which published task it is in its `presets` field. Its name plays no part.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any

from ..core import Problem
from ..core.interfaces import Wrapper

# Antonov and Dayan 2024.
TABLE_D1: dict[str, dict[str, Any]] = {
    "bcql": {"solver": "published", "num_atoms": 12, "prior_strength": 1.02},
    "bql": {"prior_variance": 6.45, "prior_shape": 1.51},
    "catql": {"num_atoms": 10, "learning_rate": 0.17},
    "qql": {"num_quantiles": 23, "learning_rate": 0.57},
}


def loop_settings(name: str, env: Any) -> dict[str, Any]:
    """Table D1, with the paper's prior and support: [-5, 15] at the default mode offset."""
    # If leaving the left loop does not end the episode, each pair's own prior favours leaving for ever.
    prior = "meta" if env.terminal_reset else "pooled-meta"
    return {"support": env.spec.final_rewards, "prior": prior, **TABLE_D1[name]}


def chain_settings(env: Any) -> dict[str, Any]:
    return {"solver": "published", "num_atoms": 12, "support": env.spec.return_range()}


def published_settings(name: str, env: Any) -> dict[str, Any]:
    """Fox's and van Hasselt's learning rate, and on van Hasselt's grid his start from 0."""
    shared = {"decay": 0.8, "initial_value": 0.0 if env.presets == "noisy-grid" else None}
    # These tasks are noisy and easy to explore, so the backups can be softer than is safe elsewhere.
    own: dict[str, dict[str, Any]] = {
        "eql": {"form": "moments"},
        "q": {"exploration": "epsilon-decay"},
        "double-q": {"exploration": "epsilon-decay"},
        "soft-q": {"exploration": "epsilon-decay", "cooling": 0.25},
        "uql": {"exploration": "epsilon-decay", "multiplier": 0.125, "initial_std": env.spec.reward_scale()},
    }
    return shared | own.get(name, {})


PRESETS: dict[tuple[str, str], Callable[[Any], dict[str, Any]]] = {
    ("bcql", "bimodal-chain"): chain_settings,
    **{(agent, "modified-loop"): functools.partial(loop_settings, agent) for agent in TABLE_D1},
    **{
        (agent, task): functools.partial(published_settings, agent)
        for agent in ("eql", "q", "double-q", "soft-q", "uql")
        for task in ("fox-grid", "noisy-grid", "maximization-bias")
    },
}


def find_preset(name: str, env: Problem, given: Collection[str] = ()) -> tuple[Problem, dict[str, Any]]:
    """The environment to build this agent for, and the settings that it presets, which may be none.

    A sample's presets are its family's, since a prior over MDPs cannot come from one of them. A learning
    rate among the settings that are `given` is constant, so it displaces the preset's decay.
    """
    inner: Any = env
    while isinstance(inner, Wrapper):
        inner = inner.hidden
    preset = PRESETS.get((name, getattr(inner, "presets", "")))
    if preset is None:
        return env, {}
    family = getattr(inner, "family", None)
    settings = preset(inner if family is None else family)
    if "learning_rate" in given:
        settings.pop("decay", None)
    return env if family is None else family, settings
