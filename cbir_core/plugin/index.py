"""Indexes: arrays derived from a scheme's features that make searching fast."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.dataset import Backlog, Dataset, Storage
from cbir_core.plugin.metric import Prepared


class Index(Plugin):
    """Keeps arrays that make searching fast. `build` and `update` run inside a commit, so none is half-written."""

    _kind = "indexes"
    automatic: ClassVar[bool] = False
    """Set this to give the index to every scheme that it `suits`. Otherwise a scheme's spec must name it."""
    follows: ClassVar[tuple[str, ...]] = ()
    """The names of the indexes that it reads. It is updated after them, and rebuilt with them."""
    offers: ClassVar[type | None] = None
    """Set this to `Clusters` or `Bounds` if `open` returns one. The built-in strategies then use it."""

    def suits(self, data: Dataset) -> bool:
        """Say whether the index can serve this scheme."""
        return True

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        """Index these images, of which there is at least one. The storage is empty."""
        raise NotImplementedError

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> int | None:
        """Take out `change.leaving`, whose values may be gone, then put in `change.joining`.

        It may return how many images it relocated. An index without this method is built anew at each change.
        """
        raise NotImplementedError

    def open(self, data: Dataset, storage: Storage) -> Any:
        """Return what strategies and re-rankers get when they ask for this index. It is called once a snapshot."""
        return storage

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterable[str]:
        """Yield a phrase for each fault, such as "lacks 3 rows", given the images that the index should hold."""
        return ()


class Node(NamedTuple):
    """A node of one mother cluster's binary tree, which is the run of its rows from `start` up to `stop`."""

    mother: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        """How many rows lie below it."""
        return self.stop - self.start


class Clusters(ABC):
    """Rows grouped into m top-level clusters, the mothers. Each is a binary tree. Centroids lie in the `Space`."""

    numbers: Array
    """The (m,) numbers of the mothers that have members. They need not be consecutive."""
    sizes: Array
    """The (m,) counts of their rows."""
    centroids: Array
    """Their (m, width) centroids."""
    suggested: int
    """The number of nearest mothers that hold about 95% of a typical query's ten nearest rows."""

    @abstractmethod
    def root(self, mother: int) -> Node:
        """Return the root node of the mother with this number."""

    @abstractmethod
    def members(self, node: Node) -> Array:
        """Return the rows of a node."""

    @abstractmethod
    def children(self, node: Node) -> tuple[Node, Node]:
        """Return the two children of a node that has two or more rows."""

    @abstractmethod
    def child_centroids(self, left: Node, right: Node) -> Array:
        """Return the (2, width) centroids of two siblings."""


class Term(NamedTuple):
    """One feature's part in a query's distance, which is `factor` × the metric's distance from `vector`."""

    name: str
    feature: Prepared
    vector: Array
    """The query's prepared vector. A matrix holds alternatives, of which the nearest counts."""
    factor: float


class Pairs(NamedTuple):
    """Three arrays of one length: a query's place in its batch, a row, and their distance or a lower bound on it."""

    queries: Array = NO_ROWS
    rows: Array = NO_ROWS
    distances: Array = np.empty(0, np.float32)

    def where(self, chosen: Array) -> "Pairs":
        """Return the pairs that a mask chooses."""
        return Pairs(*(each[chosen] for each in self))

    def joined(self, other: "Pairs") -> "Pairs":
        """Return these pairs followed by the others."""
        return Pairs(*map(np.concatenate, zip(self, other, strict=True)))

    def kth(self, k: int, count: int) -> Array:
        """Return the k-th least distance of each of `count` queries, or infinity. None may be negative."""
        # Such floats sort as their bits do, and one sort of integers is far quicker than a lexsort.
        keys = self.queries.astype(np.int64) << 32 | self.distances.astype(np.float32).view(np.int32)
        keys.sort()
        counts, found = np.bincount(self.queries, minlength=count), np.full(count, np.inf, np.float32)
        found[counts >= k] = keys[(counts.cumsum() - counts)[counts >= k] + k - 1].astype(np.int32).view(np.float32)
        return found


class Candidates(ABC):
    """The allowed rows of the mothers that q queries visit, with lower bounds. Each pair is handed out only once."""

    @abstractmethod
    def lowest(self, count: int) -> Pairs:
        """Return the `count` pairs of each query that have the lowest bounds, and any that tie with them."""

    @abstractmethod
    def within(self, cutoffs: Array) -> Pairs:
        """Return the pairs whose bounds are at most their query's cutoff."""


class Itinerary(NamedTuple):
    """The visits that a search should make: their queries and their mothers, with each query's nearest first."""

    queries: Array
    mothers: Array
    familiar: Array
    """The (q,) mask of the queries that the calibration holds for. The rest are far from all that it has seen."""


class QueryBounds(ABC):
    """Gives lower bounds on the distances of q queries. A mother goes by its position in `Clusters.numbers`.

    A *visit* is one query at one mother, and visits are given as two arrays: their queries, and their mothers.
    `allowed` is a mask of the images that may be returned, or None if all may.
    """

    @abstractmethod
    def to_mothers(self, ordering_only: bool) -> Array | None:
        """Estimate the (q, m) distances to the mothers, or only values that order them. None says that it cannot."""

    @abstractmethod
    def likely_mothers(self, recall: float, k: int, allowed: Array | None) -> Itinerary | None:
        """Return visits that are expected to find this share of each query's k nearest, or None if it cannot tell."""

    @abstractmethod
    def haste(self, recall: float) -> float:
        """Return the haste h, from 0 to 1, that keeps this recall.

        Say that the rows compared first are on average e farther than their bounds. A hasty search then passes over
        each row whose bound + h × e is beyond the k-th distance.
        """

    @abstractmethod
    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        """For a single query, return all the (n,) rows of these mothers, and their (n,) float32 bounds."""

    @abstractmethod
    def of_visits(self, queries: Array, mothers: Array, allowed: Array | None) -> Candidates:
        """Return the candidates of these visits. Each query must make at least one."""

    @abstractmethod
    def within(self, cutoffs: Array, searched: tuple[Array, Array], allowed: Array | None) -> Pairs | None:
        """Return at least every pair outside the `searched` visits whose distance is at most its query's cutoff.

        For several queries, the result is None if the pairs are too many to hold.
        """


class Bounds(ABC):
    """An index that can rule rows out without comparing them."""

    @abstractmethod
    def of(self, terms: Sequence[Term], count: int) -> QueryBounds | None:
        """Return the bounds for `count` queries, or None if the index cannot give any.

        For several, each term's `vector` has a row for each query, and every term must be bounded.
        """

    def estimates(self, terms: Sequence[Term]) -> Iterable[tuple[Array, Array]] | None:
        """Optional. Yield all the rows in blocks: (n,) rows, and (n, q) estimates of their distances from q queries."""
        return None
