"""Writes one mother of the tree, computing again only what lies on the paths of its changed rows."""

from typing import NamedTuple

import numpy as np

from cbir_core import Array, Node, blocks
from cbir_plugins.indexes.runs import reserve
from cbir_plugins.indexes.tree.arrays import BUCKET, DRIFT, FORK, GRAFTS, SLOT, Tree

_NEW = -1
_BLOCK = 128
_FEW, _LARGE_CATALOG = 12, 100_000


class Ordering(NamedTuple):
    """A mother's rows in tree order."""

    rows: Array
    splits: Array
    origins: Array
    """Each row's position in the mother as it is stored, or _NEW."""
    grafts: int

    @classmethod
    def fresh(cls, rows: Array, splits: Array) -> "Ordering":
        return cls(rows, splits, np.full(len(rows), _NEW), 0)


def grafted(tree: Tree, mother: int, kept: Array, new: Array, grafts: int) -> Ordering:
    """The rows at the `kept` positions, and each new row as the sibling of the nearest in its bucket."""
    root = tree.root(mother)
    rows = tree.members(root)[kept]
    # Where rows have left, their neighbours meet at the highest split that lay between them.
    splits = np.maximum.reduceat(np.append(tree.splits(root), 0), kept)[:-1]
    siblings = np.zeros(len(new), int)
    # Many additions would read all of a large catalog, whose neighbours are so alike that some can stand for the rest.
    stride = min(1 + root.size // 150, 6) if len(new) > _FEW and len(tree.rows) > _LARGE_CATALOG else 1
    for block in blocks(len(new), _BLOCK):
        vectors = tree.space.take(new[block])
        firsts, stops = kept.searchsorted(_buckets(tree, root, vectors)).T
        firsts = np.minimum(firsts, len(kept) - 1)  # a bucket may have lost all its rows
        stops = np.maximum(stops, firsts + 1)
        spans = sorted({*zip(firsts.tolist(), stops.tolist(), strict=True)})
        places = np.concatenate([np.arange(*span, stride) for span in spans])
        table = tree.space.table(vectors, tree.space.take(rows[places]))
        table[(places < firsts[:, None]) | (places >= stops[:, None])] = np.inf
        siblings[block] = places[table.argmin(axis=1)]
    lowest = splits.min(initial=0) - 1
    return Ordering(
        np.insert(rows, siblings, new), np.insert(splits, siblings, lowest), np.insert(kept, siblings, _NEW), grafts
    )


def _buckets(tree: Tree, root: Node, vectors: Array) -> list[tuple[int, int]]:
    """For each vector, the start and stop of the bucket that it reaches by always taking the nearer child."""
    forks, buckets = tree.stored_forks(root.mother), []
    if not forks:
        return [(0, root.stop)] * len(vectors)
    table, first = tree.space.table(vectors, tree.fork_centroids(root.mother)), forks[0, root.stop][1]
    for goes_left in (table[:, ::2] <= table[:, 1::2]).tolist():
        start, stop = 0, root.stop
        while fork := forks.get((start, stop)):
            start, stop = (start, fork[0]) if goes_left[fork[1] - first] else (fork[0], stop)
        buckets.append((start, stop))
    return buckets


def write_mother(tree: Tree, mother: int, ordering: Ordering, drift: int) -> None:
    tree.mothers.extend_to(mother + 1)
    tree["centroids"].extend_to(mother + 1)
    record, rows = tree.mothers[mother].copy(), ordering.rows
    forks, fork_centroids, centroid = _centroids(tree, mother, ordering)

    for first, count, columns in (
        (SLOT, len(rows), [tree.rows, tree["splits"]]),
        (FORK, len(forks), [tree["forks"], tree["fork_centroids"]]),
    ):
        record[first : first + 3] = reserve(tree.mothers.whole()[:, first : first + 3], mother, count, columns)
    slots, fork_slots = (slice(record[first], record[first] + record[first + 1]) for first in (SLOT, FORK))
    record[GRAFTS], record[DRIFT] = ordering.grafts, drift
    tree.mothers[mother], tree["centroids"][mother] = record, centroid
    tree.forget_forks()
    tree.rows[slots], tree["splits"][slots] = rows, np.append(ordering.splits, 0)[: len(rows)]
    tree["forks"][fork_slots], tree["fork_centroids"][fork_slots] = forks, fork_centroids

    is_new = ordering.origins == _NEW
    tree["mother_of"].extend_to(int(rows.max(initial=0)) + 1)
    tree["mother_of"].update(rows[is_new], mother)


def _centroids(tree: Tree, mother: int, ordering: Ordering) -> tuple[Array, Array, Array]:
    """Start, middle and stop of each node larger than a bucket; their children's centroids; and the root's."""
    forks, waiting = [], [(0, len(ordering.rows))]
    while waiting:
        start, stop = waiting.pop()
        if stop - start > BUCKET:
            middle = start + int(ordering.splits[start : stop - 1].argmax()) + 1
            forks.append((start, middle, stop))
            waiting += [(middle, stop), (start, middle)]

    spans = (span for (a, b), (middle, _) in tree.stored_forks(mother).items() for span in ((a, middle), (middle, b)))
    stored = dict(zip(spans, tree.fork_centroids(mother), strict=True))
    joined: dict[tuple[int, int], Array] = {}

    def centroid(start: int, stop: int) -> Array:
        if (start, stop) in joined:
            return joined[start, stop]
        origins = ordering.origins[start:stop]
        old, new = origins[origins != _NEW], ordering.rows[start:stop][origins == _NEW]
        before = (int(old[0]), int(old[-1]) + 1) if len(old) else (0, 0)
        if before in stored and before[1] - before[0] == len(old):
            if not len(new):
                return stored[before]
            if tree.space.euclidean:
                sizes = np.ones(1 + len(new), np.float32)
                sizes[0] = len(old)
                return tree.space.center(np.vstack([stored[before], tree.space.take(new)]), sizes)
        return tree.space.center_of(ordering.rows[start:stop])

    pairs = np.empty((len(forks), 2, tree.space.width), np.float32)
    for at, (start, middle, stop) in reversed(list(enumerate(forks))):
        pairs[at] = centroid(start, middle), centroid(middle, stop)
        joined[start, stop] = tree.space.center(pairs[at], np.array([middle - start, stop - middle]))
    root = centroid(0, len(ordering.rows)) if len(ordering.rows) else np.zeros(tree.space.width)
    return np.array(forks, np.int32).reshape(-1, 3), pairs, root
