"""A user's own agent and MDP, quick to compile, for tests that also run them in other processes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

import jaxrl_uncertainty as ju

ENV = ju.tabular_mdp([[[0.5, 0.5], [0.1, 0.9]]] * 2, [[0, 1], [2, 0]], reward_std=1.0, time_limit=7)


class Memory(NamedTuple):
    trace: jax.Array


class Learner(ju.Agent):
    """Acts on a trace of its rewards, so that a wrong state changes all that follows."""

    rate: float = 0.1
    spaces = ENV.spaces

    def init(self, key):
        return Memory(jnp.zeros(()))

    def act(self, key, state, observation):
        return (state.trace > jax.random.uniform(key)).astype(jnp.int32)

    def update(self, key, state, transition):
        return Memory(state.trace + self.rate * (transition.reward - state.trace))

    def diagnostics(self, state):
        return state


def recipe(env):
    return Learner()


def sweep(out=None, **changes):
    arguments = {"agents": {"slow": Learner(0.1), "fast": Learner(0.5)}, "env": ENV, "seeds": 25, "steps": 90}
    recording = {"record_every": 40, "diagnostics": True, "final_state": True}
    return ju.sweep(**arguments | recording | changes, out=out, devices=jax.local_devices()[:1])
