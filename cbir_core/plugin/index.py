"""Indexes: arrays derived from a scheme's features that make searching fast."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.dataset import Backlog, Dataset, Storage
from cbir_core.plugin.metric import Prepared


class Index(Plugin):
    """Keeps arrays that make searching fast. A subclass needs `name` and `build`, and should define `update`.

    A scheme names an index as a further part, as in `color+texture+hnsw:links=32`. Its arrays are committed with the
    catalog, so a killed process never leaves them half-written. `Dataset` explains *images* and *rows*.

    If `suits`, `build` or `update` raises, the failure is reported and the index is dropped until the next change, but
    the change itself is kept. The exception is a `CbirError` other than `PluginError` and `UsageError`, which ends the
    command. An index that is not installed is built again at the first change after its return. Meanwhile searches go
    on without it.

    Attributes:
        name: The name that a scheme's spec and `Dataset.index` use.
        revision: A number to raise whenever the stored arrays would differ. The index is then unused until it has been
            built again, at the next change.
        automatic: Set this to give the index to every scheme that it `suits`. Otherwise a scheme's spec must name it.
        follows: The names of the indexes that it reads. It is updated after them and rebuilt with them, and it is not
            built without them.
        offers: Set this to `Clusters` or `Bounds` if `open` returns one. The built-in strategies then search through
            it.
    """

    _kind = "indexes"
    automatic: ClassVar[bool] = False
    follows: ClassVar[tuple[str, ...]] = ()
    offers: ClassVar[type | None] = None

    def suits(self, data: Dataset) -> bool:
        """Return whether the index can serve the scheme of `data`. If not, it is not built, and no error is given."""
        return True

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        """Build the index from nothing.

        It runs again after `compact` and `reindex`, and whenever the scheme's statistics are fitted anew. That happens
        once the changes exceed half the number of images at the last fit, or three times it from 50,000 images up.

        Args:
            data: The scheme's features.
            storage: The place for the index's arrays. It has none yet, though its `notes` are kept from earlier builds.
            images: The (n,) images to index, of which there is at least one.
        """
        raise NotImplementedError

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> int | None:
        """Take out `change.leaving`, and then put in `change.joining`. Without this method, every change is a rebuild.

        Args:
            data: The scheme's features after the change. The values of a leaving image may be gone or replaced.
            storage: The arrays that `build` and earlier updates have stored.
            change: The images to take out and to put in. An edited image is among both.

        Returns:
            None, or the number of images that it moved within the index, which is added to `Report.relocated`.
        """
        raise NotImplementedError

    def open(self, data: Dataset, storage: Storage) -> Any:
        """Return what strategies and re-rankers get when they ask for this index. By default that is `storage`.

        It is called on first use in each state of the catalog. An exception fails the search with a `PluginError`.

        Args:
            data: The scheme's features.
            storage: The index's arrays, for reading only.
        """
        return storage

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterable[str]:
        """Return or yield a phrase for each fault in the index, such as "lacks 3 rows", for `cbir verify` to show.

        Each phrase completes a sentence whose subject is the index. An exception is reported as a fault too.

        Args:
            data: The scheme's features.
            storage: The index's arrays, for reading only.
            images: The (n,) images that the index should hold.
        """
        return ()


class Node(NamedTuple):
    """A node of one mother cluster's binary tree. Its rows are a consecutive run of the mother's rows.

    Attributes:
        mother: The mother's number, one of `Clusters.numbers`.
        start: The position of the node's first row among the mother's rows.
        stop: The position after its last row.
    """

    mother: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        """The number of rows in the node."""
        return self.stop - self.start


class Clusters(ABC):
    """Rows grouped into m top-level clusters, the *mothers*, each of which is a binary tree.

    An index whose `open` returns one sets `offers = Clusters`. Strategies then reach it through their `View`.

    Attributes:
        numbers: The (m,) numbers of the mothers that have members. They need not be consecutive.
        sizes: The (m,) counts of their rows.
        centroids: Their (m, width) centroids, as vectors of the scheme's `Space`.
        suggested: The number of nearest mothers that hold about 95% of a typical query's ten nearest rows.
    """

    numbers: Array
    sizes: Array
    centroids: Array
    suggested: int

    @abstractmethod
    def root(self, mother: int) -> Node:
        """Return the root node of `mother`, which is one of `numbers`."""

    @abstractmethod
    def members(self, node: Node) -> Array:
        """Return the (node.size,) rows of `node`."""

    @abstractmethod
    def children(self, node: Node) -> tuple[Node, Node]:
        """Return the two children of `node`, which must have two or more rows."""

    @abstractmethod
    def child_centroids(self, left: Node, right: Node) -> Array:
        """Return the (2, width) centroids of the siblings `left` and `right`."""


class Term(NamedTuple):
    """One feature's part in a query's distance, which is `factor` × the metric's distance from `vector`.

    Attributes:
        name: The feature's name in the scheme.
        feature: Its prepared vectors and its `metric`, as `Dataset.prepared` gives them.
        vector: The query's prepared (width,) vector. For a single query, a matrix holds alternatives, of which the
            nearest counts. For several queries, it has a row for each.
        factor: The feature's weight, divided by its mean distance between images.
    """

    name: str
    feature: Prepared
    vector: Array
    factor: float


class Pairs(NamedTuple):
    """Pairs of a query and a row, as three (n,) arrays. `Pairs()` has none.

    Attributes:
        queries: The position of each pair's query in its batch.
        rows: The row of each pair.
        distances: The distance of each pair, or a lower bound on it.
    """

    queries: Array = NO_ROWS
    rows: Array = NO_ROWS
    distances: Array = np.empty(0, np.float32)

    def where(self, chosen: Array) -> Pairs:
        """Return the pairs that `chosen` selects, which is an (n,) bool mask or an array of positions."""
        return Pairs(*(each[chosen] for each in self))

    def joined(self, other: Pairs) -> Pairs:
        """Return these pairs followed by those of `other`."""
        return Pairs(*map(np.concatenate, zip(self, other, strict=True)))

    def kth(self, k: int, count: int) -> Array:
        """Return the `k`-th least distance of each of `count` queries, as (count,) float32. `k` counts from 1.

        A query with fewer than `k` pairs gets infinity. No distance may be negative.
        """
        # Such floats sort as their bits do, and one sort of integers is far quicker than a lexsort.
        keys = self.queries.astype(np.int64) << 32 | self.distances.astype(np.float32).view(np.int32)
        keys.sort()
        counts, found = np.bincount(self.queries, minlength=count), np.full(count, np.inf, np.float32)
        found[counts >= k] = keys[(counts.cumsum() - counts)[counts >= k] + k - 1].astype(np.int32).view(np.float32)
        return found


class Candidates(ABC):
    """The allowed rows of the mothers that q queries visit, with lower bounds on their distances.

    `QueryBounds.of_visits` returns one. Between them, its two methods return each pair only once.
    """

    @abstractmethod
    def lowest(self, count: int) -> Pairs:
        """Return for each query the `count` remaining pairs that have the lowest bounds, and any that tie with them."""

    @abstractmethod
    def within(self, cutoffs: Array) -> Pairs:
        """Return the remaining pairs whose bounds are at most their query's value in the (q,) `cutoffs`."""


