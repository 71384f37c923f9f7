"""Hand-written rlax loops on the modified loop, under `vmap` and `scan`.

They explore epsilon-greedily and tally only reward, so they do less per step than `sweep` does.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import rlax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, PRNGKeyArray

import jaxrl_uncertainty as ju

from .timing import time_job

EPSILON, LEARNING_RATE = 0.1, 0.2


class Learner(NamedTuple):
    """A table of shape [state, action, ...]: its initial entry, its Q-values, and one entry's update."""

    entry: Array
    q_values: Callable[[Array], Array]
    update: Callable[[Array, Array, Array, Array, Array], Array]


def q_learner() -> Learner:
    def update(row: Array, action: Array, reward: Array, discount: Array, next_row: Array) -> Array:
        return row[action] + LEARNING_RATE * rlax.q_learning(row, action, reward, discount, next_row)

    return Learner(jnp.zeros(()), lambda row: row, update)


def categorical_learner(num_atoms: int) -> Learner:
    atoms = jnp.linspace(-5, 15, num_atoms)

    def update(row: Array, action: Array, reward: Array, discount: Array, next_row: Array) -> Array:
        target = rlax.categorical_l2_project(
            reward + discount * atoms, next_row[(next_row @ atoms).argmax()], atoms
        )
        return row[action] + LEARNING_RATE * (target - row[action])

    return Learner(jnp.full(num_atoms, 1 / num_atoms), lambda row: row @ atoms, update)


def quantile_learner(num_quantiles: int) -> Learner:
    levels = (jnp.arange(num_quantiles) + 0.5) / num_quantiles

    def update(row: Array, action: Array, reward: Array, discount: Array, next_row: Array) -> Array:
        target = reward + discount * next_row[next_row.mean(-1).argmax()]
        return row[action] - LEARNING_RATE * jax.grad(rlax.quantile_regression_loss)(
            row[action], levels, target
        )

    return Learner(20 * levels - 5, lambda row: row.mean(-1), update)


def total_reward(learner: Learner, steps: int, mdp: Any, key: PRNGKeyArray) -> Float[Array, ""]:
    def step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, None]:
        table, state, total = carry
        explore, arm, mode, noise = jax.random.uniform(key, (4,), minval=1e-7)
        greedy = learner.q_values(table[state]).argmax()
        action = jnp.where(explore < EPSILON, (arm < 0.5).astype(greedy.dtype), greedy)
        outcome = (state, action, (mode >= mdp.cumulative[state, action, 0]).astype(int))
        reward = mdp.reward_mean[outcome] + mdp.reward_std[outcome] * jax.scipy.special.ndtri(noise)
        discount, next_state = mdp.discount * ~mdp.terminated[outcome], mdp.next_state[outcome]
        entry = learner.update(table[state], action, reward, discount, table[next_state])
        return (table.at[state, action].set(entry), next_state, total + reward), None

    table = jnp.broadcast_to(learner.entry, (*mdp.spaces, *learner.entry.shape))
    return jax.lax.scan(step, (table, jnp.int32(0), jnp.zeros(())), jax.random.split(key, steps))[0][2]


def steps_per_second(learner: Learner, runs: int, steps: int, repeats: int, devices: int = 1) -> float:
    """With the runs sharded over this many devices."""
    mesh, by_run = Mesh(np.array(jax.local_devices()[:devices]), "run"), PartitionSpec("run")
    runs += -runs % mesh.size
    many = jax.vmap(functools.partial(total_reward, learner, steps))
    sharded = jax.jit(jax.shard_map(many, mesh=mesh, in_specs=by_run, out_specs=by_run, check_vma=False))
    inputs = (
        ju.sample_env(ju.make_env("modified-loop"), np.arange(runs)),
        jax.random.split(jax.random.key(0), runs),
    )
    return time_job(lambda: sharded(*inputs).block_until_ready(), runs * steps, repeats).steps_per_s
