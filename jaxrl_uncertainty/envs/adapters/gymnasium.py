"""MDPs from Gymnasium environments that publish their transition table."""

import math
from collections.abc import Mapping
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
TRIAL_STEPS = 5000
START_TOLERANCE = 5.0  # standard errors between a state's share of the trial resets and its declared chance


def from_gymnasium(
    env: Any, discount: float = 0.95, start: int | Float[ArrayLike, " state"] | None = None
) -> TabularMDP:
    """The MDP in `env.unwrapped.P`, with every outcome's own reward, and the environment's time limit.

    `P[state][action]` lists (probability, next state, reward, terminated). An action that it lacks is
    unavailable. An environment whose `step` may do something else than its table says is refused: Taxi with
    `fickle_passenger`, a wrapper that may change rewards, observations or actions, a subclass that overrides
    `step`, or a class of yours that leaves its table in 5,000 random steps. Both spaces must be Discrete.

    Args:
        env: What `gymnasium.make` returns. If its class is not Gymnasium's own, it is reset and stepped.
        discount: From 0 to 1.
        start: A state, or the probability of each. By default, `initial_state_distrib` if `reset` follows
            that, or else the state that `reset` always returns.

    Returns:
        The MDP, as `sparse_mdp` builds it.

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
    mdp = sparse_mdp(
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
    _check_step(name, base, mdp)
    return mdp


def _outcomes(name: str, env: Any) -> Float[np.ndarray, "row 6"]:
    def entry(table: Any, index: int) -> Any:
        return (
            table.get(index, ()) if isinstance(table, Mapping) else table[index] if index < len(table) else ()
        )

    try:
        rows = [
            (s, a, p, to, reward, ends)
            for s, a in np.ndindex(env.observation_space.n, env.action_space.n)
            for p, to, reward, ends in list(entry(entry(env.P, s), a)) or [(0, s, -np.inf, True)]
        ]
        if env.observation_space.start or env.action_space.start:
            raise ValueError("a space does not start from 0")
        return np.array(rows, float)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} needs Discrete spaces from 0, and P[state][action] must list "
            "(probability, next state, reward, terminated)"
        ) from error


def _definitions(env: Any, method: str) -> list[Any]:
    """Each definition of a method, from the one in force down to `gymnasium.Env`'s, which is left out."""
    return [vars(owner)[method] for owner in (env, *type(env).__mro__) if method in vars(owner)][:-1]


def _is_built_in(env: Any, method: str) -> bool:
    return str(getattr(getattr(env, method), "__module__", "")).startswith("gymnasium.")


def _check_step(name: str, env: Any, mdp: TabularMDP) -> None:
    """Refuse a `step` that overrides another, or that does on a random walk what the table rules out."""
    if len(_definitions(env, "step")) > 1:
        raise InputError(f"{name} overrides step, which its table P does not show; change P instead")
    if _is_built_in(env, "step"):
        return
    rng, available, (state, _) = np.random.default_rng(0), mdp.available, env.reset(seed=0)
    for _ in range(TRIAL_STEPS):
        action = int(rng.choice(np.flatnonzero(available[state])))
        reached, reward, ended, truncated, _ = env.step(action)
        if not any(
            p > 0 and to == reached and bool(ends) == bool(ended) and math.isclose(paid, reward, rel_tol=1e-6)
            for p, to, paid, ends in env.P[state][action]
        ):
            raise InputError(
                f"{name}'s step led from state {state} by action {action} to state {reached} with "
                f"reward {reward} and terminated={ended}, which its table P does not list"
            )
        state = env.reset()[0] if ended or truncated else reached


def _start(name: str, env: Any) -> Any:
    declared = getattr(env, "initial_state_distrib", None)
    if declared is not None and _is_built_in(env, "reset"):
        return declared
    seen = [int(env.reset(seed=seed)[0]) for seed in range(TRIAL_RESETS)]
    if declared is not None:
        expected = TRIAL_RESETS * np.asarray(declared)
        counts = np.bincount(seen, minlength=len(expected))
        if (np.abs(counts - expected) <= START_TOLERANCE * (np.sqrt(expected) + (expected > 0))).all():
            return declared
    if len(set(seen)) > 1:
        raise InputError(f"{name} starts at random, by no initial_state_distrib that it declares; give start")
    return seen[0]
