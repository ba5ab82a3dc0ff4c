"""Where a column's pages come from when they are not in memory."""

import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from h5py._objects import phil

from cbir_core.arrays import Array
from cbir_core.errors import DamagedError
from cbir_core.store.damage import H5PY_ERRORS, diagnose
from cbir_core.store.scratch import SpilledPages

_MANY_READS, _PLACES_A_READ = 8, 12


def checksum(page: Array) -> int:
    """Return the XXH3 of a page, which is far cheaper than the Fletcher-32 that HDF5 offers."""
    return xxhash.xxh3_64_intdigest(page.data)


@functools.cache
def zero_checksum(size: int) -> int:
    return xxhash.xxh3_64_intdigest(bytes(size))


class Chunks:
    """Reads the chunks of one dataset, for as long as its file is open.

    HDF5 takes five times as long to find a chunk as to read it. So once many have been asked for, all their places
    are listed in one pass, and they are then read straight from the file.
    """

    def __init__(self, dataset: Any, file: io.RawIOBase) -> None:
        self._dataset, self._file, self._reads = dataset, file, 0
        self._places: dict[int, int] = {}

    def read(self, start: int, into: Array, expected: int) -> bool:
        """Read the chunk that begins at this row, and say whether it has the expected checksum."""
        with phil:  # h5py's own lock, which `read_direct_chunk` omits, though other threads run while the file is read
            if place := self._places.get(start):
                self._file.seek(place)
                self._file.readinto(into.data.cast("B"))
                if checksum(into) == expected:
                    return True
            self._reads += 1
            if self._reads == _MANY_READS + self._length // len(into) // _PLACES_A_READ:
                self._dataset.chunk_iter(
                    lambda chunk: self._places.__setitem__(chunk.chunk_offset[0], chunk.byte_offset)
                )
            self._dataset.read_direct_chunk((start, *[0] * (into.ndim - 1)), out=into.data.cast("B"))
        return checksum(into) == expected

    @functools.cached_property
    def _length(self) -> int:
        return self._dataset.shape[0]


class Pages:
    """A page is, in this order: put aside since it was changed; given by the `stream`; in the file; or zeros."""

    def __init__(self, name: str, page_bytes: int, chunks: Callable[[str], Chunks], scratch_folder: Path) -> None:
        self._name, self._page_bytes, self._chunks, self._folder = name, page_bytes, chunks, scratch_folder
        self._zeros = zero_checksum(page_bytes)
        self.settle(np.empty(0, np.uint64))

    def settle(self, checksums: Array) -> None:
        """The file has them all, with these checksums."""
        self.checksums = checksums
        self.spilled = SpilledPages(self._folder, self._page_bytes)
        self.stream: Callable[[slice], Array] | None = None
        self.stream_length = 0

    def read(self, number: int, into: Array) -> Array:
        start = number * len(into)
        if spilled := self.spilled.get(number):
            into[...] = np.frombuffer(spilled, into.dtype).reshape(into.shape)
        elif self.stream and start < self.stream_length:
            rows = self.stream(slice(start, min(start + len(into), self.stream_length)))
            into[: len(rows)], into[len(rows) :] = rows, 0
        elif number >= len(self.checksums) or (expected := int(self.checksums[number])) == self._zeros:
            into[...] = 0
        else:
            try:
                is_sound = self._chunks(self._name).read(start, into, expected)
            except H5PY_ERRORS as error:
                raise diagnose(error, f"part of {self._name} cannot be read") from error
            if not is_sound:
                raise DamagedError(f"part of {self._name} fails its checksum")
        return into
