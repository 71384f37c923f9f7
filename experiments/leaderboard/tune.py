"""Find each agent's one setting for the suite, with the same budget, on seeds that no report uses."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.optimize import minimize

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.tuning.search import batched_search

from ..common import Output, run_script
from .suite import PLANNERS, STEPS, Setting, build, make_suite, play
from .tasks import DESIGN, draw_tasks

FIRST_SEED = 2**31
TASKS = range(1000, 1002)  # of each design family
ROUNDS = 3  # each has its own seeds. The search spends two on the whole space, and one near its best.
REACH = 4.5  # how many spreads from its first guess a parameter is searched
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

# Each parameter's first guess, and the spread of its logarithm. The agents themselves refuse what is invalid.
Space = dict[str, tuple[float, float]]
# Valid settings that would make a poor default. Below a decay of 0.5, estimates never settle. A larger
# pooled_count widens intervals too far, and a shorter period costs too much time.
WANTED = {
    "decay": (0.5, np.inf),
    "pooled_count": (0, 0.6),
    "period": (0.05, np.inf),
    "prior_shape": (1.1, np.inf),
}
RATES: Space = {"learning_rate": (0.9, 0.25), "decay": (0.6, 0.15)}
DITHERED: Space = RATES | {"epsilon": (1, 0.7)}
SPACES: dict[str, Space] = {
    "dyna-bcql": {
        "optimism": (1.35, 0.15),
        "headroom": (0.32, 0.5),
        "untried_std": (0.76, 0.3),
        "surprise_count": (0.0135, 0.6),
        "pooled_count": (0.5, 0.3),
    },
    "psrl": {
        "transition_count": (0.0003, 1.0),
        "reward_level": (0.64, 0.3),
        "reward_spread": (0.22, 0.5),
        "noise_scale": (0.33, 0.5),
        "noise_floor": (0.066, 0.5),
        "noise_count": (31, 0.8),
        "period": (0.13, 0.4),
    },
    "ucbvi": {
        "variance_scale": (0.39, 0.7),
        "count_scale": (0.017, 0.8),
        "period": (0.13, 0.5),
    },
    "bcql": {"prior_strength": (1.5, 0.7)},
    "bql": {"reach": (1, 0.7), "prior_shape": (2, 0.5)},
    "catql": RATES,
    "qql": {"reach": (0.33, 0.7), "step": (0.33, 0.7), "decay": RATES["decay"]},
    "eql": RATES | {"multiplier": (0.7, 0.7)},
    "q": DITHERED,
    "double-q": DITHERED,
    "soft-q": DITHERED | {"cooling": (30, 1)},
    "uql": DITHERED | {"multiplier": (0.7, 0.7)},
}


def tune(name: str, envs: Sequence[Any], candidates: int, seeds: int, steps: int) -> Setting:
    """Run the library's search, and return the best point of a surface fitted to all that it tried.

    A surface pools all the runs. Picking the best candidates would favour those that explore too little,
    since their rare stuck runs are seldom among a few seeds.
    """
    first_guess, spread = np.transpose(list(SPACES[name].values()))
    points: list[np.ndarray] = []
    regrets: list[np.ndarray] = []

    def setting_at(point: np.ndarray) -> Setting:
        values = first_guess * np.exp(spread * point)
        return {key: float(f"{x:.3g}") for key, x in zip(SPACES[name], values, strict=True)}

    def score(batch: list[dict[str, float]]) -> np.ndarray:
        tried = np.array([list(candidate.values()) for candidate in batch])
        for one_round in tried.reshape(-1, candidates, len(spread)):
            first = FIRST_SEED + seeds * len(points)
            points.append(one_round)
            regrets.append(
                _regrets(name, map(setting_at, one_round), envs, range(first, first + seeds), steps)
            )
        return -np.apply_along_axis(fit_surface(np.array(points), np.array(regrets)), 1, tried)

    bounds = []
    for axis in np.eye(len(spread)):
        moves = [
            x for x in np.linspace(-REACH, REACH, 61) if _is_allowed(name, envs[0], setting_at(x * axis))
        ]
        bounds.append((min(moves), max(moves)))
    space = {key: ju.Range(*ends) for key, ends in zip(SPACES[name], bounds, strict=True)}
    batched_search(space, ROUNDS * candidates, score, seed=0)
    best = np.zeros(len(spread))
    for _ in points:  # a surface is cautious about leaving its centre, so each round earns one move
        surface = fit_surface(np.array(points) - best, np.array(regrets))
        best += minimize(surface, 0 * best, bounds=np.array(bounds) - best[:, None]).x
    print(f"{name}: {setting_at(best)}", flush=True)
    return setting_at(best)


def _is_allowed(name: str, env: Any, setting: Setting) -> bool:
    try:
        build(name, env, setting)
    except ju.InputError:
        return False
    return all(low <= setting[key] <= high for key, (low, high) in WANTED.items() if key in setting)


def _regrets(name: str, settings: Iterable[Setting], envs: Sequence, seeds: range, steps: int) -> np.ndarray:
    """Mean regret, by setting and environment."""
    labelled = {str(number): setting for number, setting in enumerate(settings)}
    numbered = {str(number): env for number, env in enumerate(envs)}
    results = play(
        lambda env: {label: build(name, env, x) for label, x in labelled.items()}, numbered, seeds, steps
    )
    return results["regret"].mean("seed").transpose("agent", "env").values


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
    observed = (regrets + 0.02 * np.quantile(regrets, 0.25, 1, keepdims=True) + TINY).reshape(len(design), -1)
    inverse = np.linalg.inv(design.T @ design + ridge)
    weights = inverse @ design.T @ np.log(observed)
    for _ in range(300):  # Fisher scoring, in short steps
        excess = np.minimum(observed / np.exp(design @ weights), 30) - 1
        weights += 0.2 * inverse @ (design.T @ excess - ridge @ weights)
    return lambda point: terms(point) @ weights[rounds:].mean(1) + CAUTION * point @ point


def main(
    out: Path = Path("results/leaderboard-tuning"),
    agent: list[str] | None = None,
    candidates: int = 32,
    seeds: int = 8,
    steps: int = STEPS,
) -> None:
    """Tune the named agents, or all of them, and write settings.csv. Planners also get generated tasks."""
    envs = [*make_suite().values(), *(ju.make_env("random-mdp", **family) for family in RANDOM_MDPS.values())]
    generated = [*envs, *draw_tasks(DESIGN, TASKS).values()]
    found = {
        name: tune(name, generated if name in PLANNERS else envs, candidates, seeds, steps)
        for name in agent or SPACES
    }
    rows = [(name, *item) for name, setting in found.items() for item in setting.items()]
    Output(out).table("settings", pd.DataFrame(rows, columns=["agent", "parameter", "value"]))


if __name__ == "__main__":
    run_script(main)
