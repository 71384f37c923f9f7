"""The papers' own settings."""

import functools
from collections.abc import Callable
from typing import Any

from ..core import Problem


def loop_settings(env: Any, **settings: Any) -> dict[str, Any]:
    """The paper's support and prior on the modified loop: [-5, 15] at the default mode offset."""
    # Pooled, since each pair's own meta-prior favours leaving the left loop, and agents never finish it.
    return {"support": env.spec.final_rewards, "prior": "pooled-meta", **settings}


def published_settings(name: str, env: Problem) -> dict[str, Any]:
    """Fox's and van Hasselt's learning rate, and on van Hasselt's grid his start from 0."""
    shared = {"decay": 0.8, "initial_value": 0.0 if env.name == "noisy-grid" else None}
    # These tasks are noisy and easy to explore, so the backups can be softer than is safe elsewhere.
    own: dict[str, dict[str, Any]] = {
        "q": {"exploration": "epsilon-decay"},
        "double-q": {"exploration": "epsilon-decay"},
        "soft-q": {"exploration": "epsilon-decay", "cooling": 0.25},
        "uql": {"exploration": "epsilon-decay", "multiplier": 0.125, "initial_std": env.spec.reward_scale()},
    }
    return shared | own.get(name, {})


# A paper's own settings are the defaults on that paper's environment.
PRESETS: dict[tuple[str, str], Callable[[Any], dict[str, Any]]] = {
    ("bcql", "bimodal-chain"): lambda env: {"num_atoms": 12, "support": env.spec.return_range()},
    ("bcql", "modified-loop"): lambda env: loop_settings(env, num_atoms=12, prior_strength=1.02),
    ("bql", "modified-loop"): lambda env: loop_settings(env, prior_variance=6.45, prior_shape=1.51),
    ("catql", "modified-loop"): lambda env: loop_settings(env, num_atoms=10, learning_rate=0.17),
    ("qql", "modified-loop"): lambda env: loop_settings(env, num_quantiles=23, learning_rate=0.57),
    **{
        (agent, env): functools.partial(published_settings, agent)
        for agent in ("eql", "q", "double-q", "soft-q", "uql")
        for env in ("fox-grid", "fox-grid (binary)", "noisy-grid", "maximization-bias")
    },
}
