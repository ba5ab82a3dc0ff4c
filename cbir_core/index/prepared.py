"""A feature's vectors as its metric wants them. Only raw ones are stored, which halves the file."""

import numpy as np

from cbir_core.arrays import Array, blocks, claimed, reserved
from cbir_core.collection.features import Status, StoredFeature
from cbir_core.errors import PluginError
from cbir_core.index.statistics import FeatureStatistics, for_metric
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.registry import blame
from cbir_core.store.cache import Cache
from cbir_core.store.scratch import Scratch

_BLOCK = 2048


class Preparer:
    """Prepares the rows that are asked for, and keeps nothing."""

    def __init__(self, metric: Metric, statistics: FeatureStatistics, feature: StoredFeature) -> None:
        self.metric, self.statistics, self._for_metric = metric, statistics, statistics.for_metric
        self.scale = float(statistics.ours["scale"][0])
        self._raw, self._tiles = feature.vectors, feature.tiles
        self._as_stored = type(metric).prepare is Metric.prepare and self._raw.dtype == np.float32
        self.width = self.prepare(statistics.ours["mean"][None].astype(self._raw.dtype)).shape[1]

    def prepare(self, raw: Array) -> Array:
        if self._as_stored:
            return raw
        with blame(self.metric.name):
            prepared = np.asarray(self.metric.prepare(for_metric(self.metric, raw), self._for_metric), np.float32)
        if prepared.ndim != 2 or len(prepared) != len(raw) or not np.isfinite(prepared).all():
            raise PluginError(f"The metric '{self.metric.name}' did not prepare one finite row a vector.")
        return prepared

    def take(self, rows: Array, tiles: int) -> Array:
        if not len(rows):
            return np.empty((0, self.width), np.float32)
        if self._tiles == 1:
            return self.prepare(self._raw[rows if tiles == 1 else rows // tiles][:, 0])
        images, places = np.unique(rows // tiles, return_inverse=True)
        return self.prepare(self._raw[images][places, rows % tiles])


class PreparedVectors(Preparer):
    """Can also hold all of them, from commit to commit: in memory, or in a scratch file."""

    def __init__(self, metric: Metric, statistics: FeatureStatistics, feature: StoredFeature, cache: Cache) -> None:
        super().__init__(metric, statistics, feature)
        self._feature, self._cache, self.used_at = feature, cache, 0
        self._held: _InMemory | _OnDisk | None = None
        self._current: _InMemory | _OnDisk | None = None
        self._versions: Array = np.zeros(0, np.uint32)
        cache.admit(self)

    def follow(self, feature: StoredFeature) -> None:
        """Move on to a new snapshot. What it holds is not used again until `hold` has brought it up to date."""
        self._feature, self._raw, self._current = feature, feature.vectors, None

    def take(self, rows: Array, tiles: int) -> Array:
        if (current := self._current) is None:
            return super().take(rows, tiles)
        self.used_at = self._cache.clock
        return current.take(rows if tiles == self._tiles else rows // tiles)

    def hold(self, versions: Array, in_memory: bool) -> None:
        """Prepare the images whose version is new to it."""
        with self._cache.lock:
            if in_memory and self._as_stored:
                self.release()
                self._raw.whole()
                return
            if not in_memory and not isinstance(self._held, _OnDisk):
                self._raw.release()  # it has outgrown the cache
            kind = _InMemory if in_memory else _OnDisk
            held, known = (self._held, self._versions) if isinstance(self._held, kind) else (None, versions[:0])
            self.release()  # so that reading the raw vectors does not evict it half-filled
            self._cache.make_room(self, 4 * len(self._raw) * self._tiles * self.width * in_memory)
            held = held or kind(self.width, self._cache)
            held.extend_to(len(self._raw) * self._tiles)
            versions = versions * (self._feature.status.whole() == Status.DONE)
            stale = versions != 0
            stale[: len(known)] &= versions[: len(known)] != known[: len(versions)]
            images = np.flatnonzero(stale)
            for some in (images[block] for block in blocks(len(images), max(1, _BLOCK // self._tiles))):
                raw = self._raw[some]
                rows = (some[:, None] * self._tiles + np.arange(self._tiles)).ravel()
                held.put(rows, self.prepare(raw.reshape(-1, raw.shape[2])))
            self._held, self._current, self._versions = held, held, versions

    @property
    def held_bytes(self) -> int:
        return self._held.nbytes if self._held else 0

    def release(self) -> None:
        self._held = self._current = None


class _InMemory:
    def __init__(self, width: int, cache: Cache) -> None:
        self._vectors: Array = np.empty((0, width), np.float32)
        self._count = self.nbytes = 0

    def extend_to(self, count: int) -> None:
        if count > len(old := self._vectors):
            self._vectors = reserved((2 * count, old.shape[1]), np.float32, sparse=False)
            claimed(self._vectors[: self._count])[...] = old[: self._count]
        claimed(self._vectors[self._count : count])
        self._count, self.nbytes = count, 4 * count * old.shape[1]

    def put(self, rows: Array, vectors: Array) -> None:
        self._vectors[rows] = vectors

    def take(self, rows: Array) -> Array:
        return self._vectors.take(rows, axis=0)


class _OnDisk:
    """A row is read in about a microsecond, where its page of the catalog would take fifteen.

    A tree reads its rows in no order. The file is not mapped, since that would count as the process's memory.
    """

    nbytes = 0

    def __init__(self, width: int, cache: Cache) -> None:
        self._scratch, self._width = Scratch(cache.folder, 4 * width), width

    def extend_to(self, count: int) -> None:
        self._scratch.write(count, bytes(4 * self._width))

    def put(self, rows: Array, vectors: Array) -> None:
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        for first, run in zip(rows[starts].tolist(), np.split(np.ascontiguousarray(vectors), starts[1:]), strict=True):
            self._scratch.write(first, run.data)

    def take(self, rows: Array) -> Array:
        if len(rows) > 16 and (span := int(rows.max()) + 1 - (first := int(rows.min()))) < 3 * len(rows):
            return self._as_matrix(self._scratch.read_run(first, span)).take(rows - first, axis=0)
        return self._as_matrix(self._scratch.read(rows.tolist()))

    def _as_matrix(self, records: bytes | bytearray) -> Array:
        return np.frombuffer(records, np.float32).reshape(-1, self._width)
