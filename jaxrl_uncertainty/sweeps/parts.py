"""An unfinished sweep on disk: a file for each tile, holding its results or its latest checkpoint.

Each file lists its runs, and its arrays have a first axis of runs. So tiles of any size can take them up.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..core.files import replacing
from ..storage.descriptions import digest
from .compiled import Progress
from .recording import Checkpoint
from .results import Results
from .tiling import Task


class Parts:
    def __init__(self, folder: Path, steps: int) -> None:
        self.folder, self.steps = folder, steps

    def save_results(self, task: Task, results: Mapping[str, np.ndarray]) -> None:
        self._save(task, self.steps, results)

    def save_checkpoint(self, task: Task, checkpoint: Checkpoint) -> None:
        leaves = jax.tree.leaves(checkpoint.progress)
        state = [jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in leaves]
        self._save(task, checkpoint.time, checkpoint.kept, state)

    def load(self, results: Results) -> tuple[np.ndarray, dict[Path, np.ndarray]]:
        """Add the finished runs to `results`.

        Returns the steps that each run has taken, and the runs to take up from each checkpoint.
        """
        times, source = np.zeros((2, results.num_runs), np.int32)
        paths = sorted(self.folder.glob("*.npz"))
        for index, path in enumerate(paths):
            with np.load(path) as part:
                runs, time = part["runs"], part["time"]
                further = runs[times[runs] < time]
                times[further], source[further] = time, index
                if time == self.steps:
                    results.add(runs, _kept(part))
        begun = np.flatnonzero((times > 0) & (times < self.steps))
        return times, {paths[index]: begun[source[begun] == index] for index in np.unique(source[begun])}

    def load_checkpoint(self, task: Task, like: Progress) -> Checkpoint:
        """The task's runs as they were saved, with the structure and the device of `like`."""
        assert task.checkpoint is not None
        leaves, structure = jax.tree.flatten(like)
        with np.load(task.checkpoint) as part:
            rows = np.searchsorted(part["runs"], task.padded_runs)
            state = [_like(leaf, part[f"state/{index}"][rows]) for index, leaf in enumerate(leaves)]
            kept = {name: values[rows] for name, values in _kept(part).items()}
            return Checkpoint(int(part["time"]), jax.tree.unflatten(structure, state), kept)

    def _save(self, task: Task, time: int, kept: Mapping[str, np.ndarray], state: Sequence[Any] = ()) -> None:
        arrays = {f"kept/{name}": x for name, x in kept.items()} | {
            f"state/{i}": x for i, x in enumerate(state)
        }
        unpadded: dict = {name: np.asarray(values)[: len(task.runs)] for name, values in arrays.items()}
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / f"{digest(task.runs.tobytes())}.npz") as file:
            np.savez(file, runs=task.runs, time=time, **unpadded)


def _kept(part: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix("kept/"): part[name] for name in part if name.startswith("kept/")}


def _is_key(leaf: jax.Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _like(leaf: jax.Array, saved: Any) -> jax.Array:
    if _is_key(leaf):
        return jax.device_put(jax.random.wrap_key_data(saved, impl=jax.random.key_impl(leaf)), leaf.sharding)
    return jax.device_put(saved.view(leaf.dtype), leaf.sharding)  # NumPy saves bfloat16 as plain bytes
