"""Compile every agent for an H100 with no GPU present, and count the kernels in a step.

It needs JAX's CUDA plugin and NVIDIA's compiler, which the `compile-cuda` extra installs.
"""

import collections
import os
import re
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import pandas as pd
import typer
from jax.experimental import topologies

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS

from ..common import Output, choose

# The card's properties, in the form of XLA's GpuTargetConfigProto.
H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 12 minor: 8 }
dnn_version_info { major: 9 minor: 7 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  device_memory_size: 84929347584 memory_bandwidth: 3352320000000 l2_cache_size: 52428800
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
}
"""
RUNS, STEPS = 1024, 1009  # a prime, by which the loop over steps is found
KERNELS = ("fusion", "copy", "custom-call", "sort")


def main(
    agent: Annotated[list[str] | None, typer.Option(help="By default all.")] = None,
    out: Path = Path("results/speed"),
) -> None:
    """Kernels in a branch, or in a loop of unknown length, run only when due, and are counted once."""
    output = Output(out)
    rows = [
        {"agent": name, **count_kernels(compile_rollouts(name))} for name in choose("agent", agent, AGENTS)
    ]
    output.table("kernels", pd.DataFrame(rows))


def compile_rollouts(name: str) -> str:
    env = ju.make_env("modified-loop")
    agent = ju.make_agent(name, env)

    def run(seed: jax.Array) -> tuple:
        state, transitions = ju.rollout(agent, env, seed, STEPS)
        return state, transitions.reward.sum()

    card = topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x1").devices[0]
    seeds = jax.ShapeDtypeStruct((RUNS,), np.uint32, sharding=jax.sharding.make_single_device_sharding(card))
    return jax.jit(jax.vmap(run)).lower(seeds).compile().as_text() or ""


def count_kernels(program: str) -> dict[str, int]:
    """In the body of the compiled program's loop over steps."""
    computations = dict(re.findall(r"^(%\S+) .*\{\n((?: .*\n)*)\}", program, re.MULTILINE))

    def count(name: str, when: str) -> collections.Counter:
        counts: collections.Counter = collections.Counter()
        for line in computations[name].splitlines():
            trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
            called = set(re.findall(r"%[\w.-]+", line)) & set(computations)
            if any(f" {kernel}(" in line for kernel in KERNELS):
                counts[when] += 1
            elif trips:
                for _ in range(int(trips[1])):
                    counts += count(re.findall(r"body=(%[\w.-]+)", line)[0], when)
            else:
                for inner in called:
                    counts += count(inner, when if " call(" in line else "when_due")
        return counts

    (step,) = re.findall(rf'body=(%[\w.-]+).*"known_trip_count":\{{"n":"{STEPS}"', program)
    counts = count(step, "every_step")
    return {when: counts[when] for when in ("every_step", "when_due")}


if __name__ == "__main__":
    # Autotuning and CUB's sort both ask a real device.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_cub_radix_sort=false"
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.config.update("jax_platforms", "cpu")
    typer.run(main)
