"""A feature's vectors as its metric wants them, prepared on first use and kept from commit to commit."""

from collections.abc import Mapping

import numpy as np

from cbir_core.arrays import Array, blocks, reserved
from cbir_core.collection.features import Status, StoredFeature
from cbir_core.errors import PluginError
from cbir_core.plugin.base import Metric
from cbir_core.plugin.registry import blame

_BLOCK = 2048


class Prepared:
    """Only raw vectors are stored, which halves the file: a search prepares the few that it compares."""

    def __init__(self, metric: Metric, statistics: Mapping[str, Array], feature: StoredFeature) -> None:
        self.metric, self.statistics = metric, statistics
        self.scale = float(statistics["scale"][0])
        self._as_stored = type(metric).prepare is Metric.prepare
        self.width = self.prepare(statistics["mean"][None].astype(np.float32)).shape[1]
        self._tiles = feature.tiles
        self._cache: Array = np.empty((0, feature.tiles, self.width), np.float32)
        self._ready = np.zeros(0, bool)
        self._editions: Array = np.zeros(0, np.uint32)
        self._rows: Array | None = None
        self._sparse = True

    def prepare(self, raw: Array) -> Array:
        if self._as_stored:
            return raw
        with blame(self.metric.name):
            prepared = np.asarray(self.metric.prepare(raw, self.statistics), np.float32)
        if prepared.ndim != 2 or len(prepared) != len(raw) or not np.isfinite(prepared).all():
            raise PluginError(f"The metric '{self.metric.name}' did not prepare one finite row a vector.")
        return prepared

    def follow(self, feature: StoredFeature, editions: Array) -> None:
        """Move on to a new snapshot, forgetting the images whose content has changed."""
        self._feature, self._raw, self._rows = feature, feature.vectors, None
        if self._as_stored:
            return
        shared = min(len(editions), len(self._editions))
        kept = self._ready[:shared] & (editions[:shared] == self._editions[:shared])
        self._ready = np.concatenate([kept, np.zeros(len(editions) - shared, bool)])
        self._editions = editions.copy()
        if len(editions) > len(self._cache):
            self._allocate(self._sparse)

    def take(self, rows: Array, tiles: int) -> Array:
        """Rows of a scheme with this many tiles an image. An untiled feature serves them all."""
        if tiles != self._tiles:
            rows = rows // tiles
        if self._rows is not None:
            return self._rows.take(rows, axis=0)
        images = rows // self._tiles
        if self._as_stored:
            self._raw.load(images)
        elif not (ready := self._ready[images]).all():
            self._fill(np.array(sorted(set(images[~ready].tolist()))))
        return self._all().take(rows, axis=0)

    def load_all(self) -> None:
        """Until the next commit, `take` then has nothing to check."""
        if self._as_stored:
            self._raw.whole()
        elif self._rows is None:
            if self._sparse:
                self._allocate(sparse=False)
            self._fill(np.flatnonzero((self._feature.status.whole() == Status.DONE) & ~self._ready))
        self._rows = self._all()

    def _allocate(self, sparse: bool) -> None:
        old, kept, self._sparse = self._cache, np.flatnonzero(self._ready), sparse
        self._cache = reserved((2 * len(self._ready), *old.shape[1:]), np.float32, sparse)
        for block in blocks(len(kept), _BLOCK):
            self._cache[kept[block]] = old[kept[block]]

    def _all(self) -> Array:
        return (self._raw.loaded() if self._as_stored else self._cache).reshape(-1, self.width)

    def _fill(self, images: Array) -> None:
        for block in blocks(len(images), max(1, _BLOCK // self._tiles)):
            raw = self._raw[images[block]]
            self._cache[images[block]] = self.prepare(raw.reshape(-1, raw.shape[2])).reshape(len(raw), self._tiles, -1)
        self._ready[images] = True
        self._raw.release(64 << 20)
