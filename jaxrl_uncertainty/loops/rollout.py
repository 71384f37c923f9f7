"""One run of one agent, as pure functions."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from ..backend.kernels import as_loop_kernel
from ..backend.keys import seed_key
from ..core import Agent, Environment, InputError, Observation, Problem, Transition
from ..core.checks import check_observation, check_transition
from ..core.draws import StepKeys, run_keys, step_keys
from ..core.errors import check_count
from ..core.interfaces import check_env
from ..core.parallel import check_rounds, each_env, env_indices, env_keys, envs_axis
from ..core.spaces import check_spaces
from ..envs import sample_env
from .replay import Learning, begin, check_seed, learn

MAX_STEPS = 2**31 - 1


class Run(NamedTuple):
    """With several environments, the last two have a first axis of them, and `time` is each one's."""

    key: PRNGKeyArray
    time: Int[Array, ""]
    agent_state: Any
    env_state: Any
    observation: Observation


def start(agent: Agent, env: Environment, key: PRNGKeyArray) -> Run:
    count = agent.num_envs
    env_state, observation = each_env(count, env.reset)(env_keys(count, run_keys(key).reset))
    return Run(*begin(agent, key), env_state, check_observation(agent.spaces, observation, envs_axis(count)))


def step(agent: Agent, env: Environment, run: Run) -> tuple[Run, Transition]:
    """Act in each of the agent's environments, learn, and start a new episode wherever one is over."""

    def interact(keys: StepKeys, index: Any, env_state: Any, observation: Observation) -> tuple[Any, Any]:
        action = agent.act(keys.act, agent.in_env(run.agent_state, index), observation)
        env_state, feedback = env.step(keys.env, env_state, action)
        return env_state, check_transition(agent.spaces, Transition(observation, action, *feedback))

    def carry_on(keys: StepKeys, env_state: Any, transition: Transition) -> tuple[Any, Observation]:
        fresh_state, fresh_observation = env.restart(keys.reset, env_state)
        return jax.tree.map(
            lambda fresh, current: jnp.where(transition.terminated | transition.truncated, fresh, current),
            (fresh_state, check_observation(agent.spaces, fresh_observation)),
            (env_state, transition.next_observation),
        )

    count = agent.num_envs
    keys = each_env(count, lambda key: step_keys(key, run.time))(env_keys(count, run.key))
    env_state, transition = each_env(count, interact)(
        keys, env_indices(count), run.env_state, run.observation
    )
    learning = learn(agent, Learning(run.key, run.time, run.agent_state), transition)
    return Run(*learning, *each_env(count, carry_on)(keys, env_state, transition)), transition


def rollout(agent: Agent, env: Problem, seed: Int[ArrayLike, ""], steps: int) -> tuple[Any, Transition]:
    """The agent's final state and every transition of the run that `sweep` gives to `seed`.

    It is one `lax.scan`, and works under `jit` and `vmap`. Its random draws are the sweep's, but it rounds
    differently, so in float32 the two can part where two actions' scores agree to seven digits.

    Args:
        agent: An agent built for `env`.
        env: One environment, or a distribution from which the seed draws its own.
        seed: From 0 to 2^32 - 1.
        steps: The length of the run, summed over the agent's `num_envs` environments.

    Returns:
        The state, and the transitions with a first axis of steps. With several environments, their first
        axes are [steps / num_envs, num_envs].

    >>> from jaxrl_uncertainty import make_agent, make_env
    >>> env = make_env("bimodal-chain")
    >>> state, transitions = rollout(make_agent("bcql", env), env, seed=0, steps=4)
    >>> print(transitions.observation)
    [0 1 2 0]
    """
    seed = check_seed(seed)
    check_fit("the agent", agent, env)
    rounds = check_rounds("steps", check_count("steps", steps, high=MAX_STEPS), agent.num_envs)
    return _rollout(agent, sample_env(env, seed), seed, rounds)


def check_fit(label: str, agent: Any, env: Any) -> None:
    """Refuse an agent that was built for an environment of another shape."""
    check_env(env)
    if not isinstance(agent, Agent):
        kind = type(agent).__name__
        raise InputError(
            f"{label} must be an agent, from make_agent or BeliefAgent(belief, rule), not {kind}"
        )
    check_spaces(label, agent.spaces, env.spaces, env.name)


@eqx.filter_jit
def _rollout(agent: Agent, env: Environment, seed: Int[ArrayLike, ""], steps: int) -> tuple[Any, Transition]:
    first = start(agent, env, seed_key(seed))
    whole_run = functools.partial(jax.lax.scan, lambda run, _: step(agent, env, run), first, length=steps)
    last, transitions = as_loop_kernel(whole_run) if agent.small_steps else whole_run()
    return last.agent_state, transitions
