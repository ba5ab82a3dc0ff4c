"""The steps of `Nearest`, for a batch of queries."""

import numpy as np

from cbir_core import Array, Batch, Pairs
from cbir_plugins.strategies.nearest import SLACK

_FIRST_ROUND = 14  # beyond k


def nearest_mothers(batch: Batch, count: int) -> Array:
    """(queries, count), in no order."""
    assert batch.bounds
    table = batch.bounds.to_centroids()
    return table.argpartition(min(count, table.shape[1]) - 1, axis=1)[:, :count]


def best_in(batch: Batch, mothers: Array, hasty: bool) -> tuple[Pairs, Array]:
    """Pairs that include each query's best in its mothers; and for each query, a distance that no hit can exceed.

    A query whose mothers hold too few allowed rows gets no pairs, and a distance of −1.
    """
    assert batch.bounds
    k, (rows, bounds) = batch.query.k, batch.bounds.of_mothers(mothers)
    step = k + _FIRST_ROUND
    if bounds.shape[1] < step:
        return Pairs(), np.full(len(batch), -1, np.float32)
    places = bounds.argpartition(step - 1, axis=1)[:, :step]
    lowest = np.take_along_axis(bounds, places, axis=1)
    able = np.flatnonzero(lowest.max(axis=1) < np.inf)
    first = batch.compare(able.repeat(step), rows[able[:, None], places[able]].ravel())
    distances = first.distances.reshape(-1, step)
    reach = np.full(len(batch), -1, np.float32)
    reach[able] = np.partition(distances, k - 1, axis=1)[:, k - 1] * SLACK
    limits = reach.copy()
    if hasty:
        limits[able] *= np.sqrt((lowest[able] / (distances + 1e-30)).max(axis=1))
    np.put_along_axis(bounds, places, np.inf, axis=1)
    alive = np.flatnonzero(bounds <= limits[:, None])
    pairs = first.joined(batch.compare(alive // bounds.shape[1], rows.ravel()[alive]))
    return pairs, reach


def kth_distances(pairs: Pairs, reach: Array, k: int) -> Array:
    """Each query's `reach`, drawn in to its k-th pair."""
    near = pairs.where(pairs.distances <= reach[pairs.queries])
    ordered, counts = near.distances[np.lexsort((near.distances, near.queries))], np.bincount(near.queries)
    able = np.flatnonzero(counts)
    drawn = reach.copy()
    drawn[able] = ordered[(np.cumsum(counts) - counts)[able] + k - 1] * SLACK
    return drawn
