"""The redo log that makes a change to an HDF5 file atomic. docs/format.md describes the protocol."""

import hashlib
import io
import os
import struct
from typing import Any

from cbir_core.errors import DamagedError

PAGE = 4096
HEADER = 512
"""One sector at offset 0, inside HDF5's user block: a commit record, or a generation token."""

# The HDF5 signature with an invalid version, so that other tools refuse a half-applied file.
_COMMIT = b"\x89HDF\r\n\x1a\n\xffcbirlog"
_RECORD = struct.Struct("<16sQQQ32s")  # magic, log offset, page count, new size, SHA-256
_AT_REST = b"cbir catalog\n\0\0\0"
_PAGE_NUMBER = struct.Struct("<Q")


def fresh_header() -> bytes:
    """A header that no other state of any catalog has."""
    return (_AT_REST + os.urandom(16)).ljust(HEADER, b"\0")


def is_pending(header: bytes) -> bool:
    return header.startswith(_COMMIT)


def is_ours(header: bytes) -> bool:
    return header.startswith((_COMMIT, _AT_REST))


class Overlay(io.RawIOBase):
    """A file as h5py sees it: changes to existing pages stay in memory, new space goes to disk.

    An exception inside h5py's driver can crash it or be lost, so the first one is kept in `error`.
    """

    def __init__(self, fd: int, size: int, pages: dict[int, bytes] | None = None) -> None:
        self.fd, self.size, self.pages = fd, size, pages or {}
        self.error: BaseException | None = None
        self._protected = -(-size // PAGE)
        self._position = 0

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
            if number in self.pages:
                low, high = max(start, number * PAGE), min(stop, (number + 1) * PAGE)
                view[low - start : high - start] = self.pages[number][low % PAGE :][: high - low]
        self._position = stop
        return len(view)

    def write(self, buffer: Any) -> int:
        rest = memoryview(buffer).cast("B")
        length = len(rest)
        while rest:
            number, offset = divmod(self._position, PAGE)
            if number >= self._protected and not self.error:
                try:
                    written = os.pwrite(self.fd, rest, self._position)
                except OSError as error:
                    self.error = error  # from here on pages stay in memory, so h5py can close cleanly
                    continue
            else:
                written = min(len(rest), PAGE - offset)
                old = self.pages.get(number) or self._read(number * PAGE, PAGE)
                new = old[:offset] + bytes(rest[:written]) + old[offset + written :]
                if new != old:
                    self.pages[number] = new
            rest = rest[written:]
            self._position += written
        self.size = max(self.size, self._position)
        return length

    def _read(self, offset: int, length: int) -> bytes:
        try:
            return os.pread(self.fd, length, offset).ljust(length, b"\0")
        except (OSError, OverflowError) as error:
            self.error = self.error or error
            return bytes(length)


def append_log(overlay: Overlay) -> bytes:
    """Put the changed pages safely on disk, past the data. Returns the record that would commit them."""
    if overlay.error:
        raise overlay.error
    log = b"".join(_PAGE_NUMBER.pack(number) + page for number, page in sorted(overlay.pages.items()))
    offset = -(-max(overlay.size, os.fstat(overlay.fd).st_size) // PAGE) * PAGE
    write_all(overlay.fd, log, offset)
    os.fsync(overlay.fd)
    fields = offset, len(overlay.pages), overlay.size
    return _RECORD.pack(_COMMIT, *fields, _digest(fields, log)).ljust(HEADER, b"\0")


def commit(fd: int, record: bytes) -> None:
    """The point of no return. Readers must be locked out."""
    write_all(fd, record, 0)
    replay(fd, record)


def replay(fd: int, record: bytes) -> None:
    """Write a committed log in place and clear it. Safe to repeat after a crash at any point."""
    os.fsync(fd)
    overlay = read_log(fd, record)
    for number, page in overlay.pages.items():
        write_all(fd, page, number * PAGE)
    os.fsync(fd)
    write_all(fd, fresh_header(), 0)
    os.fsync(fd)
    os.ftruncate(fd, overlay.size)


def read_log(fd: int, record: bytes) -> Overlay:
    """The file as it is once the log is applied."""
    _, offset, count, size, digest = _RECORD.unpack_from(record.ljust(HEADER))
    entry = _PAGE_NUMBER.size + PAGE
    whole = offset + count * entry <= os.fstat(fd).st_size
    log = os.pread(fd, count * entry, offset) if whole else b""
    if _digest((offset, count, size), log) != digest:
        raise DamagedError("its last commit is incomplete")
    pages = {
        _PAGE_NUMBER.unpack_from(log, at)[0]: log[at + _PAGE_NUMBER.size : at + entry]
        for at in range(0, len(log), entry)
    }
    return Overlay(fd, size, pages)


def write_all(fd: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        written = os.pwrite(fd, rest, offset)
        rest, offset = rest[written:], offset + written


def _digest(fields: tuple[int, int, int], log: bytes) -> bytes:
    return hashlib.sha256(struct.pack("<3Q", *fields) + log).digest()
