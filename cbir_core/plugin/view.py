"""All that a strategy may see: one query against one scheme's vectors and indexes, read-only."""

import functools
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import NO_ROWS, Array, blocks, euclidean_table, smallest
from cbir_core.lazy import cached_property
from cbir_core.plugin.dataset import Dataset
from cbir_core.plugin.index import Bounds, Clusters, Node, QueryBounds, Term

_BLOCK = 512  # rows whose differences still fit in the processor's cache


class Query(NamedTuple):
    """One description in the form that a strategy searches with, whether it came from an image, colours or words."""

    vectors: dict[str, Array]
    """The prepared vector of each feature. A matrix holds alternatives, of which the nearest counts."""
    weights: dict[str, float]
    """The weights of the same features. They sum to 1."""
    k: int
    """The most rows that are wanted. For a search by `within` alone, it is the number of all rows."""
    least: int
    """The fewest rows that must come back. It is k, or 0 for a search by `within` alone."""
    within: float
    allowed: Array | None = None
    """A mask of the images that may be returned, or None if all may."""


class View:
    """What a strategy may read for one query. A row is an image, or one of its tiles.

    The mother clusters are numbered from 0 up to `len(mother_sizes)`.
    """

    def __init__(self, data: Dataset, query: Query) -> None:
        self._data, self._query = data, query
        self._terms = []
        for name, weight in query.weights.items():
            prepared = data.prepared(name)
            self._terms.append(Term(name, prepared, query.vectors[name], weight / prepared.scale))
        self.count: int = data.count * data.tiles
        """How many rows the scheme has."""
        self.reweighted = query.weights != data.weights
        """Whether the query weighs the features otherwise than the scheme does."""
        self._extra = query.weights.keys() - data.weights.keys()
        self._clusters: Clusters = data.offering(Clusters)
        self.clustered = self._clusters is not None and not self._extra
        """False if the query uses a feature that the clusters do not."""
        if self.clustered:
            self.mother_sizes = self._clusters.sizes
            self.suggested_mothers = self._clusters.suggested

    @cached_property
    def bounds(self) -> QueryBounds | None:
        """Lower bounds on this query's distances, if an index gives any. That needs a Euclidean feature."""
        bounds: Bounds | None = self._data.offering(Bounds)
        return bounds.of(self._terms, 1) if bounds else None

    @property
    def bounded(self) -> bool:
        """Whether there are `bounds`."""
        return self.bounds is not None

    def index(self, name: str) -> Any:
        """Return what the `open` method of this index gives, or None if the scheme does not have it ready."""
        return self._data.index(name)

    def rows(self) -> Array:
        """Return every row that the query may have as a hit."""
        masks = [self._data.covered, *self._masks]
        return self._data.rows_of(np.flatnonzero(functools.reduce(np.logical_and, masks)))

    def allowed(self, rows: Array) -> Array:
        """Keep those of an index's rows that are still current, and that pass the query's filters."""
        return self._only_allowed(rows, rows)[0]

    def unclustered(self) -> Array:
        """Return the allowed rows that are in no index yet. Every search must compare them too."""
        images = self._data.backlog.joining
        for mask in self._masks if len(images) else ():
            images = images[mask[images]]
        return self._data.rows_of(images)

    def distances(self, rows: Array) -> Array:
        """Return the (n,) distances from the query to these rows."""
        if len(rows) > _BLOCK:
            return np.concatenate([self.distances(rows[block]) for block in blocks(len(rows), _BLOCK)])
        tiles = self._data.tiles
        return _total([_from(term, term.feature.take(rows, tiles)) * term.factor for term in self._terms])

    def feature_distances(self, rows: Array) -> dict[str, Array]:
        """Return each feature's own (n,) distances to these rows, neither scaled nor weighted."""
        parts, tiles = [rows[block] for block in blocks(len(rows), _BLOCK)] or [rows], self._data.tiles
        return {
            term.name: np.concatenate([_from(term, term.feature.take(part, tiles)) for part in parts])
            for term in self._terms
        }

    def mother_distances(self) -> Array:
        """Return the distance to each mother's centroid. Among many mothers, these are estimates."""
        return self._to_mothers(ordering_only=False)

    def nearest_mothers(self, count: int) -> Array:
        """Return the numbers of the `count` nearest mothers, in no order."""
        return smallest(self._to_mothers(ordering_only=True), count)

    def candidates(self, mothers: Array) -> tuple[Array, Array]:
        """Return the (n,) allowed rows of these mothers, and an (n,) float32 lower bound on their distances."""
        if self.bounds and len(mothers):
            return self._only_allowed(*self.bounds.of_mothers(mothers))
        rows = np.concatenate([NO_ROWS, *(self._clusters.members(self.root(mother)) for mother in mothers.tolist())])
        return self._only_allowed(rows, np.zeros(len(rows), np.float32))

    def promising(self, count: int) -> tuple[Array, Array]:
        """Return the `count` allowed rows with the lowest bounds, and those bounds. It needs `bounded`."""
        rows, bounds = self.survivors(np.inf)
        lowest = smallest(bounds, count)
        return rows[lowest], bounds[lowest]

    def survivors(self, cutoff: float, searched: Array = NO_ROWS) -> tuple[Array, Array]:
        """Return the allowed rows that may be within `cutoff`, and their bounds. It needs `bounded`.

        The rows of the mothers that have been `searched` are left out.
        """
        assert self.bounds
        pairs = self.bounds.within(np.array([cutoff]), (np.zeros_like(searched), searched), None)
        assert pairs is not None
        return self._only_allowed(pairs.rows, pairs.distances)

    def root(self, mother: int) -> Node:
        """Return the root node of a mother's binary tree."""
        return Node(int(self._clusters.numbers[mother]), 0, int(self._clusters.sizes[mother]))

    def children(self, node: Node) -> tuple[Node, Node]:
        """Return the two children of a node that has two or more rows."""
        return self._clusters.children(node)

    def child_distances(self, left: Node, right: Node) -> Array:
        """Return the distances from the query to the centroids of two siblings."""
        return self._to_centroids(self._clusters.child_centroids(left, right))

    def members(self, node: Node) -> Array:
        """Return the allowed rows of a node."""
        return self.allowed(self._clusters.members(node))

    @property
    def _masks(self) -> list[Array]:
        masks = [*map(self._data.has, self._extra)]
        return masks if self._query.allowed is None else [*masks, self._query.allowed]

    def _only_allowed(self, rows: Array, bounds: Array) -> tuple[Array, Array]:
        masks, leaving = self._masks, self._data.backlog.leaving
        if not masks and not len(leaving):
            return rows, bounds
        images = rows // self._data.tiles
        tests = [mask.take(images) for mask in masks] + ([~np.isin(images, leaving)] if len(leaving) else [])
        allowed = functools.reduce(np.logical_and, tests).nonzero()[0]
        return rows[allowed], bounds[allowed]

    def _to_mothers(self, ordering_only: bool) -> Array:
        estimates = self.bounds.to_mothers(ordering_only) if self.bounds else None
        return self._to_centroids(self._clusters.centroids) if estimates is None else estimates[0]

    def _to_centroids(self, centroids: Array) -> Array:
        columns = self._data.space.columns
        parts = [
            _from(term, centroids[:, columns[term.name]]) * term.factor for term in self._terms if term.name in columns
        ]
        return _total(parts) if parts else np.zeros(len(centroids))


def _total(parts: list[Array]) -> Array:
    return sum(parts[1:], parts[0])


def _from(term: Term, rows: Array) -> Array:
    _, feature, vector, _ = term
    if vector.ndim == 1:
        return feature.metric.distances(vector, rows)
    if feature.metric.euclidean and len(rows):
        # One product finds each row's nearest alternative; the distance itself comes by subtraction.
        return np.linalg.norm(rows - vector[euclidean_table(rows, vector).argmin(axis=1)], axis=1)
    return np.min([feature.metric.distances(each, rows) for each in vector], axis=0)
