"""Tasks that played no part in designing or tuning any agent. Keep it so: they are only for reporting."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import stats

import jaxrl_uncertainty as ju

from .tasks.rules import Outcome, tabulate

FOUR_ROOMS = """
    S...#...
    ........
    ....#...
    #.###...
    ....##.#
    ....#...
    .......G
"""


def inventory(stock: int, order: int) -> Iterable[Outcome]:
    """Pay to order and to hold up to 10 items, and sell to a random demand."""
    held = min(stock + order, 10)
    for demand, chance in enumerate(stats.binom.pmf(range(7), 6, 0.4)):
        sold = min(demand, held)
        yield chance, held - sold, 4 * sold - 2 * order - 2 * (order > 0) - 0.2 * held, False


def queue(length: int, speed: int) -> Iterable[Outcome]:
    """Faster service costs more, and so does each waiting job."""
    for arrives, leaves in itertools.product((0, 1), repeat=2):
        chance = (0.55, 0.45)[arrives] * stats.bernoulli.pmf(leaves, 0.2 + 0.3 * speed)
        yield chance, int(np.clip(length + arrives - leaves, 0, 14)), -length - 2 * speed**2, False


def forest(age: int, cut: int) -> Iterable[Outcome]:
    """Cut early for a little, or risk fire while waiting for old growth."""
    if cut:
        return [(1, 0, (age > 0) + (age == 7), False)]
    return [(0.1, 0, 0, False), (0.9, min(age + 1, 7), 4 * (age == 7), False)]


def gambler(purse: int, bet: int) -> Iterable[Outcome]:
    """Reach 16 coins against the odds, from 1 to 15."""
    coins, stake = purse + 1, min(2**bet, purse + 1)
    for chance, after in ((0.4, coins + stake), (0.6, coins - stake)):
        yield chance, int(np.clip(after - 1, 0, 14)), after >= 16, not 0 < after < 16


def two_step(state: int, choice: int) -> Iterable[Outcome]:
    """A choice that usually leads to one of two pairs of slot machines, as in studies of human planning."""
    if state == 0:
        return [(0.7, 1 + choice, 0, False), (0.3, 2 - choice, 0, False)]
    payout = [[0.3, 0.55], [0.7, 0.4]][state - 1][choice]
    return [(payout, 0, 1, True), (1 - payout, 0, 0, True)]


def tree(node: int, branch: int) -> Iterable[Outcome]:
    """Three choices among three lead to one of 27 leaves, which pay noisily."""
    child = 3 * node + 1 + branch
    return [(1, child, 0, False) if child < 13 else (1, 0, np.sin(child**2), True)]


def make_unseen() -> dict[str, Any]:
    return {
        "inventory": tabulate(inventory, 11, 6),
        "queue": tabulate(queue, 15, 3, discount=0.98),
        "forest": tabulate(forest, 8, 2, reward_std=0.5),
        "gambler": tabulate(gambler, 15, 4, discount=0.99, start=4),
        "two-step": tabulate(two_step, 3, 2, discount=1.0),
        "tree": tabulate(tree, 13, 3, reward_std=0.3),
        "four-rooms": ju.grid_world(FOUR_ROOMS, discount=0.97, slip=0.05),
        "many actions": ju.make_env("random-mdp", num_states=6, num_actions=12, branching=4, reward_std=0.2),
        "rare rewards": ju.make_env("random-mdp", num_states=36, num_actions=2, reward_density=0.05),
    }
