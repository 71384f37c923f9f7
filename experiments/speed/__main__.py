"""Time each agent through `sweep` on the devices present, beside its baseline."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import pandas as pd
import typer

import jaxrl_uncertainty as ju

from . import paper_bcql


class Case(NamedTuple):
    agent: str
    parameters: dict[str, Any]
    baseline: str
    time_baseline: Callable[..., float]


CASES = [
    Case("bcql", {"num_atoms": 12}, "paper's algorithm, NumPy", paper_bcql.steps_per_second),
    Case("bcql", {"num_atoms": 51}, "paper's algorithm, NumPy", paper_bcql.steps_per_second),
]


def seconds(job: Callable[[], Any]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def measure(case: Case, runs: int, steps: int, repeats: int) -> dict[str, Any]:
    env = ju.make_env("modified-loop")
    agent = ju.make_agent(case.agent, env, **case.parameters)
    cold, *warm = (seconds(lambda: ju.sweep(agent, env, runs, steps)) for _ in range(repeats + 1))
    speed, baseline_speed = runs * steps / min(warm), case.time_baseline(agent, env, min(steps, 1000))
    return {
        "agent": " ".join([case.agent, *(f"{k}={v}" for k, v in case.parameters.items())]),
        "compile_s": round(cold - min(warm), 1),
        "steps_per_s": round(speed),
        "baseline": case.baseline,
        "baseline_steps_per_s": round(baseline_speed),
        "ratio": round(speed / baseline_speed, 1),
    }


def main(runs: int = 1024, steps: int = 4000, repeats: int = 3, out: Path = Path("results/speed")) -> None:
    """Report the best of the warm sweeps. Compile time is what the first took beyond that, uncached."""
    print(f"{runs:,} runs x {steps:,} steps on {jax.local_devices()}, JAX {jax.__version__}")
    table = pd.DataFrame([measure(case, runs, steps, repeats) for case in CASES])
    print(table.to_string(index=False))
    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(out / "speed.csv", index=False)


if __name__ == "__main__":
    typer.run(main)
