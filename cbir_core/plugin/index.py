"""Indexes: arrays derived from a scheme's features that make searching fast."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from cbir_core.arrays import Array
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.dataset import Backlog, Dataset, Storage
from cbir_core.plugin.metric import Prepared


class Index(Plugin):
    """`build` and `update` run inside a commit, so an index is never half-written."""

    _kind = "indexes"
    automatic: ClassVar[bool] = False
    """Every scheme that it `suits` gets it. Otherwise a scheme's spec names it."""
    follows: ClassVar[tuple[str, ...]] = ()
    """The names of the indexes that it reads. It is updated after them, and rebuilt with them."""
    offers: ClassVar[type | None] = None
    """`Clusters` or `Bounds`, if `open` returns one: a strategy's `View` then works through it."""

    def suits(self, data: Dataset) -> bool:
        return True

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        """Index these images, at least one, in storage that is empty."""
        raise NotImplementedError

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> int | None:
        """Take out `change.leaving`, whose values may be gone, then put in `change.joining`.

        It may return how many images it relocated. An index without this method is built anew at each change.
        """
        raise NotImplementedError

    def open(self, data: Dataset, storage: Storage) -> Any:
        """What strategies and re-rankers get when they ask for this index. Called once a snapshot."""
        return storage

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterable[str]:
        """For `cbir verify`: what is wrong, given the images that it should hold, as in "lacks 3 rows"."""
        return ()


class Node(NamedTuple):
    """A run of a mother's rows."""

    mother: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class Clusters(ABC):
    """Rows grouped in mother clusters, each of them a binary tree. Centroids are vectors of the scheme's `Space`."""

    numbers: Array
    """(m,) The numbers of the mothers that have members. They need not be consecutive."""
    sizes: Array
    """(m,)"""
    centroids: Array
    """(m, width)"""
    suggested: int
    """How many mothers hold about 95% of a typical query's ten nearest."""

    @abstractmethod
    def root(self, mother: int) -> Node:
        """Of the mother with this number."""

    @abstractmethod
    def members(self, node: Node) -> Array: ...

    @abstractmethod
    def children(self, node: Node) -> tuple[Node, Node]:
        """Of a node with two or more rows."""

    @abstractmethod
    def child_centroids(self, left: Node, right: Node) -> Array:
        """(2, width)"""


class Term(NamedTuple):
    """One feature's part in a query's distance: `factor` × the metric's distance from `vector`."""

    name: str
    feature: Prepared
    vector: Array
    """Prepared. A matrix holds alternatives, of which the nearest counts."""
    factor: float


class QueryBounds(ABC):
    """Lower bounds on one query's distances. Mothers go by their position in `Clusters.numbers`.

    Each method but the last returns rows (n,) int64 and their bounds (n,) float32.
    """

    @abstractmethod
    def of_mothers(self, mothers: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def within(self, cutoff: float, searched: Array) -> tuple[Array, Array]:
        """At least those rows outside the `searched` mothers whose distance is ≤ `cutoff`."""

    @abstractmethod
    def lowest(self, count: int) -> tuple[Array, Array]:
        """About `count` rows with low bounds."""

    @abstractmethod
    def to_centroids(self, ordering_only: bool) -> Array | None:
        """(m,) estimates of the distances to the mothers' centroids, or None if it has no good ones."""


class BatchBounds(ABC):
    """Lower bounds on the distances of q queries. A row that is not allowed has an infinite one."""

    @abstractmethod
    def to_centroids(self) -> Array:
        """(q, m), in the order of the estimated distances."""

    @abstractmethod
    def of_mothers(self, mothers: Array) -> tuple[Array, Callable[[Array], Array]]:
        """From (q, p) mothers: bounds (q, n), padded with infinite ones; and what turns flat places there into rows."""

    @abstractmethod
    def within(self, cutoffs: Array, searched: Array) -> tuple[Array, Array] | None:
        """Queries and rows, pair by pair: at least all outside the `searched` (q, p) that are within `cutoffs` (q,).

        None if they are too many to hold.
        """


class Bounds(ABC):
    @abstractmethod
    def of(self, terms: Sequence[Term]) -> QueryBounds | None:
        """None if it bounds none of these features."""

    def of_many(self, terms: Sequence[Term], allowed: Array | None) -> BatchBounds | None:
        """Each term's `vector` has a row for each query, and `allowed` is a mask over the rows."""
        return None
