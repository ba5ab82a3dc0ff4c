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
    best, homes = np.full((len(trials), _NEIGHBORS), np.inf), np.repeat(own, _NEIGHBORS, axis=1)
    for block in blocks(len(rows), 1024):
        mothers, table = tree.mother_of(rows[block]), tree.space.table(queries, tree.space.take(rows[block]))
        gaining = np.flatnonzero(table.min(axis=1) < best.max(axis=1))
        table = np.c_[best[gaining], np.where(mothers == own[gaining], np.inf, table[gaining])]
        theirs = np.c_[homes[gaining], np.broadcast_to(mothers, (len(gaining), len(mothers)))]
        nearest = table.argpartition(_NEIGHBORS, axis=1)[:, :_NEIGHBORS]
        best[gaining], homes[gaining] = (np.take_along_axis(each, nearest, 1) for each in (table, theirs))
    ranks = tree.space.table(queries, tree.centroids).argsort(axis=1).argsort(axis=1)
    needed = np.take_along_axis(ranks, np.searchsorted(living, homes), 1)
    return 1 + int(np.quantile(needed, _SMALL_RECALL if len(rows) < _SMALL_ROWS else _RECALL, method="higher"))
