"""Finds the best rows among candidates while comparing only those whose lower bound leaves them a chance."""

import numpy as np

from cbir_core import Array, Batch, Found, Pairs, Query, View

SLACK = 1.00001
_FLOAT32_LIMIT = 3e38


class Nearest:
    """Collects the nearest rows of one query. The functions below take the same steps for a batch."""

    def __init__(self, query: Query, view: View) -> None:
        self._k, self._view = query.k, view
        self._within = query.within if query.within < _FLOAT32_LIMIT else np.inf
        self._rows: Array = np.empty(0, int)
        self._distances: Array = np.empty(0)
        self._compare(view.unclustered())

    def offer(self, rows: Array, bounds: Array, hasty: bool = False) -> None:
        """Compare the most promising rows first, in growing rounds: each tightens the cutoff for the rest.

        `hasty` assumes that no bound is much tighter than the tightest of the first round, and so may miss a hit.
        `best_in` drops the very same rows, so that a batch has the hits of single searches.
        """
        step, cutoff = self._k + _FIRST_ROUND, self.cutoff()
        while True:
            if cutoff < np.inf:
                alive = (bounds <= cutoff).nonzero()[0]
                rows, bounds = rows[alive], bounds[alive]
            if len(rows) <= (step if hasty else 2 * step) or not self._view.bounded:
                return self._compare(rows)
            promising = bounds.argpartition(step)[:step]
            self._compare(rows[promising])
            cutoff = self.cutoff()
            if hasty:
                cutoff *= float(_haste(bounds[promising], self._distances[-step:]))
            bounds[promising] = np.nan  # which fails every test against the cutoff
            step, hasty = 8 * step, False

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


_FIRST_ROUND = 14
"""The first round compares k rows and this many more."""
_MOST_BOUNDS = 40_000_000


def fits(batch: Batch, mothers: int) -> bool:
    """Say whether the bounds of so many mothers for each query fit in memory."""
    return len(batch) * int(np.sort(batch.first.mother_sizes)[-mothers:].sum()) <= _MOST_BOUNDS


def nearest_mothers(batch: Batch, count: int) -> Array:
    """Return each query's nearest mothers as (queries, count), in no order."""
    assert batch.bounds
    table = batch.bounds.to_centroids()
    return _smallest(table, min(count, table.shape[1])) % table.shape[1]


def best_in(batch: Batch, mothers: Array, hasty: bool) -> tuple[Pairs, Array]:
    """Return pairs that include each query's best in its mothers, and a distance that none of its hits exceeds.

    A query whose mothers hold too few allowed rows gets no pairs, and a distance of −1.
    """
    assert batch.bounds
    k, (bounds, rows_at) = batch.query.k, batch.bounds.of_mothers(mothers)
    step, reach = k + _FIRST_ROUND, np.full(len(batch), -1, np.float32)
    if bounds.shape[1] < step:
        return Pairs(), reach
    places = _smallest(bounds, step)
    lowest = bounds.take(places)
    able = np.flatnonzero(lowest.max(axis=1) < np.inf)
    first = batch.compare(able.repeat(step), rows_at(places[able].ravel()))
    distances = first.distances.reshape(-1, step)
    reach[able] = np.partition(distances, k - 1, axis=1)[:, k - 1] * SLACK
    limits = reach.copy()
    if hasty:
        limits[able] *= _haste(lowest[able], distances)
    bounds.put(places, np.inf)
    alive = np.flatnonzero(bounds <= limits[:, None])
    return first.joined(batch.compare(alive // bounds.shape[1], rows_at(alive))), reach


def kth_distances(pairs: Pairs, reach: Array, k: int) -> Array:
    """Return each query's `reach`, drawn in to the distance of its k-th nearest pair."""
    near = pairs.where(pairs.distances <= reach[pairs.queries])
    ordered, counts = near.distances[np.lexsort((near.distances, near.queries))], np.bincount(near.queries)
    able = np.flatnonzero(counts)
    drawn = reach.copy()
    drawn[able] = ordered[(np.cumsum(counts) - counts)[able] + k - 1] * SLACK
    return drawn


def _haste(bounds: Array, distances: Array) -> Array:
    """Return the factor by which a hasty search draws in its cutoff: the root of the largest bound over distance."""
    return np.sqrt((bounds / (distances + 1e-30)).max(axis=-1, initial=0))


def _smallest(table: Array, count: int) -> Array:
    """Return the (rows, count) flat places of each row's smallest values. This is quicker than `argpartition`."""
    places = np.flatnonzero(table <= np.partition(table, count - 1, axis=1)[:, count - 1, None])
    if len(places) == count * len(table):
        return places.reshape(-1, count)
    places = places[np.lexsort((table.take(places), places // table.shape[1]))]  # some have ties
    return places[np.searchsorted(places // table.shape[1], np.arange(len(table)))[:, None] + np.arange(count)]
