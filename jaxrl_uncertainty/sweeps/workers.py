"""Run a sweep's tiles, and save them as they go."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

import equinox as eqx
import jax

from ..backend.devices import share_out
from .compiled import advance_tile, make_room_to_compile, start_tile
from .parts import Parts
from .recording import Checkpoint, Recording, record
from .results import Results
from .tiling import Task

CHECKPOINT_SECONDS = 30  # the most work that a kill can cost, beyond the chunk in hand


def run_tasks(
    tasks: Sequence[Task],
    results: Results,
    recording: Recording,
    workers: Sequence[Any],
    parts: Parts | None,
    on_steps: Callable[[int], None],
) -> None:
    """Add each task's runs to `results`, and save them in `parts`. An error or Ctrl-C stops them all."""
    layout = results.layout
    compiling = {(task.group.positions[0], device): threading.Lock() for task in tasks for device in workers}
    shared_world = layout.shared_world()
    shared_worlds = {device: _to_device(shared_world, device) for device in set(workers)}
    _, first_length = next(recording.chunks())

    def run(task: Task, device: Any, stop: threading.Event) -> None:
        saved_at = time.monotonic()

        def on_chunk(steps: int, checkpoint: Checkpoint) -> None:
            nonlocal saved_at
            on_steps(steps * len(task.runs))
            if checkpoint.time == recording.steps:
                return
            stopping = stop.is_set()
            if parts and (stopping or time.monotonic() - saved_at >= CHECKPOINT_SECONDS):
                parts.save_checkpoint(task, checkpoint)
                saved_at = time.monotonic()
            if stopping:
                raise CancelledError

        tile = _to_device(layout.tile(task, shared_worlds[device]), device)
        with compiling[task.group.positions[0], device]:  # the first to arrive compiles for the others
            make_room_to_compile()
            progress, _ = advance_tile(tile, start_tile(tile), 0, first_length)
        start = (
            parts.load_checkpoint(task, progress)
            if parts and task.checkpoint
            else Checkpoint(0, progress, {})
        )
        finished = {name: x[: len(task.runs)] for name, x in record(tile, start, recording, on_chunk).items()}
        results.add(task.runs, finished)
        if parts:
            parts.save_results(task, finished)

    share_out(run, tasks, workers)


def _to_device(tree: Any, device: Any) -> Any:
    arrays, static = eqx.partition(tree, eqx.is_array)
    return eqx.combine(jax.device_put(arrays, device), static)
