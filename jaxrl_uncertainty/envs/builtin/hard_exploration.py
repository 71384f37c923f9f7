"""The standard small benchmarks for exploration."""

import numpy as np

from ...core.errors import check_count, check_number
from ..grids import read_map
from ..tabular import TabularMDP
from .bimodal import LEFT_END, LOOP_MOVES, RIGHT_END

FLAG_MAP = """
    S#F.#.G
    .#..#..
    .......
    ##...##
    ......F
    F.....#
"""
ARM_CHANCES = np.array([1, 0.15, 0.1, 0.05, 0.03, 0.01])
ARM_REWARDS = np.array([50, 133, 300, 800, 1660, 6000])
MAX_LENGTH = 1_000_000


def chain(discount: float = 0.99, slip: float = 0.2) -> TabularMDP:
    """Five states: going back pays 2, and staying in the last pays 10 (Dearden et al. 1998)."""
    state, swap = np.arange(5)[:, None, None], check_number("slip", slip, 0, 1)
    forward = np.array([True, False])  # of the two outcomes; action 0 means the first
    return TabularMDP(
        probability=[[1 - swap, swap], [swap, 1 - swap]],
        next_state=np.where(forward, np.minimum(state + 1, 4), 0),
        reward_mean=np.where(forward, 10 * (state == 4), 2),
        discount=discount,
        name="chain",
    )


def loop(discount: float = 0.99) -> TabularMDP:
    """Two endless loops: a forgiving one that pays 1 and a fragile one that pays 2 (Dearden et al. 1998)."""
    state = np.arange(len(LOOP_MOVES))[:, None, None]
    return TabularMDP(
        probability=1.0,
        next_state=LOOP_MOVES[..., None],
        reward_mean=(state == RIGHT_END) + 2 * (state == LEFT_END),
        discount=discount,
        name="loop",
    )


def flag_maze(discount: float = 0.99) -> TabularMDP:
    """A slippery maze whose goal pays for the flags collected on the way (Dearden et al. 1998)."""
    symbols, neighbours = read_map(FLAG_MAP, ".#SGF")
    is_flag = symbols == "F"
    flag_bit, flag_sets = is_flag * 2 ** is_flag.cumsum() // 2, 2 ** is_flag.sum()
    cell, flags = np.divmod(np.arange(len(symbols) * flag_sets)[:, None, None], flag_sets)
    reached = neighbours[cell, np.add.outer(range(4), [0, 1, -1]) % 4]  # ahead, or to either side
    at_goal, start = symbols[cell] == "G", int(np.argmax(symbols == "S") * flag_sets)
    return TabularMDP(
        probability=[0.9, 0.05, 0.05],
        next_state=np.where(at_goal, start, reached * flag_sets + (flags | flag_bit[reached])),
        reward_mean=at_goal * sum(flags & bit > 0 for bit in flag_bit[is_flag]),
        discount=discount,
        start=start,
        name="flag-maze",
    )


def river_swim(num_states: int = 6, discount: float = 0.95, time_limit: int | None = 20) -> TabularMDP:
    """Drift left to a tiny reward, or swim right against the current to a large one (Osband et al. 2013)."""
    last = check_count("num_states", num_states, 2, MAX_LENGTH) - 1
    probability = np.tile([[1, 0, 0], [0.05, 0.6, 0.35]], (last + 1, 1, 1))  # fall back, stay, advance
    probability[0, 1], probability[last, 1] = [0, 0.4, 0.6], [0.4, 0.6, 0]
    reward = np.zeros((last + 1, 2, 1))
    reward[0, 0], reward[last, 1] = 0.005, 1
    return TabularMDP(
        probability=probability,
        next_state=np.clip(np.arange(last + 1)[:, None, None] + [-1, 0, 1], 0, last),
        reward_mean=reward,
        discount=discount,
        time_limit=time_limit,
        name="river-swim",
    )


def six_arms(discount: float = 0.95) -> TabularMDP:
    """A hub and six rooms: the harder a room is to enter, the more it pays (Strehl and Littman 2008)."""
    rooms = np.arange(1, 7)
    stays = np.eye(6, dtype=bool)
    stays[0] = np.arange(6) != 4
    # An action's first outcome is a room, and its second is the hub.
    to_room = np.vstack([ARM_CHANCES, stays])
    room = np.vstack([rooms, np.tile(rooms[:, None], 6)])
    reward = np.vstack([np.zeros(6), stays * ARM_REWARDS[:, None]])
    return TabularMDP(
        probability=np.stack([to_room, 1 - to_room], -1),
        next_state=room[..., None] * [1, 0],
        reward_mean=reward[..., None],
        discount=discount,
        name="six-arms",
    )
