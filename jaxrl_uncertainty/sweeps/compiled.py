"""The compiled side of a sweep: a tile of runs, advanced together and tallied."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..backend.batching import read
from ..backend.compiler import CPU_OPTIONS, XLA_SUMS
from ..backend.keys import seed_key
from ..backend.programs import BoundedJit
from ..core import Agent, Environment
from ..core.labels import named_arrays
from ..core.parallel import envs_axis, first_env
from ..core.shapes import with_arrays
from ..core.value_errors import with_value_errors
from ..envs.scoring import optimal_return, rows_in_force, underlying_mdp
from ..loops.rollout import Run, start, step

MAX_SEGMENTS = 100  # per call: it bounds the buffer of tallies, and covers a default sweep's points


class World(NamedTuple):
    """An environment, with what scoring needs to know of it."""

    env: Environment
    # None where no exact solution is known. The host fills in NaN, which here would trip `jax.debug_nans`.
    gaps: Float[ArrayLike, "state action"] | None
    discount: Float[ArrayLike, ""]
    q_values: Float[ArrayLike, "state action"] | None = None


class Tile(eqx.Module):
    """What stays fixed for a tile of runs. Every array has a first axis of runs, but a shared world's."""

    agent: Agent
    world: World
    seed: Int[ArrayLike, " run"]
    env_sample: Int[ArrayLike, " run"] | None
    shared_world: bool = eqx.field(static=True)

    def map(self, function: Callable[..., Any], *per_run: Any) -> Any:
        """`function(agent, world, *per_run)` for each run."""
        mapped = eqx.if_array(0)
        in_axes = (mapped, None if self.shared_world else mapped, *[mapped] * len(per_run))
        return eqx.filter_vmap(function, in_axes=in_axes)(self.agent, self.world, *per_run)


class Progress(NamedTuple):
    run: Run
    flawless: Bool[Array, "*env"]  # every action of the current episode was optimal
    earned: Float[Array, "*env"]  # the current episode's rewards so far


class Tally(NamedTuple):
    """Sums over a segment of steps. Segments are short, so float32 loses nothing."""

    reward: Any
    regret: Any
    discounted_reward: Any  # as seen from the segment's first step
    episodes: Any
    optimal_episodes: Any
    episode_returns: Any


def _start(tile: Tile, _: None) -> Progress:
    def start_one(agent: Agent, world: World, seed: Array, env_sample: Array | None) -> Progress:
        key = seed_key(seed)
        if env_sample is not None:
            key = jax.random.fold_in(key, env_sample)
        envs = envs_axis(agent.num_envs)
        return Progress(with_arrays(start(agent, world.env, key)), jnp.ones(envs, bool), jnp.zeros(envs))

    return tile.map(start_one, tile.seed, tile.env_sample)


def advance_tile(tile: Tile, progress: Progress, segments: int, length: int) -> tuple[Progress, Tally]:
    """Take `segments` times `length` steps in each environment. The tallies have shape [MAX_SEGMENTS, run].

    On a CPU one compilation serves every length. An accelerator needs the inner loop's trip count
    fixed, to run it without asking the host.
    """
    if next(iter(progress.flawless.devices())).platform == "cpu":
        return advance_on_cpu((tile, np.array(segments, np.int32), np.array(length, np.int32)), progress)
    return advance_on_accelerator((tile, np.array(segments, np.int32), length), progress)


def _advance(
    kept: tuple[Tile, Int[ArrayLike, ""], Int[ArrayLike, ""]], progress: Progress
) -> tuple[Progress, Tally]:
    tile, segments, length = kept
    zeros = jnp.zeros(jnp.shape(tile.seed))
    empty = Tally(*[zeros] * len(Tally._fields))

    def take_step(_: Array, carry: tuple) -> tuple:
        return tile.map(_step_and_tally, *carry)

    def take_segment(index: Array, carry: tuple) -> tuple:
        progress, tallies = carry
        progress, tally, _ = jax.lax.fori_loop(0, length, take_step, (progress, empty, zeros + 1))
        return progress, jax.tree.map(lambda rows, row: rows.at[index].set(row), tallies, tally)

    tallies = jax.tree.map(lambda x: jnp.broadcast_to(x, (MAX_SEGMENTS, *x.shape)), empty)
    return jax.lax.fori_loop(0, segments, take_segment, (progress, tallies))


def _terminal_states(world: World) -> Bool[Array, " state"]:
    """Those that are worth nothing, and that no episode starts in or goes on from."""
    mdp: Any = underlying_mdp(world.env)
    goes_on = (jnp.diff(mdp.cumulative, prepend=0) > 0) & ~mdp.terminated
    entered = jnp.zeros(len(goes_on), bool).at[mdp.next_state].max(goes_on).at[mdp.start_states].set(True)
    return ~entered & (jnp.asarray(world.q_values).max(-1) == 0)


def _diagnose(tile: Tile, progress: Progress) -> dict[str, Array]:
    def diagnose(agent: Agent, world: World, run: Run) -> dict[str, Array]:
        found = agent.diagnostics(run.agent_state)
        if world.q_values is not None:
            truth = (world.q_values, _terminal_states(world))
            env_state = first_env(agent.num_envs, run.env_state)
            found = with_value_errors(found, *(rows_in_force(world.env, env_state, x) for x in truth))
        return {name: array for name, _, array in named_arrays(found)}

    return tile.map(diagnose, progress.run)


start_tile = BoundedJit(_start, compiler_options=XLA_SUMS)
advance_on_cpu = BoundedJit(_advance, donate_argnames="state", compiler_options=CPU_OPTIONS)
advance_on_accelerator = BoundedJit(_advance, donate_argnames="state")
diagnose_tile = BoundedJit(_diagnose)


def _step_and_tally(
    agent: Agent, world: World, progress: Progress, tally: Tally, weight: Array
) -> tuple[Progress, Tally, Array]:
    run, transition = step(agent, world.env, progress.run)
    # The environment's own state, since the agent may see only features of it.
    gap = 0.0 if world.gaps is None else read(world.gaps, progress.run.env_state.state, transition.action)
    ended, flawless = transition.terminated | transition.truncated, progress.flawless & (gap == 0)
    reward, earned = transition.reward, progress.earned + transition.reward
    if world.gaps is None and (best := optimal_return(world.env)) is not None:
        gap = jnp.where(ended, best - earned, 0)
    gained = Tally(reward, gap, weight * reward, ended, ended & flawless, jnp.where(ended, earned, 0))
    if agent.num_envs > 1:
        gained = jax.tree.map(jnp.sum, gained._replace(discounted_reward=weight * reward.mean()))
    progress = Progress(run, flawless | ended, jnp.where(ended, 0, earned))
    return progress, jax.tree.map(jnp.add, tally, gained), weight * world.discount
