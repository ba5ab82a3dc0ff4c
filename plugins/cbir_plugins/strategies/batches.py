"""The steps of `Nearest`, for a batch of queries."""

import numpy as np

from cbir_core import Array, Batch, Pairs
from cbir_plugins.strategies.nearest import SLACK

_FIRST_ROUND = 14  # beyond k
_MOST_BOUNDS = 40_000_000


def fits(batch: Batch, mothers: int) -> bool:
    """Whether the bounds of so many mothers for each query fit in memory."""
    return len(batch) * int(np.sort(batch.first.mother_sizes)[-mothers:].sum()) <= _MOST_BOUNDS


def nearest_mothers(batch: Batch, count: int) -> Array:
    """(queries, count), in no order."""
    assert batch.bounds
    table = batch.bounds.to_centroids()
    return _smallest(table, min(count, table.shape[1])) % table.shape[1]


def best_in(batch: Batch, mothers: Array, hasty: bool) -> tuple[Pairs, Array]:
    """Pairs that include each query's best in its mothers; and for each query, a distance that no hit can exceed.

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
        limits[able] *= np.sqrt((lowest[able] / (distances + 1e-30)).max(axis=1, initial=0))
    bounds.put(places, np.inf)
    alive = np.flatnonzero(bounds <= limits[:, None])
    return first.joined(batch.compare(alive // bounds.shape[1], rows_at(alive))), reach


def kth_distances(pairs: Pairs, reach: Array, k: int) -> Array:
    """Each query's `reach`, drawn in to its k-th pair."""
    near = pairs.where(pairs.distances <= reach[pairs.queries])
    ordered, counts = near.distances[np.lexsort((near.distances, near.queries))], np.bincount(near.queries)
    able = np.flatnonzero(counts)
    drawn = reach.copy()
    drawn[able] = ordered[(np.cumsum(counts) - counts)[able] + k - 1] * SLACK
    return drawn


def _smallest(table: Array, count: int) -> Array:
    """(rows, count): where each row's smallest values lie in the flattened table. Quicker than `argpartition`."""
    places = np.flatnonzero(table <= np.partition(table, count - 1, axis=1)[:, count - 1, None])
    if len(places) == count * len(table):
        return places.reshape(-1, count)
    places = places[np.lexsort((table.take(places), places // table.shape[1]))]  # some have ties
    return places[np.searchsorted(places // table.shape[1], np.arange(len(table)))[:, None] + np.arange(count)]
