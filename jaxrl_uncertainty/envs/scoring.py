"""The exact tables behind an environment, which score its runs."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from .changing import ChangingMDP
from .features import FeatureEnv
from .tabular import TabularMDP


def underlying_mdp(env: Any) -> TabularMDP | None:
    """The MDP, if there is one, whose state is the `state` field of this environment's own."""
    env = _without_features(env)
    mdp = env.stages if isinstance(env, ChangingMDP) else env
    return mdp if isinstance(mdp, TabularMDP) else None


def optimal_return(env: Any) -> Float[ArrayLike, ""] | None:
    """The best expected sum of an episode's rewards, if the environment declares it."""
    return getattr(_without_features(env), "optimal_return", None)


def rows_in_force(
    env: Any, env_state: Any, table: Shaped[ArrayLike, "row ..."]
) -> Shaped[Array, "state ..."]:
    """Of a table over the states of `underlying_mdp`, the rows that the agent's states now stand for."""
    env, table = _without_features(env), jnp.asarray(table)
    if not isinstance(env, ChangingMDP):
        return table
    size = env.spaces.num_states
    return table.reshape(-1, size, *table.shape[1:])[env_state.state // size]


def _without_features(env: Any) -> Any:
    return env.hidden if isinstance(env, FeatureEnv) else env
