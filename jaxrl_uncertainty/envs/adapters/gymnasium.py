"""MDPs from Gymnasium environments that publish their transition table."""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float

from ...core import InputError
from ..arrays import sparse_mdp
from ..tabular import TabularMDP

# Any other wrapper may change what a step returns, which the table would not show.
PASSIVE_WRAPPERS = {
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}
TRIAL_RESETS = 1000


def from_gymnasium(
    env: Any, discount: float = 0.95, start: int | Float[ArrayLike, " state"] | None = None
) -> TabularMDP:
    """The MDP in `env.unwrapped.P`, with every outcome's own reward, and the environment's time limit.

    `P[state][action]` lists (probability, next state, reward, terminated). Unless `start` is given,
    episodes start as `initial_state_distrib` says, or else in the state that `reset` always returns.

    >>> import gymnasium
    >>> from_gymnasium(gymnasium.make("Taxi-v4"), discount=0.9).spaces
    Spaces(num_states=500, num_actions=6)
    """
    if not hasattr(env, "unwrapped"):
        raise InputError(f"env must be what gymnasium.make returns, not {type(env).__name__}")
    base = env.unwrapped
    name = base.spec.id if base.spec else type(base).__name__
    if not hasattr(base, "P"):
        raise InputError(f"{name} has no transition table P, so it cannot be read as a tabular MDP")
    if getattr(base, "fickle_passenger", False):
        raise InputError(f"{name}'s fickle_passenger acts outside its transition table; turn it off")
    time_limits = []
    while env is not base:
        if type(env).__name__ not in PASSIVE_WRAPPERS:
            raise InputError(f"the wrapper {type(env).__name__} is not part of {name}'s table; remove it")
        if type(env).__name__ == "TimeLimit":
            time_limits.append(env._max_episode_steps)  # `spec` lacks it when the wrapper is added by hand
        env = env.env
    state, action, probability, next_state, reward, terminated = _outcomes(name, base).T
    return sparse_mdp(
        state,
        action,
        next_state,
        reward,
        probability,
        terminated=terminated,
        discount=discount,
        start=_start(name, base) if start is None else start,
        time_limit=min(time_limits, default=None),
        name=name,
    )


def _outcomes(name: str, env: Any) -> Float[np.ndarray, "row 6"]:
    try:
        pairs = np.ndindex(env.observation_space.n, env.action_space.n)
        return np.array([(s, a, p, to, r, end) for s, a in pairs for p, to, r, end in env.P[s][a]], float)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} needs Discrete spaces from 0, and P[state][action] must list "
            "(probability, next state, reward, terminated) for every pair"
        ) from error


def _start(name: str, env: Any) -> Any:
    if hasattr(env, "initial_state_distrib"):
        return env.initial_state_distrib
    seen = {int(env.reset(seed=seed)[0]) for seed in range(TRIAL_RESETS)}
    if len(seen) > 1:
        raise InputError(f"{name} starts at random but has no initial_state_distrib; give start")
    return seen.pop()
