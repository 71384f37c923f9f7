"""Forgetting, chosen on some seeds and scored on others, in worlds that switch or drift."""

from pathlib import Path

import numpy as np
import pandas as pd

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.core import Problem

from .common import Output, run_script

CHOICES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15]
FIRST_TEST_SEED = 1000


def worlds() -> dict[str, Problem]:
    rng = np.random.default_rng(100)
    mdps = [
        ju.tabular_mdp(rng.dirichlet(np.ones(5), (5, 3)), rng.random((5, 3)), 0.9, reward_std=0.3)
        for _ in range(4)
    ]
    return {
        "reversal": ju.make_env("reversal-bandit"),
        "drifting bandit": ju.make_env("reversal-bandit", drift=True, period=300),
        "drifting MDP": ju.changing_mdp(mdps, period=1000, drift=True),
    }


def compare(name: str, env: Problem, seeds: int, steps: int) -> pd.DataFrame:
    """The agent with no forgetting, and with the amount that had the least regret on other seeds."""
    tried = ju.sweep(ju.make_grid(name, env, forgetting=CHOICES), env, seeds // 4, steps)
    best = CHOICES[tried["regret"].mean("seed").values.argmin()]
    fresh = range(FIRST_TEST_SEED, FIRST_TEST_SEED + seeds)
    results = ju.sweep(ju.make_grid(name, env, forgetting=[0, best]), env, fresh, steps)
    return ju.summarize(results, ["regret", "optimal_episode_share"]).dropna()


def main(
    out: Path = Path("results/changing"), seeds: int = 128, steps: int = 6000, agent: list[str] | None = None
) -> None:
    """Any agent that takes `forgetting` can be named."""
    tables = [
        compare(name, env, seeds, steps).assign(env=label)
        for label, env in worlds().items()
        for name in agent or ["bcql", "bql", "dyna-bcql"]
    ]
    Output(out).table("summary", pd.concat(tables))


if __name__ == "__main__":
    run_script(main)
