"""One scheme in one snapshot: which images it covers, their prepared vectors, and its indexes.

A scheme's array `version` holds, for each image, the value of `SchemeData.versions` that its indexes have, or 0. Their
backlog is thus a comparison of two arrays. An index that misses an update is built anew, which needs no image.
"""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.features import Status, StoredFeature
from cbir_core.collection.images import Images, State
from cbir_core.collection.schemes import require_scheme
from cbir_core.errors import CbirError, PluginError, UsageError
from cbir_core.index.prepared import PreparedVectors
from cbir_core.index.statistics import FeatureStatistics, fit_statistics
from cbir_core.lazy import cached_property
from cbir_core.plugin.dataset import Backlog, FeatureInfo
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.index import Clusters, Index
from cbir_core.plugin.metric import Metric, Space
from cbir_core.plugin.registry import Registry, blame
from cbir_core.plugin.scheme import Scheme
from cbir_core.store.cache import Memo
from cbir_core.store.column import Column
from cbir_core.store.manifest import IndexRecord
from cbir_core.store.store import Store


class Schemes:
    """Hands out each scheme's data, and carries prepared vectors from one snapshot to the next."""

    def __init__(self, store: Store, registry: Registry) -> None:
        self.store, self.registry = store, registry
        self.kept: dict[tuple[str, str], tuple[object, PreparedVectors]] = {}

    def close(self) -> None:
        self.store.close()
        self.kept.clear()

    def __getitem__(self, name: str) -> "SchemeData":
        return self.store.derive(SchemeData, self, name)

    def called(self, text: str | None, for_words: bool = False) -> "SchemeData":
        """By a name or spec from outside. None is the default, or `for_words` the first, if any, that takes words."""
        held = map(self.__getitem__, self.store.manifest["schemes"] if for_words and text is None else ())
        able = next((each for each in held if each.capable("from_text")), None)
        return able or self[require_scheme(self.store, self.registry, text)]


