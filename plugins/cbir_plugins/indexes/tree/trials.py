"""Searches for some of a catalog's own rows by brute force, to calibrate approximate searches on."""

from typing import NamedTuple

import numpy as np

from cbir_core import Array, blocks, sample
from cbir_plugins.indexes.tree.arrays import Tree

NEIGHBORS = 10
_DEEPENING = 0.7
_BLOCK = 2048
_MOTHERS_A_SHUNNED = 700
"""A stranger leaves out one mother for every so many that the tree has, and at least its own."""


class Trials(NamedTuple):
    """Each of q rows is tried twice. As a *member* it leaves only itself out, like a query that the catalog holds.

    As a *stranger* it leaves out its whole mother, near-duplicates and all, like a query from outside. In a large
    catalog its relatives fill several mothers, so it leaves out the nearest few too.
    """

    rows: Array
    of_members: Array
    """The (q, NEIGHBORS) rows that are nearest to each as a member."""
    of_strangers: Array
    shunned: Array
    """The (q, m) mask of the mothers that each leaves out as a stranger."""


def can_try(tree: Tree) -> bool:
    return len(tree.sizes) >= 4 and tree.sizes.sum() >= max(10 * NEIGHBORS, tree.sizes.max() + NEIGHBORS)


def trials(tree: Tree, rows: Array, count: int) -> Trials:
    """Try `count` of the tree's rows."""
    tried = sample(rows, count, seed=2)
    queries = tree.space.take(tried)
    to_mothers = tree.space.table(queries, tree.centroids)
    to_mothers[np.arange(len(tried)), tree.positions_of(tried)] = -1
    more = max(len(tree.numbers) // _MOTHERS_A_SHUNNED - 1, 0)
    shunned = to_mothers <= np.partition(to_mothers, more)[:, more, None]
    distances = np.full((2, len(tried), NEIGHBORS), np.inf, np.float32)
    found = np.zeros(distances.shape, int)
    for some in (rows[block] for block in blocks(len(rows), _BLOCK)):
        table = tree.space.table(queries, tree.space.take(some))
        for kind, left_out in enumerate([some == tried[:, None], shunned[:, tree.positions_of(some)]]):
            table[left_out] = np.inf
            gaining = np.flatnonzero(table.min(axis=1) < distances[kind].max(axis=1))
            both = np.c_[distances[kind, gaining], table[gaining]]
            nearest = both.argpartition(NEIGHBORS, axis=1)[:, :NEIGHBORS]
            held = np.take_along_axis(found[kind, gaining], np.minimum(nearest, NEIGHBORS - 1), 1)
            found[kind, gaining] = np.where(nearest < NEIGHBORS, held, some[np.maximum(nearest - NEIGHBORS, 0)])
            distances[kind, gaining] = np.take_along_axis(both, nearest, 1)
    return Trials(tried, found[0], found[1], shunned)


def deepened(breadth: float, depth: float) -> float:
    """Scale a breadth that serves the NEIGHBORS nearest rows to one that serves the `depth` nearest."""
    return breadth * (depth / NEIGHBORS) ** _DEEPENING


def depth_of(k: int, allowed: Array | None) -> float:
    """Return how many of the nearest rows a search for k must cover, counting those that a filter rules out."""
    share = 1 if allowed is None else max(int(np.count_nonzero(allowed)), 1) / len(allowed)
    return max(k, NEIGHBORS) / share
