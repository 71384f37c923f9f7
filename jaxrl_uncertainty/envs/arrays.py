"""MDPs from a user's arrays: dense tables, or one row for each outcome."""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from ..core import InputError
from ..core.errors import check_count, check_numbers, check_probabilities
from .tabular import TabularMDP

MAX_TABLE_ENTRIES = 50_000_000  # states x actions x the longest list of outcomes; about 3 GB to build


def tabular_mdp(
    transitions: Float[ArrayLike, "state action state"],
    rewards: Float[ArrayLike, "state action"] | Float[ArrayLike, "state action state"],
    discount: float = 0.95,
    reward_std: Float[ArrayLike, "..."] = 0.0,
    start: int | Float[ArrayLike, " state"] = 0,
    terminal: Any = (),
    time_limit: int | None = None,
    name: str = "mdp",
) -> TabularMDP:
    """An MDP from dense arrays. Entering a `terminal` state (a list, or a mask) ends an episode.

    >>> mdp = tabular_mdp([[[0, 1]], [[0, 1]]], [[0.0], [1.0]], discount=0.5)
    >>> mdp.spec.return_range()
    (0.0, 2.0)
    """
    shape = check_numbers("transitions", transitions).shape
    if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
        raise InputError(f"transitions must have shape [state, action, state], not {list(shape)}")
    probs = check_probabilities("transitions", transitions)
    possible = _possible(probs)
    successors = np.argsort(~possible, axis=-1, kind="stable")[..., : possible.sum(-1).max()]
    place = (*np.indices((*shape[:2], 1), sparse=True)[:2], successors)

    def per_outcome(name: str, values: np.ndarray) -> np.ndarray:
        if values.shape not in ((), shape[:2], shape):
            allowed = f"{list(shape[:2])} or {list(shape)}"
            raise InputError(f"{name} must have shape {allowed}, not {list(values.shape)}")
        return values[place] if values.ndim == 3 else values[..., None]

    ends = np.ravel(terminal)
    if ends.dtype == bool and len(ends) == shape[0]:
        ends = np.flatnonzero(ends)
    terminated = np.isin(
        successors, [check_count("a terminal state", s, 0, shape[0] - 1) for s in ends.tolist()]
    )
    return TabularMDP(
        probability=per_outcome("transitions", probs),
        next_state=successors,
        reward_mean=per_outcome("rewards", check_numbers("rewards", rewards)),
        reward_std=per_outcome("reward_std", check_numbers("reward_std", reward_std, low=0)),
        terminated=terminated,
        horizon=_longest_episode(successors, possible[place] & ~terminated),
        discount=discount,
        start=start,
        time_limit=time_limit,
        name=name,
    )


