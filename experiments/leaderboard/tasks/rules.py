"""An MDP from a rule that lists each pair's outcomes."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import jaxrl_uncertainty as ju

Outcome = tuple[float, int, float, bool]  # probability, successor, reward, whether it terminates
Family = Callable[[np.random.Generator], ju.TabularMDP]


def tabulate(
    rule: Callable[[int, int], Iterable[Outcome]], states: int, actions: int, **settings: Any
) -> Any:
    pairs = itertools.product(range(states), range(actions))
    rows = [(*pair, *outcome) for pair in pairs for outcome in rule(*pair) if outcome[0] > 0]
    state, action, probability, successor, reward, terminated = map(np.array, zip(*rows, strict=True))
    return ju.sparse_mdp(
        state, action, successor, reward, probability, terminated=terminated, name=rule.__name__, **settings
    )
