"""Strategies choose the rows that are compared with a query, or with each query of a batch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array, blocks, squared_norms
from cbir_core.lazy import cached_property
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.dataset import Dataset
from cbir_core.plugin.index import Bounds, Pairs, QueryBounds, Term
from cbir_core.plugin.view import Query, View

_BLOCK = 256  # pairs whose differences still fit in the processor's cache


class Batch:
    """Many queries that differ only in their vectors, as `Strategy.search_many` gets them. `len()` gives their number.

    Attributes:
        query: One `Query` for them all. Each matrix in its `vectors` has a row for each query.
        first: The `View` of the first query. Whatever does not depend on the vectors holds for all of them.
        bounds: The `QueryBounds` of all the queries, or None.
    """

    def __init__(self, data: Dataset, query: Query) -> None:
        self._data, self.query = data, query
        self._terms = [
            Term(name, data.prepared(name), query.vectors[name], weight / data.prepared(name).scale)
            for name, weight in query.weights.items()
        ]
        self.first = View(data, query._replace(vectors={name: each[0] for name, each in query.vectors.items()}))

    @staticmethod
    def can_hold(data: Dataset, query: Query) -> bool:
        """Return whether the queries in `query` can be a batch under the scheme of `data`.

        They must be plain k-nearest searches, with one vector a query for each feature, no tiles and no `within`.
        """
        are_single = all(isinstance(each, np.ndarray) for each in query.vectors.values())
        return are_single and data.tiles == 1 and query.least == query.k and query.within == np.inf

    def __len__(self) -> int:
        return len(self._terms[0].vector)

    @cached_property
    def bounds(self) -> QueryBounds | None:
        """Lower bounds for all the queries, or None unless every feature is Euclidean and every row is indexed."""
        euclidean = all(term.feature.metric.euclidean for term in self._terms)
        bounds: Bounds | None = self._data.offering(Bounds)
        if not (bounds and euclidean and self.first.clustered) or any(map(len, self._data.backlog)):
            return None
        return bounds.of(self._terms, len(self))

    def compare(self, queries: Array, rows: Array) -> Pairs:
        """Return the `Pairs` of some queries and rows, with their distances. Call it only if there are `bounds`.

        Args:
            queries: The (n,) position in the batch of each pair's query.
            rows: The (n,) row of each pair.
        """
        distances = np.zeros(len(rows), np.float32)
        for term in self._terms:
            squares = np.empty(len(rows), np.float32)
            for block in blocks(len(rows), _BLOCK):
                gaps = term.feature.take(rows[block], self._data.tiles)
                gaps -= term.vector.take(queries[block], axis=0)
                squares[block] = squared_norms(gaps)
            distances += np.sqrt(squares) * term.factor
        return Pairs(queries, rows, distances)


class Found(NamedTuple):
    """The rows that a strategy has found for one query.

    Attributes:
        rows: The (n,) rows, in any order, and each only once.
        compared: The number of rows whose full distance was computed, or will be. `Hits.compared` reports it.
        distances: Their (n,) distances, if the strategy has them. With None, the core computes them.
    """

    rows: Array
    compared: int
    distances: Array | None = None


class Strategy(Plugin):
    """Chooses the rows that are compared with a query. A subclass needs only `name` and `search`.

    Several threads may be inside a strategy at once, so keep a search's state in local variables. An exception fails
    the search, as a `PluginError` unless it is already a `CbirError`.

    Attributes:
        name: The name that `--strategy` and `Preset.strategy` use.
        revision: A number to raise whenever its results would change. Saved verdicts on duplicates are then discarded.
        complete: Set this to True if the strategy never misses a hit. `eval` then takes every cut-off from one ranking.
    """

    _kind = "strategies"

    @property
    def complete(self) -> bool:
        """Whether it never misses a hit. Override it with `complete = True`, or with a property."""
        return False

    def search(self, query: Query, view: View) -> Found:
        """Find the rows that are nearest to one query.

        The core computes their distances unless you give them, sorts them, applies `query.within`, and keeps each
        image's best tile. It does not apply the search's filters, so return only rows that the view allows.

        Args:
            query: What is searched for, and how many rows are wanted.
            view: The scheme's rows, their distances from this query, and the indexes.

        Returns:
            The `query.k` best rows among any others, and at least `query.least` rows if so many are allowed.
        """
        raise NotImplementedError

    def search_many(self, batch: Batch) -> Pairs:
        """Search for every query of a batch at once. This method is optional, and is only there to be faster.

        The core offers it six or more queries at a time, if they want at most 400 hits each and `Batch.can_hold` them.
        Each query must get the hits that `search` would give it.

        Args:
            batch: The queries, with `bounds` to rule rows out, and `compare` to measure the others.

        Returns:
            Every pair of a query and an allowed row that was compared, once each, with its true distance. A query that
            has fewer than `batch.query.k` pairs is then given to `search`, so `Pairs()` declines the whole batch.
        """
        return Pairs()
