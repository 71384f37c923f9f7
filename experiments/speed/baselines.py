"""Agents beside the strongest alternatives, timed in turn."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jaxrl_uncertainty as ju

from . import numba_psrl, paper_bcql, rlax_loops
from .timing import label, time_sweep


def rows(runs: int, steps: int, repeats: int, other_bcql: Path | None) -> Iterator[dict[str, Any]]:
    env = ju.make_env("modified-loop")

    def compare(name: str, parameters: dict[str, Any], **baselines: Callable[[Any], float]) -> Iterator[dict]:
        agent = ju.make_agent(name, env, **parameters)
        ours = time_sweep(agent, env, runs, steps, repeats)
        for baseline, time_baseline in baselines.items():
            speed = time_baseline(agent)
            theirs = {"baseline": baseline, "baseline_steps_per_s": round(speed)}
            yield {
                "agent": label(name, parameters),
                **ours._asdict(),
                **theirs,
                "ratio": ours.steps_per_s / speed,
            }

    def paper(agent: Any) -> float:
        return paper_bcql.steps_per_second(agent, env, min(steps, 1000))

    def script(agent: Any) -> float:
        sizes = ["--runs", runs, "--steps", steps, "--atoms", agent.belief.prior.shape[-1]]
        return float(subprocess.check_output([sys.executable, *map(str, [other_bcql, *sizes])]))

    def rlax(learner: rlax_loops.Learner) -> Callable[[Any], float]:
        return lambda _: rlax_loops.steps_per_second(learner, runs, steps, repeats)

    for atoms in (12, 51):
        yield from compare(
            "bcql", {"num_atoms": atoms}, paper_numpy=paper, **({"script": script} if other_bcql else {})
        )
    yield from compare("q", {}, rlax=rlax(rlax_loops.q_learner()))
    yield from compare("catql", {"num_atoms": 10}, rlax=rlax(rlax_loops.categorical_learner(10)))
    yield from compare("qql", {"num_quantiles": 23}, rlax=rlax(rlax_loops.quantile_learner(23)))
    yield from compare("psrl", {}, numba=lambda agent: numba_psrl.steps_per_second(agent, env, runs, steps))
