"""An array in the catalog, mirrored in memory page by page.

A page is one HDF5 chunk. Its checksum is verified when it loads, and also tells a reader which pages a
commit has changed. So reading, writing and reloading all cost what is touched, not what is stored.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import xxhash
from h5py._objects import phil
from numpy.typing import DTypeLike

from cbir_core.arrays import Array, reserved
from cbir_core.errors import DamagedError
from cbir_core.store.cache import Cache
from cbir_core.store.damage import H5PY_ERRORS, diagnose

Rows = int | slice | Array
PAGE_BYTES = 16384


def checksum(page: Array) -> int:
    return xxhash.xxh3_64_intdigest(page.data)


class Column:
    """Index it like a numpy array, by its first axis. What it returns must not be written to."""

    def __init__(
        self,
        name: str,
        dtype: DTypeLike,
        shape: tuple[int, ...],
        page_rows: int,
        dataset: Callable[[str], Any],
        cache: Cache,
    ) -> None:
        self.name, self.dtype, self.shape = name, np.dtype(dtype), shape
        row_bytes = self.dtype.itemsize * math.prod(shape)
        self.page_rows = page_rows or min(max(1, PAGE_BYTES // row_bytes), PAGE_BYTES)
        self.page_bytes = self.page_rows * row_bytes
        self.checksums: Array = np.empty(0, np.uint64)
        """Of the pages on disk."""
        self.dirty: set[int] = set()
        self.used_at = 0
        self._dataset, self._cache = dataset, cache
        self._was_whole = False
        self._unannounced = 0
        self._source: Callable[[slice], Array] | None = None
        self._length = 0
        self._pages: Array = np.empty((0, self.page_rows, *shape), dtype)
        self._present = np.zeros(0, bool)
        self._allocate(sparse=False)
        cache.admit(self)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: Rows) -> Array:
        if self._absent:
            self.load(rows)
        self.used_at = self._cache.clock
        return self._rows.take(rows, axis=0) if isinstance(rows, np.ndarray) else self._rows[rows]

    def __setitem__(self, rows: Rows, values: Any) -> None:
        self.load(rows)
        self._rows[rows] = values
        self.dirty.update(self._pages_of(rows).tolist())

    def runs(self, slices: list[slice]) -> list[Array]:
        rows, self.used_at = self if self._absent else self._rows, self._cache.clock
        return [rows[each] for each in slices]

    def update(self, rows: Array, value: int) -> None:
        """Set scattered rows to one value, leaving clean the pages where they have it already."""
        self[rows[self[rows] != value]] = value

    def whole(self) -> Array:
        self._was_whole = True
        return self[:]

    def loaded(self) -> Array:
        """The whole array, of which only the rows that have been loaded mean anything."""
        self.used_at = self._cache.clock
        return self._rows

    def append(self, values: Any) -> None:
        start = self._length
        self.extend_to(start + len(values))
        self[start:] = values

    def extend_to(self, length: int) -> None:
        """Grow with rows of zeros."""
        if length > self._length:
            first = self.page_count
            self._set_length(length)
            self._pages[first : self.page_count] = 0
            self._present[first : self.page_count] = True
            self.dirty.update(range(max(first - 1, 0), self.page_count))
            self._count_absent()

    def stream_from(self, source: Callable[[slice], Array], length: int) -> None:
        """Let a new column get each run of rows from a function when it is saved, instead of holding them all."""
        self._source = source
        self._set_length(length)
        self._count_absent()

    @property
    def complete(self) -> bool:
        return not self._absent

    @property
    def page_count(self) -> int:
        return -(-self._length // self.page_rows)

    def page(self, number: int) -> Array:
        """One page, without keeping it in memory."""
        return self._pages[number] if self._present[number] else self._read(number, np.empty_like(self._pages[0]))

    def peek(self, row: int) -> Array:
        """One row, without keeping its page in memory."""
        return self.page(row // self.page_rows)[row % self.page_rows].copy()

    def follow(self, length: int, checksums: Array) -> None:
        """Adopt the state on disk, keeping the pages that it has not changed."""
        shared = min(len(checksums), len(self.checksums))
        self._present[:shared] &= checksums[:shared] == self.checksums[:shared]
        self._present[shared:] = False
        self.checksums = checksums
        self._set_length(length)
        self._count_absent()

    def saved(self, checksums: Array) -> None:
        self.checksums, self._source = checksums, None
        self.dirty.clear()
        self._make_room(0, piecemeal=True)

    @property
    def held_bytes(self) -> int:
        """Of the pages that could be read again."""
        return max(self.page_count - self._absent - len(self.dirty), 0) * self.page_bytes

    def release(self) -> None:
        unsaved = [number for number in self.dirty if self._present[number]]
        self._present[:] = self._was_whole = False
        self._present[unsaved] = True
        self._allocate(sparse=True)

    def _make_room(self, pages: int, piecemeal: bool) -> None:
        most = self._cache.budget if self._was_whole else self._cache.piecemeal_bytes
        if piecemeal and self.held_bytes > max(most, len(self.dirty) * self.page_bytes):
            self.release()
        self._unannounced += pages * self.page_bytes
        if not pages or self._unannounced > self._cache.budget >> 8:  # not for every page
            self._cache.make_room(self, pages * self.page_bytes)
            self._unannounced = 0

    def _allocate(self, sparse: bool) -> None:
        """Move to new memory, with room to grow."""
        old, kept = self._pages, np.flatnonzero(self._present)
        self._pages = reserved((2 * self.page_count + 1, self.page_rows, *self.shape), self.dtype, sparse)
        self._present, self._sparse = np.zeros(len(self._pages), bool), sparse
        for number in kept.tolist():
            self._pages[number] = old[number]
        self._present[kept] = True
        self._set_length(self._length)
        self._count_absent()

    def _set_length(self, length: int) -> None:
        self._length = length
        if self.page_count > len(self._pages):
            self._allocate(sparse=len(self.checksums) > self.page_count // 2)
        self._rows: Array = self._pages.reshape(-1, *self.shape)[:length]

    def _count_absent(self) -> None:
        self._absent = self.page_count - int(np.count_nonzero(self._present[: self.page_count]))

    def _pages_of(self, rows: Rows) -> Array:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self._length)
            return np.arange(start // self.page_rows, -(-stop // self.page_rows) if stop > start else 0)
        return np.ravel(rows) // self.page_rows

    def load(self, rows: Rows) -> None:
        if not self._absent:
            return
        pages = self._pages_of(rows)
        if not self._present[pages].all():
            pages = np.flatnonzero(np.bincount(pages)) if len(pages) > 4096 else np.array(sorted(set(pages.tolist())))
            self._make_room(int(np.count_nonzero(~self._present[pages])), piecemeal=not self._was_whole)
            wanted = pages[~self._present[pages]]
            if self._sparse and isinstance(rows, slice) and len(wanted) > self.page_count // 2:
                self._allocate(sparse=False)
            for number in wanted.tolist():
                self._read(number, self._pages[number])
                self._present[number] = True
                self._absent -= 1

    def _read(self, number: int, into: Array) -> Array:
        if self._source:
            start = number * self.page_rows
            rows = self._source(slice(start, min(start + self.page_rows, self._length)))
            into[: len(rows)], into[len(rows) :] = rows, 0
            return into
        try:
            origin = (number * self.page_rows, *(0 for _ in self.shape))
            with phil:  # h5py's own lock, which this call omits, though other threads run while the file is read
                self._dataset(self.name).read_direct_chunk(origin, out=into.reshape(-1).view(np.uint8))
        except H5PY_ERRORS as error:
            raise diagnose(error, f"part of {self.name} cannot be read") from error
        if checksum(into) != self.checksums[number]:
            raise DamagedError(f"part of {self.name} fails its checksum")
        return into
