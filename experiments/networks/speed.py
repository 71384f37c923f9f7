"""Time `dqn` beside rejax's DQN on CartPole, with the same network, batch, buffer and updates per step."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.devices import worker_devices

from ..common import Output, run_script

UPDATE_EVERY, BATCH_SIZE, WARMUP = 4, 64, 64
# rejax's sampling grows dearer with the buffer, so the small one shows it at its best.
BUFFER_SIZES = [50_000, 1000]
SHORTER = 25  # rejax's runs are this many times shorter, as one compiled call has no set-up to repay


def ours(seeds: int, steps: int, buffer_size: int) -> Callable[[], Any]:
    env = ju.from_gymnax("CartPole-v1")
    shared = {"batch_size": BATCH_SIZE, "buffer_size": buffer_size, "update_every": UPDATE_EVERY}
    agent = ju.make_agent("dqn", env, network=(64, 64), warmup=WARMUP, target_steps=1, **shared)
    return lambda: ju.sweep(agent, env, seeds, steps)


def theirs(seeds: int, steps: int, buffer_size: int) -> Callable[[], Any]:
    """One update for each step of 4 environments, no evaluation, and the seeds shared among the cores."""
    import rejax
    from gymnax.environments.classic_control.cartpole import CartPole

    class OneFlag(CartPole):
        """rejax 0.1 expects gymnax's older `step`, with one flag for both kinds of ending."""

        def step(self, *arguments: Any) -> tuple:
            observation, state, reward, terminated, truncated, info = super().step(*arguments)
            return observation, state, reward, terminated | truncated, info

    dqn = rejax.DQN.create(
        env=OneFlag(),
        agent_kwargs={"activation": "relu"},  # its hidden layers are always (64, 64)
        ddqn=False,
        num_envs=UPDATE_EVERY,
        batch_size=BATCH_SIZE,
        buffer_size=buffer_size,
        fill_buffer=WARMUP,
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
    )
    dqn = dqn.replace(eval_callback=lambda *_: ())

    def train(key: jax.Array) -> Any:
        return dqn.train(key)[0].q_ts.params

    threads = math.gcd(seeds, len(worker_devices(jax.local_devices())))
    keys = list(
        jax.random.split(jax.random.PRNGKey(0), (threads, seeds // threads) if seeds > threads else seeds)
    )
    compiled = jax.jit(jax.vmap(train) if seeds > threads else train)

    def job() -> Any:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda key: jax.block_until_ready(compiled(key)), keys))

    return job


def seconds(job: Callable[[], Any], repeats: int) -> np.ndarray:
    """The least wall-clock and processor time, after one run that compiles."""
    times = []
    for _ in range(repeats + 1):
        started = np.array([time.perf_counter(), time.process_time()])
        job()
        times.append([time.perf_counter(), time.process_time()] - started)
    return np.min(times[1:], axis=0)


def measure(seeds: int, steps: int, buffer_size: int, repeats: int) -> dict[str, float]:
    fewer = steps // SHORTER
    speed = seeds * steps / seconds(ours(seeds, steps, buffer_size), repeats)
    their_speed = seeds * fewer / seconds(theirs(seeds, fewer, buffer_size), repeats)
    return {
        "seeds": seeds,
        "buffer_size": buffer_size,
        "steps_per_s": round(speed[0]),
        "rejax_steps_per_s": round(their_speed[0]),
        "ratio": speed[0] / their_speed[0],
        "ratio_per_cpu_s": speed[1] / their_speed[1],
    }


def main(steps: int = 40_000, repeats: int = 1, out: Path = Path("results/networks/speed")) -> None:
    """A single seed takes `steps` steps, and each of 16 seeds a quarter as many."""
    output = Output(out)
    sizes = [(1, steps), (16, steps // 4)]
    output.table("speed", pd.DataFrame([measure(*size, n, repeats) for n in BUFFER_SIZES for size in sizes]))


if __name__ == "__main__":
    run_script(main)
