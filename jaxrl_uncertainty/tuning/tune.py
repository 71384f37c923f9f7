"""Choose an agent's parameters on some seeds, and report on others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..agents import make_agent
from ..core import Agent, InputError, Problem
from ..core.draws import MAX_SEED
from ..core.errors import check_count, check_name
from ..loops.rollout import MAX_STEPS
from ..sweeps.sweep import sweep
from .search import METHODS, Candidate, Range
from .spaces import check_space, default_space

DIRECTIONS = {"total_reward": 1, "regret": -1, "optimal_episode_share": 1, "late_return": 1}
FIRST_TRAINING_SEED = 2**31  # the test seeds count from 0, as a sweep's do
MAX_CANDIDATES = 100_000


class Tuning(NamedTuple):
    """What `tune` finds.

    Attributes:
        best: Keywords for `make_agent`, the fixed ones included.
        agent: The agent that they make.
        trials: Each candidate with its mean on the training seeds, best first.
        results: The untuned and tuned agents on the test seeds.
    """

    best: dict[str, Any]
    agent: Agent
    trials: pd.DataFrame
    results: xr.Dataset


def tune(
    name: str,
    env: Problem,
    space: Mapping[str, Range | list] | None = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    candidates: int = 100,
    seeds: int = 128,
    test_seeds: int = 1000,
    steps: int = 4000,
    metric: str = "total_reward",
    method: str = "batched",
    search_seed: int = 0,
    progress: bool = False,
) -> Tuning:
    """Search an agent's parameters. Candidates of one shape run together, in one compiled program.

    A candidate is disqualified if any of its runs is not finite, or has no value for the metric.

    Args:
        name: The agent, as for `make_agent`.
        env: One environment, or a distribution from which each seed draws its own.
        space: A `Range` or a list for each parameter to search. A range of whole numbers, such as
            `num_atoms`, is tried at six values. By default it is `prior_strength` for bcql (and `num_atoms`
            with a `solver`), `prior_variance` for bql, the number of atoms or quantiles and `learning_rate`
            for catql and qql, and otherwise `learning_rate` and `decay`. `tuning/spaces.py` has the ranges.
        fixed: Other parameters, which every candidate and the untuned agent share.
        candidates: The most settings to try.
        seeds: How many training seeds, from 2^31 up, score each candidate. All candidates meet the same ones.
        test_seeds: How many other seeds report on the winner, whose training score flatters it.
        steps: The length of each run.
        metric: "total_reward", "regret", "optimal_episode_share" or "late_return".
        method: "batched" spends two thirds of the candidates on a Latin hypercube, and the rest within 15% of
            each range around the best. It runs a whole grid if that fits. "optuna" needs the `optuna` extra,
            and is a tree-structured Parzen estimator, ten candidates at a time, which is slower for each.
        search_seed: Seeds the choice of candidates.
        progress: Show progress bars.

    Returns:
        The best settings and their agent, every candidate's score, and the test runs.

    >>> import jaxrl_uncertainty as ju
    >>> space = {"learning_rate": ju.Range(0.01, 1, log=True)}
    >>> tuning = ju.tune("q", ju.make_env("chain"), space, candidates=4, seeds=4, test_seeds=4, steps=100)
    >>> list(tuning.best)
    ['learning_rate']
    """
    fixed = dict(fixed or {})
    check_name("metric", metric, DIRECTIONS)
    check_name("method", method, METHODS)
    budget = check_count("candidates", candidates, high=MAX_CANDIDATES)
    training = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + check_count("seeds", seeds, high=2**30))
    test_seeds = check_count("test_seeds", test_seeds, high=FIRST_TRAINING_SEED)
    steps = check_count("steps", steps, high=MAX_STEPS)
    search_seed = check_count("search_seed", search_seed, 0, MAX_SEED)
    untuned = make_agent(name, env, **fixed)
    checked = check_space(name, env, default_space(name, env, fixed) if space is None else space, fixed)

    tried: dict[tuple, Candidate] = {}
    scores: dict[tuple, float] = {}

    def identify(candidate: Candidate) -> tuple:
        return tuple(x if isinstance(x, float) else id(x) for x in candidate.values())  # a list's own item

    def score(batch: list[Candidate]) -> np.ndarray:
        if new := {key: candidate for candidate in batch if (key := identify(candidate)) not in tried}:
            agents = {str(n): make_agent(name, env, **fixed, **x) for n, x in enumerate(new.values())}
            results = sweep(agents, env, training, steps, record_every=steps, progress=progress)
            tried.update(new)
            scores.update(zip(new, _scores(results, metric), strict=True))
        return np.array([scores[identify(candidate)] for candidate in batch])

    METHODS[method](checked, budget, score, search_seed)
    ranked = sorted(tried, key=lambda key: -scores[key])
    if scores[ranked[0]] == -np.inf:
        raise InputError(f"no candidate had a finite {metric} in every run; try more steps or another metric")
    means = [DIRECTIONS[metric] * scores[key] if scores[key] > -np.inf else np.nan for key in ranked]
    trials = pd.DataFrame([tried[key] for key in ranked]).assign(**{metric: means})
    best = fixed | tried[ranked[0]]
    agent = make_agent(name, env, **best)
    results = sweep({name: untuned, f"{name} tuned": agent}, env, test_seeds, steps, progress=progress)
    return Tuning(best, agent, trials, results)


def _scores(results: xr.Dataset, metric: str) -> np.ndarray:
    """Each candidate's mean. A failed run disqualifies it, since leaving that out would reward failing."""
    check_name("metric for this environment", metric, filter(results.__contains__, DIRECTIONS))
    means = results[metric].where(results["finite"]).mean("seed", skipna=False).values
    return np.where(np.isfinite(means), DIRECTIONS[metric] * means, -np.inf)
