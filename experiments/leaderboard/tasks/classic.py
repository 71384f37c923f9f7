"""Design families from the literature on exploration: locks, graphs, mazes and bandits."""

import functools
from collections.abc import Iterable

import numpy as np

import jaxrl_uncertainty as ju

from .rules import Family, Outcome, tabulate


def lock(rng: np.random.Generator, length: int, actions: int, slip: float) -> ju.TabularMDP:
    """One action in each state leads on. The others lead back to the start, and some pay a small decoy."""
    code, decoy = rng.integers(actions, size=length), rng.uniform(0.002, 0.015)
    pays = rng.random(length) < rng.choice([0, 1])
    pays[0] = True

    def lock(state: int, action: int) -> Iterable[Outcome]:
        if action != code[state]:
            return [(1, 0, decoy * pays[state], False)]
        return [(1 - slip, (state + 1) % length, state == length - 1, False), (slip, state, 0, False)]

    return tabulate(
        lock, length, actions, discount=rng.choice([0.95, 0.98]), reward_std=rng.choice([0, 0, 0.05])
    )


def graph(rng: np.random.Generator, states: int, actions: int, branching: int, prizes: int) -> ju.TabularMDP:
    """Random successors. A few pairs pay a large reward, and the rest little or nothing."""
    successors = rng.integers(states, size=(states, actions, branching))
    successors[:, 0, 0] = np.roll(np.arange(states), -1)  # so that every state can be reached
    chances = rng.dirichlet(np.ones(branching), (states, actions))
    rewards = rng.uniform(0, rng.choice([0, 0.5]), (states, actions))
    rewards.flat[rng.choice(rewards.size, prizes, replace=False)] = rng.uniform(3, 10, prizes)

    def graph(*pair: int) -> Iterable[Outcome]:
        return [(p, s, rewards[pair], False) for p, s in zip(chances[pair], successors[pair], strict=True)]

    return tabulate(
        graph, states, actions, discount=rng.choice([0.9, 0.95]), reward_std=rng.choice([0, 0.1, 0.5])
    )


def ring(rng: np.random.Generator, states: int = 16) -> ju.TabularMDP:
    """Step left, stay or step right, with slips. States pay noisily, along a smooth or a rough profile."""
    slip, roughness = rng.uniform(0.05, 0.3), rng.random()
    wave = np.cos(2 * np.pi * (np.arange(states) / states + rng.random()))
    rewards = roughness * rng.random(states) + (1 - roughness) * (wave + 1) / 2

    def ring(state: int, action: int) -> Iterable[Outcome]:
        for move in range(3):
            yield slip / 3 + (1 - slip) * (move == action), (state + move - 1) % states, rewards[state], False

    return tabulate(ring, states, 3, reward_std=rng.choice([0.2, 0.5, 1]))


def maze(rng: np.random.Generator, side: int, slip: float) -> ju.TabularMDP:
    """Corridors with a few loops, from one corner to a goal in the other. Steps may cost."""
    moves, doors, path, seen = [(0, 1), (1, 0), (0, -1), (-1, 0)], set(), [0], {0}

    def beside(cell: int, direction: int) -> int:
        row, column = np.add(divmod(cell, side), moves[direction])
        return row * side + column if 0 <= row < side and 0 <= column < side else cell

    while path:  # a depth-first spanning tree
        if not (fresh := sorted({beside(path[-1], direction) for direction in range(4)} - seen)):
            path.pop()
            continue
        path.append(int(rng.choice(fresh)))
        seen.add(path[-1])
        doors.add(frozenset(path[-2:]))
    cells = rng.integers(side**2, size=3 * side).tolist()
    doors |= {frozenset((cell, beside(cell, int(rng.integers(4))))) for cell in cells}
    cost = rng.choice([0, 0.02, 1])

    def maze(cell: int, action: int) -> Iterable[Outcome]:
        for direction in range(4):
            there = beside(cell, direction) if frozenset((cell, beside(cell, direction))) in doors else cell
            arrives = there == side**2 - 1
            yield slip / 4 + (1 - slip) * (direction == action), there, arrives - cost, arrives

    return tabulate(maze, side**2, 4, discount=rng.choice([0.95, 0.99]))


