"""Families that have no part in designing or tuning any agent. Keep it so: they are only for reporting.

If an agent is changed in the light of its results here, move these to the design families and write new ones.
"""

from collections.abc import Iterable

import numpy as np
from scipy import stats

import jaxrl_uncertainty as ju

from .rules import Family, Outcome, tabulate


def tree(rng: np.random.Generator, nodes: int = 31) -> ju.TabularMDP:
    """Descend a binary tree to a noisy prize, or give up at any node for a small sure one."""
    prizes, decoy, slip = rng.random((nodes, 2)) ** 4, rng.uniform(0.05, 0.2), rng.choice([0, 0.1])

    def tree(node: int, action: int) -> Iterable[Outcome]:
        if action == 2:
            return [(1, 0, decoy, True)]
        if 2 * node + 1 >= nodes:
            return [(1, 0, prizes[node, action], True)]
        return [(1 - slip, 2 * node + 1 + action, 0, False), (slip, 2 * node + 2 - action, 0, False)]

    return tabulate(tree, nodes, 3, discount=0.98, reward_std=rng.uniform(0.05, 0.2))


def key_and_door(rng: np.random.Generator, side: int = 6) -> ju.TabularMDP:
    """Fetch a key and carry it to the door of a slippery room. An exit near the start pays a decoy."""
    cells, slip, decoy = side**2, rng.uniform(0.05, 0.2), rng.uniform(0.01, 0.1)
    key, door = rng.choice(np.arange(2 * side, cells), 2, replace=False)

    def key_and_door(state: int, action: int) -> Iterable[Outcome]:
        has_key, cell = divmod(state, cells)
        for direction, move in enumerate([(0, 1), (1, 0), (0, -1), (-1, 0)]):
            there = np.ravel_multi_index(np.add(divmod(cell, side), move), (side, side), mode="clip")
            opens, leaves = bool(has_key and there == door), there == 2
            chance = slip / 4 + (1 - slip) * (direction == action)
            yield chance, there + cells * (has_key or there == key), opens + decoy * leaves, opens or leaves

    return tabulate(key_and_door, 2 * cells, 4, discount=0.97)


def routing(rng: np.random.Generator, places: int = 5) -> ju.TabularMDP:
    """Send each job to one of two queues, or turn it away. A job pays when served, and costs as it waits."""
    rates, waiting = rng.dirichlet([12, 8, 4]), rng.uniform(0.02, 0.08)

    def routing(state: int, action: int) -> Iterable[Outcome]:
        lengths = np.array(divmod(state, places))
        changes = [np.arange(2) == action, (-1, 0), (0, -1)]
        for chance, change in zip(rates, changes, strict=True):
            after = np.clip(lengths + change, 0, places - 1)
            yield chance, after @ [places, 1], (after < lengths).any() - waiting * lengths.sum(), False

    return tabulate(routing, places**2, 3)


def fishery(rng: np.random.Generator, capacity: int = 15) -> ju.TabularMDP:
    """Catch some of a stock that grows logistically. An empty sea is slow to recover."""
    growth, effort = rng.uniform(0.4, 0.8), rng.uniform(0.05, 0.3)

    def fishery(stock: int, quota: int) -> Iterable[Outcome]:
        left = max(stock - quota, 0)
        births = stats.binom.pmf(range(5), 4, (0.2 + growth * left * (1 - left / capacity)) / 4)
        for born, chance in enumerate(births):
            yield chance, min(left + born, capacity), stock - left - effort * quota, False

    return tabulate(fishery, capacity + 1, 4, reward_std=rng.choice([0, 0.3]))


