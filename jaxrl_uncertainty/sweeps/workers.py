"""Run a sweep's tiles, and save them as they go."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import equinox as eqx
import jax

from ..backend.devices import share_out
from ..storage.checkpoints import Checkpoint, load_checkpoint, save_tile
from .compiled import advance_tile, start_tile
from .recording import Recording, record
from .reporting import Reporter
from .results import Results
from .tiling import Task

CHECKPOINT_SECONDS = 30  # the most work that a kill can cost, beyond the chunk in hand


def run_tasks(
    tasks: Sequence[Task],
    results: Results,
    recording: Recording,
    workers: Sequence[Any],
    folder: Path | None,
    reporter: Reporter | None,
    on_steps: Callable[[int], None],
) -> None:
    """Add each task's runs to `results`, and save them in `folder`. An error or Ctrl-C stops them all."""
    layout = results.layout
    compiling = {(task.group.positions[0], device): threading.Lock() for task in tasks for device in workers}
    shared_world = layout.shared_world()
    shared_worlds = {device: _to_device(shared_world, device) for device in set(workers)}

    def run(task: Task, device: Any, stop: threading.Event) -> None:
        saved_at = time.monotonic()

        def on_chunk(steps: int, checkpoint: Checkpoint) -> None:
            nonlocal saved_at
            on_steps(steps * len(task.runs))
            if reporter:
                reporter.report(results, recording, task.runs, steps, checkpoint)
            if checkpoint.time == recording.steps:
                return
            stopping = stop.is_set()
            if folder and (stopping or time.monotonic() - saved_at >= CHECKPOINT_SECONDS):
                save_tile(folder, task.runs, checkpoint)
                saved_at = time.monotonic()
            if stopping:
                raise CancelledError

        tile = _to_device(layout.tile(task, shared_worlds[device]), device)
        first_length = next(recording.chunks(tile.agent.num_envs))[1]
        with compiling[task.group.positions[0], device]:  # the first to arrive compiles for the others
            progress, _ = advance_tile(tile, start_tile(tile), 0, first_length)
        start = Checkpoint(0, progress, {})
        if task.checkpoint:
            start = load_checkpoint(task.checkpoint, task.padded_runs, progress)
        finished = {name: x[: len(task.runs)] for name, x in record(tile, start, recording, on_chunk).items()}
        results.add(task.runs, finished)
        if folder:
            save_tile(folder, task.runs, Checkpoint(recording.steps, None, finished))

    share_out(run, tasks, workers)


def _to_device(tree: Any, device: Any) -> Any:
    arrays, static = eqx.partition(tree, eqx.is_array)
    return eqx.combine(jax.device_put(arrays, device), static)
