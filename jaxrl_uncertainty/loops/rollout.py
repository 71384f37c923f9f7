"""One run of one agent, as pure functions."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from ..backend.keys import seed_key, subkeys
from ..core import Agent, Environment, InputError, Observation, Problem, Transition
from ..core.errors import check_count
from ..core.interfaces import check_env
from ..core.spaces import check_spaces
from ..envs import sample_env

MAX_STEPS = 2**31 - 1
MAX_SEED = 2**32 - 1


class Run(NamedTuple):
    key: PRNGKeyArray
    time: Int[Array, ""]
    agent_state: Any
    env_state: Any
    observation: Observation


def start(agent: Agent, env: Environment, key: PRNGKeyArray) -> Run:
    _, stream_key, agent_key, env_key = subkeys(key, 4)  # the first is for sampling the environment
    return Run(stream_key, jnp.int32(0), agent.init(agent_key), *env.reset(env_key))


def step(agent: Agent, env: Environment, run: Run) -> tuple[Run, Transition]:
    """Act, learn, and start a new episode if this one is over. The draws depend on key and time alone."""
    act_key, env_key, update_key, reset_key = subkeys(jax.random.fold_in(run.key, run.time), 4)
    action = agent.act(act_key, run.agent_state, run.observation)
    env_state, feedback = env.step(env_key, run.env_state, action)
    transition = Transition(run.observation, action, *feedback)
    agent_state = agent.update(update_key, run.agent_state, transition)
    position = jax.tree.map(
        lambda fresh, current: jnp.where(feedback.terminated | feedback.truncated, fresh, current),
        env.reset(reset_key),
        (env_state, feedback.observation),
    )
    return Run(run.key, run.time + 1, agent_state, *position), transition


def rollout(agent: Agent, env: Problem, seed: Int[ArrayLike, ""], steps: int) -> tuple[Any, Transition]:
    """The agent's final state and every transition of the run that `sweep` gives to `seed`.

    It is one `lax.scan`, and works under `jit` and `vmap`. Its random draws are the sweep's, but it rounds
    differently, so in float32 the two can part where two actions' scores agree to seven digits.

    >>> from jaxrl_uncertainty import make_agent, make_env
    >>> env = make_env("bimodal-chain")
    >>> state, transitions = rollout(make_agent("bcql", env), env, seed=0, steps=4)
    >>> print(transitions.observation)
    [0 1 2 0]
    """
    seed = check_seed(seed)
    check_fit("the agent", agent, env)
    return _rollout(agent, sample_env(env, seed), seed, check_count("steps", steps, high=MAX_STEPS))


def check_seed(seed: Int[ArrayLike, ""]) -> Int[Array, ""]:
    """A JAX array passes as it is, since it may be traced."""
    return seed if isinstance(seed, jax.Array) else jnp.uint32(check_count("seed", seed, 0, MAX_SEED))


def check_fit(label: str, agent: Any, env: Any) -> None:
    """Refuse an agent that was built for an environment of another shape."""
    check_env(env)
    if not isinstance(agent, Agent):
        raise InputError(f"{label} must be an agent such as make_agent returns, not {type(agent).__name__}")
    check_spaces(label, agent.spaces, env.spaces, env.name)


@eqx.filter_jit
def _rollout(agent: Agent, env: Environment, seed: Array, steps: int) -> tuple[Any, Transition]:
    first = start(agent, env, seed_key(seed))
    last, transitions = jax.lax.scan(lambda run, _: step(agent, env, run), first, length=steps)
    return last.agent_state, transitions
