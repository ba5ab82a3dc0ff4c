"""Image files as bytes: opening, stamping and hashing them."""

import contextlib
import datetime
import functools
import hashlib
import io
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from cbir_core.errors import ImageError
from cbir_core.system import change_time

Stamp = tuple[int, int, int]
"""Size, modification time and change time: while these stand, a file is taken to be unchanged."""
_HELD_BYTES = 64 << 20


class ChangingError(OSError):
    def __init__(self) -> None:
        super().__init__(0, "it was being changed")


@dataclass(frozen=True)
class Page(os.PathLike[str]):
    """One page of a file that has several, such as a PDF or a TIFF.

    `str(page)` is `book.pdf#page=2`, and `os.fspath(page)` is the path of the file.

    Attributes:
        path: The path of the file.
        number: The page's number, counted from 1.
    """

    path: str | os.PathLike[str]
    number: int

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return with_page(self.path, self.number)


def with_page(path: object, number: int | None) -> str:
    """Return `path` as text, followed by `#page=` and the page's `number` unless that is None or 0."""
    return f"{path}#page={number}" if number else str(path)


def parse_page(given: Any) -> Any:
    """Return a `Page` for a text such as `book.pdf#page=2`, unless a file has that name, and else what is given."""
    parts = type(given) is str and "#page=" in given and re.fullmatch(r"(.+)#page=([1-9]\d{0,8})", given, re.DOTALL)
    return Page(parts[1], int(parts[2])) if parts and not os.path.lexists(given) else given


def page_number(given: object) -> int:
    return given.number if isinstance(given, Page) else 1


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
    """Return a file's size in bytes, and its modification and change times in nanoseconds.

    While these three stay the same, the file is taken to be unchanged.

    Args:
        path: The path of the file.
        status: Its `os.stat` result, if you have that already.

    Raises:
        OSError: No `status` was given, and the file is missing or cannot be reached.
    """
    status = status or os.stat(path)
    return status.st_size, status.st_mtime_ns, change_time(path, status)


def local_time(nanoseconds: int) -> str:
    """Return a file's time, given in `nanoseconds` since 1970, as local time in ISO 8601."""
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
    """Open a file for reading, and check afterwards that it was not written to meanwhile.

    Yields:
        The open file, its stamp, and the SHA-256 of exactly the bytes that are read from it. A `Page` after the first
        has a digest of its own, which is made from its file's.

    Raises:
        ChangingError: The file changed while it was open.
        ImageError: It is not a regular file.
    """
    with open_file(path) as file:
        stamp, page = stamp_of(path, os.fstat(file.fileno())), page_number(path)
        held = stamp[0] <= _HELD_BYTES and page == 1
        source = in_memory(file.read(stamp[0]), os.fspath(path)) if held else file
        digest = digest_of(source) if page == 1 else page_digest(_book_digest(os.path.abspath(path), stamp), page)
        try:
            yield Content(source, stamp, digest)
        finally:  # a half-written file may also fail to decode
            if stamp_of(path, os.fstat(file.fileno())) != stamp or (
                not held and page == 1 and digest_of(file) != digest
            ):
                raise ChangingError


def digest_at(path: str | os.PathLike[str]) -> bytes:
    """Return the SHA-256 of the file at this path, or the digest of a `Page`."""
    with open_file(path) as file:
        return page_digest(digest_of(file), page_number(path))


def page_digest(digest: bytes, number: int) -> bytes:
    """Return the digest of a page of the file that has this one. The first page stands for the file."""
    return digest if number == 1 else hashlib.sha256(digest + b"page %d" % number).digest()


@functools.lru_cache(4)
def _book_digest(path: str, stamp: Stamp) -> bytes:
    """Return the digest of a book's file. It is cached, so that the file is not hashed once for each page."""
    return digest_at(path)
