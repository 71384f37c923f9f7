"""An unfinished sweep on disk: a file for each tile, holding its results or its latest checkpoint.

Each file lists its runs, and its arrays have a first axis of runs. So tiles of any size can take them up.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ..core.labels import from_numbers, to_numbers
from .checksums import checksum_matches, with_checksum
from .descriptions import digest


class Checkpoint(NamedTuple):
    """A tile part way through its runs, or at their end. Every array has a first axis of runs."""

    time: int
    progress: Any  # the agents' and environments' states, or None at the end
    kept: dict[str, np.ndarray]  # what has been recorded so far


def save_tile(folder: Path, runs: np.ndarray, checkpoint: Checkpoint) -> None:
    """Write the rows of `runs`, without any that pad the tile."""
    arrays = {f"kept/{name}": x for name, x in checkpoint.kept.items()}
    arrays |= {
        f"state/{index}": to_numbers(x) for index, x in enumerate(jax.tree.leaves(checkpoint.progress))
    }
    unpadded: dict = {name: np.asarray(x)[: len(runs)] for name, x in arrays.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with with_checksum(folder / f"{digest(runs.tobytes())}.npz") as file:
        np.savez(file, runs=runs, time=checkpoint.time, **unpadded)


def scan_tiles(
    folder: Path, num_runs: int, steps: int, on_finished: Callable[[np.ndarray, Mapping], None]
) -> tuple[np.ndarray, dict[Path, np.ndarray]]:
    """Pass on each finished tile's runs and results. A damaged file counts for nothing.

    Returns the steps that each run has taken, and the runs to take up from each checkpoint.
    """
    times, source = np.zeros((2, num_runs), np.int32)
    paths = [path for path in sorted(folder.glob("*.npz")) if checksum_matches(path)]
    for index, path in enumerate(paths):
        with np.load(path) as tile:
            runs, time = tile["runs"], tile["time"]
            further = runs[times[runs] < time]
            times[further], source[further] = time, index
            if time == steps:
                on_finished(runs, _kept(tile))
    begun = np.flatnonzero((times > 0) & (times < steps))
    return times, {paths[index]: begun[source[begun] == index] for index in np.unique(source[begun])}


def load_checkpoint(path: Path, runs: np.ndarray, like: Any) -> Checkpoint:
    """These runs as they were saved, with the structure and the device of `like`."""
    leaves, structure = jax.tree.flatten(like)
    with np.load(path) as tile:
        rows = np.searchsorted(tile["runs"], runs)
        state = [
            jax.device_put(from_numbers(tile[f"state/{index}"][rows], leaf), leaf.sharding)
            for index, leaf in enumerate(leaves)
        ]
        kept = {name: values[rows] for name, values in _kept(tile).items()}
        return Checkpoint(int(tile["time"]), jax.tree.unflatten(structure, state), kept)


def _kept(tile: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix("kept/"): tile[name] for name in tile if name.startswith("kept/")}
