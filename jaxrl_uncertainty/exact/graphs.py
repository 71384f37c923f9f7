"""What an MDP's graph says about its policies, whatever the rewards."""

import numpy as np
from jaxtyping import Bool
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from .model import Model, Policy

Mask = Bool[np.ndarray, "state action"]


def head_for(model: Model, targets: Mask, otherwise: Policy) -> Policy:
    """A policy that takes a short and likely path to one of these pairs, wherever there is one."""
    if not targets.any():
        return otherwise
    moves, pairs = model.edges, np.flatnonzero(model.available)
    # The nodes are the pairs and then the states, and the edges run backwards in time.
    first_state, size = model.available.size, model.available.size + model.num_states
    later = np.concatenate([first_state + moves.col, pairs]).astype(np.int32)
    earlier = np.concatenate([moves.row, first_state + pairs // model.num_actions]).astype(np.int32)
    lengths = np.concatenate([1 / moves.data, np.ones(len(pairs))])
    graph = sparse.csr_array((lengths, (later, earlier)), (size, size))
    _, via, _ = dijkstra(graph, indices=np.flatnonzero(targets), min_only=True, return_predecessors=True)
    return np.where(via[first_state:] >= 0, via[first_state:] % model.num_actions, otherwise)


def recurring(model: Model, allowed: Mask) -> Mask:
    """The pairs that a policy can take again and again for ever, using only allowed ones.

    These make up the maximal end components (de Alfaro 1997).
    """
    kept, moves = (allowed & (model.stop == 0)).ravel(), model.edges
    pair, reached = moves.row, moves.col
    while True:
        pair, reached = pair[kept[pair]], reached[kept[pair]]
        state = pair // model.num_actions
        graph = sparse.csr_array((np.ones(len(pair)), (state, reached)), (model.num_states,) * 2)
        _, label = connected_components(graph, connection="strong")
        leaves = label[state] != label[reached]
        if not leaves.any():
            return kept.reshape(allowed.shape)
        kept[pair[leaves]] = False