def contexts(rng: np.random.Generator, states: int = 6, arms: int = 8) -> ju.TabularMDP:
    """A bandit whose arms' chances of paying depend in part on a random context."""
    shared = rng.random()
    chances = shared * rng.beta(2, 3, arms) + (1 - shared) * rng.beta(2, 3, (states, arms))

    def contexts(*pair: int) -> Iterable[Outcome]:
        return [(chances[pair], 0, 1, True), (1 - chances[pair], 0, 0, True)]

    return tabulate(contexts, states, arms, start=np.full(states, 1 / states))


def ladder(rng: np.random.Generator, rungs: int = 14) -> ju.TabularMDP:
    """On each rung one action climbs, one falls three rungs, and one cashes in a decoy and starts again."""
    roles, grip = rng.permuted(np.tile(np.arange(3), (rungs, 1)), axis=1), rng.uniform(0.8, 1)
    decoys = rng.uniform(0, 0.2, rungs)

    def ladder(rung: int, action: int) -> Iterable[Outcome]:
        if roles[rung, action] == 0:
            top = rung == rungs - 1
            return [(grip, (rung + 1) % rungs, 10 * top, False), (1 - grip, max(rung - 1, 0), 0, False)]
        return [(1, max(rung - 3, 0), 0, False) if roles[rung, action] == 1 else (1, 0, decoys[rung], False)]

    return tabulate(ladder, rungs, 3, discount=0.97, reward_std=rng.choice([0, 0.1]))


def islands(rng: np.random.Generator, count: int = 4, size: int = 6) -> ju.TabularMDP:
    """Small random graphs of unequal wealth. From each, one pair may cross to the next."""
    shape = (count * size, 3)
    successors = rng.integers(size, size=(*shape, 2)) + np.arange(shape[0])[:, None, None] // size * size
    successors[:, 0, 0] = np.roll(np.arange(shape[0]).reshape(count, size), -1, 1).ravel()
    successors[size - 1 :: size, 1, 1] = np.roll(np.arange(count), -1) * size
    rewards = rng.random(shape) * np.repeat(rng.permutation(count) + 1, size)[:, None]

    def islands(*pair: int) -> Iterable[Outcome]:
        return [(p, s, rewards[pair], False) for p, s in zip((0.6, 0.4), successors[pair], strict=True)]

    return tabulate(islands, *shape, reward_std=rng.uniform(0.1, 1))


def battery(rng: np.random.Generator, levels: int = 5, prices: int = 4) -> ju.TabularMDP:
    """Sell, hold or buy a unit of charge, at a price that wanders."""
    tariff, efficiency = np.sort(rng.lognormal(0, 0.8, prices)), rng.uniform(0.8, 1)
    moves = rng.dirichlet(np.ones(prices), prices)

    def battery(state: int, action: int) -> Iterable[Outcome]:
        level, price = divmod(state, prices)
        after = np.clip(level + action - 1, 0, levels - 1)
        earned = (level - after) * tariff[price] * (efficiency if after < level else 1)
        return [(chance, after * prices + new, earned, False) for new, chance in enumerate(moves[price])]

    return tabulate(battery, levels * prices, 3)


def prospecting(rng: np.random.Generator, sites: int = 8) -> ju.TabularMDP:
    """Walk along a line of sites, or pay to dig. Each size of find is three times larger and rarer."""
    luck, fee = rng.uniform(0.1, 0.6, sites), rng.uniform(0.1, 0.3)

    def prospecting(site: int, action: int) -> Iterable[Outcome]:
        if action:
            return [(1, np.clip(site + 2 * action - 3, 0, sites - 1), 0, False)]
        finds = [(luck[site] * 27 / 40 / size, site, size - fee, False) for size in (1, 3, 9, 27)]
        return [*finds, (1 - luck[site], site, -fee, False)]

    return tabulate(prospecting, sites, 3)


FAMILIES: dict[str, Family] = {
    "tree": tree,
    "key and door": key_and_door,
    "routing": routing,
    "fishery": fishery,
    "contexts": contexts,
    "ladder": ladder,
    "islands": islands,
    "battery": battery,
    "prospecting": prospecting,
}
