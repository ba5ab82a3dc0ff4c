"""Builds the tree, and keeps it in step."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from cbir_core import Array, Backlog, Clusters, Dataset, Index, Node, Range, Space, Storage, UsageError, sample
from cbir_plugins.indexes.tree.agglomerate import DIRECT_ROWS, Linkage, agglomerate
from cbir_plugins.indexes.tree.arrays import Tree
from cbir_plugins.indexes.tree.regroup import Regrouping
from cbir_plugins.indexes.tree.trials import can_try, trials

_OVERSIZE = 3
"""A mother splits at so many times the mean size that the mothers had when the tree was built."""
_RECALIBRATION = 1.8
"""Searches are calibrated at each build, and again once the catalog has grown by this factor."""
# Above the promised 0.95, because this is an estimate; and well above in a small catalog, where it costs little.
_RECALL, _SMALL_RECALL, _SMALL_ROWS = 0.97, 0.99, 10_000
_QUERIES = 200


class ClusterTree(Index):
    """Mother clusters, each a binary tree, which follow additions by relocating rows between centroids."""

    name = "tree"
    automatic = True
    offers = Clusters

    linkage: Linkage = "ward"
    clusters: Annotated[int | None, Range(1)] = None
    """How many mothers. Later builds scale it by the square root of the catalog's growth."""
    threshold: Annotated[float | None, Range(0, 100)] = None
    """Stop merging at this percentage of the largest distance."""

    def check(self) -> None:
        if self.clusters is not None and self.threshold is not None:
            raise UsageError("Give a number of clusters or a threshold, not both.")

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        rows, notes = data.rows_of(images), storage.notes
        notes["asked_at"] = notes.get("asked_at") or len(images)
        regrouping = Regrouping(Tree.create(storage, data.space), self.linkage)
        storage.progress(0.05)
        mothers, limit = self._mothers(data.space, rows, growth=len(images) / notes["asked_at"])
        regrouping.found(mothers)
        storage.progress(0.45)
        if len(rows) > DIRECT_ROWS:
            regrouping.relocate(rounds=4)  # mends the seams between the parts
        regrouping.split(limit)
        regrouping.settle()
        for share in regrouping.save():
            storage.progress(0.65 + 0.3 * share)
        notes |= {"limit": limit, "changed": []}
        self._calibrate(data, storage)

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> int:
        regrouping = Regrouping(self.open(data, storage), self.linkage)
        regrouping.leave(data.rows_of(change.leaving))
        if len(change.joining):
            regrouping.join(data.rows_of(change.joining))
        regrouping.relocate(rounds=2)
        regrouping.split(storage.notes["limit"])
        for _ in regrouping.save():
            pass
        storage.notes["changed"] = regrouping.changed
        if np.count_nonzero(data.covered) > _RECALIBRATION * storage.notes.get("calibrated_at", math.inf):
            self._calibrate(data, storage)
        return len(np.unique(np.concatenate(regrouping.relocated) // data.tiles))

    def open(self, data: Dataset, storage: Storage) -> Tree:
        return Tree(storage, data.space)

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterator[str]:
        tree = self.open(data, storage)
        members = {mother: tree.members(tree.root(mother)) for mother in tree.numbers.tolist()}
        if not np.array_equal(np.sort(np.concatenate([images[:0], *members.values()])), data.rows_of(images)):
            yield "does not hold each row exactly once"
            return
        outdated = set(tree.mother_of(data.rows_of(data.backlog.leaving)).tolist())
        for mother, rows in members.items():
            if (tree.mother_of(rows) != mother).any():
                yield f"files rows of cluster {mother} under another"
            elif tree.space.euclidean and mother not in outdated and not _centroids_hold(tree, mother):
                yield f"has a centroid in cluster {mother} that is not the centre of its members"

    def _calibrate(self, data: Dataset, storage: Storage) -> None:
        images = np.flatnonzero(data.covered)
        breadth = clusters_to_search(self.open(data, storage), data.rows_of(images))
        storage.notes |= {"breadth": breadth, "calibrated_at": len(images)}

    def _mothers(self, space: Space, rows: Array, growth: float) -> tuple[list[Array], int]:
        """The rows of each, and the size at which one will be split."""
        dendrogram = agglomerate(space, rows, self.linkage)
        if self.threshold is not None:
            some = space.take(sample(rows, DIRECT_ROWS // 2))
            count = 1 + int(np.count_nonzero(dendrogram.heights > space.table(some, some).max() * self.threshold / 100))
        elif self.clusters is not None:
            count = round(self.clusters * math.sqrt(growth))
        else:
            count = round(min(len(rows) / 6, 2.5 * math.sqrt(len(rows))))
        mothers = dendrogram.cut(max(count, 1))
        limit = max(32, _OVERSIZE * len(rows) // len(mothers))
        if (self.linkage, self.clusters, self.threshold) != ("ward", None, None):
            limit = max(limit, 2 * max(map(len, mothers)))  # what was asked for is not oversized
        return mothers, limit


def _centroids_hold(tree: Tree, mother: int) -> bool:
    root = tree.root(mother)
    vectors = tree.space.take(tree.members(root))
    stored = [(root, tree["centroids"][mother])]
    for start, stop in tree.stored_forks(mother):
        children = tree.children(Node(mother, start, stop))
        stored += zip(children, tree.child_centroids(*children), strict=True)
    tolerance = 1e-3 * float(np.abs(vectors).max())
    return all(
        np.allclose(centroid, tree.space.center(vectors[node.start : node.stop]), rtol=0, atol=tolerance)
        for node, centroid in stored
    )


def clusters_to_search(tree: Tree, rows: Array) -> int:
    """Return how many of the nearest mothers hold nearly all the neighbours of a query from outside the catalog."""
    if not can_try(tree):
        return len(tree.numbers)
    tried = trials(tree, rows, _QUERIES)
    ranks = tree.space.table(tree.space.take(tried.rows), tree.centroids).argsort(axis=1).argsort(axis=1)
    needed = np.take_along_axis(ranks, tree.positions_of(tried.of_strangers), 1)
    return 1 + int(np.quantile(needed, _SMALL_RECALL if len(rows) < _SMALL_ROWS else _RECALL, method="higher"))
