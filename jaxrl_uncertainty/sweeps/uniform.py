"""Learning from uniformly drawn states and actions, which takes exploration out of a comparison."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ..core import (
    Action,
    Agent,
    EnvironmentDistribution,
    InputError,
    Observation,
    Problem,
    Spaces,
    Transition,
)
from ..core.interfaces import Wrapper
from ..envs import TabularMDP
from ..envs.features import FeatureEnv
from ..numerics.choice import random_argmax


class UniformActions(Agent):
    """Learns as `learner` does, but takes every available action with the same probability."""

    learner: Agent

    @property
    def spaces(self) -> Spaces:
        return self.learner.spaces

    @property
    def small_steps(self) -> bool:  # type: ignore[override]
        return self.learner.small_steps

    @property
    def num_envs(self) -> int:
        return self.learner.num_envs

    def init(self, key: PRNGKeyArray) -> Any:
        return self.learner.init(key)

    def act(self, key: PRNGKeyArray, state: Any, observation: Observation) -> Action:
        available = self.spaces.available_in(observation)
        return random_argmax(key, jnp.ones(self.spaces.num_actions) if available is None else available)

    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        return self.learner.update(key, state, transition)

    def diagnostics(self, state: Any) -> Any:
        return self.learner.diagnostics(state)


def uniform_states(env: Problem) -> Problem:
    """`env` cut off after every step, and restarted in any state."""
    if isinstance(env, EnvironmentDistribution):
        return _UniformStates(env)
    if isinstance(env, FeatureEnv):
        return eqx.tree_at(lambda env: env.hidden, env, uniform_states(env.hidden))
    if not isinstance(env, TabularMDP):
        raise InputError(f"uniform sampling needs a table of states that stays fixed, which {env.name} lacks")
    states = np.arange(env.spaces.num_states, dtype=np.int32)
    return eqx.tree_at(
        lambda mdp: (mdp.start_states, mdp.start_cumulative, mdp.time_limit),
        env,
        (states, (states + 1) / len(states), np.array(1, np.int32)),
        is_leaf=lambda node: node is None,
    )


class _UniformStates(Wrapper, EnvironmentDistribution):
    def sample(self, key: PRNGKeyArray) -> Any:
        return uniform_states(self.hidden.sample(key))
