"""Run every tabular agent on the suite, the planners on generated tasks and Taxi, and closer studies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import jaxrl_uncertainty as ju

from ..common import Output, choose, run_script
from .figures import plot_deep_sea, plot_ratios
from .studies import DEEPEST, WHOLE, ablate, calibrate, dive, relative_regret, time_steps
from .suite import CHALLENGERS, ENTRANTS, PLANNERS, STEPS, SUITE, entrant, make_suite, play
from .tasks import DESIGN, HELD_BACK, draw_tasks

PARTS = ["regret", "held-back", "design", "taxi", "speed", "ablation", "deep-sea", "calibration"]
TASKS = range(3)  # of each family. Tuning draws others


def compete(
    names: Sequence[str], envs: Mapping[str, Any], seeds: int, steps: int, **options: Any
) -> xr.Dataset:
    return play(lambda env: {name: entrant(name, env) for name in names}, envs, seeds, steps, **options)


def main(
    out: Path = Path("results/leaderboard"),
    seeds: int = 16,
    steps: int = STEPS,
    agent: list[str] | None = None,
    env: list[str] | None = None,
    part: list[str] | None = None,
    deepest: int = max(DEEPEST.values()),
    challengers: bool = False,
) -> None:
    """Agents are compared with psrl, or else the first one."""
    names, parts = choose("agent", agent, ENTRANTS), choose("part", part, PARTS)
    suite = make_suite(choose("environment", env, SUITE))
    output, figures = Output(out), {}
    summaries: list[pd.DataFrame] = []

    def compare(title: str, results: xr.Dataset, baseline: str = "psrl") -> None:
        labels = results["agent"].values.tolist()
        baseline = baseline if baseline in labels else labels[0]
        summaries.append(ju.summarize(results, ["regret"]))
        table = relative_regret(results, baseline)
        output.table(title, table.reset_index())
        figures[title] = plot_ratios(table, baseline)

    if "regret" in parts:
        compare("leaderboard", compete([*names, *(CHALLENGERS if challengers else ())], suite, seeds, steps))
    planners = [name for name in PLANNERS if name in names]
    for title, families in {"held-back": HELD_BACK, "design": DESIGN}.items():
        if title in parts and planners:
            results = compete(planners, draw_tasks(families, TASKS), seeds, steps, diagnostics=["coverage"])
            compare(title, results)
            if "dyna-bcql" in planners:
                covered = results["coverage"].sel(agent="dyna-bcql").isel(step=-1).mean("seed")
                output.table(f"{title}-coverage", covered.to_series().reset_index())
    if "taxi" in parts and planners:
        compare(
            "taxi", compete(planners, {"Taxi": ju.make_env("gym:Taxi-v4")}, max(seeds // 4, 2), 2 * steps)
        )
    if "speed" in parts:
        output.table("speed", time_steps(planners))
    if "ablation" in parts:
        compare("ablation", ablate(suite, seeds, steps), WHOLE)
    if "deep-sea" in parts:
        dives = dive(names, range(10, deepest + 1, 10), seeds=2)
        output.table("deep-sea", dives)
        figures["deep-sea"] = plot_deep_sea(dives)
    if "calibration" in parts:
        summaries.append(calibrate(4 * seeds, steps))
    output.write(summaries or [pd.DataFrame()], figures)


if __name__ == "__main__":
    run_script(main)
