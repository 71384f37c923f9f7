"""Environments in which the hard max overestimates."""

import numpy as np

from ...core.errors import check_count, check_flag
from ..binary import binary_actions
from ..grids import grid_world
from ..tabular import TabularMDP, with_fields

FOX_MAP = """
    ........
    .#..#...
    .#..#...
    .#..###.
    .##.G.#.
    ..#...#.
    ..#...#.
    ........
"""


def fox_grid(discount: float = 0.95, binary: bool = False, time_limit: int | None = 20) -> TabularMDP:
    """A slippery maze with eight moves, noisy rewards and an absorbing goal (Fox 2019).

    Rewards have variance 1, and the goal's have mean 1. Episodes start on any floor cell. With `binary`,
    each move is spelled out in three bits, which makes 343 states and 2 actions.
    """
    grid = grid_world(
        FOX_MAP,
        discount,
        diagonal_moves=True,
        slip=0.15,
        diagonal_slip=0.05,
        reward_std=1.0,
        absorbing=True,
        time_limit=time_limit,  # a single stream would otherwise never leave the goal
        name="fox-grid",
    )
    grid = with_fields(grid, presets=grid.name)
    return binary_actions(grid) if check_flag("binary", binary) else grid


def noisy_grid(discount: float = 0.95) -> TabularMDP:
    """A 3 x 3 grid in which each step pays -12 or 10, and the goal 5 (van Hasselt 2010).

    Any action in the goal ends the episode.
    """
    grid = grid_world("..G\n...\nS..", discount, step_reward=(-12, 10), goal_reward=5, name="noisy-grid")
    return with_fields(grid, presets=grid.name)


def maximization_bias(discount: float = 1.0, num_actions: int = 10) -> TabularMDP:
    """Right ends with 0; left leads to many actions that pay N(-0.1, 1) (Sutton and Barto, example 6.7).

    In state 0 the odd actions go right, and the even ones left. Every action in state 1 ends the episode.
    """
    # Every state has the same number of actions, so in state 0 the even ones go left and the odd ones right.
    goes_right = np.arange(check_count("num_actions", num_actions, 2, 10_000))[:, None] % 2 == 1
    is_second = np.array([False, True])[:, None, None]
    mdp = TabularMDP(
        probability=1.0,
        next_state=1,
        reward_mean=np.where(is_second, -0.1, 0.0),
        reward_std=is_second * 1.0,
        terminated=is_second | goes_right,
        discount=discount,
        horizon=2,
        name="maximization-bias",
    )
    return with_fields(mdp, presets=mdp.name)