def sparse_mdp(
    state: Int[ArrayLike, " row"],
    action: Int[ArrayLike, " row"],
    next_state: Int[ArrayLike, " row"],
    reward: Float[ArrayLike, "#row"],
    probability: Float[ArrayLike, "#row"] = 1.0,
    reward_std: Float[ArrayLike, "#row"] = 0.0,
    terminated: Bool[ArrayLike, "#row"] = False,
    discount: float = 0.95,
    start: int | Float[ArrayLike, " state"] = 0,
    time_limit: int | None = None,
    name: str = "mdp",
) -> TabularMDP:
    """An MDP from one row for each outcome, in any order. Rows may repeat a successor.

    A state that is only ever entered as an episode ends needs no rows.

    >>> coin = sparse_mdp([0, 0], [0, 0], [1, 1], [-1, 3], probability=0.5, terminated=True)
    >>> coin.reward_mean[0, 0]
    array([-1.,  3.])
    """
    columns = {
        "state": _check_indices("state", state),
        "action": _check_indices("action", action),
        "next_state": _check_indices("next_state", next_state),
        "reward": check_numbers("reward", reward),
        "probability": check_numbers("probability", probability, low=0),
        "reward_std": check_numbers("reward_std", reward_std, low=0),
        "terminated": _check_indices("terminated", terminated, high=1).astype(bool),
    }
    shapes = {column: list(values.shape) for column, values in columns.items() if values.ndim}
    if len({values.shape for values in columns.values()} - {()}) != 1 or len(max(shapes.values())) > 1:
        raise InputError(f"the outcomes must be lists of one length, not of shapes {shapes}")
    rows = {column: values + np.zeros(max(shapes.values()), bool) for column, values in columns.items()}
    if not len(rows["state"]):
        raise InputError("an MDP needs at least one outcome")
    row_at = _arrange(rows["state"], rows["action"], rows["next_state"])
    listed = row_at >= 0
    table = {column: values[row_at] * listed for column, values in rows.items()}

    has_rows = listed.any((1, 2))
    played = np.bincount(rows["next_state"][~rows["terminated"]], minlength=len(listed)) > 0
    filler = (~has_rows & ~played)[:, None, None] & (np.arange(listed.shape[-1]) == 0)
    probs, ends = table["probability"] + filler, table["terminated"] | filler
    if isinstance(sums := probs.sum(-1), np.ndarray):
        for s, a in np.argwhere(np.abs(sums - 1) > 1e-5)[:1]:
            raise InputError(
                f"the probabilities of state {s}, action {a} must sum to 1, not {sums[s, a]:.6g}"
            )
    mdp = TabularMDP(
        probability=probs,
        next_state=table["next_state"],
        reward_mean=table["reward"],
        reward_std=table["reward_std"],
        terminated=ends,
        horizon=_longest_episode(table["next_state"], listed & _possible(probs) & ~ends),
        discount=discount,
        start=start,
        time_limit=time_limit,
        name=name,
    )
    for s in np.setdiff1d(mdp.start_states, rows["state"])[:1]:
        raise InputError(f"episodes start in state {s}, which has no outcomes")
    return mdp


def _check_indices(name: str, value: Any, high: int = MAX_TABLE_ENTRIES) -> np.ndarray:
    numbers = check_numbers(name, value, 0, high)
    for fraction in numbers[numbers % 1 > 0][:1]:
        raise InputError(f"{name} must hold whole numbers, not {fraction:g}")
    return numbers.astype(np.int64)


def _arrange(
    state: np.ndarray, action: np.ndarray, next_state: np.ndarray
) -> Int[np.ndarray, "state action outcome"]:
    """The row that holds each pair's outcomes, and -1 past the last of them."""
    num_states, num_actions = int(max(state.max(), next_state.max())) + 1, int(action.max()) + 1
    pair = state * num_actions + action
    order = np.argsort(pair, kind="stable")
    outcome = np.empty_like(order)
    outcome[order] = np.arange(len(pair)) - np.searchsorted(pair[order], pair[order])
    longest = int(outcome.max()) + 1
    if num_states * num_actions * longest > MAX_TABLE_ENTRIES:
        raise InputError(
            f"{num_states:,} states x {num_actions:,} actions x {longest:,} outcomes (the most for one pair) "
            f"is over the limit of {MAX_TABLE_ENTRIES:,} entries"
        )
    row_at = np.full((num_states, num_actions, longest), -1)
    row_at[state, action, outcome] = np.arange(len(pair))
    return row_at


def _possible(probs: Any) -> np.ndarray:
    """Where probabilities may be positive. A prior over MDPs passes traced ones, which may be anywhere."""
    return probs > 0 if isinstance(probs, np.ndarray) else np.ones(probs.shape, bool)


def _longest_episode(
    successor: Int[np.ndarray, "state action outcome"], goes_on: Bool[np.ndarray, "state action outcome"]
) -> int | None:
    """The most steps that an episode can take, or None if it can return to a state."""
    entries = np.bincount(successor[goes_on], minlength=len(successor))
    layer, steps = np.flatnonzero(entries == 0), 0
    while len(layer):  # peel off the states that no remaining state leads to
        reached, times = np.unique(successor[layer][goes_on[layer]], return_counts=True)
        entries[reached] -= times
        layer, steps = reached[entries[reached] == 0], steps + 1
    return None if entries.any() else steps
