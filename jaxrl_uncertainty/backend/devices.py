"""Keep every core or accelerator busy from one thread each."""

import contextlib
import math
import os
import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import jax

from .cgroups import cpu_quota

# The settings that `with jax.NAME(value):` changes for one thread alone, such as debug_nans.
THREAD_SETTINGS = [setting for setting in vars(jax).values() if isinstance(setting, type(jax.debug_nans))]
THREADS_PER_ACCELERATOR = 4  # so that it has work while others compile, solve and add up on the host


def worker_devices(devices: Sequence[Any] | None = None) -> list[Any]:
    """The device of each worker thread: one for each CPU core, or a few for each accelerator.

    By default they are JAX's `default_device` if that is set, and otherwise all the local devices.
    """
    if not devices:
        default = jax.default_device.value  # a device, a platform's name or None
        devices = [default] if isinstance(default, jax.Device) else jax.local_devices(backend=default)
    if devices[0].platform != "cpu":
        return list(devices) * THREADS_PER_ACCELERATOR
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = math.ceil(min(cores, cpu_quota()))
    return [devices[worker % len(devices)] for worker in range(max(cores, len(devices)))]


def share_out[Work](
    run: Callable[[Work, Any, threading.Event], None], pieces: Iterable[Work], workers: Sequence[Any]
) -> None:
    """Call `run(piece, device, stop)` as workers come free. An error or Ctrl-C sets `stop` for the rest.

    Threads are enough, since XLA releases the interpreter lock. They take on the caller's JAX settings.
    """
    free_devices: queue.SimpleQueue = queue.SimpleQueue()
    for device in workers:
        free_devices.put(device)
    stop, disable_jit = threading.Event(), jax.config.values["jax_disable_jit"]
    settings = [(setting, setting.value) for setting in THREAD_SETTINGS]

    def run_on_free_device(piece: Work) -> None:
        device = free_devices.get()
        try:
            with jax.disable_jit(disable_jit), contextlib.ExitStack() as stack:
                for setting, value in settings:
                    if setting.value != value:
                        stack.enter_context(setting(value))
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
