"""One scheme in one snapshot: which images it covers, their prepared vectors, and its tree."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.features import Status, StoredFeature
from cbir_core.collection.images import State
from cbir_core.errors import PluginError, UsageError
from cbir_core.index.prepared import Prepared
from cbir_core.index.space import Space
from cbir_core.index.statistics import fit_statistics
from cbir_core.index.tree import Tree
from cbir_core.plugin.base import Metric
from cbir_core.plugin.registry import Registry
from cbir_core.plugin.scheme import Scheme
from cbir_core.store.store import Store


class Indexes:
    """Hands out each scheme's index, and carries prepared vectors from one snapshot to the next."""

    def __init__(self, store: Store, registry: Registry) -> None:
        self.store, self.registry = store, registry
        self.kept: dict[tuple[str, str], tuple[object, Prepared]] = {}

    def __getitem__(self, name: str) -> "Index":
        derived = self.store.derived
        if (Index, name) not in derived:
            derived[Index, name] = Index(self, name)
        return derived[Index, name]


class Index:
    """A row is one tile of one image: row = image × tiles + tile."""

    def __init__(self, indexes: Indexes, name: str) -> None:
        self.name, self.store, self.registry, self._kept = name, indexes.store, indexes.registry, indexes.kept
        self.record: dict[str, Any] = self.store.manifest["schemes"][name]
        self.group: str = self.record["group"]
        self.scheme = Scheme.from_json(self.record)
        self.features = {feature.name: StoredFeature(self.store, feature.extractor) for feature in self.scheme.features}
        self.boxes = max((feature.record["boxes"] for feature in self.features.values()), key=len)
        self.tiles = len(self.boxes)
        self._prepared: dict[str, Prepared] = {}

    @functools.cached_property
    def present(self) -> Array:
        return self.store["images/state"].whole() == State.PRESENT

    def has(self, feature: str) -> Array:
        """For each image, whether it is present and has this feature."""
        return self.present & (self.features[feature].status.whole() == Status.DONE)

    @functools.cached_property
    def covered(self) -> Array:
        return functools.reduce(np.logical_and, map(self.has, self.scheme.weights))

    @functools.cached_property
    def uncovered(self) -> int:
        return int(np.count_nonzero(self.present)) - self.count

    @functools.cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.covered))

    def can_answer(self, features: Iterable[str]) -> bool:
        return self.count > 0 and all(self.has(name).any() for name in features if name not in self.scheme.weights)

    def rows_of(self, images: Array) -> Array:
        return images if self.tiles == 1 else (images[:, None] * self.tiles + np.arange(self.tiles)).ravel()

    def metric(self, feature: str) -> Metric:
        spec = next(each.metric for each in self.scheme.features if each.name == feature)
        try:
            return self.registry.metric(spec)
        except UsageError as error:
            raise PluginError(f"The scheme '{self.name}' needs the metric '{spec}', which is not installed.") from error

    def is_fitted(self, feature: str) -> bool:
        """Whether the stored statistics are those that the installed metric would fit."""
        return self.record.get("fit", {}).get("metrics", {}).get(feature) == self.metric(feature).revision

    def prepared(self, name: str) -> Prepared:
        """Without stored statistics, as during a first `add`, it fits some in memory."""
        if name not in self._prepared:
            feature, prefix = self.features[name], f"{self.group}/statistics/{name}/"
            fit = self.record["fit"]["id"] if self.is_fitted(name) else object()
            known, prepared = self._kept.get((self.name, name), (None, None))
            if prepared is None or known != fit:
                statistics = (
                    {path.removeprefix(prefix): self.store[path].whole().copy() for path in self.store.names(prefix)}
                    if self.is_fitted(name)
                    else fit_statistics(feature, self.metric(name), np.flatnonzero(self.has(name)))
                )
                prepared = Prepared(self.metric(name), statistics, feature)
                self._kept[self.name, name] = fit, prepared
            prepared.follow(feature, self.store["images/edition"].whole())
            self._prepared[name] = prepared
        return self._prepared[name]

    @functools.cached_property
    def space(self) -> Space:
        return Space({name: self.prepared(name) for name in self.scheme.weights}, self.scheme.weights, self.tiles)

    @functools.cached_property
    def tree(self) -> Tree | None:
        if not all(map(self.is_fitted, self.scheme.weights)):
            return None
        return Tree(self.store, f"{self.group}/tree", self.space)

    @functools.cached_property
    def backlog(self) -> tuple[Array, Array]:
        """The images that the tree holds but should not, and those that it should hold but does not.

        An edited image is in both. This needs no plugin.
        """
        if "fit" not in self.record:
            return NO_ROWS, np.flatnonzero(self.covered)
        held = self.store[f"{self.group}/edition"].whole()
        editions = self.store["images/edition"].whole()
        seen = self.covered[: len(held)]
        differing = np.flatnonzero(((held != editions[: len(held)]) & seen) | ((held != 0) & ~seen))
        newer = len(held) + np.flatnonzero(self.covered[len(held) :])
        return differing[held[differing] != 0], np.concatenate([differing[seen[differing]], newer])

    def load_all(self, features: Iterable[str]) -> None:
        """Bring into memory all that searches with these features read."""
        for name in features:
            self.prepared(name).load_all()
        for name in [*self.store.names(f"{self.group}/"), *self.store.names("images/path/"), "images/root"]:
            self.store[name].whole()

    def discard(self) -> None:
        """Drop all that is derived. The next update makes it anew, with the same clustering options."""
        self.store.drop(f"{self.group}/")
        self.record.pop("fit", None)
        self.store.derived.pop((Index, self.name), None)
