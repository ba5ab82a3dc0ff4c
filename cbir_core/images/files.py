"""Image files as bytes: opening, stamping and hashing them."""

import contextlib
import datetime
import hashlib
import io
import os
import stat
from collections.abc import Iterator
from typing import IO, NamedTuple

from cbir_core.errors import ImageError
from cbir_core.system import change_time

Stamp = tuple[int, int, int]
"""Size, modification time and change time: while these stand, a file is taken to be unchanged."""
_HELD_BYTES = 64 << 20


class ChangingError(OSError):
    def __init__(self) -> None:
        super().__init__(0, "it was being changed")


class Content(NamedTuple):
    file: IO[bytes]
    stamp: Stamp
    digest: bytes


def in_memory(content: bytes, name: str) -> IO[bytes]:
    """Return an open file of this content. It has a name, since some formats are told by their suffix."""
    file = io.BytesIO(content)
    file.name = name
    return file


def stamp_of(path: str | os.PathLike[str], status: os.stat_result | None = None) -> Stamp:
    status = status or os.stat(path)
    return status.st_size, status.st_mtime_ns, change_time(path, status)


def local_time(nanoseconds: int) -> str:
    """A file's time in ISO 8601."""
    time = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(seconds=nanoseconds // 10**9)
    with contextlib.suppress(OSError, OverflowError, ValueError):  # Windows knows no time zone before 1970
        time = time.astimezone()
    return time.isoformat()


def digest_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


def open_file(path: str | os.PathLike[str]) -> IO[bytes]:
    """Open a regular file. A FIFO or a device would block or never end."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ImageError("not a regular file")
    return open(path, "rb")


@contextlib.contextmanager
def steady(path: str | os.PathLike[str]) -> Iterator[Content]:
    """A file whose digest is that of the very bytes read from it. Raises `ChangingError` if it is written meanwhile."""
    with open_file(path) as file:
        stamp = stamp_of(path, os.fstat(file.fileno()))
        held = stamp[0] <= _HELD_BYTES
        source = in_memory(file.read(stamp[0]), os.fspath(path)) if held else file
        digest = digest_of(source)
        try:
            yield Content(source, stamp, digest)
        finally:  # a half-written file may also fail to decode
            if stamp_of(path, os.fstat(file.fileno())) != stamp or (not held and digest_of(file) != digest):
                raise ChangingError


def digest_at(path: str | os.PathLike[str]) -> bytes:
    """Return the SHA-256 of the file at this path."""
    with open_file(path) as file:
        return digest_of(file)
