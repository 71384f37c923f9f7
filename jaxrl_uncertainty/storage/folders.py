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
from ..core.files import is_read_only, replacing
from .descriptions import difference

RESULTS, RECORD, LOCK = "results.nc", "experiment.json", ".experiment.lock"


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


def find(destination: Destination, configuration: dict[str, Any]) -> Path | None:
    """The folder whose record is of this experiment, if there is one. Nothing is written or locked."""
    path, _, numbered = destination
    for folder in _taken(path) if numbered else [path]:
        with contextlib.suppress(InputError):
            if _holds(folder, configuration):
                return folder
    return None


def check_same(place: Path, stored: dict[str, Any], configuration: dict[str, Any]) -> None:
    if change := difference(stored, configuration):
        reading = ", or open this one with report or load_results" if (place / RESULTS).exists() else ""
        raise InputError(f"{place} holds a different experiment ({change}); choose another folder{reading}")


def _taken(stem: Path) -> list[Path]:
    suffixes = (folder.name.removeprefix(f"{stem.name}-") for folder in stem.parent.glob(f"{stem.name}-*"))
    numbers = sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())
    return [stem.with_name(f"{stem.name}-{number}") for number in numbers]


def _numbered(stem: Path) -> Iterator[Path]:
    """The folders that exist, and then new ones with higher numbers."""
    yield from (taken := _taken(stem))
    for number in itertools.count(int(taken[-1].name.rpartition("-")[2]) + 1 if taken else 1):
        yield stem.with_name(f"{stem.name}-{number}")


def _holds(folder: Path, configuration: dict[str, Any]) -> bool:
    record = _read_record(folder)
    return record is not None and difference(record["configuration"], configuration) is None


@contextlib.contextmanager
def _claim(folder: Path, files: Sequence[str], configuration: dict[str, Any]) -> Iterator[None]:
    _new_record(folder, files, configuration)  # refuse before touching the folder
    if is_read_only(folder):
        raise InputError(f"{folder} is read-only; choose another folder")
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
    check_same(folder, record["configuration"], configuration)
    added = [name for name in files if name not in record["files"]]
    if foreign := _present(folder, added):
        raise InputError(
            f"{folder / foreign[0]} was not written by this experiment; move it or choose another folder"
        )
    return record | {"files": record["files"] + added}


def _read_record(folder: Path) -> dict[str, Any] | None:
    if not os.path.lexists(folder / RECORD):
        return None
    with contextlib.suppress(ValueError, OSError):
        match json.loads((folder / RECORD).read_bytes()):
            case {"files": [*files], "configuration": dict()} as record if set(map(type, files)) <= {str}:
                return record
    raise InputError(
        f"{folder / RECORD} was not written by this experiment, or is damaged; choose another folder"
    )


def _present(folder: Path, files: Sequence[str]) -> list[str]:
    return [name for name in files if os.path.lexists(folder / name)]
