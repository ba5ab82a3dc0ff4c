"""All that a strategy may see: one query against one scheme's vectors and indexes, read-only."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import NO_ROWS, Array, blocks, euclidean_table, smallest
from cbir_core.lazy import cached_property
from cbir_core.plugin.dataset import Dataset
from cbir_core.plugin.index import Bounds, Clusters, Node, QueryBounds, Term

_BLOCK = 512  # rows whose differences still fit in the processor's cache


class Query(NamedTuple):
    """What a strategy searches for, whether it came from an image, a vector, colours or words.

    Attributes:
        vectors: The prepared (width,) vector of each feature that counts, by name. A matrix holds alternatives, of
            which the nearest counts. In a `Batch`, a matrix has a row for each query instead.
        weights: The weights of the same features. They sum to 1.
        k: The most rows that are wanted, which is the number of images × their tiles. For a search by `within` alone,
            it is the number of all rows.
        least: The fewest rows that must come back. It is `k`, or 0 if only the rows inside `within` are of interest.
        within: The greatest distance that a hit may have, or infinity.
        allowed: A bool mask of the images that pass the search's filters, or None if all do.
    """

    vectors: dict[str, Array]
    weights: dict[str, float]
    k: int
    least: int
    within: float
    allowed: Array | None = None


class View:
    """What a strategy may read for one query: the scheme's rows, their distances, and its indexes.

    A *row* is an image, or one of its tiles, and rows are passed as (n,) integer arrays. The *allowed* rows are those
    that the query may have as hits. The *mothers* are the m top-level clusters of the index that offers `Clusters`,
    numbered here from 0 to m − 1. Use whatever concerns mothers or nodes only if the view is `clustered`.

    Attributes:
        count: The number of rows that the scheme has, allowed or not.
        reweighted: Whether the query's weights differ from the scheme's.
        clustered: Whether the mothers can be used. It is False if no index offers them, or if the query uses a feature
            that has no weight in the scheme.
        mother_sizes: The (m,) counts of the mothers' rows. It exists only if `clustered`.
        suggested_mothers: The number of nearest mothers that hold about 95% of a typical query's ten nearest rows. It
            exists only if `clustered`.
        bounded: Whether there are `bounds`, which `promising` and `survivors` need.
        bounds: The index's `QueryBounds` for this query, or None. It also knows which mothers are likely to give a
            recall.
    """

    def __init__(self, data: Dataset, query: Query) -> None:
        self._data, self._query = data, query
        self._terms = []
        for name, weight in query.weights.items():
            prepared = data.prepared(name)
            self._terms.append(Term(name, prepared, query.vectors[name], weight / prepared.scale))
        self.count: int = data.count * data.tiles
        self.reweighted = query.weights != data.weights
        self._extra = query.weights.keys() - data.weights.keys()
        self._clusters: Clusters = data.offering(Clusters)
        self.clustered = self._clusters is not None and not self._extra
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
        """Return what `Index.open` gives for the index called `name`, or None if the scheme does not have it ready.

        Pass the rows that it gives through `allowed`, and add those of `unclustered`.
        """
        return self._data.index(name)

    def rows(self) -> Array:
        """Return every allowed row, whether or not it is in an index."""
        masks = [self._data.covered, *self._masks]
        return self._data.rows_of(np.flatnonzero(functools.reduce(np.logical_and, masks)))

    def allowed(self, rows: Array) -> Array:
        """Return those of `rows`, which come from an index, that are still current and pass the query's filters."""
        return self._only_allowed(rows, rows)[0]

    def unclustered(self) -> Array:
        """Return the allowed rows that are in no index yet. A strategy that uses an index must compare them too."""
        images = self._data.backlog.joining
        for mask in self._masks if len(images) else ():
            images = images[mask[images]]
        return self._data.rows_of(images)

    def distances(self, rows: Array) -> Array:
        """Return the (n,) distances from the query to n `rows`, scaled and weighted as the hits will have them."""
        if len(rows) > _BLOCK:
            return np.concatenate([self.distances(rows[block]) for block in blocks(len(rows), _BLOCK)])
        tiles = self._data.tiles
        return _total([_from(term, term.feature.take(rows, tiles)) * term.factor for term in self._terms])

    def feature_distances(self, rows: Array) -> dict[str, Array]:
        """Return each feature's own (n,) distances to n `rows`, by name. They are neither scaled nor weighted."""
        parts, tiles = [rows[block] for block in blocks(len(rows), _BLOCK)] or [rows], self._data.tiles
        return {
            term.name: np.concatenate([_from(term, term.feature.take(part, tiles)) for part in parts])
            for term in self._terms
        }

    def mother_distances(self) -> Array:
        """Return the (m,) distances to the mothers' centroids. Among many mothers, these are estimates."""
        return self._to_mothers(ordering_only=False)

    def nearest_mothers(self, count: int) -> Array:
        """Return the numbers of the `count` nearest mothers, in no order."""
        return smallest(self._to_mothers(ordering_only=True), count)

    def candidates(self, mothers: Array) -> tuple[Array, Array]:
        """Return the (n,) allowed rows of an array of `mothers`, and (n,) float32 lower bounds on their distances.

        The bounds are all 0 unless the view is `bounded`.
        """
        if self.bounds and len(mothers):
            return self._only_allowed(*self.bounds.of_mothers(mothers))
        rows = np.concatenate([NO_ROWS, *(self._clusters.members(self.root(mother)) for mother in mothers.tolist())])
        return self._only_allowed(rows, np.zeros(len(rows), np.float32))

    def promising(self, count: int) -> tuple[Array, Array]:
        """Return the `count` allowed rows with the lowest bounds, in no order, and those bounds. It needs `bounded`."""
        rows, bounds = self.survivors(np.inf)
        lowest = smallest(bounds, count)
        return rows[lowest], bounds[lowest]

    def survivors(self, cutoff: float, searched: Array = NO_ROWS) -> tuple[Array, Array]:
        """Return the (n,) allowed rows that the index cannot rule out, and their (n,) bounds. It needs `bounded`.

        Args:
            cutoff: The greatest distance of interest. Every indexed row that is so near is among the result.
            searched: The mothers whose rows to leave out, because they have been compared already.
        """
        assert self.bounds
        pairs = self.bounds.within(np.array([cutoff]), (np.zeros_like(searched), searched), None)
        assert pairs is not None
        return self._only_allowed(pairs.rows, pairs.distances)

    def root(self, mother: int) -> Node:
        """Return the root node of the binary tree of `mother`, which is from 0 to m − 1."""
        return Node(int(self._clusters.numbers[mother]), 0, int(self._clusters.sizes[mother]))

    def children(self, node: Node) -> tuple[Node, Node]:
        """Return the two children of `node`, which must have two or more rows."""
        return self._clusters.children(node)

    def child_distances(self, left: Node, right: Node) -> Array:
        """Return the (2,) distances from the query to the centroids of the siblings `left` and `right`."""
        return self._to_centroids(self._clusters.child_centroids(left, right))

    def members(self, node: Node) -> Array:
        """Return the allowed rows of `node`."""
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
