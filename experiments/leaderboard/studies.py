"""Closer looks at Dyna-BCQL: its parts, its depth of exploration, its intervals and its speed."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jaxrl_uncertainty as ju

from .suite import CHEAP_DYNA, play

WHOLE = "dyna-bcql, whole"
ABLATIONS: dict[str, dict[str, Any]] = {
    WHOLE: {},
    "no uncertainty passed back": {"propagation": 0},
    "no headroom": {"headroom": 0},
    "no surprise": {"surprise_count": 1e-6},
    "no pooled variance": {"pooled_count": 0},
    "no revisits": {"revisit_weight": 0},
    "no neglect": {"neglect": 0},
    "no shrinkage": {"shrinkage": 0},
}
RULES = {"VPI in place of UCB": {"exploration": "vpi"}}
# The largest deep sea that each agent is given. The others are too slow, or have long since failed.
DEEPEST = {"dyna-bcql": 50, "psrl": 20, "ucbvi": 20, "bcql": 14}
EPISODES_PER_ROW = 10
# For each number of states, the steps that are timed. Sizes come in pairs, one 20 times the other.
TIMED = {"dyna-bcql": dict.fromkeys([25, 500, 5000, 100_000], 50_000)}
TIMED |= {name: {25: 10_000, 500: 2000, 10_000: 300} for name in ("psrl", "ucbvi")}
FAMILIES: dict[str, dict[str, Any]] = {
    "random-mdp": {},
    "dense, 10 states": {"num_states": 10, "num_actions": 3, "branching": 20, "discount": 0.9},
    "noisy, 5 states": {"num_states": 5, "num_actions": 2, "branching": 5, "reward_std": 1},
    "noiseless, 30 states": {"num_states": 30, "num_actions": 3, "reward_std": 0, "discount": 0.9},
    "discount 0.99": {"num_states": 10, "num_actions": 2, "reward_std": 0.5, "discount": 0.99},
}


def _variants(env: Any, changes: Mapping[str, dict[str, Any]]) -> dict[str, ju.Agent]:
    return {label: ju.make_agent("dyna-bcql", env, **CHEAP_DYNA, **x) for label, x in changes.items()}


def ablate(suite: Mapping[str, Any], seeds: int, steps: int) -> xr.Dataset:
    return play(lambda env: _variants(env, ABLATIONS | RULES), suite, seeds, steps)


def dive(names: Sequence[str], sizes: Sequence[int], seeds: int) -> pd.DataFrame:
    """One row for each run on deep-sea: when it met bsuite's rule, and its episodes without the treasure."""

    def at_size(size: int) -> list[tuple]:
        env, episodes, rows = ju.make_env("deep-sea", size=size), EPISODES_PER_ROW * size, []
        for name in (name for name in names if size <= DEEPEST.get(name, 0)):
            results = ju.sweep(ju.make_agent(name, env), env, seeds, episodes * size, record_every=size)
            bad = results["episode_return"].values[0, :, 1:] < 0.5
            runs = zip(
                ju.deep_sea_solved_at(bad, size), bad.sum(-1), results["regret"].values[0], strict=True
            )
            rows += [(name, size, episodes, *run) for run in runs]
        return rows

    rows = [row for size in sizes for row in at_size(size)]
    return pd.DataFrame(rows, columns=["agent", "size", "episodes", "solved_at", "bad_episodes", "regret"])


def calibrate(seeds: int, steps: int) -> pd.DataFrame:
    """The share of pairs whose 90% interval holds Q*, at three points of a run."""
    envs = {label: ju.make_env("random-mdp", **settings) for label, settings in FAMILIES.items()}
    options = {"record_every": steps // 10, "diagnostics": ["coverage"]}
    results = play(lambda env: _variants(env, {"dyna-bcql": {}}), envs, seeds, steps, **options)
    points = {
        f"coverage_{step}": results["coverage"].sel(step=step, drop=True)
        for step in results["step"].values[[1, 3, 10]]
    }
    return ju.summarize(results.assign(points), list(points))


def time_steps(names: Sequence[str]) -> pd.DataFrame:
    """What a step adds to a compiled sweep of one run on a random MDP, in processor time and on the clock."""

    def seconds(agent: ju.Agent, env: Any, steps: int) -> np.ndarray:
        began = np.array([time.process_time(), time.perf_counter()])
        ju.sweep(agent, env, 1, steps, record_every=steps)
        return [time.process_time(), time.perf_counter()] - began

    rows = []
    for name in names:
        for states, steps in TIMED[name].items():
            env = ju.sample_env(ju.make_env("random-mdp", num_states=states), 0)
            agent = ju.make_agent(name, env)
            _, overhead, whole = (seconds(agent, env, length) for length in (1, 1, 1 + steps))
            rows.append((name, states, *(1e6 * (whole - overhead) / steps)))
    return pd.DataFrame(rows, columns=["agent", "states", "processor_us", "clock_us"])


def relative_regret(results: xr.Dataset, baseline: str) -> pd.DataFrame:
    """Each agent's mean regret over the baseline's, in each family and in geometric mean over all tasks.

    A label such as "lock: 2" belongs to the family "lock", whose ratio is the geometric mean of its tasks'.
    """
    regret = results["regret"].mean("seed").transpose("env", "agent").to_pandas()
    logs = np.log(regret.div(regret[baseline], axis=0))
    ratios = np.exp(logs.groupby(lambda label: label.partition(":")[0], sort=False).mean()).T
    overall = ju.aggregate(results, baseline=baseline).set_index("agent")[["mean", "ci_low", "ci_high"]]
    return ratios.join(overall.reindex(ratios.index, fill_value=1.0)).sort_values("mean")
