"""Finds the best rows among candidates while comparing only those whose lower bound leaves them a chance.

A batch has its own code because matrix products make it several times as quick, but cost a single query more than they
save. It gives the hits of single searches, though it may compare another number of rows.
"""

import numpy as np

from cbir_core import Array, Batch, Found, Pairs, Query, View
from cbir_plugins.indexes.bounds.effort import FIRST_ROUND

SLACK = 1.00001
_FLOAT32_LIMIT = 3e38
_MOST_BOUNDS = 40_000_000


class Nearest:
    """Collects the nearest rows of one query. The functions below take the same steps for a batch."""

    def __init__(self, query: Query, view: View, k: int) -> None:
        self._k, self._view = k, view
        self._within = query.within if query.within < _FLOAT32_LIMIT else np.inf
        self._rows: Array = np.empty(0, int)
        self._distances: Array = np.empty(0)
        self._compare(view.unclustered())

    def offer(self, rows: Array, bounds: Array, haste: float = 0) -> None:
        """Compare the most promising rows first, in growing rounds: each tightens the cutoff for the rest.

        With `haste`, the first round also shows by how much distances exceed their bounds, and the cutoff is drawn in
        by that share of it. `best_in` compares the very same rows, so that a batch has the hits of single searches.
        """
        step, cutoff = self._k + FIRST_ROUND, self.cutoff()
        while True:
            if cutoff < np.inf:
                alive = (bounds <= cutoff).nonzero()[0]
                rows, bounds = rows[alive], bounds[alive]
            if len(rows) <= step or not self._view.bounded:
                return self._compare(rows)
            promising = (bounds <= np.partition(bounds, step - 1)[step - 1]).nonzero()[0]
            self._compare(rows[promising])
            cutoff = self.cutoff()
            if haste:
                excesses = (self._distances[-len(promising) :] - bounds[promising]).tolist()
                cutoff -= haste * sum(excesses) / len(excesses)
            bounds[promising] = np.nan  # which fails every test against the cutoff
            step = len(rows) if haste else 8 * step

    def cutoff(self) -> float:
        """Return the distance beyond which no row can be a hit. It has slack, as bounds and distances round apart."""
        if len(self._rows) < self._k:
            return self._within * SLACK
        distances = self._distances.copy()
        distances.partition(self._k - 1)
        return min(self._within, float(distances[self._k - 1])) * SLACK

    def found(self) -> Found:
        return Found(self._rows, len(self._rows), self._distances)

    def _compare(self, rows: Array) -> None:
        if len(rows) and len(self._rows):
            self._distances = np.concatenate([self._distances, self._view.distances(rows)])
            self._rows = np.concatenate([self._rows, rows])
        elif len(rows):
            self._rows, self._distances = rows, self._view.distances(rows)


def best_in(batch: Batch, visits: tuple[Array, Array], k: int, haste: float) -> Pairs:
    """Return pairs that include each query's k best in the mothers that it visits, if their bounds fit in memory."""
    assert batch.bounds
    if batch.first.mother_sizes[visits[1]].sum() > _MOST_BOUNDS:
        return Pairs()
    candidates = batch.bounds.of_visits(*visits, batch.query.allowed)
    lowest = candidates.lowest(k + FIRST_ROUND)
    first = batch.compare(lowest.queries, lowest.rows)
    excesses = np.bincount(first.queries, first.distances - lowest.distances, len(batch))
    counts = np.bincount(first.queries, minlength=len(batch))
    others = candidates.within(cutoffs(batch, first, k) - haste * excesses / np.maximum(counts, 1))
    return first.joined(batch.compare(others.queries, others.rows))


def cutoffs(batch: Batch, pairs: Pairs, k: int) -> Array:
    """Return for each query the distance beyond which no row is a hit. It is −∞ if it has fewer than k pairs."""
    kth = pairs.kth(k, len(batch))
    return np.where(kth < np.inf, kth * SLACK, -np.inf)