def bandit(rng: np.random.Generator, arms: int, binary: bool) -> ju.TabularMDP:
    """Many arms, which pay 0 or 1, or else with Gaussian noise."""
    successes, failures = rng.uniform(1, 4, 2)
    means = rng.beta(successes, failures, arms)

    def bandit(_: int, arm: int) -> Iterable[Outcome]:
        if binary:
            return [(means[arm], 0, 1, False), (1 - means[arm], 0, 0, False)]
        return [(1, 0, means[arm], False)]

    return tabulate(bandit, 1, arms, discount=0.9, reward_std=0 if binary else rng.choice([0.1, 0.5]))


def queue(rng: np.random.Generator, places: int = 16) -> ju.TabularMDP:
    """Faster service costs more, and so does each waiting job."""
    arrival, rates, price = rng.uniform(0.3, 0.6), np.sort(rng.uniform(0.1, 0.9, 3)), rng.uniform(3, 15)

    def queue(length: int, speed: int) -> Iterable[Outcome]:
        up, down = arrival * (1 - rates[speed]), (1 - arrival) * rates[speed]
        for chance, change in ((up, 1), (down, -1), (1 - up - down, 0)):
            yield chance, np.clip(length + change, 0, places - 1), -length - price * rates[speed] ** 2, False

    return tabulate(queue, places, 3, discount=rng.choice([0.95, 0.98]))


def river(rng: np.random.Generator, length: int = 10) -> ju.TabularMDP:
    """Drifting pays a little at once. Swimming against the current pays far more at the other end."""
    gain, loss, decoy = rng.uniform(0.35, 0.7), rng.uniform(0.02, 0.15), rng.uniform(0.005, 0.05)

    def river(state: int, swims: int) -> Iterable[Outcome]:
        if not swims:
            return [(1, max(state - 1, 0), decoy * (state == 0), False)]
        moves = ((gain, 1), (loss, -1), (1 - gain - loss, 0))
        return [(p, np.clip(state + move, 0, length - 1), state + move == length, False) for p, move in moves]

    return tabulate(river, length, 2, discount=rng.choice([0.95, 0.99]))


def lottery(rng: np.random.Generator, states: int = 12) -> ju.TabularMDP:
    """A random graph in which a few pairs have a small chance of a jackpot."""
    successors, small = rng.integers(states, size=(states, 3)), rng.uniform(0, 0.2, (states, 3))
    successors[:, 0] = np.roll(np.arange(states), -1)
    chances = rng.uniform(0.05, 0.3, (states, 3)) * (rng.permutation(3 * states) < 6).reshape(states, 3)

    def lottery(*pair: int) -> Iterable[Outcome]:
        return [
            (chances[pair], successors[pair], 5, False),
            (1 - chances[pair], successors[pair], small[pair], False),
        ]

    return tabulate(lottery, states, 3)


FAMILIES: dict[str, Family] = {
    "lock": functools.partial(lock, length=12, actions=3, slip=0),
    "slippery lock": functools.partial(lock, length=16, actions=2, slip=0.1),
    "sparse graph": functools.partial(graph, states=30, actions=3, branching=2, prizes=3),
    "tangled graph": functools.partial(graph, states=16, actions=4, branching=4, prizes=6),
    "fixed graph": functools.partial(graph, states=32, actions=3, branching=1, prizes=5),
    "ring": ring,
    "maze": functools.partial(maze, side=7, slip=0),
    "slippery maze": functools.partial(maze, side=5, slip=0.2),
    "binary bandit": functools.partial(bandit, arms=12, binary=True),
    "noisy bandit": functools.partial(bandit, arms=40, binary=False),
    "queue": queue,
    "river": river,
    "lottery": lottery,
}
