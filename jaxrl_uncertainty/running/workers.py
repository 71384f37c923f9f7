"""Run tiles on every core or accelerator, from one thread each. XLA releases the interpreter lock."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import Any

import equinox as eqx
import jax
import numpy as np

from .compiled import advance_tile, start_tile
from .recording import Recording, record
from .tiling import Layout, Task


def run_tasks(
    tasks: Sequence[Task],
    layout: Layout,
    recording: Recording,
    workers: Sequence[Any],
    on_steps: Callable[[int], None],
    on_results: Callable[[Task, dict[str, np.ndarray]], None],
) -> None:
    """Call `on_results` from a worker as each task finishes. An error or Ctrl-C stops them all."""
    free_devices: queue.SimpleQueue = queue.SimpleQueue()
    for device in workers:
        free_devices.put(device)
    compiling = {(id(task.group), device): threading.Lock() for task in tasks for device in workers}
    shared_world = layout.shared_world()
    shared_worlds = {device: _to_device(shared_world, device) for device in set(workers)}
    stop, x64 = threading.Event(), jax.enable_x64.value
    _, first_length = next(recording.chunks())

    def run(task: Task, device: Any) -> None:
        def count_steps(steps: int) -> None:
            if stop.is_set():
                raise CancelledError
            on_steps(steps * len(task.runs))

        with compiling[id(task.group), device]:  # the first to arrive compiles for the others
            tile = _to_device(layout.tile(task, shared_worlds[device]), device)
            progress, _ = advance_tile(tile, start_tile(tile), 0, first_length)
        results = record(tile, progress, recording, count_steps)
        on_results(task, {name: values[: len(task.runs)] for name, values in results.items()})

    def run_on_free_device(task: Task) -> None:
        device = free_devices.get()
        try:
            with jax.enable_x64(x64):  # a context manager's setting belongs to its thread
                run(task, device)
        finally:
            free_devices.put(device)

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            for future in as_completed([pool.submit(run_on_free_device, task) for task in tasks]):
                future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _to_device(tree: Any, device: Any) -> Any:
    arrays, static = eqx.partition(tree, eqx.is_array)
    return eqx.combine(jax.device_put(arrays, device), static)
