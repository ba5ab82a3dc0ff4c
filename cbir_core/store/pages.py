"""Where a column's pages come from when they are not in memory."""

import functools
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


def checksum(page: Array) -> int:
    return xxhash.xxh3_64_intdigest(page.data)


@functools.cache
def zero_checksum(size: int) -> int:
    return xxhash.xxh3_64_intdigest(bytes(size))


class Pages:
    """A page is, in this order: put aside since it was changed; given by the `stream`; in the file; or zeros."""

    def __init__(self, name: str, page_bytes: int, dataset: Callable[[str], Any], scratch_folder: Path) -> None:
        self._name, self._page_bytes, self._dataset, self._folder = name, page_bytes, dataset, scratch_folder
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
        elif number >= len(self.checksums) or self.checksums[number] == self._zeros:
            into[...] = 0
        else:
            self._read_chunk(start, into)
            if checksum(into) != self.checksums[number]:
                raise DamagedError(f"part of {self._name} fails its checksum")
        return into

    def _read_chunk(self, start: int, into: Array) -> None:
        try:
            origin = (start, *(0 for _ in into.shape[1:]))
            with phil:  # h5py's own lock, which this call omits, though other threads run while the file is read
                self._dataset(self._name).read_direct_chunk(origin, out=into.reshape(-1).view(np.uint8))
        except H5PY_ERRORS as error:
            raise diagnose(error, f"part of {self._name} cannot be read") from error
