"""The redo log that makes a change to an HDF5 file atomic. docs/format.md describes the protocol."""

import hashlib
import io
import itertools
import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cbir_core import system
from cbir_core.errors import DamagedError
from cbir_core.store.scratch import ScratchError, SpilledPages

PAGE = 4096
HEADER = 512
"""One sector at offset 0, inside HDF5's user block: a commit record, or a generation token."""

# The HDF5 signature with an invalid version, so that other tools refuse a half-applied file.
_COMMIT = b"\x89HDF\r\n\x1a\n\xffcbirlog"
_RECORD = struct.Struct("<16sQQQ32s")  # magic, log offset, page count, new size, SHA-256
_AT_REST = b"cbir catalog\n\0\0\0"
_ENTRY = struct.Struct(f"<Q{PAGE}s")  # of the log: a page's number and content
_BATCH = 256  # pages; a log may be as long as the catalog, so it is never held whole
_HELD_PAGES = 8192

Page = tuple[int, bytes]


def fresh_header() -> bytes:
    """A header that no other state of any catalog has."""
    return (_AT_REST + os.urandom(16)).ljust(HEADER, b"\0")


def is_pending(header: bytes) -> bool:
    return header.startswith(_COMMIT)


def is_ours(header: bytes) -> bool:
    return header.startswith((_COMMIT, _AT_REST))


class StagedFile(io.RawIOBase):
    """A file as h5py sees it: changes to existing pages are kept aside, new space goes to disk.

    An exception inside h5py's driver can crash it or be lost, so the first one is kept in `error`.
    """

    def __init__(self, fd: int, size: int, scratch_folder: Path | None = None) -> None:
        self.fd, self.size = fd, size
        self._pages: dict[int, bytes] = {}
        self._spilled = SpilledPages(scratch_folder, PAGE) if scratch_folder else None
        self.error: BaseException | None = None
        self._protected = -(-size // PAGE)
        self._position = 0

    @property
    def changed(self) -> list[int]:
        """The numbers of the pages, ascending."""
        return sorted(self._pages.keys() | (self._spilled.places if self._spilled else ()))

    def page(self, number: int) -> bytes | None:
        """Its new content, if it has changed."""
        return self._pages.get(number) or (self._spilled.get(number) if self._spilled else None)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        start, stop = self._position, self._position + len(view)
        view[:] = self._read(start, len(view))
        for number in range(start // PAGE, -(-stop // PAGE)):
            if page := self.page(number):
                low, high = max(start, number * PAGE), min(stop, (number + 1) * PAGE)
                view[low - start : high - start] = page[low % PAGE :][: high - low]
        self._position = stop
        return len(view)

    def write(self, buffer: Any) -> int:
        rest = memoryview(buffer).cast("B")
        length = len(rest)
        while rest:
            number, offset = divmod(self._position, PAGE)
            if number >= self._protected and not self.error:
                try:
                    written = system.write_at(self.fd, rest, self._position)
                except OSError as error:
                    self.error = error  # from here on pages stay in memory, so h5py can close cleanly
                    continue
            else:
                written = min(len(rest), PAGE - offset)
                old = self.page(number) or self._read(number * PAGE, PAGE)
                new = b"".join((old[:offset], rest[:written], old[offset + written :]))
                if new != old:
                    self._keep(number, new)
            rest = rest[written:]
            self._position += written
        self.size = max(self.size, self._position)
        return length

    def _keep(self, number: int, page: bytes) -> None:
        if self._spilled and len(self._pages) >= _HELD_PAGES and number not in self._pages and not self.error:
            try:
                return self._spilled.put(number, page)
            except ScratchError as error:
                self.error = error
        self._pages[number] = page
        return None

    def _read(self, offset: int, length: int) -> bytes:
        try:
            return system.read_at(self.fd, length, offset).ljust(length, b"\0")
        except (OSError, OverflowError) as error:
            self.error = self.error or error
            return bytes(length)


class Applied(StagedFile):
    """The file as it is once a committed log is applied, for reading."""

    def __init__(self, fd: int, record: bytes) -> None:
        offset, count, size = _verified(fd, record)
        super().__init__(fd, size)
        numbers = (number for batch in _batches(fd, offset, count) for number, _ in _ENTRY.iter_unpack(batch))
        self._places = dict(zip(numbers, itertools.count(offset + _ENTRY.size - PAGE, _ENTRY.size)))

    def page(self, number: int) -> bytes | None:
        if number == 0:
            return bytes(PAGE)  # the record is made to stop HDF5
        return self._read(self._places[number], PAGE) if number in self._places else None

    def _read(self, offset: int, length: int) -> bytes:
        """Errors go up as from a plain file: with nothing to write, h5py survives them."""
        return system.read_at(self.fd, length, offset).ljust(length, b"\0")


def pages_of(fd: int, count: int) -> Iterator[Page]:
    """The pages from 1 to `count` of a file: all but its header."""
    for first in range(1, count + 1, _BATCH):
        batch = system.read_at(fd, _BATCH * PAGE, first * PAGE)
        yield from enumerate((batch[at : at + PAGE] for at in range(0, len(batch), PAGE)), first)


def append_log(fd: int, pages: Iterable[Page], count: int, size: int) -> bytes:
    """Put `count` pages safely on disk, past the data. Returns the record that commits them and a `size` in bytes."""
    offset = end = -(-max(size, os.fstat(fd).st_size) // PAGE) * PAGE
    digest, entries = _digest(offset, count, size), itertools.starmap(_ENTRY.pack, pages)
    while batch := b"".join(itertools.islice(entries, _BATCH)):
        system.write_all(fd, batch, end)
        digest.update(batch)
        end += len(batch)
    if end != offset + count * _ENTRY.size:
        raise OSError("the new content was cut short")
    system.sync(fd)
    return _RECORD.pack(_COMMIT, offset, count, size, digest.digest()).ljust(HEADER, b"\0")


def commit(fd: int, record: bytes) -> None:
    """The point of no return. Readers must be locked out."""
    system.write_all(fd, record, 0)
    replay(fd, record)


def replay(fd: int, record: bytes) -> None:
    """Write a committed log in place and clear it. Safe to repeat after a crash at any point."""
    system.sync(fd)
    offset, count, size = _verified(fd, record)
    for batch in _batches(fd, offset, count):
        # Neighbours go in one write.
        for _, run in itertools.groupby(enumerate(_ENTRY.iter_unpack(batch)), lambda each: each[1][0] - each[0]):
            numbers, pages = zip(*(entry for _, entry in run), strict=True)
            system.write_all(fd, b"".join(pages), numbers[0] * PAGE)
    system.sync(fd)
    system.write_all(fd, fresh_header(), 0)
    system.sync(fd)
    os.ftruncate(fd, size)


def _verified(fd: int, record: bytes) -> tuple[int, int, int]:
    """The log's offset and page count, and the file's new size."""
    _, offset, count, size, expected = _RECORD.unpack_from(record.ljust(HEADER))
    digest = _digest(offset, count, size)
    if offset + count * _ENTRY.size <= os.fstat(fd).st_size:
        for batch in _batches(fd, offset, count):
            digest.update(batch)
    if digest.digest() != expected:
        raise DamagedError("its last commit is incomplete")
    return offset, count, size


def _batches(fd: int, offset: int, count: int) -> Iterator[bytes]:
    for first in range(0, count, _BATCH):
        yield system.read_at(fd, min(_BATCH, count - first) * _ENTRY.size, offset + first * _ENTRY.size)


def _digest(offset: int, count: int, size: int) -> "hashlib._Hash":
    return hashlib.sha256(struct.pack("<3Q", offset, count, size))
