"""Any number of rows for each member of a table: one column of values, and one of spans into it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from cbir_core.arrays import Array
from cbir_core.store.store import Store

_MANY, _SHORT = 200, 512


class Ragged:
    def __init__(self, store: Store, name: str) -> None:
        self.spans, self.values = store[f"{name}/spans"], store[f"{name}/values"]

    @staticmethod
    def create(
        store: Store, name: str, table: str | None, dtype: DTypeLike = np.uint8, shape: tuple[int, ...] = ()
    ) -> None:
        store.add(f"{name}/spans", np.int64, (2,), page_rows=256, table=table)
        store.add(f"{name}/values", dtype, shape)

    def arrays(self, rows: Array) -> list[Array]:
        return self.values.runs([slice(start, stop) for start, stop in self.spans[rows].tolist()])

    def put_arrays(self, rows: Array, arrays: Sequence[Array]) -> None:
        if len(rows):
            self._put(rows, np.concatenate(arrays), [*map(len, arrays)])

    def _put(self, rows: Array, joined: Array, lengths: list[int]) -> None:
        """What these rows held stays behind until the catalog is compacted."""
        edges = len(self.values) + np.cumsum([0, *lengths])
        self.values.append(joined)
        self.spans[rows] = np.column_stack([edges[:-1], edges[1:]])

    def copy(self, sources: Array, targets: Array) -> None:
        self.spans[targets] = self.spans[sources]


class _Padded:
    """Byte strings in the rows of one table, each cut out when it is asked for."""

    def __init__(self, table: Array, starts: Array, stops: Array) -> None:
        self._table, self._starts, self._stops = table, starts, stops

    def __getitem__(self, at: int) -> bytes:
        return self._table[at, self._starts[at] : self._stops[at]].tobytes()


class Blobs(Ragged):
    """Byte strings. HDF5's own variable-length types would have no checksums."""

    def get(self, rows: Array) -> list[bytes]:
        starts, stops = self.spans[rows].T
        if len(rows) > len(self.spans) // 4:
            self.values.whole()
        held = self.values.if_in_memory()
        if held is None and len(rows) and stops.max() - starts.min() <= 2 * (stops - starts).sum():  # they lie together
            held = self.values[(first := int(starts.min())) : int(stops.max())]
            starts, stops = starts - first, stops - first
        source = self.values if held is None else held.data
        return [source[start:stop].tobytes() for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]

    def get_lazily(self, rows: Array) -> list[bytes] | _Padded:
        """Return what `get` does. Many short strings are copied in one go, for a caller that will want few of them."""
        if len(rows) < _MANY or (whole := self.values.if_in_memory()) is None:
            return self.get(rows)
        starts, stops = self.spans[rows].T
        if (width := int((stops - starts).max())) > _SHORT:
            return self.get(rows)
        firsts = np.minimum(starts, len(whole) - width)
        return _Padded(np.lib.stride_tricks.sliding_window_view(whole, width)[firsts], starts - firsts, stops - firsts)

    def put(self, rows: Array, values: Sequence[bytes]) -> None:
        if len(rows):
            self._put(rows, np.frombuffer(b"".join(values), np.uint8), [*map(len, values)])

    def append(self, value: bytes) -> None:
        """For blobs that belong to no table."""
        self.spans.extend_to(len(self.spans) + 1)
        self.put(np.array([len(self.spans) - 1]), [value])
