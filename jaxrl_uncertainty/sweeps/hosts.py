"""Several hosts under `jax.distributed`. With one host, every function here is trivial.

Runs never interact, so each host leaves its tiles in the shared folder and then waits for the others.
"""

import contextlib
import os
import re
import threading
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from ..core import InputError
from ..core.errors import check_count


def join(coordinator: str, hosts: int, host: int) -> None:
    """Connect to the other hosts, with no cluster detection. Host 0 listens at `coordinator` alone."""
    if not (match := re.fullmatch(r"\S+:(\d+)", coordinator)) or not 0 < int(match[1]) < 2**16:
        raise InputError(f"coordinator must be ADDRESS:PORT, not {coordinator!r}")
    check_count("host", host, 0, check_count("hosts", hosts) - 1)
    jax.config.update("jax_cpu_collectives_implementation", None)  # a sweep with a folder needs none
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow a scheduler's SIGTERM
    jax.distributed.initialize(
        coordinator,
        hosts,
        host,
        cluster_detection_method="deactivate",
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
    )


def is_first() -> bool:
    return jax.process_index() == 0


def own(runs: np.ndarray) -> np.ndarray:
    """This host's share. Dealing the runs out in turn gives each host as many of every agent's."""
    return runs[runs % jax.process_count() == jax.process_index()]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Wait for every host at the end of the block, even if it fails. Only Ctrl-C leaves at once."""
    try:
        yield
    except Exception:
        _wait()
        raise
    _wait()


def gather(array: np.ndarray) -> np.ndarray:
    """Every host's array, along a new first axis. It travels as bytes, since JAX might round a float64."""
    gathered = multihost_utils.process_allgather(np.frombuffer(array.tobytes(), np.uint8))
    return gathered.view(array.dtype).reshape(jax.process_count(), *array.shape)


def _wait() -> None:
    def barrier() -> None:  # unlike a collective operation, it waits for a slow host as long as that lives
        with multihost_utils.live_devices(jax.devices()):
            pass

    if jax.process_count() > 1:
        waiting = threading.Thread(target=barrier, daemon=True)  # so that this thread hears Ctrl-C
        waiting.start()
        waiting.join()
