"""Compile for a device, and keep every core or accelerator busy from one thread each."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import equinox as eqx
import jax

# Leave only matrix products to YNNPACK. Its sums are slow over short axes, and can crash on constants.
XLA_SUMS = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
# Use the widest vectors. Each core has a tile of its own, so neither split an operation among cores nor
# schedule several at once.
# A small loop must not become one kernel either: the compiler aborts on a barrier inside one.
CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,small-while-loop-hoisting",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    **XLA_SUMS,
}


def compile_loop(loop: Callable[..., Any]) -> tuple[Any, Any]:
    """`loop(fixed, state)` for a CPU and for an accelerator. Each updates the state in place."""
    # Equinox's quiet mode of donating swaps the warning filters, which threads share.
    return (
        eqx.filter_jit(loop, donate="warn-except-first", compiler_options=CPU_OPTIONS),  # type: ignore[call-overload]
        eqx.filter_jit(loop, donate="warn-except-first"),
    )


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
