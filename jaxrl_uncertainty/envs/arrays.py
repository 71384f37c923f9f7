"""MDPs from a user's arrays: dense tables, or one row for each outcome."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int
from scipy import sparse

from ..core import InputError
from ..core.errors import check_numbers, check_probabilities
from ..core.tracing import is_traced
from .episodes import longest_episode, read_terminal, start_mask, terminal_states
from .tabular import TabularMDP, check_indices, check_rewards, find_unavailable, where

MAX_TABLE_ENTRIES = 50_000_000  # states x actions x the longest list of outcomes; about 3 GB to build


def tabular_mdp(
    transitions: Float[ArrayLike, "state action state"] | sparse.sparray,
    rewards: Float[ArrayLike, "state action"] | Float[ArrayLike, "state action state"],
    discount: float = 0.95,
    reward_std: Float[ArrayLike, "..."] = 0.0,
    start: int | Float[ArrayLike, " state"] = 0,
    terminal: Any = (),
    time_limit: int | None = None,
    name: str = "mdp",
) -> TabularMDP:
    """An MDP from tables.

    Args:
        transitions: Probabilities of shape [state, action, next state]. SciPy sparse ones may also be a
            matrix with the row `state * num_actions + action`, or a list with a matrix for each action.
        rewards: Means, for each state and action or laid out as `transitions`. -inf marks an action as
            unavailable, and its probabilities may then be all 0.
        discount: From 0 to 1.
        reward_std: The standard deviation of Gaussian noise: one number, or laid out as `rewards`.
        start: A state, or the probability of each.
        terminal: A list of states, or a mask. Entering one ends the episode, so it is worth 0 whatever
            numbers its rows hold. They are played only if every episode starts there, as in a bandit.
        time_limit: The steps after which an episode is cut off.
        name: For tables and figures.

    Returns:
        The MDP, holding only the outcomes that are possible.

    >>> mdp = tabular_mdp([[[0, 1]], [[0, 1]]], [[0.0], [1.0]], discount=0.5)
    >>> mdp.spec.return_range()
    (0.0, 2.0)
    """
    probs, successors = _list_outcomes(transitions)
    num_states, num_actions, _ = successors.shape
    place = (*np.indices((num_states, num_actions, 1), sparse=True)[:2], successors)

    def per_outcome(name: str, given: Any, check: Callable[[str, Any], Any]) -> Any:
        if _is_sparse(given) and getattr(given, "shape", None) != (num_states, num_actions):
            matrix = _by_pair(name, given)
            if matrix.shape != (num_states * num_actions, num_states):
                raise InputError(f"sparse {name} must be laid out as transitions, or as [state, action]")
            pairs = np.arange(matrix.shape[0]).repeat(successors.shape[-1])
            return check(name, matrix[pairs, successors.ravel()].reshape(successors.shape))
        values = check(name, given.toarray() if sparse.issparse(given) else given)
        if _is_sparse(transitions) and values.shape == (num_states * num_actions,):
            values = values.reshape(num_states, num_actions)
        allowed = [num_states, num_actions], [num_states, num_actions, num_states]
        if values.ndim and list(values.shape) not in allowed:
            raise InputError(f"{name} must have shape {allowed[0]} or {allowed[1]}, not {list(values.shape)}")
        return values[place] if values.ndim == 3 else values[..., None]

    ends, starts = read_terminal(terminal, num_states), start_mask(start, num_states)
    played = starts if ends[starts].all() or is_traced(start) else False
    outcomes = {
        "probability": probs,
        "next_state": successors,
        "reward_mean": per_outcome("rewards", rewards, check_rewards),
        "reward_std": per_outcome("reward_std", reward_std, functools.partial(check_numbers, low=0)),
        "terminated": ends[successors],
    }
    outcomes = _blank_out(outcomes, ends & np.logical_not(played))
    unavailable = find_unavailable(outcomes["probability"], outcomes["reward_mean"])[..., None]
    check_probabilities("transitions", where(unavailable, 1 / probs.shape[-1], outcomes["probability"]))
    horizon = longest_episode(outcomes["next_state"], _possible(outcomes) & ~outcomes["terminated"])
    return TabularMDP(
        **outcomes, horizon=horizon, discount=discount, start=start, time_limit=time_limit, name=name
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

    An action with no rows in a state, or with a reward of -inf, is unavailable there. A state that is
    only ever entered as an episode ends is terminal: it needs no rows, and is worth 0 whatever they hold.

    Args:
        state, action, next_state: Indices from 0.
        reward, reward_std: The mean and the standard deviation of a Gaussian.
        probability: Those of one state and action must sum to 1.
        terminated: Whether this outcome ends the episode.
        discount, start, time_limit, name: As for `tabular_mdp`.

    Returns:
        The MDP. The largest indices in the rows set its numbers of states and actions.

    >>> coin = sparse_mdp([0, 0], [0, 0], [1, 1], [-1, 3], probability=0.5, terminated=True)
    >>> coin.reward_mean[0, 0]
    array([-1.,  3.])
    """
    columns = {
        "state": check_indices("state", state, MAX_TABLE_ENTRIES),
        "action": check_indices("action", action, MAX_TABLE_ENTRIES),
        "next_state": check_indices("next_state", next_state, MAX_TABLE_ENTRIES),
        "reward_mean": check_rewards("reward", reward),
        "probability": check_numbers("probability", probability, low=0),
        "reward_std": check_numbers("reward_std", reward_std, low=0),
        "terminated": check_indices("terminated", terminated, 1).astype(bool),
    }
    shapes = {
        column.removesuffix("_mean"): list(values.shape) for column, values in columns.items() if values.ndim
    }
    if len({values.shape for values in columns.values()} - {()}) != 1 or len(max(shapes.values())) > 1:
        raise InputError(f"the outcomes must be lists of one length, not of shapes {shapes}")
    rows = {column: values + np.zeros(max(shapes.values()), bool) for column, values in columns.items()}
    if not len(rows["state"]):
        raise InputError("an MDP needs at least one outcome")
    state, action = rows.pop("state"), rows.pop("action")
    num_states = int(max(np.max(state), rows["next_state"].max())) + 1
    row_at = _arrange(state, action, num_states, int(np.max(action)) + 1)
    listed = row_at >= 0
    outcomes = {column: where(listed, values[row_at], False) for column, values in rows.items()}
    outcomes["reward_mean"] = where(listed[..., :1], outcomes["reward_mean"], -np.inf)

    starts, possible = start_mask(start, num_states), listed & _possible(outcomes)
    blank = terminal_states(outcomes["next_state"], possible, outcomes["terminated"], starts)
    if (stranded := starts & ~listed.any((1, 2))).any() and not is_traced(start):
        raise InputError(f"episodes start in state {stranded.argmax()}, which has no outcomes")
    outcomes = _blank_out(outcomes, blank)
    if isinstance(sums := outcomes["probability"].sum(-1), np.ndarray):
        wrong = (np.abs(sums - 1) > 1e-5) & _available(outcomes) & (listed[..., 0] | blank[:, None])
        if wrong.any():
            s, a = np.argwhere(wrong)[0]
            raise InputError(
                f"the probabilities of state {s}, action {a} must sum to 1, not {sums[s, a]:.6g}"
            )
    goes_on = possible & ~outcomes["terminated"]
    return TabularMDP(
        **outcomes,
        horizon=longest_episode(outcomes["next_state"], goes_on),
        discount=discount,
        start=start,
        time_limit=time_limit,
        name=name,
    )


