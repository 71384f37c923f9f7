"""The environment that a seed meets."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import ArrayLike, Int

from ..backend.keys import seed_key, subkeys
from ..core import Environment, EnvironmentDistribution, Problem
from .priors import MDPPrior


@eqx.filter_jit
def _sample(distribution: EnvironmentDistribution, seeds: Int[ArrayLike, " run"]) -> Environment:
    # A run leaves its first subkey for this, so the sample is independent of its other draws.
    return jax.vmap(lambda seed: distribution.sample(subkeys(seed_key(seed), 1)[0]))(seeds)


def sample_env(env: Problem, seed: Int[ArrayLike, "*run"]) -> Environment:
    """The environment that `sweep` gives to `seed`. A list of seeds gives samples along a first axis.

    A single MDP is returned as it is.

    >>> from jaxrl_uncertainty import make_env
    >>> sample_env(make_env("modified-loop"), [3, 4]).reward_mean.shape
    (2, 9, 2, 2)
    """
    if isinstance(env, Environment):
        return env
    seeds = seed if isinstance(seed, jax.Array) else np.asarray(seed, np.uint32)
    samples: Any = _sample(env, seeds.reshape(-1))
    if isinstance(env, MDPPrior) and not isinstance(samples.discount, jax.core.Tracer):
        env.check_samples(samples)
    return samples if seeds.ndim else jax.tree.map(lambda leaf: leaf[0], samples)
