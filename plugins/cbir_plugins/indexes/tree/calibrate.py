"""How many mothers a wide search must visit, measured on the catalog's own rows."""

import numpy as np

from cbir_core import Array, blocks, sample
from cbir_plugins.indexes.tree.arrays import Tree

# Above the promised 0.95, because this is an estimate; and well above in a small catalog, where it costs little.
_RECALL, _SMALL_RECALL, _SMALL_ROWS = 0.97, 0.99, 10_000
_NEIGHBORS = 10
_QUERIES = 200


def clusters_to_search(tree: Tree, rows: Array) -> int:
    """Each sample's own cluster is left out, so that it behaves like a query from outside the catalog."""
    living = tree.numbers
    if len(living) < 4 or len(rows) < 10 * _NEIGHBORS:
        return len(living)
    trials = sample(rows, _QUERIES, seed=2)
    queries, own = tree.space.take(trials), tree.mother_of(trials)[:, None]
    best, homes = np.empty((len(trials), 0), np.float32), np.empty((len(trials), 0), np.int32)
    for block in blocks(len(rows), 4096):
        mothers = np.broadcast_to(tree.mother_of(rows[block]), (len(trials), block.stop - block.start))
        table = np.where(mothers == own, np.inf, tree.space.table(queries, tree.space.take(rows[block])))
        best, homes = np.hstack([best, table]), np.hstack([homes, mothers])
        nearest = best.argpartition(_NEIGHBORS, axis=1)[:, :_NEIGHBORS]
        best, homes = np.take_along_axis(best, nearest, 1), np.take_along_axis(homes, nearest, 1)
    ranks = tree.space.table(queries, tree.centroids).argsort(axis=1).argsort(axis=1)
    needed = np.take_along_axis(ranks, np.searchsorted(living, homes), 1)
    return 1 + int(np.quantile(needed, _SMALL_RECALL if len(rows) < _SMALL_ROWS else _RECALL, method="higher"))
