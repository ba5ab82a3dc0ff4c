"""Indexes: arrays derived from a scheme's features that make searching fast."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from cbir_core.arrays import Array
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


class QueryBounds(ABC):
    """Gives lower bounds on one query's distances. A mother goes by its position in `Clusters.numbers`.

    Every method but `to_centroids` returns (n,) int64 rows and their (n,) float32 bounds.
    """

    @abstractmethod
    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        """Return all the rows of these mothers."""

    @abstractmethod
    def within(self, cutoff: float, searched: Array) -> tuple[Array, Array]:
        """Return at least every row outside the `searched` mothers whose distance is at most `cutoff`."""

    @abstractmethod
    def lowest(self, count: int) -> tuple[Array, Array]:
        """Return about `count` rows that have low bounds."""

    @abstractmethod
    def to_centroids(self, ordering_only: bool) -> Array | None:
        """Estimate the (m,) distances to the mothers' centroids, or return None if they are better measured."""


class BatchBounds(ABC):
    """Gives lower bounds on the distances of q queries. A row that is not allowed has an infinite bound."""

    @abstractmethod
    def to_centroids(self) -> Array:
        """Return (q, m) values that order the mothers by their distance from each query."""

    @abstractmethod
    def of_mothers(self, mothers: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return the (q, n) bounds of the rows in each query's p mothers, which are given as (q, p).

        Shorter lists are padded with infinity. The second result is a function from flat places in that table to rows.
        """

    @abstractmethod
    def within(self, cutoffs: Array, searched: Array) -> tuple[Array, Array] | None:
        """Return queries and rows, pair by pair, that may be within the (q,) `cutoffs`.

        The rows of each query's `searched` mothers are left out. The result is None if the pairs are too many to hold.
        """


class Bounds(ABC):
    """An index that can rule rows out without comparing them."""

    @abstractmethod
    def of(self, terms: Sequence[Term]) -> QueryBounds | None:
        """Return the bounds for one query, or None if the index bounds none of its features."""

    def of_many(self, terms: Sequence[Term], allowed: Array | None) -> BatchBounds | None:
        """Optional. Return the bounds for q queries. Each `vector` is then (q, width), and `allowed` masks the rows."""
        return None
