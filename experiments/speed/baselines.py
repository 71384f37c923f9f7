"""Each agent through each interface and at each size, beside the strongest alternatives, timed in turn."""

import math
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxrl_uncertainty as ju

from . import numba_psrl, paper_bcql, python_q, rlax_loops
from .timing import label, time_rollouts, time_sweep

ONE_RUN_LENGTH = 100  # times the steps of the others, so that it lasts long enough to time
DEFAULT_BCQL = {"solver": None, "support": None, "prior": "uniform"}  # in place of the paper's presets
SETTINGS: dict[str, list[dict[str, Any]]] = {
    "bcql": [{"num_atoms": 12}, {"num_atoms": 51}, {"num_atoms": 51, **DEFAULT_BCQL}],
    "catql": [{"num_atoms": 10}],
    "qql": [{"num_quantiles": 23}],
}
RLAX = {
    "q": rlax_loops.q_learner,
    "catql": lambda: rlax_loops.categorical_learner(10),
    "qql": lambda: rlax_loops.quantile_learner(23),
}


def rows(
    agents: Sequence[str], sizes: Sequence[int], steps: int, repeats: int, other_bcql: Path | None
) -> Iterator[dict[str, Any]]:
    """Speeds are in millions of steps a second."""
    env = ju.make_env("modified-loop")
    cases = [(name, x, runs) for name in agents for x in SETTINGS.get(name, [{}]) for runs in sizes]
    for name, settings, runs in cases:
        agent, length = ju.make_agent(name, env, **settings), steps * (ONE_RUN_LENGTH if runs == 1 else 1)
        sweep = time_sweep(agent, env, runs, steps, repeats)
        rollout = time_rollouts(agent, env, runs, length, repeats)
        anchors = dict(_anchors(name, agent, runs, length, repeats, other_bcql))
        for anchor, speed in (anchors or {"": math.nan}).items():
            yield {
                "agent": label(name, settings),
                "runs": runs,
                "sweep": sweep.steps_per_s / 1e6,
                "sweep_compile_s": sweep.compile_s,
                "rollout": rollout.steps_per_s / 1e6,
                "rollout_compile_s": rollout.compile_s,
                "anchor": anchor,
                "anchor_speed": speed / 1e6,
                "sweep_ratio": sweep.steps_per_s / speed,
                "rollout_ratio": rollout.steps_per_s / speed,
            }


def _anchors(
    name: str, agent: Any, runs: int, steps: int, repeats: int, other_bcql: Path | None
) -> Iterator[tuple[str, float]]:
    env, devices = ju.make_env("modified-loop"), jax.local_device_count()
    if name in RLAX:
        yield "rlax", rlax_loops.steps_per_second(RLAX[name](), runs, steps, repeats)
        if 1 < devices <= runs:
            yield "sharded rlax", rlax_loops.steps_per_second(RLAX[name](), runs, steps, repeats, devices)
    if name == "q" and runs == 1:
        yield "Python loop", python_q.steps_per_second(steps)
    if name == "psrl":
        yield "Numba", numba_psrl.steps_per_second(agent, env, runs, steps)
    if name == "bcql" and isinstance(agent.belief, ju.DirichletBelief):
        if runs == 1:
            yield "paper's algorithm", paper_bcql.steps_per_second(agent, env, min(steps, 1000))
        if other_bcql:
            options = ["--runs", runs, "--steps", steps, "--atoms", np.shape(agent.belief.prior)[-1]]
            yield (
                "script",
                float(subprocess.check_output([sys.executable, *map(str, [other_bcql, *options])])),
            )
