"""Agglomerative clustering under a scheme's distance, with no n × n matrix past a few thousand rows.

More than `DIRECT_ROWS` are first cut by k-means into parts of at most `_PART_ROWS`. Each part is agglomerated, and the
parts are then joined by their centres. Relocation mends the seams afterwards.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cbir_core import Array, Space, groups, sample

Linkage = Literal["single", "complete", "average", "centroid", "median", "ward"]

DIRECT_ROWS = 4000
_PART_ROWS = 1500
_MOST_PARTS = 32


@dataclass(frozen=True)
class Dendrogram:
    """A binary tree as three flat arrays. Every node is a run of `rows`, and forks at its highest split."""

    rows: Array
    splits: Array
    """Between each row and the next: the rank, in time, of the merge that joined them."""
    heights: Array
    """Likewise, the distance of that merge."""

    def cut(self, pieces: int) -> list[Array]:
        """Undo the last merges, so that this many clusters remain."""
        return np.split(self.rows, np.flatnonzero(self.splits >= len(self.rows) - pieces) + 1)


def agglomerate(space: Space, rows: Array, linkage: Linkage, direct: int = DIRECT_ROWS) -> Dendrogram:
    if len(rows) <= direct:
        order, splits, heights = _lay_out(_merges(space, space.take(rows), linkage))
        return Dendrogram(rows[order], splits, heights)
    parts = [agglomerate(space, part, linkage, _PART_ROWS) for part in _partition(space, rows)]
    centers = np.array([space.center_of(part.rows[:: 1 + len(part.rows) // 200]) for part in parts])
    order, top_splits, top_heights = _lay_out(_merges(space, centers, linkage))
    parts = [parts[at] for at in order]
    # The parts are joined last, and no lower than any merge within them.
    highest = max(part.heights.max(initial=0) for part in parts)
    joins = np.cumsum([len(part.rows) - 1 for part in parts[:-1]])
    heights = np.insert(np.concatenate([part.heights for part in parts]), joins, np.maximum(top_heights, highest))
    ties = np.insert(np.concatenate([part.splits for part in parts]), joins, top_splits + len(rows))
    ranks = np.argsort(np.lexsort((ties, heights)))
    return Dendrogram(np.concatenate([part.rows for part in parts]), ranks, heights)


def _partition(space: Space, rows: Array) -> list[Array]:
    """A few rounds of k-means on a sample; even pieces where that cannot tell the rows apart."""
    count = min(_MOST_PARTS, 2 * len(rows) // _PART_ROWS)
    training = sample(rows, 100 * count)
    centers = space.take(sample(training, count, seed=1))
    for _ in range(5):
        centers = np.array([space.center_of(training[at]) for _, at in groups(space.nearest(training, centers))])
    parts = [rows[at] for _, at in groups(space.nearest(rows, centers))]
    parts.sort(key=len)
    if len(parts[-1]) > 0.9 * len(rows):
        parts[-1:] = np.array_split(parts[-1], count)
    return parts


def _merges(space: Space, vectors: Array, linkage: Linkage) -> Array:
    """Rows of two clusters and their distance, numbered as scipy numbers them."""
    if len(vectors) < 3:
        return np.array([[0, 1, space.table(vectors, vectors)[0, -1]]])[: len(vectors) - 1]
    vectors = vectors.astype(np.float64)
    table = space.table(vectors, vectors)
    # scipy finds the distance between centres from the table, which is right for one Euclidean feature only.
    if linkage in ("centroid", "median") and not (space.euclidean and len(space.features) == 1):
        return _merge_centers(space, vectors, table, by_size=linkage == "centroid")
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    return hierarchy.linkage(squareform(np.ascontiguousarray(table, np.float64), checks=False), linkage)[:, :3]


def _merge_centers(space: Space, centers: Array, table: Array, by_size: bool) -> Array:
    count = len(centers)
    np.fill_diagonal(table, np.inf)
    closest = table.min(axis=1)  # a lower bound for each row, corrected when it is picked
    labels, sizes, merges = np.arange(count), np.ones(count), np.empty((count - 1, 3))
    for step in range(count - 1):
        while closest[one := int(closest.argmin())] < table[one].min():
            closest[one] = table[one].min()
        other = int(table[one].argmin())
        merges[step] = labels[one], labels[other], table[one, other]
        centers[one] = space.center(centers[[one, other]], sizes[[one, other]] if by_size else None)
        labels[one], sizes[one], sizes[other] = count + step, sizes[one] + sizes[other], 0
        distances = np.where(sizes > 0, space.distances(centers[one], centers), np.inf)
        distances[one] = np.inf
        table[one] = table[:, one] = distances
        table[other] = table[:, other] = np.inf
        closest = np.minimum(closest, distances)
        closest[one], closest[other] = distances.min(), np.inf
    return merges


def _lay_out(merges: Array) -> tuple[Array, Array, Array]:
    """Leaves from left to right, and the splits and heights between them."""
    count = len(merges) + 1
    children = merges[:, :2].astype(int).tolist()
    sizes, starts = [1] * count, [0] * (2 * count - 1)
    for left, right in children:
        sizes.append(sizes[left] + sizes[right])
    splits = np.empty(count - 1, np.int64)
    for step in reversed(range(count - 1)):
        left, right = children[step]
        starts[left], starts[right] = starts[count + step], starts[count + step] + sizes[left]
        splits[starts[right] - 1] = step
    # A centroid merge can be lower than an earlier one; a threshold stops at the first above it.
    return np.argsort(starts[:count]), splits, np.maximum.accumulate(merges[:, 2])[splits]
