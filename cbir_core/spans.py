"""Reads parts of a file whose offsets and lengths cannot be trusted, and walks the structures that formats share."""

import hashlib
import io
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

MAX_BLOCK = 16 << 20
"""What lies further into one block of metadata, or into a sidecar, is not read."""
MAX_READS = 1 << 20
MAX_BYTES = 4 * MAX_BLOCK
_HEAD = 4096

DAMAGE = (ValueError, struct.error, zlib.error)
"""What reading a malformed structure raises."""


class _Reader:
    """Its allowance keeps a file whose structures point at each other from taking for ever."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._head = file, file.read(_HEAD)
        self._reads, self._bytes = MAX_READS, MAX_BYTES
        self.size = file.seek(0, io.SEEK_END)

    def read(self, offset: int, size: int) -> bytes:
        self.spend(size)
        if offset + size <= len(self._head):
            return self._head[offset : offset + size]
        self._file.seek(offset)
        return self._file.read(size)

    def digest(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        digest = hashlib.sha256()
        for done in range(0, size, MAX_BLOCK):
            digest.update(self._file.read(min(MAX_BLOCK, size - done)))
        return digest.digest()

    def spend(self, size: int) -> None:
        self._reads, self._bytes = self._reads - 1, self._bytes - size
        if self._reads < 0 or self._bytes < 0:
            raise ValueError("too much metadata")


class Span(NamedTuple):
    """A stretch of a file. Offsets are from its start, and nothing is read beyond its end."""

    reader: _Reader
    start: int
    size: int

    @staticmethod
    def of_file(file: IO[bytes]) -> "Span":
        """Return the span of a whole file, which must be open for reading and able to seek."""
        reader = _Reader(file)
        return Span(reader, 0, reader.size)

    @staticmethod
    def of_bytes(data: bytes) -> "Span":
        """Return the span of these bytes."""
        return Span.of_file(io.BytesIO(data))

    def part(self, offset: int, size: int | None = None) -> "Span":
        """Return the span that starts at `offset` within this one, cut to `size` bytes and to its end."""
        offset = min(offset, self.size)
        return Span(self.reader, self.start + offset, self.size - offset if size is None else self._fit(offset, size))

    def read(self, offset: int = 0, size: int = MAX_BLOCK) -> bytes:
        """Return up to `size` bytes from `offset`, and never more than `MAX_BLOCK`."""
        offset = min(offset, self.size)
        return self.reader.read(self.start + offset, min(self._fit(offset, size), MAX_BLOCK))

    def digest(self) -> bytes:
        """Its SHA-256, however long it is. This spends none of the allowance."""
        return self.reader.digest(self.start, self.size)

    def unpack(self, layout: str, offset: int = 0) -> tuple[Any, ...]:
        """Return the values of a `struct` layout at `offset`. Too few bytes raise `struct.error`."""
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def expanded(self, decompress: Callable[[bytes], bytes]) -> bytes:
        """What compressed content grows to counts against the file's allowance too."""
        data = decompress(self.read())
        self.reader.spend(len(data))
        return data

    def _fit(self, offset: int, size: int) -> int:
        return max(0, min(size, self.size - offset))


def inflate(data: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, MAX_BLOCK)
    except zlib.error:
        return b""


def iso_boxes(span: Span) -> Iterator[tuple[bytes, Span]]:
    """Yield the type and content of each box, as HEIF, AVIF, JPEG XL and JPEG 2000 have them.

    The type of a `uuid` box is its 16-byte UUID.
    """
    offset = 0
    while offset + 8 <= span.size:
        (size, kind), header = span.unpack(">I4s", offset), 8
        if size == 1:
            (size,), header = span.unpack(">Q", offset + 8), 16
        if kind == b"uuid":
            kind, header = span.read(offset + header, 16), header + 16
        size = size or span.size - offset
        if size < header:
            return
        yield kind, span.part(offset + header, size - header)
        offset += size


def photoshop_resources(span: Span) -> Iterator[tuple[int, Span]]:
    """Yield the number and content of each of Photoshop's image resources."""
    offset = 0
    while offset + 12 <= span.size:
        _, number, name_size = span.unpack(">4sHB", offset)
        offset += 6 + (name_size + 2) // 2 * 2
        size = int.from_bytes(span.read(offset, 4))
        yield number, span.part(offset + 4, size)
        offset += 4 + size + size % 2
