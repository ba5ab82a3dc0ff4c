"""Writes one mother of the tree, computing again only what lies on the paths of its changed rows."""

from typing import NamedTuple

import numpy as np

from cbir_core import Array, Node, groups
from cbir_plugins.indexes.runs import reserve
from cbir_plugins.indexes.tree.arrays import BUCKET, DRIFT, FORK, GRAFTS, SLOT, Tree

_NEW = -1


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
    waiting = [(root, np.arange(len(new)))] if len(new) else []
    while waiting:
        node, arriving = waiting.pop()
        if node.size > BUCKET:
            children = tree.children(node)
            sides = tree.space.nearest(new[arriving], tree.child_centroids(*children))
            waiting += [(children[side], arriving[at]) for side, at in groups(sides)]
        else:
            first = min(int(np.searchsorted(kept, node.start)), len(kept) - 1)
            bucket = rows[first : max(int(np.searchsorted(kept, node.stop)), first + 1)]
            siblings[arriving] = first + tree.space.nearest(new[arriving], tree.space.take(bucket))
    lowest = splits.min(initial=0) - 1
    return Ordering(
        np.insert(rows, siblings, new), np.insert(splits, siblings, lowest), np.insert(kept, siblings, _NEW), grafts
    )


def write_mother(tree: Tree, mother: int, ordering: Ordering, drift: int) -> None:
    tree.mothers.extend_to(mother + 1)
    tree["centroids"].extend_to(mother + 1)
    record, rows = tree.mothers[mother].copy(), ordering.rows
    forks, fork_centroids, centroid = _centroids(tree, mother, ordering)

    slots = reserve(record[SLOT : SLOT + 3], len(rows), [tree.rows, tree["splits"]])
    fork_slots = reserve(record[FORK : FORK + 3], len(forks), [tree["forks"], tree["fork_centroids"]])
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

    stored: dict[Node, Array] = {}
    for start, stop in tree.stored_forks(mother):
        children = tree.children(Node(mother, start, stop))
        stored |= dict(zip(children, tree.child_centroids(*children), strict=True))
    joined: dict[tuple[int, int], Array] = {}

    def centroid(start: int, stop: int) -> Array:
        if (start, stop) in joined:
            return joined[start, stop]
        origins = ordering.origins[start:stop]
        before = Node(mother, int(origins[0]), int(origins[-1]) + 1)
        if before in stored and before.size == stop - start and _NEW not in origins:
            return stored[before]
        return tree.space.center_of(ordering.rows[start:stop])

    pairs = np.empty((len(forks), 2, tree.space.width), np.float32)
    for at, (start, middle, stop) in reversed(list(enumerate(forks))):
        pairs[at] = centroid(start, middle), centroid(middle, stop)
        joined[start, stop] = tree.space.center(pairs[at], np.array([middle - start, stop - middle]))
    root = centroid(0, len(ordering.rows)) if len(ordering.rows) else np.zeros(tree.space.width)
    return np.array(forks, np.int32).reshape(-1, 3), pairs, root
