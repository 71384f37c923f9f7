"""Where the episodes of a tabular MDP start and end, and how long they can last."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ..core import InputError
from ..core.tracing import is_traced
from .tabular import check_indices, start_distribution

Successors = Int[np.ndarray, "state action outcome"]
Outcomes = Bool[np.ndarray, "state action outcome"]
States = Bool[np.ndarray, " state"]


def start_mask(start: Any, num_states: int) -> States:
    """The states in which an episode may start."""
    return np.bincount(start_distribution(start, num_states)[0], minlength=num_states) > 0


def read_terminal(terminal: Any, num_states: int) -> States:
    """A list of states, or a mask of flags or of 0 and 1, as a mask."""
    if is_traced(terminal):
        raise InputError("terminal must be the same in every sample; give it as a list or a NumPy array")
    is_list = isinstance(terminal, set | frozenset | range)
    given = np.ravel(sorted(terminal) if is_list else terminal)
    if given.dtype == bool or (not is_list and len(given) > 1 and np.isin(given, (0, 1)).all()):
        repeats = len(set(given.tolist())) < len(given)
        if given.dtype == bool or repeats:
            if len(given) != num_states:
                raise InputError(f"terminal is a mask of {len(given)} entries, for {num_states} states")
            return given.astype(bool)
        if num_states == 2:
            raise InputError(f"terminal={given.tolist()} may be a mask or a list; write it as True and False")
    return np.isin(np.arange(num_states), check_indices("a terminal state", given, num_states - 1))


def terminal_states(successor: Successors, possible: Outcomes, ends: Outcomes, starts: States) -> States:
    """The states in which no episode acts, and which either end episodes or have no outcomes."""
    num_states = len(successor)
    state = np.broadcast_to(np.arange(num_states)[:, None, None], successor.shape)

    def led_to(outcomes: Outcomes) -> States:
        return np.bincount(successor[outcomes & (successor != state)], minlength=num_states) > 0

    goes_on, is_empty = possible & ~ends, ~possible.any((1, 2))
    entered, ended_in = starts | led_to(goes_on), led_to(possible & ends)
    terminal = ~entered & (ended_in | is_empty)
    if (ended_in & entered & ~starts).any():  # perhaps only from states that never occur, as in Taxi
        edges = (np.ones(goes_on.sum()), (state[goes_on].astype(np.int32), successor[goes_on]))
        graph = sparse.csr_array(edges, (num_states, num_states))
        played = np.isfinite(dijkstra(graph, indices=np.flatnonzero(starts), min_only=True, unweighted=True))
        terminal |= ~played & (led_to(possible & ends & played[:, None, None]) | is_empty)
    if (is_empty & ~terminal & ~starts).any():
        stuck = np.argmax(is_empty & ~terminal & ~starts)
        raise InputError(f"state {stuck} has no available action, yet is entered without ending the episode")
    return terminal


def longest_episode(successor: Successors, goes_on: Outcomes) -> int | None:
    """The most steps that an episode can take, or None if it can return to a state."""
    entries = np.bincount(successor[goes_on], minlength=len(successor))
    layer, steps = np.flatnonzero(entries == 0), 0
    while len(layer):  # peel off the states that no remaining state leads to
        reached, times = np.unique(successor[layer][goes_on[layer]], return_counts=True)
        entries[reached] -= times
        layer, steps = reached[entries[reached] == 0], steps + 1
    return None if entries.any() else steps
