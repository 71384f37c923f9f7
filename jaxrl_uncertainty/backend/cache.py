"""The one place that changes JAX's settings, and only when called."""

import contextlib
import os
import sys
from pathlib import Path

import jax

if sys.version_info >= (3, 14):  # noqa: UP036 (JAX picks its compression in the same way)
    from compression.zstd import ZstdError as DecompressionError
    from compression.zstd import decompress
else:
    from zlib import decompress
    from zlib import error as DecompressionError

MAX_CACHE_BYTES = 2**30


def setup() -> None:
    """Keep compiled programs in the user's cache folder, so that later processes start sooner.

    The folder is `jaxrl-uncertainty`, under `$XDG_CACHE_HOME` or `~/.cache`.
    It removes damaged programs from that folder, and the least recently used beyond 1 GiB.
    A folder already chosen with JAX_COMPILATION_CACHE_DIR is kept, and nothing is removed from it.

    >>> setup()  # once, before anything compiles  # doctest: +SKIP
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxrl-uncertainty"
        with contextlib.suppress(OSError):  # a read-only or full disk gets no cache, and so no warnings
            _tidy(folder)
            jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _tidy(folder: Path) -> None:
    """JAX never replaces a damaged entry, and its own size limit reads the whole folder at every write."""
    folder.mkdir(parents=True, exist_ok=True)
    stamp, entries, room = folder / "last-checked", {}, MAX_CACHE_BYTES
    last_checked = stamp.stat().st_mtime_ns if stamp.exists() else 0
    for path in folder.glob("*-cache"):
        with contextlib.suppress(FileNotFoundError):  # another process may be tidying too
            entries[path] = status = path.stat()
            if status.st_ctime_ns >= last_checked and not _is_whole(path):
                del entries[path]
                path.unlink()
    for path in sorted(entries, key=lambda path: -entries[path].st_atime):
        if (room := room - entries[path].st_size) < 0:
            path.unlink(missing_ok=True)
    stamp.touch()


def _is_whole(entry: Path) -> bool:
    try:
        return bool(decompress(entry.read_bytes()))
    except DecompressionError:
        return False
