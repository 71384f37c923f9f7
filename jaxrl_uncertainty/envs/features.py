"""A tabular environment seen through a vector of features for each state."""

from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..backend.batching import read
from ..core import (
    Action,
    Environment,
    EnvironmentDistribution,
    Feedback,
    InputError,
    Observation,
    Problem,
    VectorSpaces,
)
from ..core.errors import check_numbers
from ..core.interfaces import Wrapper, check_env

Features = Float[ArrayLike, "state *feature"] | None  # None stands for one-hot vectors


class _Featured(Wrapper):
    features: Features

    @property
    def spaces(self) -> VectorSpaces:
        states, actions = self.hidden.spaces
        return VectorSpaces((states,) if self.features is None else np.shape(self.features)[1:], actions)


class FeatureEnv(_Featured, Environment):
    def reset(self, key: PRNGKeyArray) -> tuple[Any, Observation]:
        state, index = self.hidden.reset(key)
        return state, self.observe(index)

    def restart(self, key: PRNGKeyArray, state: Any) -> tuple[Any, Observation]:
        state, index = self.hidden.restart(key, state)
        return state, self.observe(index)

    def step(self, key: PRNGKeyArray, state: Any, action: Action) -> tuple[Any, Feedback]:
        state, feedback = self.hidden.step(key, state, action)
        return state, feedback._replace(observation=self.observe(feedback.observation))

    def observe(self, index: Observation) -> Observation:
        if self.features is None:
            return jax.nn.one_hot(index, self.hidden.spaces.num_states)
        return read(self.features, index)


class FeatureDistribution(_Featured, EnvironmentDistribution):
    def sample(self, key: PRNGKeyArray) -> FeatureEnv:
        return FeatureEnv(self.hidden.sample(key), self.features)


def with_features(env: Problem, features: Features = None) -> Problem:
    """A tabular `env` whose agents see `features[state]`, or a one-hot vector. Regret stays exact.

    Args:
        env: A tabular environment, or a distribution over them, with no unavailable actions.
        features: An array for each state.

    Returns:
        The same problem with vector observations, for the network agents.

    >>> from jaxrl_uncertainty import make_env
    >>> with_features(make_env("bimodal-chain"), [[0, 1], [1, 0], [1, 1]]).spaces
    VectorSpaces(observation_shape=(2,), num_actions=1)
    """
    check_env(env)
    if isinstance(env.spaces, VectorSpaces):
        raise InputError(f"{env.name} has vector observations already")
    if env.spaces.available is not None:
        raise InputError(f"{env.name} has unavailable actions, which an agent cannot tell from features")
    if features is not None:
        features = check_numbers("features", features)
        shape, states = np.shape(features), env.spaces.num_states
        if len(shape) < 2 or shape[0] != states or 0 in shape:
            raise InputError(f"features must hold a vector for each of {states} states, not shape {shape}")
    return FeatureEnv(env, features) if isinstance(env, Environment) else FeatureDistribution(env, features)
