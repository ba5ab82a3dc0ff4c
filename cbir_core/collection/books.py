"""Which images are pages of one file. Such a file is a *book*.

The file's own row is its first page, and only that row is scanned, moved and removed. Each later page has a row too,
with its own id, vectors and fields, which `paging.py` keeps in step with the first.
"""

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.lazy import cached_property
from cbir_core.store.store import Store

COLUMN = "images/paging"
_NUMBER, _COUNT, _FIRST_ID = range(3)


class Books:
    """Valid for one snapshot: get it as `Images.books`. A catalog without any book has no column for them."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def numbers(self, rows: Array) -> Array:
        """Return each row's page number, from 1, or 0 if it is the only picture of its file."""
        return self._read(rows, _NUMBER)

    def counts(self, rows: Array) -> Array:
        """Return for first pages how many pages their files have, and 0 for other rows."""
        return self._read(rows, _COUNT)

    def files(self, rows: Array) -> Array:
        """Return those of the rows that stand for a file or a name, which leaves out later pages."""
        return rows[self.numbers(rows) <= 1] if COLUMN in self._store else rows

    def first_of(self, rows: Array) -> Array:
        """Return for each row that of its file, which is itself unless it is a later page."""
        ids = self._store["images/id"]
        is_later = self.numbers(rows) > 1
        return (
            np.where(is_later, ids.whole().searchsorted(self._read(rows, _FIRST_ID)), rows) if is_later.any() else rows
        )

    @cached_property
    def later(self) -> Array:
        """The rows of all later pages, in any state."""
        return np.flatnonzero(self._store[COLUMN].whole()[:, _NUMBER] > 1) if COLUMN in self._store else NO_ROWS

    def later_of(self, rows: Array) -> Array:
        """Return the rows of these files' later pages, in any state."""
        return self.later[np.isin(self._firsts, rows)] if len(self.later) else NO_ROWS

    def with_later(self, rows: Array) -> Array:
        return np.concatenate([rows, self.later_of(rows)])

    def set_counts(self, rows: Array, counts: Array) -> None:
        """Inside a transaction, record how many pages these files have."""
        is_book = counts > 1
        if is_book.any() or self.numbers(rows).any():
            self._write(rows, np.column_stack([is_book, counts * is_book, np.zeros(len(rows))]))

    def bind(self, rows: Array, numbers: Array, first: int) -> None:
        """Inside a transaction, make these rows the pages with these numbers of the book at the row `first`."""
        first_id = self._store["images/id"][first]
        self._write(rows, np.column_stack([numbers, np.zeros(len(rows)), np.full(len(rows), first_id)]))
        for name in ("later", "_firsts"):
            vars(self).pop(name, None)

    @cached_property
    def _firsts(self) -> Array:
        return self.first_of(self.later)

    def _read(self, rows: Array, at: int) -> Array:
        return self._store[COLUMN][rows][:, at] if COLUMN in self._store else np.zeros(len(rows), np.int64)

    def _write(self, rows: Array, values: Array) -> None:
        if COLUMN not in self._store:
            self._store.add(COLUMN, np.int64, (3,), page_rows=1024, table="images")
        self._store[COLUMN][rows] = values
