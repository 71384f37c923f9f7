"""The environment that a seed meets."""

from typing import Any

import equinox as eqx
import jax
from jaxtyping import ArrayLike, Int

from ..backend.keys import seed_key
from ..core import Environment, EnvironmentDistribution, Problem
from ..core.draws import check_seeds, run_keys
from ..core.tracing import is_traced
from .priors import MDPPrior


@eqx.filter_jit
def _sample(distribution: EnvironmentDistribution, seeds: Int[ArrayLike, " run"]) -> Environment:
    return jax.vmap(lambda seed: distribution.sample(run_keys(seed_key(seed)).sample))(seeds)


def sample_env(env: Problem, seed: Int[ArrayLike, "*run"]) -> Environment:
    """The environment that `sweep` gives to `seed`. A list of seeds gives samples along a first axis.

    A single MDP is returned as it is.

    Args:
        env: One environment, or a distribution over them.
        seed: One, or a list.

    Returns:
        The sample, or a batch of them.

    >>> from jaxrl_uncertainty import make_env
    >>> sample_env(make_env("modified-loop"), [3, 4]).reward_mean.shape
    (2, 9, 2, 2)
    """
    if isinstance(env, Environment):
        return env
    seeds = check_seeds(seed)
    samples: Any = _sample(env, seeds.reshape(-1))
    if isinstance(env, MDPPrior) and not is_traced(samples.discount):
        env.check_samples(samples)
    return samples if seeds.ndim else jax.tree.map(lambda leaf: leaf[0], samples)
