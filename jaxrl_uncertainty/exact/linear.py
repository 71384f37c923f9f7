"""Solving x = right + moves @ x, where `moves` is sparse and holds chances of going on."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import gcrotmk, splu

from ..core import InputError
from .model import Values

TOO_LONG = "episodes last too long for their values to be resolved; lower the discount"
SMALL = 1000  # unknowns that are cheap to factorise, even if the factors fill in completely
HUB_DEGREE = 100  # a state with more neighbours is eliminated last, so it causes little fill
KRYLOV_SIZE, KRYLOV_KEPT = 12, 4  # vectors built in a cycle of GCROT, and carried to the next
KRYLOV_TOLERANCE = 1e-10
FLOPS_PER_ENTRY = 3000  # of a factorisation, that take as long as one cycle takes over one entry
MIN_CYCLES = 30  # about what a well-mixed chain needs for its three solves


class LinearSystem:
    """It factorises where that is cheap, as for rings and grids, and otherwise iterates.

    The factors of a well-mixed chain are dense, but iteration on it converges fast. If it does not,
    factorising takes over once iteration has cost as much. `moves` is block diagonal, in blocks of `block`.
    """

    def __init__(self, moves: sparse.csr_array, block: int) -> None:
        self.matrix = sparse.eye_array(moves.shape[0], format="csr") - moves
        flops = 0.0 if block <= SMALL else _bandwidth(self.matrix) ** 3 * moves.shape[0] / block
        self.cycles = int(flops / (FLOPS_PER_ENTRY * max(self.matrix.nnz, 1)))
        self.iterates = self.cycles >= MIN_CYCLES

    def solve(self, right: Values) -> Values:
        if self.iterates:
            found, failed = gcrotmk(
                self.matrix, right, rtol=KRYLOV_TOLERANCE, maxiter=self.cycles, m=KRYLOV_SIZE, k=KRYLOV_KEPT
            )
            if not failed:
                return found
            self.iterates = False
        return self._factorised(right)

    @functools.cached_property
    def _factorised(self) -> Callable[[Values], Values]:
        # With pivots on the diagonal, a state's answer is only ever mixed with those that it can reach.
        try:
            return splu(self.matrix.tocsc(), diag_pivot_thresh=0, relax=1, panel_size=1).solve
        except RuntimeError as error:  # a chance of ever stopping has rounded to 0
            raise InputError(TOO_LONG) from error


def _bandwidth(matrix: sparse.csr_array) -> float:
    """About the size of the largest dense block that a factorisation would meet."""
    degree = np.diff(matrix.indptr) + np.bincount(matrix.indices, minlength=matrix.shape[0])
    ordinary = np.flatnonzero(degree <= HUB_DEGREE)
    if not len(ordinary):
        return float(len(degree))
    graph = matrix[ordinary][:, ordinary]
    position, links = np.argsort(reverse_cuthill_mckee(graph)), graph.tocoo()
    return float(
        np.abs(position[links.row] - position[links.col]).max(initial=0) + len(degree) - len(ordinary)
    )
