"""Output folders. Each holds one experiment, and only the files that it wrote are ever replaced."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from ..core import InputError
from ..core.files import replacing
from .descriptions import difference

RECORD, LOCK = "experiment.json", ".experiment.lock"


class Destination(NamedTuple):
    """Where an experiment is to write, and the names of the files."""

    path: Path
    files: Sequence[str] = ()
    numbered: bool = False  # path-1, path-2 and so on: the one that holds this experiment, or else a new one


@contextlib.contextmanager
def claim(destination: Destination, configuration: dict[str, Any]) -> Iterator[Path]:
    """The folder, locked against other commands. If the block fails before it writes, nothing is left.

    `configuration` is JSON that tells this experiment from others, such as `describe` returns.
    """
    path, files, numbered = destination
    with contextlib.ExitStack() as stack:
        for folder in _numbered(path) if numbered else [path]:
            try:
                if not (numbered and folder.exists()) or _holds(folder, configuration):
                    stack.enter_context(_claim(folder, files, configuration))
                    break
            except InputError:
                if not numbered:
                    raise
        yield folder


def _numbered(stem: Path) -> Iterator[Path]:
    """The folders that exist, and then new ones with higher numbers."""
    suffixes = (folder.name.removeprefix(f"{stem.name}-") for folder in stem.parent.glob(f"{stem.name}-*"))
    taken = sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())
    for number in itertools.chain(taken, itertools.count(max(taken, default=0) + 1)):
        yield stem.with_name(f"{stem.name}-{number}")


def _holds(folder: Path, configuration: dict[str, Any]) -> bool:
    record = _read_record(folder)
    return record is not None and difference(record["configuration"], configuration) is None


@contextlib.contextmanager
def _claim(folder: Path, files: Sequence[str], configuration: dict[str, Any]) -> Iterator[None]:
    _new_record(folder, files, configuration)  # refuse before touching the folder
    created = list(itertools.takewhile(lambda path: not path.exists(), [folder, *folder.parents]))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"another command is writing to {folder}; wait or choose another folder") from None
    with lock:
        record = _new_record(folder, files, configuration)  # again, now that it cannot change
        try:
            if record != _read_record(folder):
                with replacing(folder / RECORD) as file:
                    file.write(json.dumps(record, indent=1).encode())
            yield
        finally:
            if not _present(folder, record["files"]):
                with contextlib.suppress(OSError):
                    for name in (RECORD, LOCK):
                        (folder / name).unlink(missing_ok=True)
                    for empty in created:
                        empty.rmdir()


def _new_record(folder: Path, files: Sequence[str], configuration: dict[str, Any]) -> dict[str, Any]:
    """What the folder's record must say for this experiment to write there, unless it may not."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    record = _read_record(folder)
    if record is None or not _present(folder, record["files"]):
        record = {"files": [], "configuration": configuration}
    elif change := difference(record["configuration"], configuration):
        raise InputError(f"{folder} holds a different experiment ({change}); choose another folder")
    added = [name for name in files if name not in record["files"]]
    if foreign := _present(folder, added):
        raise _foreign(folder / foreign[0])
    return record | {"files": record["files"] + added}


def _read_record(folder: Path) -> dict[str, Any] | None:
    if not os.path.lexists(folder / RECORD):
        return None
    with contextlib.suppress(ValueError, OSError):
        match json.loads((folder / RECORD).read_bytes()):
            case {"files": list(), "configuration": dict()} as record:
                return record
    raise _foreign(folder / RECORD)


def _present(folder: Path, files: Sequence[str]) -> list[str]:
    return [name for name in files if os.path.lexists(folder / name)]


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} was not written by this experiment; move it or choose another folder")