class SchemeData:
    """The `Dataset` that plugins get."""

    def __init__(self, store: Store, schemes: Schemes, name: str) -> None:
        self.name, self.store, self.registry, self._kept = name, store, schemes.registry, schemes.kept
        self.record = store.manifest["schemes"][name]
        self.group = self.record["group"]
        self.scheme = Scheme.from_json(self.record["definition"])
        self.stored = {feature.name: StoredFeature(store, feature.extractor) for feature in self.scheme.features}
        self.weights: Mapping[str, float] = self.scheme.weights
        self.features: Mapping[str, FeatureInfo] = {
            name: FeatureInfo(each.spec.partition(":")[0], each.width, each.ragged)
            for name, each in self.stored.items()
        }
        self.boxes = max((feature.record["boxes"] for feature in self.stored.values()), key=len)
        self.tiles = len(self.boxes)
        self.loaded: set[str] = set()
        self._has: dict[str, Array] = {}
        self._prepared: dict[str, PreparedVectors] = {}
        self._opened: dict[str | type, Any] = {}
        self._capable: dict[str, dict[str, Extractor]] = {}

    # Which images

    @cached_property
    def present(self) -> Array:
        return self.store["images/state"].whole() == State.PRESENT

    def has(self, feature: str) -> Array:
        if feature not in self._has:
            self._has[feature] = self.present & (self.stored[feature].status.whole() == Status.DONE)
        return self._has[feature]

    @cached_property
    def covered(self) -> Array:
        return functools.reduce(np.logical_and, map(self.has, self.weights))

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.covered))

    @cached_property
    def uncovered(self) -> int:
        return int(np.count_nonzero(self.present)) - self.count

    def comparable(self) -> list[str]:
        """The features that have a distance, and that some image has."""
        return [name for name, feature in self.features.items() if not feature.ragged and self.has(name).any()]

    def can_answer(self, features: Iterable[str]) -> bool:
        others = [name for name in features if name not in self.weights]
        return self.count > 0 and (not others or all(self.has(name).any() for name in others))

    def rows_of(self, images: Array) -> Array:
        return images if self.tiles == 1 else (images[:, None] * self.tiles + np.arange(self.tiles)).ravel()

    def versions(self) -> Array:
        """Return for each image an odd number that changes with its content, and when a feature of weight 0 is filled.

        It is the image's own version, raised by 2ⁱ⁺¹ if the image lacks the i-th feature of weight 0.
        """
        versions = self.store["images/version"].whole()
        for at, name in enumerate(name for name in self.stored if name not in self.weights):
            if not (has := self.has(name)).all():
                versions = versions + ~has * np.uint32(2 << at % 31)
        return versions

    @cached_property
    def backlog(self) -> Backlog:
        """It needs no plugin, so an interrupted update loses nothing and searches stay right."""
        if "fit" not in self.record:
            return Backlog(NO_ROWS, np.flatnonzero(self.covered))
        indexed, is_whole = self.store[f"{self.group}/version"], all(self.has(name).all() for name in self.stored)
        if is_whole and indexed.has_pages_of(self.store["images/version"]):
            return Backlog(NO_ROWS, NO_ROWS)
        held = indexed.whole()
        seen = self.covered[: len(held)]
        differing = np.flatnonzero(((held != self.versions()[: len(held)]) & seen) | ((held != 0) & ~seen))
        newer = len(held) + np.flatnonzero(self.covered[len(held) :])
        return Backlog(differing[held[differing] != 0], np.concatenate([differing[seen[differing]], newer]))

    # What is stored for them

    def values(self, feature: str, images: Array) -> list[Array]:
        return self.stored[feature].read(images)

    def thumbnails(self, images: Array) -> list[Array]:
        return Images.of(self.store).thumbnails(images)

    def sizes(self, images: Array) -> Array:
        return self.store["images/size"][images]

    def digests(self, images: Array) -> list[bytes]:
        return [digest.tobytes() for digest in self.store["images/sha256"][images]]

    @cached_property
    def extractors(self) -> dict[str, Extractor]:
        """By feature, those that are installed."""
        installed = {}
        for name, feature in self.stored.items():
            with contextlib.suppress(CbirError):
                installed[name] = Extractor.installed(self.registry, feature.spec)
        return installed

    def capable(self, method: str) -> dict[str, Extractor]:
        """The features whose extractors are installed and have this optional method."""
        if method not in self._capable:
            self._capable[method] = {name: each for name, each in self.extractors.items() if each.can(method)}
        return self._capable[method]

    # Distances

    def metric(self, feature: str) -> Metric:
        spec = next(each.metric for each in self.scheme.features if each.name == feature)
        try:
            return Metric.installed(self.registry, spec)
        except UsageError as error:
            raise PluginError(f"The scheme '{self.name}' needs the metric '{spec}', which is not installed.") from error

    @property
    def fit_id(self) -> str | None:
        """A token that changes with the stored statistics."""
        return self.record["fit"]["id"] if "fit" in self.record else None

    def is_fitted(self, feature: str) -> bool:
        """Whether the stored statistics are those that the installed metric would fit."""
        return "fit" in self.record and self.record["fit"]["metrics"].get(feature) == self.metric(feature).revision

    def prepared(self, feature: str) -> PreparedVectors:
        """Without stored statistics, as during a first `add`, it fits some in memory."""
        if feature not in self._prepared:
            with self.store.cache.lock:
                if feature not in self._prepared:
                    self._prepared[feature] = self._carried_over(feature)
        return self._prepared[feature]

    def _carried_over(self, name: str) -> PreparedVectors:
        stored, metric = self.stored[name], self.metric(name)
        fit = self.fit_id if self.is_fitted(name) else object()
        known, prepared = self._kept.get((self.name, name), (None, None))
        if prepared is None or known != fit:
            statistics = (
                FeatureStatistics.load(self.store, f"{self.group}/statistics/{name}")
                if self.is_fitted(name)
                else fit_statistics(stored, metric, np.flatnonzero(self.has(name)))
            )
            prepared = PreparedVectors(metric, statistics, stored, self.store.cache)
            self._kept[self.name, name] = fit, prepared
        prepared.follow(stored)
        return prepared

    @cached_property
    def space(self) -> Space:
        return Space({name: self.prepared(name) for name in self.weights}, self.weights, self.tiles)

    def load(self, features: Collection[str]) -> None:
        """Bring into memory as much as fits of what searches read: vectors, then names and clusters."""
        self.loaded.update(features)
        room = self.store.cache.budget
        room = room - self._bytes_of(features) if self.load_vectors(features) else room // 8
        offers = {index.offers: name for name in self.record["indexes"] if (index := self.built(name))}
        for prefix in ("images/id", "images/root", "images/path/", f"{self.group}/{offers.get(Clusters)}/"):
            columns = [self.store[name] for name in self.store.names(prefix)]
            if (room := room - sum(column.page_count * column.page_bytes for column in columns)) < 0:
                break
            for column in columns:
                column.whole()

    def load_vectors(self, features: Collection[str], spill: bool = False) -> bool:
        """Hold these features' prepared vectors in memory.

        To `spill` is for building and checking indexes, which need half of the cache: without room, a scratch file
        holds the vectors.

        Returns:
            Whether the cache had room.
        """
        fits = self._bytes_of(features) < self.store.cache.budget // (2 if spill else 1)
        for name in features if fits or spill else ():
            self.prepared(name).hold(self.store["images/version"].whole(), in_memory=fits)
        return fits

    def _bytes_of(self, features: Collection[str]) -> int:
        return 4 * len(self.covered) * sum(self.stored[name].tiles * self.prepared(name).width for name in features)

    # Indexes

    def built(self, name: str) -> Index | None:
        """The plugin, if it is installed and its arrays are those that it would build."""
        record = self.record["indexes"].get(name)
        if record is None or record["revision"] is None or not all(map(self.is_fitted, self.weights)):
            return None
        try:
            index = Index.installed(self.registry, record["spec"])
        except CbirError:
            return None
        return index if index.revision == record["revision"] and all(map(self.built, index.follows)) else None

    def storage(self, name: str, progress: Callable[[float], None] | None = None) -> "IndexStorage":
        return IndexStorage(self.store, f"{self.group}/{name}", self.record["indexes"][name], progress)

    def index(self, name: str) -> Any:
        if name not in self._opened:
            index = self.built(name)
            with blame(name):
                self._opened[name] = index and index.open(self, self.storage(name))
        return self._opened[name]

    def offering(self, kind: type) -> Any:
        if kind not in self._opened:
            names = (name for name in self.record["indexes"] if (index := self.built(name)) and index.offers is kind)
            self._opened[kind] = next(map(self.index, names), None)
        return self._opened[kind]

    def close_indexes(self) -> None:
        """After one has been written to."""
        self._opened = {}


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

    def memo(self) -> Memo:
        return Memo(self._store.cache)

    def progress(self, share: float) -> None:
        if self._progress:
            self._progress(share)

    def _writable(self, name: str) -> str:
        if self._progress is None:
            raise PluginError("An index may store arrays only in `build` and `update`.")
        return self._prefix + name
