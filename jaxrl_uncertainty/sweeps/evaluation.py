"""Greedy episodes on the side of a sweep, which neither teach an agent nor change its run."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..backend.keys import fold_in
from ..backend.programs import BoundedJit
from ..core import Agent, Environment, InputError, Observation, Problem
from ..core.checks import check_observation
from ..core.draws import step_keys
from ..core.parallel import first_env
from ..core.shapes import blank_observation, shapes_of, state_shapes
from ..core.value_errors import reported_values
from ..loops.rollout import Run
from ..numerics.choice import random_argmax
from .compiled import Progress, Tile, World

NO_STEP = -1  # a time that no run reaches, whose keys are free for evaluation


def check_evaluation(env: Problem, agents: dict[str, Agent], sampling: str) -> None:
    """Refuse a sweep that has no greedy episodes."""
    if sampling != "online":
        raise InputError("eval_episodes needs online sampling, since uniform sampling has no episodes")
    if env.spec.time_limit is None and env.spec.horizon is None:
        raise InputError(f"eval_episodes needs episodes that must end; give {env.name} a time_limit")
    blank = blank_observation(env.spaces)
    for label, agent in agents.items():
        if shapes_of(_estimates, agent, state_shapes(agent), blank) is None:
            raise InputError(f"{label!r} has no action_values to be greedy about; leave out eval_episodes")


def _greedy_episode(agent: Agent, env: Environment, run: Run, key: PRNGKeyArray) -> Float[Array, ""]:
    """The undiscounted return of an episode that takes the actions with the highest means."""

    def take_step(carry: tuple) -> tuple:
        time, _, earned, env_state, observation = carry
        keys = step_keys(key, time + 1)
        estimates = _estimates(agent, run.agent_state, observation)
        assert estimates is not None
        action = random_argmax(keys.act, estimates)
        env_state, feedback = env.step(keys.env, env_state, action)
        ended = jnp.logical_or(feedback.terminated, feedback.truncated)
        observation = check_observation(agent.spaces, feedback.observation)
        return time + 1, ended, earned + feedback.reward, env_state, observation

    env_state, observation = env.restart(step_keys(key, 0).reset, first_env(agent.num_envs, run.env_state))
    first = jnp.int32(0), False, jnp.zeros(()), env_state, check_observation(agent.spaces, observation)
    return jax.lax.while_loop(lambda carry: ~carry[1], take_step, first)[2]


def _evaluate(kept: tuple[Tile, int], progress: Progress) -> Float[Array, " run"]:
    tile, episodes = kept

    def mean_return(agent: Agent, world: World, run: Run) -> Float[Array, ""]:
        key = fold_in(fold_in(run.key, jnp.int32(NO_STEP)), run.time)
        play = jax.vmap(lambda episode: _greedy_episode(agent, world.env, run, fold_in(key, episode)))
        return play(jnp.arange(episodes)).mean()

    return tile.map(mean_return, progress.run)


evaluate_tile = BoundedJit(_evaluate)


def _estimates(agent: Agent, state: Any, observation: Observation) -> Float[Array, " action"] | None:
    # A planner acts on values that explore, and reports its best estimates among its diagnostics.
    table = None if hasattr(agent, "belief") else reported_values(agent.diagnostics(state))
    if table is not None:
        available = agent.spaces.available_in(observation)
        return jnp.where(True if available is None else available, table[observation], -jnp.inf)
    values = agent.action_values(agent.in_env(state, jnp.int32(0)), observation)
    return None if values is None else values.mean
