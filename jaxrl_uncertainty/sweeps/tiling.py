"""Cut agents x environment samples x seeds into tiles that share a compiled program."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from ..core import Agent, Environment, Problem
from ..core.resources import total_memory
from ..core.shapes import device_bytes, shapes_of, state_shapes
from ..envs import sample_env
from ..envs.scoring import underlying_mdp
from ..exact import solve
from .compiled import Tile, World

# A CPU tile should fill the vector registers and stay in cache. An accelerator's holds all that it can.
CPU_RUNS, CPU_CACHE_BYTES, VECTOR_WIDTH = 256, 2**19, 16
CPU_TILE_BYTES = 2**23  # runs as large as a network's fill the registers alone, and only crowd each other
ACCELERATOR_RUNS = 2**17
UNKNOWN_DEVICE_BYTES = 2**32  # for an allocator that reports nothing
MEMORY_PER_STATE = 4  # a tile's peak memory, in copies of its state


class Group(NamedTuple):
    """Agents that differ only in their numbers, and so compile once."""

    positions: list[int]  # on the results' agent axis
    arrays: Any  # their numbers, stacked
    static: Any
    tile_runs: int
    tile_bytes: int


class Task(NamedTuple):
    """One tile's worth of a group's runs."""

    group: Group
    runs: np.ndarray  # rising, numbered through the whole sweep in the order agent, environment sample, seed
    checkpoint: Path | None  # where they were saved part way

    @property
    def padded_runs(self) -> np.ndarray:
        """With the last one repeated to fill the tile."""
        return np.pad(self.runs, (0, self.group.tile_runs - len(self.runs)), "edge")


@dataclasses.dataclass(frozen=True)
class Layout:
    """The runs that every agent makes."""

    env: Problem
    seeds: np.ndarray
    env_samples: np.ndarray | None

    @property
    def runs_per_agent(self) -> int:
        return len(self.seeds) * (1 if self.env_samples is None else len(self.env_samples))

    def tasks(self, groups: Sequence[Group], runs: np.ndarray, checkpoint: Path | None) -> list[Task]:
        """Groups take turns, so that different programs compile at the same time."""
        per_group = []
        for group in groups:
            own = runs[np.isin(runs // self.runs_per_agent, group.positions)]
            # A machine with more cores may have left checkpoints of fewer runs than a tile here.
            size = min(group.tile_runs, max(VECTOR_WIDTH, 2 ** (len(own) - 1).bit_length()))
            tiles = (own[first : first + size] for first in range(0, len(own), size))
            per_group.append([Task(group._replace(tile_runs=size), tile, checkpoint) for tile in tiles])
        return [task for turn in itertools.zip_longest(*per_group) for task in turn if task]

    def shared_world(self) -> World | None:
        """The world of every run, unless each draws its own."""
        return make_world(self.env) if isinstance(self.env, Environment) else None

    def tile(self, task: Task, shared_world: World | None) -> Tile:
        position, run = np.divmod(task.padded_runs, self.runs_per_agent)
        member = np.searchsorted(task.group.positions, position)
        seed = self.seeds[run % len(self.seeds)]
        env_sample = None if self.env_samples is None else self.env_samples[run // len(self.seeds)]
        agent = eqx.combine(jax.tree.map(lambda x: x[member], task.group.arrays), task.group.static)
        world = shared_world or make_world(sample_env(self.env, seed if env_sample is None else env_sample))
        return Tile(agent, world, seed, env_sample, shared_world=shared_world is not None)


def make_world(env: Any) -> World:
    if (mdp := underlying_mdp(env)) is not None:
        solution = solve(mdp)
        return World(env, solution.gaps, mdp.discount, solution.q_values)
    return World(env, None, np.asarray(env.spec.discount))


def group_agents(
    agents: Sequence[Agent], env: Problem, runs_per_agent: int, workers: Sequence[Any]
) -> list[Group]:
    alike: dict[Any, list[tuple[int, Any]]] = {}
    for position, agent in enumerate(agents):
        arrays, static = eqx.partition(agent, lambda leaf: eqx.is_array(leaf) or isinstance(leaf, float))
        shapes = tuple((np.shape(leaf), np.result_type(leaf)) for leaf in jax.tree.leaves(arrays))
        static_leaves, structure = jax.tree.flatten(static)
        alike.setdefault((structure, tuple(static_leaves), shapes), []).append((position, arrays))

    env_bytes = 0 if isinstance(env, Environment) else device_bytes(shapes_of(sample_env, env, [0]))
    groups = []
    for (structure, leaves, _), members in alike.items():
        positions, numbers = zip(*members, strict=True)
        run_bytes = device_bytes((state_shapes(agents[positions[0]]), numbers[0])) + env_bytes
        per_host = math.ceil(len(members) * runs_per_agent / jax.process_count())
        tile_runs = runs_per_tile(per_host, max(run_bytes, 1), agents[positions[0]].small_steps, workers)
        stacked = jax.tree.map(lambda *values: np.stack(values), *numbers)
        static = jax.tree.unflatten(structure, leaves)
        groups.append(
            Group(list(positions), stacked, static, tile_runs, tile_runs * run_bytes * MEMORY_PER_STATE)
        )
    return groups


def runs_per_tile(runs: int, run_bytes: int, small_steps: bool, workers: Sequence[Any]) -> int:
    """The power of two that finishes soonest. Sweeps of similar sizes then share compiled programs."""
    if workers[0].platform == "cpu":
        in_cache = min(CPU_CACHE_BYTES // run_bytes, 2 * CPU_RUNS)
        # A table is read by the row, but a planner or a network passes over all its state.
        large = min(max(in_cache, 2 * VECTOR_WIDTH), CPU_RUNS, CPU_TILE_BYTES // run_bytes)
        wanted = max(in_cache, CPU_RUNS) if small_steps else large
        memory, at_once = total_memory() / 8 / len(workers), len(workers)  # the rest is for the results
    else:
        wanted, at_once = ACCELERATOR_RUNS, len(set(workers))
        # Final states pass through the host's memory too.
        on_device = (workers[0].memory_stats() or {}).get("bytes_limit", UNKNOWN_DEVICE_BYTES)
        memory = min(on_device * at_once, total_memory() / 2) / len(workers)
    most = max(1, min(wanted, int(memory / MEMORY_PER_STATE / run_bytes)))
    fewest = min(most, VECTOR_WIDTH if small_steps else 1)
    sizes = [2**power for power in range(fewest.bit_length() - 1, most.bit_length())]
    overhead = wanted / 8  # what a step costs however few its runs, in runs
    return min(sizes, key=lambda size: math.ceil(runs / at_once / size) * (size + overhead))
