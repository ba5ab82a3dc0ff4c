"""A feature's vectors as its metric wants them, prepared on first use and kept from commit to commit."""

import numpy as np

from cbir_core.arrays import Array, blocks, reserved
from cbir_core.collection.features import Status, StoredFeature
from cbir_core.errors import PluginError
from cbir_core.index.statistics import FeatureStatistics, for_metric
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.registry import blame
from cbir_core.store.cache import Cache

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
        raw = self._raw[rows if tiles == 1 else rows // tiles]
        return self.prepare(raw[:, 0] if self._tiles == 1 else raw[np.arange(len(rows)), rows % tiles])


class PreparedVectors(Preparer):
    """Only raw vectors are stored, which halves the file: a search prepares the few that it compares."""

    def __init__(self, metric: Metric, statistics: FeatureStatistics, feature: StoredFeature, cache: Cache) -> None:
        super().__init__(metric, statistics, feature)
        self._vectors: Array = np.empty((0, feature.tiles, self.width), np.float32)
        self._ready = np.zeros(0, bool)
        self._versions: Array = np.zeros(0, np.uint32)
        self._whole = self._filling = False
        self._sparse = True
        self._cache, self.used_at, self._count = cache, 0, 0
        cache.admit(self)

    def follow(self, feature: StoredFeature, versions: Array) -> None:
        """Move on to a new snapshot, forgetting the images whose content has changed."""
        self._feature, self._raw, self._whole = feature, feature.vectors, False
        if self._as_stored:
            return
        shared = min(len(versions), len(self._versions))
        kept = self._ready[:shared] & (versions[:shared] == self._versions[:shared])
        self._ready = np.concatenate([kept, np.zeros(len(versions) - shared, bool)])
        self._versions, self._count = versions.copy(), int(np.count_nonzero(kept))
        if len(versions) > len(self._vectors):
            self._allocate(self._sparse)

    def take(self, rows: Array, tiles: int) -> Array:
        if tiles != self._tiles:
            rows = rows // tiles
        if self._as_stored:
            if not self._raw.complete:
                self._raw.load(rows // self._tiles)
            return self._raw.loaded().reshape(-1, self.width).take(rows, axis=0)
        self.used_at = self._cache.clock
        if not self._whole and not self._ready[images := rows // self._tiles].all():
            if self._sparse and self.held_bytes > self._cache.piecemeal_bytes:
                self.release()
            self._fill(np.array(sorted(set(images[~self._ready[images]].tolist()))))
        return self._vectors.reshape(-1, self.width).take(rows, axis=0)

    def load_all(self) -> None:
        """Until the next commit, `take` then has nothing to check."""
        if self._as_stored:
            self._raw.whole()
        elif not self._whole:
            if self._sparse:
                self._allocate(sparse=False)
            self._fill(np.flatnonzero((self._feature.status.whole() == Status.DONE) & ~self._ready))
            self._whole = True

    @property
    def held_bytes(self) -> int:
        return 0 if self._filling else 4 * self._count * self._tiles * self.width

    def release(self) -> None:
        self._ready[:], self._whole, self._count = False, False, 0
        self._allocate(sparse=True)

    def _allocate(self, sparse: bool) -> None:
        old, kept, self._sparse = self._vectors, np.flatnonzero(self._ready), sparse
        self._vectors = reserved((2 * len(self._ready), *old.shape[1:]), np.float32, sparse)
        for block in blocks(len(kept), _BLOCK):
            self._vectors[kept[block]] = old[kept[block]]

    def _fill(self, images: Array) -> None:
        self._cache.make_room(self, 4 * len(images) * self._tiles * self.width)
        self._filling = True  # or reading the raw vectors might release these
        try:
            for block in blocks(len(images), max(1, _BLOCK // self._tiles)):
                raw = self._raw[images[block]]
                prepared = self.prepare(raw.reshape(-1, raw.shape[2]))
                self._vectors[images[block]] = prepared.reshape(len(raw), self._tiles, -1)
        finally:
            self._filling = False
        self._ready[images] = True
        self._count += len(images)