def _is_sparse(table: Any) -> bool:
    """Whether this is a SciPy sparse array, or a list of them."""
    is_list = isinstance(table, list | tuple) or getattr(table, "dtype", None) == np.dtype(object)
    return sparse.issparse(table) or (is_list and len(table) > 0 and all(map(sparse.issparse, table)))


def _by_pair(name: str, table: Any) -> sparse.csr_array:
    """Any sparse layout as one matrix, with the row `state * num_actions + action`."""
    if sparse.issparse(table):
        states = table.shape[-1]
        is_cube = table.ndim == 3 and table.shape[0] == states
        if not (is_cube or (table.ndim == 2 and states and table.shape[0] % states == 0)):
            raise InputError(
                f"sparse {name} must have shape [state x action, state], not {list(table.shape)}"
            )
        return sparse.csr_array(table.reshape((-1, states)))
    states = table[0].shape[-1]
    if any(matrix.shape != (states, states) for matrix in table):
        raise InputError(f"a list of sparse {name} must hold a [state, state] matrix for each action")
    return sparse.csr_array(sparse.hstack(list(table)).reshape((-1, states)))


def _list_outcomes(transitions: Any) -> tuple[Any, Int[np.ndarray, "state action outcome"]]:
    """Each pair's probabilities and successors, padded to the longest list."""
    if _is_sparse(transitions):
        entries = _by_pair("transitions", transitions).tocoo()
        entries.eliminate_zeros()
        num_states, num_actions = entries.shape[1], entries.shape[0] // entries.shape[1]
        if not entries.nnz:
            raise InputError("an MDP needs at least one outcome")
        row_at = _arrange(entries.row // num_actions, entries.row % num_actions, num_states, num_actions)
        probs = check_numbers("transitions", entries.data, low=0)
        return probs[row_at] * (row_at >= 0), entries.col[row_at] * (row_at >= 0)
    probs = check_numbers("transitions", transitions, low=0)
    if probs.ndim != 3 or probs.shape[0] != probs.shape[2] or 0 in probs.shape:
        raise InputError(f"transitions must have shape [state, action, state], not {list(probs.shape)}")
    possible = _may_be_positive(probs)
    successors = np.argsort(~possible, axis=-1, kind="stable")[..., : max(1, possible.sum(-1).max())]
    return probs[*np.indices((*probs.shape[:2], 1), sparse=True)[:2], successors], successors


def _arrange(
    state: Any, action: Any, num_states: int, num_actions: int
) -> Int[np.ndarray, "state action outcome"]:
    """The row that holds each pair's outcomes, and -1 past the last of them."""
    pair = state.astype(np.int64) * num_actions + action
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


def _blank_out(outcomes: dict[str, Any], terminal: Bool[np.ndarray, " state"]) -> dict[str, Any]:
    """The outcomes with every action of these states ending at once, for nothing."""
    blank = {
        "probability": np.arange(outcomes["next_state"].shape[-1]) == 0,
        "next_state": np.arange(len(terminal))[:, None, None],
        "reward_mean": 0.0,
        "reward_std": 0.0,
        "terminated": True,
    }
    return {name: where(terminal[:, None, None], blank[name], table) for name, table in outcomes.items()}


# A prior over MDPs passes traced probabilities and rewards, so these say what they may turn out to be.


def _may_be_positive(probs: Any) -> np.ndarray:
    return probs > 0 if isinstance(probs, np.ndarray) else np.ones(probs.shape, bool)


def _available(outcomes: dict[str, Any]) -> Bool[np.ndarray, "state action"]:
    unavailable = find_unavailable(outcomes["probability"], outcomes["reward_mean"])
    return ~unavailable if isinstance(unavailable, np.ndarray) else np.ones(unavailable.shape, bool)


def _possible(outcomes: dict[str, Any]) -> Bool[np.ndarray, "state action outcome"]:
    return _may_be_positive(outcomes["probability"]) & _available(outcomes)[..., None]
