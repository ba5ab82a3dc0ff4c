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
    """Reads a file within an allowance, so that one whose structures point at each other cannot take for ever."""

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
    """A range of bytes in a file, for parsing structures whose offsets and lengths cannot be trusted.

    Make one with `of_file` or `of_bytes`. An offset counts bytes from the span's own start, and must not be negative.
    Nothing beyond the span's end is read. A span and all its parts share an allowance of 64 MB and about a million
    reads, after which reading raises `ValueError`. Reading moves the file's position.

    Attributes:
        reader: The file and its allowance, which the parts of a span share.
        start: The span's offset in the file, in bytes.
        size: Its length in bytes.
    """

    reader: _Reader
    start: int
    size: int

    @staticmethod
    def of_file(file: IO[bytes]) -> "Span":
        """Return the span of the whole of `file`, which must be a seekable binary file, at its start."""
        reader = _Reader(file)
        return Span(reader, 0, reader.size)

    @staticmethod
    def of_bytes(data: bytes) -> "Span":
        """Return the span of all the bytes in `data`."""
        return Span.of_file(io.BytesIO(data))

    def part(self, offset: int, size: int | None = None) -> "Span":
        """Return the span of `size` bytes from `offset`, or by default of all the rest. It ends within this one."""
        offset = min(offset, self.size)
        return Span(self.reader, self.start + offset, self.size - offset if size is None else self._fit(offset, size))

    def read(self, offset: int = 0, size: int = MAX_BLOCK) -> bytes:
        """Return `size` bytes from `offset`, or fewer where the span ends, and never more than 16 MB.

        Raises:
            ValueError: The file's allowance is used up.
        """
        offset = min(offset, self.size)
        return self.reader.read(self.start + offset, min(self._fit(offset, size), MAX_BLOCK))

    def digest(self) -> bytes:
        """Return the 32-byte SHA-256 of the whole span, however long it is. This uses none of the allowance."""
        return self.reader.digest(self.start, self.size)

    def unpack(self, layout: str, offset: int = 0) -> tuple[Any, ...]:
        """Return the values at `offset`, by the `struct` format `layout`.

        Raises:
            struct.error: The span has too few bytes there.
            ValueError: The file's allowance is used up.
        """
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def expanded(self, decompress: Callable[[bytes], bytes]) -> bytes:
        """Return the span's content, up to 16 MB of it, as the function `decompress` expands it.

        Raises:
            ValueError: The file's allowance is used up. The expanded bytes count against it too.
        """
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
    """Yield the type and the content of each box in `span`, as HEIF, AVIF, JPEG XL and JPEG 2000 files have them.

    The type is four bytes, or for a `uuid` box its 16-byte UUID. To reach nested boxes, call this again on a box's
    content. It stops at a box that is shorter than its own header.

    Raises:
        struct.error: A box's 64-bit length is cut off.
        ValueError: The file's allowance of reads is used up.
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
    """Yield the number and the content of each Photoshop image resource in `span`, such as 1028 for IPTC.

    Raises:
        ValueError: The file's allowance of reads is used up.
    """
    offset = 0
    while offset + 12 <= span.size:
        _, number, name_size = span.unpack(">4sHB", offset)
        offset += 6 + (name_size + 2) // 2 * 2
        size = int.from_bytes(span.read(offset, 4))
        yield number, span.part(offset + 4, size)
        offset += 4 + size + size % 2
