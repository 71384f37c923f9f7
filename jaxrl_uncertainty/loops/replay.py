"""Recorded experience passed through a belief, as pure functions."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int

from ..agents import BeliefAgent
from ..backend.keys import seed_key, subkeys
from ..core import ActionValues, Belief, InputError, Transition
from .rollout import check_seed


def replay(
    belief: Belief | BeliefAgent, transitions: Transition, seed: Int[ArrayLike, ""] = 0
) -> tuple[Any, ActionValues]:
    """A belief's final state after `transitions`, and its action values just before each one.

    The transitions have a first axis of steps, as from `rollout`, and so have the values. It is one
    `lax.scan`, and works under `jit` and `vmap`.

    >>> from jaxrl_uncertainty import make_agent, make_env, rollout
    >>> env = make_env("bimodal-chain")
    >>> agent = make_agent("bcql", env)
    >>> state, values = replay(agent, rollout(agent, env, seed=0, steps=4)[1])
    >>> values.mean.shape
    (4, 1)
    """
    return _replay(belief_of(belief), transitions, check_seed(seed))


def belief_of(agent: Any) -> Belief:
    belief = getattr(agent, "belief", agent)
    if not isinstance(belief, Belief):
        raise InputError(
            f"{type(agent).__name__} holds no belief to replay through; choose an agent such as bcql"
        )
    return belief


def first_state(belief: Belief, seed: Int[ArrayLike, ""]) -> Any:
    return belief.init(subkeys(seed_key(seed), 2)[0])


def learn(belief: Belief, seed: Int[ArrayLike, ""], state: Any, time: Array, transition: Transition) -> Any:
    """One update, whose draws depend on seed and time alone."""
    return belief.update(jax.random.fold_in(subkeys(seed_key(seed), 2)[1], time), state, transition)


@eqx.filter_jit
def _replay(belief: Belief, transitions: Transition, seed: Array) -> tuple[Any, ActionValues]:
    def step(state: Any, timed: tuple[Array, Transition]) -> tuple[Any, ActionValues]:
        time, transition = timed
        return learn(belief, seed, state, time, transition), belief.predict(state, transition.observation)

    return jax.lax.scan(step, first_state(belief, seed), (jnp.arange(len(transitions.reward)), transitions))
