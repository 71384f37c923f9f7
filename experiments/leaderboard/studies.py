"""Closer looks at Dyna-BCQL: its parts, its depth of exploration and its intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

import jaxrl_uncertainty as ju

from .suite import CHEAP_DYNA, for_each, play

WHOLE = "dyna-bcql, whole"
ABLATIONS: dict[str, dict[str, Any]] = {
    WHOLE: {},
    "no doubt passed back": {"propagation": 0},
    "no headroom": {"headroom": 0},
    "no surprise": {"surprise_count": 1e-6},
    "no pooled variance": {"pooled_count": 0},
    "no revisits": {"revisit_weight": 0},
    "no neglect": {"neglect": 0},
    "no shrinkage": {"shrinkage": 0},
}
CALIBRATING = ["no doubt passed back", "no revisits", "no neglect", "no shrinkage"]
RULES = {"VPI in place of UCB": {"exploration": "vpi"}}
# The largest deep sea that each agent is given. The others are too slow, or have long since failed.
DEEPEST = {"dyna-bcql": 50, "psrl": 20, "ucbvi": 20, "bcql": 14}
EPISODES_PER_ROW = 10
FAMILIES: dict[str, dict[str, Any]] = {
    "random-mdp": {},
    "dense, 10 states": {"num_states": 10, "num_actions": 3, "branching": 20, "discount": 0.9},
    "noisy, 5 states": {"num_states": 5, "num_actions": 2, "branching": 5, "reward_std": 1},
    "noiseless, 30 states": {"num_states": 30, "num_actions": 3, "reward_std": 0, "discount": 0.9},
    "discount 0.99": {"num_states": 10, "num_actions": 2, "reward_std": 0.5, "discount": 0.99},
}


def _variants(env: Any, changes: Mapping[str, dict[str, Any]]) -> dict[str, ju.Agent]:
    return {label: ju.make_agent("dyna-bcql", env, **CHEAP_DYNA, **x) for label, x in changes.items()}


def ablate(suite: Mapping[str, Any], seeds: int, steps: int) -> dict[str, xr.Dataset]:
    return for_each(lambda env: play(_variants(env, ABLATIONS | RULES), env, range(seeds), steps, 8), suite)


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

    rows = [row for rows in for_each(at_size, {size: size for size in sizes}).values() for row in rows]
    return pd.DataFrame(rows, columns=["agent", "size", "episodes", "solved_at", "bad_episodes", "regret"])


def calibrate(families: Sequence[str], seeds: int, steps: int) -> pd.DataFrame:
    """The share of pairs whose 90% interval holds Q*. On random-mdp, also for BCQL and some ablations."""
    summaries = []
    for family in families:
        env = ju.make_env("random-mdp", **FAMILIES[family])
        agents = _variants(env, {"dyna-bcql": {}})
        if family == "random-mdp":
            agents |= _variants(env, {label: ABLATIONS[label] for label in CALIBRATING})
            agents["bcql"] = ju.make_agent("bcql", env)
        results = ju.sweep(
            agents, env, seeds, steps, record_every=steps // 10, diagnostics=["q_mean", "q_std"]
        )
        error = results["q_mean"] - ju.solve(ju.sample_env(env, np.arange(seeds))).q_values[:, None]
        covered = (abs(error) <= ndtri(0.95) * results["q_std"]).mean(["state", "action"])
        points = {
            f"coverage_{step}": covered.sel(step=step, drop=True)
            for step in results["step"].values[[1, 3, 10]]
        }
        summaries.append(ju.summarize(results.assign(points), list(points)).assign(env=family))
    return pd.concat(summaries)


def relative_regret(runs: Mapping[str, xr.Dataset], baseline: str) -> pd.DataFrame:
    """Each agent's mean regret over the baseline's, in each environment and in geometric mean.

    The interval of that mean resamples each environment's seeds, for all agents together.
    """
    rng, ratios, resampled = np.random.default_rng(0), {}, []
    for label, results in runs.items():
        regret = pd.DataFrame(results["regret"].values, results["agent"].values)
        draws = rng.multinomial(regret.shape[1], np.full(regret.shape[1], 1 / regret.shape[1]), 2000)
        totals = regret @ draws.T + np.finfo(np.float32).tiny  # a lucky resample may hold no regret at all
        resampled.append(np.log(totals / totals.loc[baseline]))
        ratios[label] = regret.mean(axis=1) / regret.loc[baseline].mean()
    table = pd.DataFrame(ratios)
    low, high = np.exp(np.quantile(np.mean(resampled, 0), [0.025, 0.975], axis=-1))
    table = table.assign(mean=table.prod(axis=1) ** (1 / len(runs)), ci_low=low, ci_high=high)
    return table.rename_axis("agent").sort_values("mean")
