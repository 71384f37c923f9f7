"""Grid worlds from a text map."""

from typing import Any

import numpy as np
from jaxtyping import Int

from ..core import InputError
from ..core.errors import check_flag, check_number, check_numbers
from .tabular import TabularMDP

# (row, column) offsets, clockwise from north: the four orthogonal moves, then the diagonals.
DIRECTIONS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])


def read_map(text: str, symbols: str = ".#SG") -> tuple[np.ndarray, Int[np.ndarray, "cell direction"]]:
    """Each open cell's symbol, in reading order, and the cell that each of DIRECTIONS leads to.

    `#` is a wall. A move into a wall or off the map stays where it is.
    """
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"a map must be text, with a line for each row and the symbols {symbols}")
    rows = [row.strip() for row in text.strip().splitlines()]
    for number, row in enumerate(rows, 1):
        if unknown := sorted(set(row) - set(symbols)):
            raise InputError(f"row {number} of the map holds {unknown[0]!r}; use only the symbols {symbols}")
        if len(row) != len(rows[0]):
            raise InputError(f"row {number} of the map has {len(row)} cells, but row 1 has {len(rows[0])}")
    grid = np.pad(np.array([list(row) for row in rows]), 1, constant_values="#")
    is_open = grid != "#"
    cell = is_open.cumsum().reshape(grid.shape) - 1
    aimed_at = tuple(np.moveaxis(np.argwhere(is_open)[:, None] + DIRECTIONS, -1, 0))
    return grid[is_open], np.where(is_open[aimed_at], cell[aimed_at], cell[is_open][:, None])


def grid_world(
    text: str,
    discount: float = 0.95,
    diagonal_moves: bool = False,
    slip: float = 0.0,
    diagonal_slip: float = 0.0,
    step_reward: Any = 0.0,
    goal_reward: float = 1.0,
    reward_std: float = 0.0,
    absorbing: bool = False,
    time_limit: int | None = None,
    name: str = "grid",
    mask_walls: bool = False,
) -> TabularMDP:
    r"""An MDP from a map of floor `.`, walls `#`, starts `S` and goals `G`.

    States are the open cells in reading order. Actions are north, east, south and west, then the
    diagonals from north-east. After its move the agent slips to each orthogonal neighbour with
    probability `slip`, and to each diagonal one with `diagonal_slip`. A step pays `step_reward`, or one
    of a list of equally likely rewards. Any action on a goal pays `goal_reward` and ends the episode, or
    stays there if `absorbing`. With no `S`, episodes start on any floor cell. A move into a wall or
    off the map stays put, or with `mask_walls` is unavailable, except on a goal or a cell with no way out.

    Args:
        text: The map, with a line for each row.
        discount, reward_std, time_limit, name: As for `tabular_mdp`.
        diagonal_moves: Whether there are eight actions or four.
        slip, diagonal_slip, step_reward, goal_reward, absorbing, mask_walls: As above.

    Returns:
        The MDP.

    >>> from jaxrl_uncertainty import solve
    >>> solve(grid_world("S.\n#G", discount=0.5)).values
    array([0.25, 0.5 , 1.  ])
    """
    symbols, neighbours = read_map(text)
    cells, is_goal = np.arange(len(symbols)), (symbols == "G")[:, None, None]
    starts = symbols == ("S" if "S" in symbols else ".")
    if not (is_goal.any() and starts.any()):
        raise InputError("a map needs a goal G, and a start S or some floor")
    slips = np.repeat(
        [check_number("slip", slip, 0, 1), check_number("diagonal_slip", diagonal_slip, 0, 1)], 4
    )
    if slips.sum() > 1 + 1e-12:
        raise InputError(f"slip and diagonal_slip each apply to 4 cells, and total {slips.sum():g}, over 1")
    rewards = check_numbers("step_reward", step_reward).ravel()
    if not rewards.size:
        raise InputError("step_reward must hold at least one number")

    chances = np.append(max(1 - slips.sum(), 0), slips)
    landings = np.column_stack([cells, neighbours])[:, chances > 0]
    moves = neighbours[:, : 8 if check_flag("diagonal_moves", diagonal_moves) else 4]
    reached, blocked = landings[moves], (moves == cells[:, None])[..., None]
    unavailable = check_flag("mask_walls", mask_walls) & blocked & ~blocked.all(1, keepdims=True)
    step_rewards = np.where(unavailable, -np.inf, np.tile(rewards, landings.shape[1]))
    return TabularMDP(  # an outcome is a landing and a reward
        probability=np.repeat(chances[chances > 0], len(rewards)) / len(rewards),
        next_state=np.where(is_goal, cells[:, None, None], np.repeat(reached, len(rewards), -1)),
        reward_mean=np.where(is_goal, check_number("goal_reward", goal_reward), step_rewards),
        reward_std=check_number("reward_std", reward_std, low=0),
        terminated=is_goal & (not check_flag("absorbing", absorbing)),
        discount=discount,
        start=starts / starts.sum(),
        time_limit=time_limit,
        name=name,
    )
