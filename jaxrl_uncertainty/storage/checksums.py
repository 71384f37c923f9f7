"""Files that end in a checksum of all their other bytes. Readers of HDF5 and zip ignore such an ending."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..core.files import replacing

MARK = b"\njaxrl-uncertainty crc32 "
ENDING_BYTES = len(MARK) + 8
BLOCK_BYTES = 2**20


@contextlib.contextmanager
def with_checksum(path: str | Path) -> Iterator[BinaryIO]:
    """Like `replacing`, and the checksum is added at the end of the block."""
    with replacing(path) as file:
        yield file
        ending = _ending(file, file.seek(0, os.SEEK_END))
        file.seek(0, os.SEEK_END)
        file.write(ending)


def checksum_matches(path: str | Path) -> bool | None:
    """None if the file has no checksum, as when it was cut short or 0.3.0 or another program wrote it."""
    with Path(path).open("rb") as file:
        size = file.seek(max(0, file.seek(0, os.SEEK_END) - ENDING_BYTES))
        ending = file.read()
        return ending == _ending(file, size) if ending.startswith(MARK) else None


def _ending(file: BinaryIO, size: int) -> bytes:
    checksum = file.seek(0)
    for start in range(0, size, BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(BLOCK_BYTES, size - start)), checksum)
    return MARK + b"%08x" % checksum
