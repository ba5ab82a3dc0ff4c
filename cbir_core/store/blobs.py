"""Byte strings of any length, as one column of bytes and one of spans, so that they have checksums."""

from collections.abc import Sequence

import numpy as np

from cbir_core.arrays import Array
from cbir_core.store.store import Store


class Blobs:
    def __init__(self, store: Store, name: str) -> None:
        self._spans, self._bytes = store[f"{name}/spans"], store[f"{name}/bytes"]

    @classmethod
    def create(cls, store: Store, name: str) -> "Blobs":
        store.add(f"{name}/spans", np.int64, (2,), page_rows=256)
        store.add(f"{name}/bytes", np.uint8)
        return cls(store, name)

    def get(self, rows: Array) -> list[bytes]:
        spans = self._spans[rows].tolist()
        if len(spans) > len(self._spans) // 4:
            self._bytes.whole()
        if not self._bytes.complete:
            return [self._bytes[start:stop].tobytes() for start, stop in spans]
        view = self._bytes.loaded().data
        return [view[start:stop].tobytes() for start, stop in spans]

    def put(self, rows: Array, values: Sequence[bytes]) -> None:
        """What these rows held stays behind until the catalog is compacted."""
        if len(rows):
            edges = len(self._bytes) + np.cumsum([0, *map(len, values)])
            self._bytes.append(np.frombuffer(b"".join(values), np.uint8))
            self._spans[rows] = np.column_stack([edges[:-1], edges[1:]])

    def copy(self, sources: Array, targets: Array) -> None:
        self._spans[targets] = self._spans[sources]
