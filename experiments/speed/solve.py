"""`solve` against QuantEcon's fastest method, each asked for the same proven accuracy."""

import functools
import itertools
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

import jaxrl_uncertainty as ju

from ..common import Output, run_script

SIZES, DISCOUNTS = (2000, 20_000, 100_000), (0.95, 0.99)
STRUCTURES = ("well mixed", "ring", "grid")
ACTIONS, OUTCOMES, RING_REACH = 4, 3, 5
MAX_MIXED_TO_FACTORISE = 2000  # QuantEcon's policy iteration takes cubic time on a well-mixed MDP
MAX_ITERATIONS = 10**6


def make_tables(structure: str, size: int, seed: int = 0) -> tuple[sparse.csr_array, np.ndarray]:
    """Transitions, with a row for each pair, and rewards from U[0, 1]. Successors lie anywhere, or nearby."""
    rng, side = np.random.default_rng(seed), math.isqrt(size)
    offsets = {
        "well mixed": np.arange(size),
        "ring": np.arange(-RING_REACH, RING_REACH + 1),
        "grid": np.array([-side, -1, 1, side]),
    }
    pair = np.arange(size * ACTIONS).repeat(OUTCOMES)
    reached = (pair // ACTIONS + rng.choice(offsets[structure], len(pair))) % size
    chances = rng.dirichlet(np.ones(OUTCOMES), size * ACTIONS).ravel()
    places = (pair.astype(np.int32), reached.astype(np.int32))
    return sparse.csr_array((chances, places), (size * ACTIONS, size)), rng.random(size * ACTIONS)


def fastest(job: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The least CPU time of several calls, and the result."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        result = job()
        times.append(time.process_time() - started)
    return min(times), result


def compare(structure: str, size: int, discount: float, tolerance: float, repeats: int) -> dict[str, Any]:
    from quantecon.markov import DiscreteDP

    transitions, rewards = make_tables(structure, size)
    mdp = ju.tabular_mdp(transitions, rewards, discount)
    peer = DiscreteDP(
        rewards, sparse.csr_matrix(transitions), discount, *divmod(np.arange(len(rewards)), ACTIONS)
    )
    peer.solve("mpi", max_iter=1)  # Numba compiles on the first call
    # Its values are within half of epsilon. Its linear programming needs dense tables.
    run = functools.partial(peer.solve, epsilon=2 * tolerance, max_iter=MAX_ITERATIONS)
    theirs = {"mpi": fastest(lambda: run("mpi"), repeats)}
    if size == min(SIZES):  # value iteration is several times slower than that, at any size
        theirs["vi"] = fastest(lambda: run("vi"), 1)
    if structure != "well mixed" or size <= MAX_MIXED_TO_FACTORISE:
        theirs["pi"] = fastest(lambda: run("pi"), 1)
    method = min(theirs, key=lambda name: theirs[name][0])
    their_s, their_result = theirs[method]
    our_s, ours = fastest(lambda: ju.solve(mdp, tolerance=tolerance), repeats)
    exact_s, exact = fastest(lambda: ju.solve(mdp), 1)
    return {
        "structure": structure,
        "states": size,
        "discount": discount,
        "their_method": method,
        "their_s": their_s,
        "our_s": our_s,
        "speedup": their_s / our_s,
        "their_error": np.abs(their_result.v - exact.values).max(),
        "our_error": np.abs(ours.values - exact.values).max(),
        "exact_s": exact_s,
    }


def main(
    out: Path = Path("results/solve_speed"),
    tolerance: float = 1e-6,
    largest: int = max(SIZES),
    repeats: int = 3,
) -> None:
    """Building each library's MDP is not timed."""
    output, sizes = Output(out), [size for size in SIZES if size <= largest]
    cases = itertools.product(STRUCTURES, sizes, DISCOUNTS)
    table = pd.DataFrame([compare(*case, tolerance, repeats) for case in cases])
    output.table("solve", table)
    speedup = table["speedup"]
    print(f"Speedup: {stats.gmean(speedup):.2f} in geometric mean, and at least {speedup.min():.2f}")


if __name__ == "__main__":
    run_script(main)
