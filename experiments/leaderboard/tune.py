"""Find each agent's one setting for the suite, with the same budget, on seeds that no report uses."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..common import Output, run_script
from .suite import STEPS, Setting, build, make_suite, play

FIRST_SEED = 2**31
CANDIDATES, ELITE = 8, 3  # in each round
SEEDS = 8  # for each candidate, on a small environment; a large one gets one

# Each parameter's first guess, the standard deviation of its logarithm, and its limits.
Space = dict[str, tuple[float, float, float, float]]
RATES: Space = {"learning_rate": (0.8, 0.4, 0.01, 1), "decay": (0.4, 0.7, 0.01, 1)}
DITHERED: Space = RATES | {"epsilon_decay": (0.7, 0.5, 0.05, 5)}
SPACES: dict[str, Space] = {
    "dyna-bcql": {
        "optimism": (1.1, 0.25, 0.1, 10),
        "headroom": (0.2, 0.5, 0.001, 10),
        "untried_std": (0.7, 0.4, 0.01, 10),
        "surprise_count": (0.02, 0.7, 1e-4, 10),
        "pooled_count": (0.8, 0.6, 0.01, 100),
    },
    "psrl": {
        "transition_count": (0.03, 1.2, 1e-4, 100),
        "reward_level": (0.45, 0.35, 0.01, 2),
        "reward_spread": (0.12, 0.7, 0.001, 10),
        "noise_scale": (0.5, 0.5, 0.01, 10),
        "noise_floor": (0.04, 0.7, 1e-4, 10),
        "noise_count": (10, 0.8, 1, 1000),
        "period": (0.2, 0.5, 0.05, 10),
    },
    "ucbvi": {
        "variance_scale": (0.5, 0.6, 0.001, 10),
        "count_scale": (0.02, 1, 1e-5, 10),
        "period": (0.2, 0.5, 0.05, 10),
    },
    "bcql": {"prior_strength": (1.5, 0.7, 1, 100)},
    "bql": {"reach": (1, 0.7, 0.01, 100), "prior_shape": (2, 0.5, 1.1, 100)},
    "catql": RATES,
    "qql": {"reach": (0.33, 0.7, 0.01, 100), "step": (0.33, 0.7, 0.001, 10), "decay": RATES["decay"]},
    "eql": RATES | {"multiplier": (0.7, 0.7, 0.01, 100)},
    "q": DITHERED,
    "double-q": DITHERED,
    "soft-q": DITHERED | {"cooling": (30, 1, 0.01, 1e4)},
    "uql": DITHERED | {"multiplier": (0.7, 0.7, 0.01, 100)},
}


def tune(name: str, rounds: int, steps: int) -> Setting:
    """An evolution strategy. Its answer is a mean of good candidates, so one lucky run cannot decide it."""
    first_guess, spread, low, high = np.log(list(SPACES[name].values())).T
    centre, spread, rng, suite = first_guess, np.exp(spread), np.random.default_rng(0), make_suite()

    def setting_at(point: np.ndarray) -> Setting:
        return {key: float(f"{x:.3g}") for key, x in zip(SPACES[name], np.exp(point), strict=True)}

    for first in FIRST_SEED + SEEDS * np.arange(rounds):
        moves = spread * rng.normal(size=(CANDIDATES // 2, len(centre)))
        points = np.clip(centre + np.vstack([moves, -moves]), low, high)
        scores = np.zeros(CANDIDATES)
        for env in suite.values():
            agents = {str(n): build(name, env, setting_at(point)) for n, point in enumerate(points)}
            regret = (
                play(agents, env, range(first, first + SEEDS), steps, SEEDS)["regret"].mean("seed").values
            )
            # The floor keeps one environment, where luck can give no regret at all, from deciding.
            scores += np.log(regret + 0.05 * regret.mean() + np.finfo(float).tiny) / len(suite)
        centre = points[scores.argsort()[:ELITE]].mean(0)
        print(f"{name}: median regret {np.exp(np.median(scores)):.4g}, next {setting_at(centre)}", flush=True)
    return setting_at(centre)


def main(
    out: Path = Path("results/leaderboard-tuning"),
    agent: list[str] | None = None,
    rounds: int = 4,
    steps: int = STEPS,
) -> None:
    """Tune the named agents, or all of them, and write settings.csv."""
    output = Output(out)
    rows = [(name, *item) for name in agent or SPACES for item in tune(name, rounds, steps).items()]
    output.table("settings", pd.DataFrame(rows, columns=["agent", "parameter", "value"]))


if __name__ == "__main__":
    run_script(main)
