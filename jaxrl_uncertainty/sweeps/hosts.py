"""Several hosts under `jax.distributed`. With one host, every function here is trivial.

Runs never interact, so hosts only trade messages, through the coordinator's key-value store. Unlike a
collective operation, that waits for a slower host as long as it lives, and needs no further ports.
"""

import contextlib
import io
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state  # JAX has no public handle on the store

from ..core import InputError
from ..core.errors import check_count
from .results import Results, bytes_per_run

MESSAGE_BYTES = 2**25
_exchanges = itertools.count()


def join(coordinator: str, hosts: int, host: int) -> None:
    """Connect to the other hosts, with no cluster detection. Host 0 listens at `coordinator` alone."""
    if not (match := re.fullmatch(r"\S+:(\d+)", coordinator)) or not 0 < int(match[1]) < 2**16:
        raise InputError(f"coordinator must be ADDRESS:PORT, not {coordinator!r}")
    check_count("host", host, 0, check_count("hosts", hosts) - 1)
    jax.config.update("jax_cpu_collectives_implementation", None)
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


def exchange(message: bytes) -> list[bytes]:
    """Every host's message, once all have sent one."""
    if jax.process_count() == 1:
        return [message]
    number = next(_exchanges)
    _store().key_value_set_bytes(_key(number, jax.process_index()), b"." + message)
    messages = [_wait_for(_key(number, host))[1:] for host in range(jax.process_count())]
    if number:  # every host has sent this message, so it has read the one before
        _store().key_value_delete(_key(number - 1, jax.process_index()))
    return messages


def from_first(text: str) -> str:
    return exchange(text.encode() if is_first() else b"")[0].decode()


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Wait at the end of the block for every host. If one failed, all do."""
    try:
        yield
    except Exception as error:
        exchange((str(error).partition("\n")[0] or repr(error)).encode())
        raise
    for host, failure in enumerate(exchange(b"")):
        if failure:
            raise InputError(f"host {host} stopped: {failure.decode()}")


def share_results(results: Results) -> None:
    """Give every host the runs of all the others."""
    if jax.process_count() == 1:
        return
    runs, per_message = np.arange(results.num_runs), max(1, MESSAGE_BYTES // bytes_per_run(results.variables))
    for first in runs[::per_message]:
        sent, message = own(runs[first : first + per_message]), io.BytesIO()
        np.savez(message, sent, *(values[sent] for values in results.arrays.values()))
        for received in exchange(message.getvalue()):
            rows, *arrays = np.load(io.BytesIO(received)).values()
            results.add(rows, dict(zip(results.arrays, arrays, strict=True)))


def _store() -> Any:
    return global_state.client


def _key(number: int, host: int) -> str:
    return f"jaxrl-uncertainty/{number}/{host}"


def _wait_for(key: str) -> bytes:
    while True:  # a second at a time, for Ctrl-C. If a host dies, JAX ends the others.
        try:
            return _store().blocking_key_value_get_bytes(key, 1000)
        except jax.errors.JaxRuntimeError as error:
            if "DEADLINE_EXCEEDED" not in str(error):
                raise
