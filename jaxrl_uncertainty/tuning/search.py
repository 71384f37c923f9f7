"""Ways to search a space of parameters, given a function that scores a batch of candidates."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.stats import qmc

from ..core import InputError
from ..core.errors import check_flag, check_number

Candidate = dict[str, Any]
Score = Callable[[list[Candidate]], np.ndarray]  # higher is better, and a failure is minus infinity

REFINING_SHARE = 1 / 3  # of the candidates
REFINING_REACH = 0.15  # of each range, on either side of the best so far
OPTUNA_BATCH = 10


@dataclasses.dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, searched evenly, or with `log=True` evenly in their logarithm."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not check_number("a range's low end", self.low) < check_number("a range's high end", self.high):
            raise InputError(f"a range's low end must be below its high end, not {self.low} and {self.high}")
        if check_flag("log", self.log) and self.low <= 0:
            raise InputError(f"a logarithmic range must be above 0, but starts at {self.low}")

    def at(self, share: float) -> float:
        """The number this far along, to four digits of the range so that it is short to write down."""
        low, high = float(self.low), float(self.high)
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        size = min(value, high - low) if self.log else high - low
        return min(max(round(float(value), 3 - math.floor(math.log10(size))), low), high)


Space = Mapping[str, Range | list]


def batched_search(space: Space, budget: int, score: Score, seed: int) -> None:
    """A Latin hypercube over the space, then a smaller one around its best. A small grid is run whole."""
    lists = {name: values for name, values in space.items() if isinstance(values, list)}
    if len(lists) == len(space) and math.prod(map(len, lists.values())) <= budget:
        score([dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())])
        return

    hypercube = qmc.LatinHypercube(len(space), rng=seed)
    is_range = np.array([name not in lists for name in space])
    refining = int(budget * REFINING_SHARE) if is_range.any() else 0
    points = hypercube.random(budget - refining)
    best = points[score([_candidate(space, point) for point in points]).argmax()]
    if refining:
        # Listed parameters keep their best values, so this round compiles nothing new.
        low, high = (np.clip(best + side * REFINING_REACH * is_range, 0, 1) for side in (-1, 1))
        nearby = low + (high - low) * hypercube.random(refining)
        score([_candidate(space, point) for point in nearby])


def optuna_search(space: Space, budget: int, score: Score, seed: int) -> None:
    """Bayesian optimisation by optuna's tree-structured Parzen estimator, a batch at a time."""
    try:
        import optuna
    except ImportError:
        raise InputError("this method needs optuna: pip install optuna") from None

    def suggest(trial: optuna.Trial, name: str, values: Range | list) -> Any:
        if isinstance(values, Range):
            return values.at(trial.suggest_float(name, 0, 1))
        return values[trial.suggest_categorical(name, range(len(values)))]

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for first in range(0, budget, OPTUNA_BATCH):
            trials = [study.ask() for _ in range(min(OPTUNA_BATCH, budget - first))]
            scores = score([{name: suggest(trial, name, space[name]) for name in space} for trial in trials])
            for trial, value in zip(trials, scores, strict=True):
                study.tell(trial, value)
    finally:
        optuna.logging.set_verbosity(verbosity)


METHODS = {"batched": batched_search, "optuna": optuna_search}


def _candidate(space: Space, point: np.ndarray) -> Candidate:
    return {
        name: values.at(share)
        if isinstance(values, Range)
        else values[min(int(share * len(values)), len(values) - 1)]
        for (name, values), share in zip(space.items(), point, strict=True)
    }
