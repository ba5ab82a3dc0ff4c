"""An array in the catalog, mirrored in memory page by page.

A page is one HDF5 chunk. Its checksum is verified when it loads, and also tells a reader which pages a
commit has changed. So reading, writing and reloading all cost what is touched, not what is stored.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cbir_core.arrays import Array, claimed, reserved
from cbir_core.store.cache import Cache
from cbir_core.store.pages import Chunks, Pages

Rows = int | slice | Array
PAGE_BYTES = 16384
_FEW_BYTES = 1 << 17


class Column:
    """Index it like a numpy array, by its first axis. What it returns must not be written to.

    Any number of threads may read it, or one may change it.
    """

    def __init__(
        self,
        name: str,
        dtype: DTypeLike,
        shape: tuple[int, ...],
        page_rows: int,
        chunks: Callable[[str], Chunks],
        cache: Cache,
    ) -> None:
        self.name, self.dtype, self.shape = name, np.dtype(dtype), shape
        row_bytes = self.dtype.itemsize * math.prod(shape)
        self.page_rows = page_rows or min(max(1, PAGE_BYTES // row_bytes), PAGE_BYTES)
        self.page_bytes = self.page_rows * row_bytes
        self.dirty: set[int] = set()
        self.used_at = 0
        self._cache, self._source = cache, Pages(name, self.page_bytes, chunks, cache.folder)
        self._pages_at_once = max(cache.piecemeal_bytes // self.page_bytes, 1)
        self._was_whole = self._is_loading = False
        self._unannounced = 0
        self._complete: Array | None = None
        """All the rows, if they are in memory."""
        self._length = 0
        self._pages: Array = np.empty((0, self.page_rows, *shape), dtype)
        self._present = np.zeros(0, bool)
        self._allocate(sparse=False)
        cache.admit(self)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: Rows) -> Array:
        self.used_at = self._cache.clock
        if (array := self._complete) is None:
            if isinstance(rows, np.ndarray) and self._is_too_much(rows):
                return self._gather(rows)
            array = self._load(rows)
        return array.take(rows, axis=0) if isinstance(rows, np.ndarray) else array[rows]

    def __setitem__(self, rows: Rows, values: Any) -> None:
        self.used_at = self._cache.clock
        self._load(rows)[rows] = values
        self.dirty.update(self._pages_of(rows))

    def runs(self, slices: list[slice]) -> list[Array]:
        rows, self.used_at = self if (array := self._complete) is None else array, self._cache.clock
        return [rows[each] for each in slices]

    def in_passing(self, rows: Array) -> Array:
        """Return these rows without keeping their pages, which is quicker for one pass over many."""
        if self._complete is not None or self.dirty:
            return self[rows]
        numbers, places = np.unique(rows // self.page_rows, return_inverse=True)
        pages = np.empty((len(numbers), self.page_rows, *self.shape), self.dtype)
        with self._cache.lock:
            for number, page in zip(numbers.tolist(), pages, strict=True):
                self._source.read(number, page)
        return pages.reshape(-1, *self.shape).take(places * self.page_rows + rows % self.page_rows, axis=0)

    def update(self, rows: Array, value: int) -> None:
        """Set scattered rows to one value, leaving clean the pages where they have it already."""
        self[rows[self[rows] != value]] = value

    def whole(self) -> Array:
        self._was_whole = True
        return self[:]

    def if_in_memory(self) -> Array | None:
        """The whole array, or None if that would take reading."""
        self.used_at = self._cache.clock
        return self._complete

    def append(self, values: Any) -> None:
        start = self._length
        self.extend_to(start + len(values))
        self[start:] = values

    def extend_to(self, length: int) -> None:
        """Grow with rows of zeros."""
        if length > self._length:
            first = self._length // self.page_rows
            self._set_length(length)
            self._count_absent()
            self._load(first * self.page_rows)  # so that saving need not read the old file
            self.dirty.update(range(first, self.page_count))

    def stream_from(self, source: Callable[[slice], Array], length: int) -> None:
        """Let a new column get each run of rows from a function when it is saved, instead of holding them all."""
        self._source.stream, self._source.stream_length = source, length
        self._set_length(length)
        self._count_absent()

    @property
    def checksums(self) -> Array:
        """Of the pages in the file."""
        return self._source.checksums

    @property
    def page_count(self) -> int:
        return -(-self._length // self.page_rows)

    def page(self, number: int) -> Array:
        """One page, without keeping it in memory."""
        with self._cache.lock:
            if self._present[number]:
                return self._pages[number]
            return self._source.read(number, np.empty((self.page_rows, *self.shape), self.dtype))

    def has_pages_of(self, other: "Column") -> bool:
        """Whether both are as saved, and are known by their checksums to be equal."""
        unsaved = self.dirty or other.dirty or self._source.stream
        return not unsaved and np.array_equal(self.checksums, other.checksums)

    def peek(self, rows: int | slice) -> Array:
        """A copy of one row or of a run of them, without keeping their pages in memory."""
        if not isinstance(rows, slice):
            return self.peek(slice(rows, rows + 1))[0]
        (start, stop, _), pages = rows.indices(self._length), self._pages_of(rows)
        parts = [self.page(at)[max(start - at * self.page_rows, 0) : stop - at * self.page_rows] for at in pages]
        return np.concatenate([self._rows[:0], *parts])

    def follow(self, length: int, checksums: Array) -> None:
        """Adopt the state on disk, keeping the pages that it has not changed."""
        shared = min(len(checksums), len(self.checksums))
        self._present[:shared] &= checksums[:shared] == self.checksums[:shared]
        self._present[shared:] = False
        self._source.settle(checksums)
        self._set_length(length)
        self._count_absent()

    def saved(self, checksums: Array) -> None:
        self._source.settle(checksums)
        self.dirty.clear()
        self._make_room(0, piecemeal=True)

    @property
    def held_bytes(self) -> int:
        return 0 if self._is_loading else (self.page_count - self._absent) * self.page_bytes

    def release(self) -> None:
        """Changed pages stay if they are few, and otherwise go to a scratch file."""
        unsaved = [number for number in self.dirty if self._present[number]]
        if len(unsaved) * self.page_bytes > max(self._cache.piecemeal_bytes // 2, _FEW_BYTES):
            while unsaved:
                self._source.spilled.put(number := unsaved.pop(), self._pages[number].data)
        self._complete = None
        self._present[:] = self._was_whole = False
        self._present[unsaved] = True
        self._allocate(sparse=True)

    def _make_room(self, pages: int, piecemeal: bool) -> None:
        most = self._cache.budget if self._was_whole else self._cache.piecemeal_bytes
        if piecemeal and self.held_bytes > max(most, min(len(self.dirty) * self.page_bytes, 2 * _FEW_BYTES)):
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
            claimed(self._pages[number])[...] = old[number]
        self._present[kept] = True
        self._set_length(self._length)
        self._count_absent()

    def _set_length(self, length: int) -> None:
        self._length = length
        if self.page_count > len(self._pages):
            self._allocate(sparse=not self._was_whole)
        self._rows: Array = self._pages.reshape(-1, *self.shape)[:length]

    def _count_absent(self) -> None:
        self._absent = self.page_count - int(np.count_nonzero(self._present[: self.page_count]))
        self._complete = None if self._absent else self._rows

    def _pages_of(self, rows: Rows) -> Sequence[int]:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self._length)
            return range(start // self.page_rows, -(-stop // self.page_rows) if stop > start else 0)
        if not isinstance(rows, np.ndarray):
            return [int(rows) // self.page_rows]
        pages = rows.ravel() // self.page_rows
        return np.flatnonzero(np.bincount(pages)).tolist() if len(pages) > 4096 else sorted(set(pages.tolist()))

    def _load(self, rows: Rows) -> Array:
        """An array of all the rows, of which these can be relied on."""
        with self._cache.lock:
            if self._absent and not self._has(rows):
                pages = np.array(self._pages_of(rows))
                self._make_room(int(np.count_nonzero(~self._present[pages])), piecemeal=not self._was_whole)
                wanted = pages[~self._present[pages]]
                if self._sparse and isinstance(rows, slice) and len(wanted) > self.page_count // 2:
                    self._allocate(sparse=False)
                self._fill(wanted.tolist())
            return self._rows

    def _fill(self, numbers: list[int]) -> None:
        self._is_loading = True  # or a stream that reads another column might evict this one
        try:
            for number in numbers:
                self._source.read(number, claimed(self._pages[number]))
                self._present[number] = True
                self._absent -= 1
        finally:
            self._is_loading = False
        self._complete = None if self._absent else self._rows

    def _is_too_much(self, rows: Array) -> bool:
        if self._was_whole or min(rows.size, self.page_count) <= self._pages_at_once:
            return False
        return int(np.ptp(rows)) // self.page_rows > self._pages_at_once

    def _gather(self, rows: Array) -> Array:
        """In the order of the file, a few pages at a time."""
        order = rows.argsort(axis=None, kind="stable")
        ordered, found = rows.ravel()[order], np.empty((rows.size, *self.shape), self.dtype)
        starts = np.flatnonzero(np.diff(ordered // self.page_rows, prepend=-1))[:: self._pages_at_once]
        for start, stop in itertools.pairwise([*starts.tolist(), rows.size]):
            found[order[start:stop]] = self._load(ordered[start:stop]).take(ordered[start:stop], axis=0)
        return found.reshape(*rows.shape, *self.shape)

    def _has(self, rows: Rows) -> bool:
        if isinstance(rows, np.ndarray):
            return bool(self._present[rows // self.page_rows].all())
        return all(map(self._present.__getitem__, self._pages_of(rows)))
