"""Timing a sweep, cold and warm."""

import gc
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxrl_uncertainty as ju

LONG_SECONDS = 40  # a sweep that takes longer is timed once, with its compilation


class Timing(NamedTuple):
    compile_s: float  # what the first call took beyond a warm one
    steps_per_s: int


def seconds(job: Callable[[], Any]) -> float:
    gc.collect()  # or the garbage of compiling is swept up during a warm call
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def time_job(job: Callable[[], Any], steps: int, repeats: int) -> Timing:
    """Of a job that takes `steps` in all. The best warm call counts."""
    first = seconds(job)
    if first > LONG_SECONDS:
        return Timing(math.nan, round(steps / first))
    warm = min(seconds(job) for _ in range(repeats))
    return Timing(round(max(first - warm, 0), 1), round(steps / warm))


def time_sweep(agent: ju.Agent, env: Any, runs: int, steps: int, repeats: int) -> Timing:
    """The whole of `sweep`, with drawing and solving the environments."""
    # The baselines need a device for each core. `sweep` uses every core from the one that users have.
    devices = jax.local_devices()[:1] if jax.default_backend() == "cpu" else None
    return time_job(lambda: ju.sweep(agent, env, runs, steps, devices=devices), runs * steps, repeats)


def time_rollouts(agent: ju.Agent, env: Any, runs: int, steps: int, repeats: int) -> Timing:
    """A user's own `jit` of `rollout`, with `vmap` for several runs. It keeps states and total rewards."""

    def run(seed: jax.Array) -> tuple:
        state, transitions = ju.rollout(agent, env, seed, steps)
        return state, transitions.reward.sum()

    jitted, seeds = (jax.jit(run), 0) if runs == 1 else (jax.jit(jax.vmap(run)), np.arange(runs))
    return time_job(lambda: jax.block_until_ready(jitted(seeds)), runs * steps, repeats)


def label(name: str, parameters: dict[str, Any]) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in parameters.items())])
