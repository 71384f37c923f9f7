"""Find each agent's one setting for the suite, with the same budget, on seeds that no report uses."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.optimize import minimize

import jaxrl_uncertainty as ju

from ..common import Output, run_script
from .suite import STEPS, Setting, build, make_suite, play

FIRST_SEED = 2**31
TINY = 1e-9
RIDGE = {"slope": 1.0, "curve": 8.0, "cross": 40.0}  # noisy data earn a bend or an interaction slowly
CAUTION = 0.025  # the gain in log regret that a move of one spread must promise, or noise would steer

# Tuned on the suite alone, agents learn to ignore noise, since two of its tasks reward that hugely.
RANDOM_MDPS: dict[str, dict[str, Any]] = {
    "bandit": {"num_states": 1, "num_actions": 10, "branching": 1, "reward_std": 0.5, "discount": 0.9},
    "dense": {"num_states": 10, "num_actions": 3, "branching": 20, "reward_std": 0.1, "discount": 0.9},
    "deterministic": {"num_states": 20, "branching": 1, "reward_std": 0.2},
    "sparse": {"num_states": 20, "branching": 2, "reward_std": 0, "reward_density": 0.1},
    "sparse and noisy": {"num_states": 10, "num_actions": 3, "branching": 2, "reward_density": 0.2},
    "far-sighted": {"num_states": 10, "num_actions": 3, "reward_std": 0.5, "discount": 0.99},
}

# Each parameter's first guess, the spread of its logarithm, and its limits.
Space = dict[str, tuple[float, float, float, float]]
# Below a decay of 0.5, estimates never settle, which is no default for anyone who reads them.
RATES: Space = {"learning_rate": (0.9, 0.25, 0.01, 1), "decay": (0.6, 0.15, 0.5, 1)}
DITHERED: Space = RATES | {"epsilon": (1, 0.7, 0.01, 100)}
SPACES: dict[str, Space] = {
    "dyna-bcql": {
        "optimism": (1.0, 0.15, 0.1, 10),
        "headroom": (0.4, 0.5, 0.001, 10),
        "untried_std": (0.85, 0.3, 0.01, 10),
        "surprise_count": (0.005, 0.6, 1e-4, 10),
        "pooled_count": (0.4, 0.3, 0.01, 0.45),  # more would widen its intervals too far
    },
    "psrl": {
        "transition_count": (0.0003, 1.0, 1e-5, 100),
        "reward_level": (0.4, 0.3, 0.01, 2),
        "reward_spread": (0.22, 0.5, 0.001, 10),
        "noise_scale": (0.16, 0.5, 0.01, 10),
        "noise_floor": (0.05, 0.5, 1e-4, 10),
        "noise_count": (15, 0.8, 1, 1000),
        "period": (0.13, 0.4, 0.05, 10),
    },
    "ucbvi": {
        "variance_scale": (0.25, 0.7, 0.001, 10),
        "count_scale": (0.008, 0.8, 1e-5, 10),
        "period": (0.13, 0.5, 0.05, 10),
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


def tune(name: str, envs: Sequence[Any], rounds: int, candidates: int, seeds: int, steps: int) -> Setting:
    """Each round tries settings around a centre, then moves it to the best point of a fitted surface.

    A surface pools all the runs. Picking the best candidates would favour those that explore too little,
    since their rare stuck runs are seldom among a few seeds.
    """
    first_guess, spread, low, high = np.array(list(SPACES[name].values()), float).T
    low, high = np.log([low, high] / first_guess) / spread
    centre, rng = np.zeros(len(spread)), np.random.default_rng(0)
    points, regrets = [], []

    def setting_at(point: np.ndarray) -> Setting:
        values = first_guess * np.exp(spread * point)
        return {key: float(f"{x:.3g}") for key, x in zip(SPACES[name], values, strict=True)}

    for first in FIRST_SEED + seeds * np.arange(rounds):
        moves = rng.uniform(-1.5, 1.5, (candidates // 2, len(centre)))
        points.append(np.clip(centre + np.vstack([moves, -moves]), low, high))
        regrets.append(_regrets(name, map(setting_at, points[-1]), envs, range(first, first + seeds), steps))
        surface = fit_surface(np.array(points) - centre, np.array(regrets))
        reach = list(zip(np.maximum(low - centre, -1.5), np.minimum(high - centre, 1.5), strict=True))
        centre = centre + minimize(surface, 0 * centre, bounds=reach).x
        typical = np.exp(np.log(regrets[-1].mean(0) + TINY).mean())
        print(f"{name}: typical regret {typical:.4g}, next {setting_at(centre)}", flush=True)
    return setting_at(centre)


def _regrets(name: str, settings: Iterable[Setting], envs: Sequence, seeds: range, steps: int) -> np.ndarray:
    """Mean regret, by setting and environment."""
    labelled = {str(number): setting for number, setting in enumerate(settings)}
    sweeps = (
        play({label: build(name, env, x) for label, x in labelled.items()}, env, seeds, steps, len(seeds))
        for env in envs
    )
    return np.transpose([results["regret"].mean("seed").values for results in sweeps])


def fit_surface(
    points: Float[np.ndarray, "round candidate parameter"], regrets: Float[np.ndarray, "round candidate env"]
) -> Callable[[np.ndarray], float]:
    """A quadratic for the logarithm of mean regret, averaged over environments, by gamma regression.

    It includes the price of moving from 0.
    """
    rounds, candidates, size = points.shape
    one, other = np.triu_indices(size)

    def terms(x: np.ndarray) -> np.ndarray:
        return np.concatenate([x, x[..., one] * x[..., other]], -1)

    # A round's candidates share their seeds, and so their luck.
    design = np.hstack([np.eye(rounds).repeat(candidates, 0), terms(points.reshape(-1, size))])
    bends = np.where(one == other, RIDGE["curve"], RIDGE["cross"])
    ridge = np.diag(np.concatenate([np.zeros(rounds), np.full(size, RIDGE["slope"]), bends]))
    observed = (regrets + 0.02 * regrets.mean(1, keepdims=True) + TINY).reshape(len(design), -1)
    inverse = np.linalg.inv(design.T @ design + ridge)
    weights = inverse @ design.T @ np.log(observed)
    for _ in range(300):  # Fisher scoring, in short steps
        excess = np.minimum(observed / np.exp(design @ weights), 30) - 1
        weights += 0.2 * inverse @ (design.T @ excess - ridge @ weights)
    return lambda point: terms(point) @ weights[rounds:].mean(1) + CAUTION * point @ point


def main(
    out: Path = Path("results/leaderboard-tuning"),
    agent: list[str] | None = None,
    rounds: int = 3,
    candidates: int = 32,
    seeds: int = 16,
    steps: int = STEPS,
    suite_alone: bool = False,
) -> None:
    """Tune the named agents, or all of them, and write settings.csv. A large environment gets one seed."""
    others = [] if suite_alone else RANDOM_MDPS.values()
    envs = [*make_suite().values(), *(ju.make_env("random-mdp", **family) for family in others)]
    found = {name: tune(name, envs, rounds, candidates, seeds, steps) for name in agent or SPACES}
    rows = [(name, *item) for name, setting in found.items() for item in setting.items()]
    Output(out).table("settings", pd.DataFrame(rows, columns=["agent", "parameter", "value"]))


if __name__ == "__main__":
    run_script(main)