class Itinerary(NamedTuple):
    """The mothers that each of q queries should visit, as v visits. Each query's nearest mother comes first.

    Attributes:
        queries: The (v,) query of each visit, as its position in the batch.
        mothers: The (v,) mother of each visit, as its position in `Clusters.numbers`.
        familiar: A (q,) mask of the queries for which the expected recall holds. The others are far from all that the
            index was calibrated on.
    """

    queries: Array
    mothers: Array
    familiar: Array


class QueryBounds(ABC):
    """Gives lower bounds on the distances from q queries to the rows of m mother clusters. `Bounds.of` returns one.

    A query goes by its position in the batch, and a mother by its position in `Clusters.numbers`. A *visit* is one
    query at one mother. Visits are given as two arrays of one length: their queries, and their mothers.
    """

    @abstractmethod
    def to_mothers(self, ordering_only: bool) -> Array | None:
        """Return (q, m) estimates of the distances to the mothers, or None if the index cannot give them.

        With `ordering_only`, any values that put each query's mothers in the same order will do.
        """

    @abstractmethod
    def likely_mothers(self, recall: float, k: int, allowed: Array | None) -> Itinerary | None:
        """Return the visits that are expected to reach a recall, or None if the index cannot tell.

        Args:
            recall: The share of each query's `k` nearest rows that should be found, from 0 to 1.
            k: The number of rows that each query wants.
            allowed: A mask of the images that may be returned, or None if all may.
        """

    @abstractmethod
    def haste(self, recall: float) -> float:
        """Return how boldly a search may skip rows and still reach `recall`, as a factor h from 0 to 1.

        Suppose that the rows compared first are on average e farther than their bounds. The search then skips each row
        whose bound + h × e is beyond the k-th distance. At h = 0, it skips only rows that cannot be hits.
        """

    @abstractmethod
    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        """Return all the (n,) rows of `mothers`, and their (n,) float32 bounds. It is for a single query only."""

    @abstractmethod
    def of_visits(self, queries: Array, mothers: Array, allowed: Array | None) -> Candidates:
        """Return the candidates of some visits. Each query must make at least one.

        Args:
            queries: The (v,) query of each visit.
            mothers: The (v,) mother of each visit.
            allowed: A mask of the images that may be returned, or None if all may.
        """

    @abstractmethod
    def within(self, cutoffs: Array, searched: tuple[Array, Array], allowed: Array | None) -> Pairs | None:
        """Find the rows that may be within a cutoff, in the mothers that a query has not yet visited.

        Args:
            cutoffs: The (q,) greatest distance that is of interest to each query.
            searched: The queries and the mothers of the visits to leave out.
            allowed: A mask of the images that may be returned, or None if all may.

        Returns:
            Pairs with their lower bounds, which include every pair whose true distance is within its query's cutoff.
            For several queries, but never for one, it may be None if the pairs are too many to hold.
        """


class Bounds(ABC):
    """An index that can rule rows out without comparing them.

    An index whose `open` returns one sets `offers = Bounds`. Strategies get it as `View.bounds` and `Batch.bounds`.
    """

    @abstractmethod
    def of(self, terms: Sequence[Term], count: int) -> QueryBounds | None:
        """Return the bounds for some queries, or None if the index cannot give any.

        Args:
            terms: A `Term` for each feature that counts. For several queries, each `vector` has a row for each query,
                and the result must be None unless the index can bound every term.
            count: The number of queries.
        """

    def estimates(self, terms: Sequence[Term]) -> Iterable[tuple[Array, Array]] | None:
        """Return estimates of every indexed row's distance from q queries, or None if it has none, as by default.

        The `vector` of each of `terms` has a row for each query. The result is an iterable of blocks, each of which is
        the (n,) rows and their (n, q) estimates. The search by parts uses them to choose which rows to measure.
        """
        return None
