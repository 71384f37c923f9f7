"""What can be checked of the accelerator path without one."""

import re
from unittest.mock import Mock

import equinox as eqx
import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS
from jaxrl_uncertainty.backend.devices import worker_devices
from jaxrl_uncertainty.sweeps import compiled, tiling
from tests.marks import slow_except


def first_tile(agent, env, runs):
    layout = tiling.Layout(env, np.arange(runs, dtype=np.uint32), None)
    (group,) = tiling.group_agents([agent], env, runs, jax.devices("cpu")[:1])
    return layout.tile(tiling.Task(group, range(min(runs, group.tile_runs)), None), layout.shared_world())


def primitives(jaxpr):
    """Every operation that an accelerator runs: of a choice by platform, only the last branch."""
    for equation in jaxpr.eqns:
        inner = list(jaxprs_in_params(equation.params))
        if equation.params.get("branches_platforms"):
            inner = inner[-1:]
        else:
            yield equation.primitive.name
        for child in inner:
            yield from primitives(child)


@pytest.mark.parametrize("name", slow_except(AGENTS, "bcql", "psrl", "dqn"))
def test_lowers_for_cuda_with_no_barrier_at_full_precision(name):
    env = ju.make_env("modified-loop")
    agent = ju.make_agent(name, env)
    tile = first_tile(agent, env, 16)
    arrays, static = eqx.partition(tile, eqx.is_array)

    @jax.jit
    def advance(arrays, segments):
        tile = eqx.combine(arrays, static)
        return compiled.advance_on_accelerator((tile, segments, 40), compiled.start_tile.function(tile, None))

    traced = advance.trace(arrays, np.int32(1))
    if agent.small_steps:
        used = list(primitives(traced.jaxpr.jaxpr))
        assert used.count("while") == 1 and "cond" not in used, "only the loop over segments asks the host"
    program = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "callback" not in program and "optimization_barrier" not in program
    assert all("HIGHEST" in line for line in re.findall(r".*stablehlo\.(?:dot|convolution).*", program))


@pytest.mark.parametrize(
    ("states", "memory", "runs", "expected"),
    [(9, 60e9, 10**6, 2**17), (9, 60e9, 1000, 1024), (100_000, 60e9, 10**6, 256), (100_000, None, 10**6, 16)],
)
def test_tiles_fill_a_gpu_but_fit_in_it(states, memory, runs, expected, monkeypatch):
    monkeypatch.setattr(tiling, "total_memory", lambda: 128e9)
    workers = worker_devices([Mock(platform="gpu", memory_stats=lambda: memory and {"bytes_limit": memory})])
    env = ju.make_env("random-mdp", num_states=states, num_actions=2)
    agent = ju.make_agent("bcql", env, num_atoms=12, solver="published")
    (group,) = tiling.group_agents([agent], ju.sample_env(env, 0), runs, workers)
    assert group.tile_runs == expected
    assert group.tile_bytes * len(workers) < (memory or tiling.UNKNOWN_DEVICE_BYTES)
