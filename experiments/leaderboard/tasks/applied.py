"""Design families that model applications: stock, machines, prices and the like."""

from collections.abc import Iterable

import numpy as np
from scipy import stats

import jaxrl_uncertainty as ju

from .rules import Family, Outcome, tabulate


def inventory(rng: np.random.Generator, capacity: int = 14) -> ju.TabularMDP:
    """Pay to order and to hold stock, and sell it to a random demand."""
    demands = stats.binom.pmf(range(6), 5, rng.uniform(0.3, 0.6))
    price, delivery, holding = rng.uniform(2, 4), rng.uniform(0.5, 3), rng.uniform(0.05, 0.3)

    def inventory(stock: int, order: int) -> Iterable[Outcome]:
        held = min(stock + 2 * order, capacity)
        cost = 2 * order + delivery * (order > 0) + holding * held
        for demand, chance in enumerate(demands):
            yield chance, max(held - demand, 0), price * min(demand, held) - cost, False

    return tabulate(inventory, capacity + 1, 5)


def heavy_tails(rng: np.random.Generator, states: int = 10) -> ju.TabularMDP:
    """A random graph whose rewards have rare spikes and rarer crashes, many times their usual size."""
    successors, means = rng.integers(states, size=(states, 3, 2)), rng.random((states, 3))
    successors[:, 0, 0] = np.roll(np.arange(states), -1)
    sizes = rng.lognormal(0, 0.5, (states, 3))

    def heavy_tails(*pair: int) -> Iterable[Outcome]:
        for successor, chance in zip(successors[pair], (0.7, 0.3), strict=True):
            for share, jump in ((0.94, 0), (0.05, 2), (0.01, -10)):
                yield chance * share, successor, means[pair] + jump * sizes[pair], False

    return tabulate(heavy_tails, states, 3, discount=0.9)


def corridors(rng: np.random.Generator, length: int = 7) -> ju.TabularMDP:
    """Three corridors leave a hub. The nearer a door, the less it pays, and each door leads back."""
    forward, doors = rng.integers(3, size=3 * length + 1), rng.permutation([2, 4, length])
    prizes = doors**2 / length**2 * rng.uniform(0.6, 1, 3)

    def corridors(state: int, action: int) -> Iterable[Outcome]:
        if state == 0:
            return [(1, 1 + action * length, 0, False)]
        corridor, depth = divmod(state - 1, length)
        behind = state - 1 if depth else 0
        if action != forward[state]:
            return [(1, behind if action == (forward[state] + 1) % 3 else state, 0, False)]
        if depth + 1 >= doors[corridor]:
            return [(1, 0, prizes[corridor], False)]
        return [(0.9, state + 1, 0, False), (0.1, behind, 0, False)]

    return tabulate(corridors, 3 * length + 1, 3, discount=0.97, reward_std=rng.choice([0, 0.1]))


def maintenance(rng: np.random.Generator, grades: int = 20) -> ju.TabularMDP:
    """A machine wears and yields less. Run it, service it, or pay for a new one."""
    wear, service, price = rng.uniform(0.2, 0.6), rng.uniform(0.3, 1), rng.uniform(2, 6)

    def maintenance(grade: int, action: int) -> Iterable[Outcome]:
        output, last = 1 - (grade / grades) ** 1.5, grades - 1
        if action == 0:
            moves = ((1 - wear, 0), (0.8 * wear, 1), (0.2 * wear, 3))
            return [(chance, min(grade + move, last), output, False) for chance, move in moves]
        if action == 1:
            return [(0.7, max(grade - 2, 0), output - service, False), (0.3, grade, output - service, False)]
        return [(1, 0, -price, False)]

    return tabulate(maintenance, grades, 3, reward_std=rng.uniform(0.05, 0.3))


def layers(rng: np.random.Generator, width: int = 5, depth: int = 6) -> ju.TabularMDP:
    """Episodes pass through layers of states, with costs on the way and a prize at the end."""
    shape = (width * depth, 3)
    columns, chances = rng.integers(width, size=(*shape, 2)), rng.uniform(0.6, 0.95, shape)
    costs, prizes = rng.uniform(0, 0.1, shape), rng.random(shape) ** 3

    def layers(*pair: int) -> Iterable[Outcome]:
        first = (pair[0] // width + 1) * width
        if first == width * depth:
            return [(prizes[pair], 0, 1, True), (1 - prizes[pair], 0, 0, True)]
        both = zip((chances[pair], 1 - chances[pair]), first + columns[pair], strict=True)
        return [(chance, successor, -costs[pair], False) for chance, successor in both]

    return tabulate(layers, *shape, discount=1.0)


def cliffs(rng: np.random.Generator, rows: int = 5, columns: int = 8) -> ju.TabularMDP:
    """A windy field, with pits that end the episode at a price and a goal on the far side."""
    pits = rng.choice(
        [cell for cell in range(columns, rows * columns) if 0 < cell % columns < columns - 1], 6, False
    )
    wind, price, goal = rng.uniform(0.05, 0.2), rng.uniform(2, 10), rows * columns - 1

    def cliffs(cell: int, action: int) -> Iterable[Outcome]:
        for chance, gust in ((1 - wind, 0), (wind, 1)):
            place = np.add(
                divmod(cell, columns), [(gust, 1), (gust + 1, 0), (gust, -1), (gust - 1, 0)][action]
            )
            there = np.ravel_multi_index(place, (rows, columns), mode="clip")
            yield (
                chance,
                there,
                10 * (there == goal) - price * (there in pits) - 0.1,
                there == goal or there in pits,
            )

    return tabulate(cliffs, rows * columns, 4, discount=0.97)


def selling(rng: np.random.Generator, prices: int = 20) -> ju.TabularMDP:
    """A price wanders. Sell at it, or pay to wait for a better one."""
    fee, rise = rng.uniform(0.002, 0.02), rng.uniform(0.45, 0.6)

    def selling(price: int, sells: int) -> Iterable[Outcome]:
        if sells:
            return [(1, 0, (price / prices) ** 2, True)]
        moves = ((0.7 * rise, 1), (0.3 * rise, 3), (0.7 * (1 - rise), -1), (0.3 * (1 - rise), -3))
        return [(chance, np.clip(price + move, 0, prices - 1), -fee, False) for chance, move in moves]

    return tabulate(selling, prices, 2, discount=0.98, start=np.full(prices, 1 / prices))


def foraging(rng: np.random.Generator, patches: int = 4, levels: int = 6) -> ju.TabularMDP:
    """A patch yields less the longer it is worked. Travel to either neighbour finds that one full."""
    richness, depletion = rng.uniform(0.2, 0.95, patches), rng.uniform(0.6, 0.85)

    def foraging(state: int, action: int) -> Iterable[Outcome]:
        patch, level = divmod(state, levels)
        if action:
            return [(0.6, (patch + 2 * action - 3) % patches * levels, 0, False), (0.4, state, 0, False)]
        chance = richness[patch] * depletion**level
        return [
            (chance, patch * levels + min(level + 1, levels - 1), 1, False),
            (1 - chance, state, 0, False),
        ]

    return tabulate(foraging, patches * levels, 3)


FAMILIES: dict[str, Family] = {
    "inventory": inventory,
    "heavy tails": heavy_tails,
    "corridors": corridors,
    "maintenance": maintenance,
    "layers": layers,
    "cliffs": cliffs,
    "selling": selling,
    "foraging": foraging,
}
