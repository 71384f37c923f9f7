"""What one policy earns, with each state's own rounding error (Puterman 1994, section 8.2).

As the discount nears 1, a policy's value nears gain / (1 - discount) + bias. The gain is the long-run
reward per step. It is 0 wherever the chain is sure to stop, and the bias is then the expected total.
"""

import functools

import numpy as np
from jaxtyping import Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..core import InputError
from .linear import TOO_LONG, LinearSystem
from .model import ROUNDING, Rounded, Values

MAX_REFINEMENTS = 20
SETTLED = 1e7  # a correction within this many rounding errors leaves under one, as each gains 8 digits
ITERATION_FLOOR = 1e-6  # of the largest error: iteration, unlike elimination, spreads it to every state
MIXING_STEPS = 32


class Chain:
    """A Markov chain that goes on by `moves`, or stops with probability `stop`."""

    def __init__(self, moves: sparse.csr_array, stop: Values, block: int) -> None:
        moves.sum_duplicates()
        moves.eliminate_zeros()
        self.moves, self.stop = moves, stop
        self.source = np.repeat(np.arange(len(stop)), np.diff(moves.indptr))
        # A closed class makes the equations singular. Stopping at one of its states, its anchor, mends that.
        self.anchors = self._find_anchors()
        self.free = np.ones(len(stop))
        self.free[self.anchors] = 0
        self.system = LinearSystem(sparse.diags_array(self.free) @ moves if self.endless else moves, block)

    @property
    def endless(self) -> bool:
        return len(self.anchors) > 0

    def gain(self, rewards: Rounded) -> Rounded:
        """The long-run mean of `rewards` from each state."""
        means = Rounded(*np.zeros((2, len(self.stop))))
        if not self.endless:
            return means
        (total, error), (length, length_error) = self._per_cycle(rewards), self._cycle_length
        means.value[self.anchors] = total / length
        means.error[self.anchors] = (error + np.abs(total) * length_error / length) / length
        return self._total(means.snapped()).snapped()

    def bias(self, excess: Rounded) -> Rounded:
        """The expected total of rewards whose long-run mean is 0."""
        total = self._total_before_anchor(excess)
        mean = self.gain(total)
        return Rounded(total.value - mean.value, total.error + mean.error)

    def earnings(self, rewards: Rounded) -> tuple[Rounded, Rounded]:
        """The gain and the bias."""
        gain = self.gain(rewards)
        return gain, self.bias(Rounded(rewards.value - gain.value, rewards.error + gain.error))

    @functools.cached_property
    def _cycle_length(self) -> Rounded:
        return self._per_cycle(Rounded(np.ones(len(self.stop)), np.zeros(len(self.stop))))

    def _per_cycle(self, rewards: Rounded) -> Rounded:
        """The expected total from each anchor until the chain returns to it."""
        later = self._total_before_anchor(rewards)
        return Rounded(*((x + self.moves @ y)[self.anchors] for x, y in zip(rewards, later, strict=True)))

    def _total_before_anchor(self, rewards: Rounded) -> Rounded:
        return self._total(Rounded(rewards.value * self.free, rewards.error * self.free))

    def _total(self, rewards: Rounded) -> Rounded:
        """The expected total up to and including an anchor, refined until only rounding is left."""
        total = self.system.solve(rewards.value)
        change, size = self._expected_change(total)
        error = np.abs(self.system.solve(rewards.error + ROUNDING * size)) + ROUNDING * np.abs(total)
        error += self.system.iterates * ITERATION_FLOOR * error.max() + np.finfo(float).tiny
        for _ in range(MAX_REFINEMENTS):
            correction = self.system.solve(rewards.value + change)
            total = total + correction
            if (np.abs(correction) <= SETTLED * error).all():
                return Rounded(total, error)
            change, _ = self._expected_change(total)
        raise InputError(TOO_LONG)

    def _expected_change(self, values: Values) -> tuple[Values, Values]:
        """moves @ values - values, and the size of its terms. Differences stay accurate near discount 1."""
        steps = self.moves.data * (values[self.moves.indices] - values[self.source])
        lost = np.where(self.free, self.stop, 1) * values
        change, size = (np.bincount(self.source, x, len(values)) * self.free for x in (steps, np.abs(steps)))
        return change - lost, size + np.abs(lost)

    def _find_anchors(self) -> Int[np.ndarray, " anchor"]:
        """An often visited state of each closed class, since a rare one would make returns to it too long."""
        if self.stop.all():
            return np.zeros(0, int)
        count, label = connected_components(self.moves, connection="strong")
        leaks = np.zeros(count, bool)
        leaks[label[self.stop > 0]] = True
        leaks[label[self.source[label[self.source] != label[self.moves.indices]]]] = True
        closed, visits = np.flatnonzero(~leaks[label]), 1.0 * ~leaks[label]
        for _ in range(MIXING_STEPS if len(closed) else 0):
            visits = (visits + visits @ self.moves) / 2
        closed = closed[np.argsort(-visits[closed], kind="stable")]
        return closed[np.unique(label[closed], return_index=True)[1]]
