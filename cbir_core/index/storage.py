"""The part of the store that one index may use."""

from collections.abc import Callable

from numpy.typing import DTypeLike

from cbir_core.arrays import Array
from cbir_core.errors import PluginError
from cbir_core.store.column import Column
from cbir_core.store.manifest import IndexRecord
from cbir_core.store.store import Store


class IndexStorage:
    def __init__(self, store: Store, group: str, record: IndexRecord, progress: Callable[[float], None] | None) -> None:
        """Without a way to show progress, it is for reading."""
        self._store, self._prefix, self._progress = store, f"{group}/", progress
        self.notes = record["notes"]

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._store

    def __getitem__(self, name: str) -> Column:
        if name not in self:
            raise KeyError(name)
        return self._store[self._prefix + name]

    def add(self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (), page_rows: int = 0) -> Column:
        return self._store.add(self._writable(name), dtype, shape, page_rows)

    def put(self, name: str, values: Array) -> None:
        self._store.put(self._writable(name), values)

    def progress(self, share: float) -> None:
        if self._progress:
            self._progress(share)

    def _writable(self, name: str) -> str:
        if self._progress is None:
            raise PluginError("An index may store arrays only in `build` and `update`.")
        return self._prefix + name
