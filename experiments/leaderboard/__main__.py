"""Run every tabular agent on the suite, the best on unseen tasks, and the studies of Dyna-BCQL."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import jaxrl_uncertainty as ju

from ..common import Output, choose, run_script, tabular_agents
from .figures import plot_deep_sea, plot_ratios
from .studies import DEEPEST, FAMILIES, WHOLE, ablate, calibrate, dive, relative_regret
from .suite import CHALLENGERS, STEPS, SUITE, entrant, for_each, make_suite, play
from .unseen import make_unseen

PARTS = ["regret", "unseen", "speed", "ablation", "deep-sea", "calibration"]
TIMED_STEPS = 500
MODEL_BASED = ["psrl", "ucbvi", "dyna-bcql"]


def compete(names: Sequence[str], suite: Mapping[str, Any], seeds: int, steps: int) -> dict[str, xr.Dataset]:
    def run(env: Any) -> xr.Dataset:
        print(f"Running {env.name}", flush=True)
        return play({name: entrant(name, env) for name in names}, env, range(seeds), steps, 4)

    return for_each(run, suite)


def time_steps(names: Sequence[str], seeds: int) -> pd.DataFrame:
    """Processor time for one step of one run on flag-maze, once compiled."""
    env, rows = ju.make_env("flag-maze"), []
    for name in names:
        agents = {name: entrant(name, env)}
        play(agents, env, range(seeds), 1, 4)
        began = time.process_time()
        runs = play(agents, env, range(seeds), TIMED_STEPS, 4).sizes["seed"]
        rows.append((name, 1e6 * (time.process_time() - began) / runs / TIMED_STEPS))
    return pd.DataFrame(rows, columns=["agent", "microseconds_per_step"])


def main(
    out: Path = Path("results/leaderboard"),
    seeds: int = 64,
    steps: int = STEPS,
    agent: list[str] | None = None,
    env: list[str] | None = None,
    part: list[str] | None = None,
    deepest: int = max(DEEPEST.values()),
    challengers: bool = False,
) -> None:
    """Large environments get a quarter of the seeds. Agents are compared with psrl, or else the first one."""
    names, parts = choose("agent", agent, tabular_agents()), choose("part", part, PARTS)
    suite = make_suite(choose("environment", env, SUITE))
    output, figures = Output(out), {}
    summaries: list[pd.DataFrame] = []

    def compare(title: str, runs: Mapping[str, xr.Dataset], baseline: str) -> None:
        summaries.extend(
            ju.summarize(results, ["regret"]).assign(env=label) for label, results in runs.items()
        )
        table = relative_regret(runs, baseline)
        output.table(title, table.reset_index())
        figures[title] = plot_ratios(table, baseline)

    if "regret" in parts:
        entrants = [*names, *(CHALLENGERS if challengers else ())]
        compare(
            "leaderboard", compete(entrants, suite, seeds, steps), "psrl" if "psrl" in names else names[0]
        )
    if "unseen" in parts and (rivals := [name for name in names if name in MODEL_BASED]):
        compare("unseen", compete(rivals, make_unseen(), seeds, steps), rivals[0])
    if "speed" in parts:
        output.table("speed", time_steps(names, seeds))
    if "ablation" in parts:
        compare("ablation", ablate(suite, max(seeds // 2, 1), steps), WHOLE)
    if "deep-sea" in parts:
        dives = dive(names, range(10, deepest + 1, 2), seeds=2)
        output.table("deep-sea", dives)
        figures["deep-sea"] = plot_deep_sea(dives)
    if "calibration" in parts:
        summaries.append(calibrate(list(FAMILIES), 4 * seeds, steps))
    output.write(summaries or [pd.DataFrame()], figures)


if __name__ == "__main__":
    run_script(main)
