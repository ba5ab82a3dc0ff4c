"""Strategies choose the rows that are compared with a query, or with each query of a batch."""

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
    """Many queries that differ only in their vectors. Each matrix in `query.vectors` has a row for each query."""

    def __init__(self, data: Dataset, query: Query) -> None:
        self._data, self.query = data, query
        self._terms = [
            Term(name, data.prepared(name), query.vectors[name], weight / data.prepared(name).scale)
            for name, weight in query.weights.items()
        ]
        self.first = View(data, query._replace(vectors={name: each[0] for name, each in query.vectors.items()}))
        """The first query's view. What does not depend on the vector holds for all."""

    @staticmethod
    def can_hold(data: Dataset, query: Query) -> bool:
        """Say whether these are plain k-nearest searches: one vector a query, one row an image, and no `within`."""
        are_single = all(isinstance(each, np.ndarray) for each in query.vectors.values())
        return are_single and data.tiles == 1 and query.least == query.k and query.within == np.inf

    def __len__(self) -> int:
        return len(self._terms[0].vector)

    @cached_property
    def bounds(self) -> QueryBounds | None:
        """Lower bounds for all the queries. They are None unless every feature is Euclidean and every row indexed."""
        euclidean = all(term.feature.metric.euclidean for term in self._terms)
        bounds: Bounds | None = self._data.offering(Bounds)
        if not (bounds and euclidean and self.first.clustered) or any(map(len, self._data.backlog)):
            return None
        return bounds.of(self._terms, len(self))

    def compare(self, queries: Array, rows: Array) -> Pairs:
        """Measure the distance from each query to the row at the same place. Call it only if there are `bounds`."""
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
    """The rows that a strategy has found for one query, in any order."""

    rows: Array
    compared: int
    """How many rows had their full distance computed."""
    distances: Array | None = None
    """The rows' distances. If they are left out, the core computes them."""


class Strategy(Plugin):
    """Chooses the rows that are compared with a query. A subclass needs only `name` and `search`."""

    _kind = "strategies"

    @property
    def complete(self) -> bool:
        """Whether it never misses a hit. `eval` can then take every cut-off from one long ranking."""
        return False

    def search(self, query: Query, view: View) -> Found:
        """Return allowed rows that include the `query.k` nearest. The core sorts and cuts them, also by `within`."""
        raise NotImplementedError

    def search_many(self, batch: Batch) -> Pairs:
        """Optional. Return every pair that was compared, such that each query gets the hits that `search` gives.

        A query with fewer than k pairs is then given to `search`.
        """
        return Pairs()
