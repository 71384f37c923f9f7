"""Keep every core or accelerator busy from one thread each."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import jax


def worker_devices(devices: Sequence[Any]) -> list[Any]:
    """The device of each worker thread: one for each accelerator, or one for each CPU core."""
    if devices[0].platform != "cpu":
        return list(devices)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return [devices[worker % len(devices)] for worker in range(max(cores, len(devices)))]


def share_out[Work](
    run: Callable[[Work, Any, threading.Event], None], pieces: Iterable[Work], workers: Sequence[Any]
) -> None:
    """Call `run(piece, device, stop)` as workers come free. An error or Ctrl-C sets `stop` for the rest.

    Threads are enough, since XLA releases the interpreter lock.
    """
    free_devices: queue.SimpleQueue = queue.SimpleQueue()
    for device in workers:
        free_devices.put(device)
    stop, x64 = threading.Event(), jax.enable_x64.value

    def run_on_free_device(piece: Work) -> None:
        device = free_devices.get()
        try:
            with jax.enable_x64(x64):  # a context manager's setting belongs to its thread
                run(piece, device, stop)
        finally:
            free_devices.put(device)

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            for future in as_completed([pool.submit(run_on_free_device, piece) for piece in pieces]):
                future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
