"""Which rows belong to which mother: joining, leaving, splitting and relocation, worked out in memory."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from cbir_core.arrays import NO_ROWS, Array, blocks, groups, smallest
from cbir_core.index.agglomerate import Linkage, agglomerate
from cbir_core.index.tree import DRIFT, GRAFTS, SIZE, Tree

_NEIGHBORS = 24
"""How many mothers around its own a row is compared with."""
_DISTURBED_NEIGHBORS = 3
_DRIFT_SHARE = 0.03
"""A smaller change hardly moves a centroid, so relocation waits until this much has added up."""
_REBUILD_SHARE = 0.25
_MARGIN = 0.9999  # rounding must not send a row back and forth


class Regrouping:
    """Only the mothers that a change touches are read, and `save` writes only those."""

    def __init__(self, tree: Tree, linkage: Linkage) -> None:
        self._tree, self._space, self._linkage = tree, tree.space, linkage
        self._records = tree.mothers.whole().copy()
        self._centroids = tree.centroids.whole().copy()
        self._sizes = self._records[:, SIZE].copy()
        self._changed: dict[int, Array] = {}
        self._drift: Counter[int] = Counter()
        self._rebuilt: set[int] = set()
        self.relocated: set[int] = set()

    def found(self, clusters: list[Array]) -> None:
        """Make a mother of each cluster."""
        free = np.flatnonzero(self._sizes == 0).tolist()[: len(clusters)]
        added = len(clusters) - len(free)
        free += range(len(self._sizes), len(self._sizes) + added)
        self._records, self._centroids, self._sizes = (
            np.concatenate([old, np.zeros((added, *old.shape[1:]), old.dtype)])
            for old in (self._records, self._centroids, self._sizes)
        )
        self._rebuilt.update(free)
        for mother, rows in zip(free, clusters, strict=True):
            self._assign(mother, rows, changes=len(rows))

    def leave(self, rows: Array) -> None:
        for mother, at in groups(self._tree.mother_of(rows)):
            members = self._members(mother)
            self._assign(mother, members[~np.isin(members, rows[at])], changes=len(at))

    def join(self, rows: Array) -> None:
        living = np.flatnonzero(self._sizes)
        for nearest, at in groups(self._space.nearest(rows, self._centroids[living])):
            mother = int(living[nearest])
            self._assign(mother, np.concatenate([self._members(mother), rows[at]]), changes=len(at))

    def split(self, limit: int) -> None:
        """Cut every changed mother that has outgrown the limit."""
        for mother in [mother for mother, rows in self._changed.items() if len(rows) > limit]:
            pieces = self._pieces(self._changed[mother], limit)
            self._assign(mother, NO_ROWS, changes=0)
            self.found(pieces)

    def relocate(self, rounds: int) -> None:
        """Move rows that are now nearer to another mother, around the mothers that have drifted."""
        for _ in range(rounds):
            due = [m for m in self._changed if self._sizes[m] and self._drifted(m) >= _DRIFT_SHARE * self._sizes[m]]
            for mother in due:
                self._records[mother, DRIFT] = self._drift[mother] = 0
            disturbed = {int(near) for _, around in self._around(due, 1 + _DISTURBED_NEIGHBORS) for near in around}
            moves = [self._strays(mother, around) for mother, around in self._around(sorted(disturbed), _NEIGHBORS)]
            if not any(len(rows) for rows, _, _ in moves):
                return
            self._move(*map(np.concatenate, zip(*moves, strict=True)))

    def save(self) -> Iterable[float]:
        """Write the changed mothers, yielding the share that is done."""
        for done, (mother, rows) in enumerate(sorted(self._changed.items()), 1):
            self._tree.write(mother, *self._arranged(mother, rows), drift=self._drifted(mother))
            yield done / len(self._changed)

    def _members(self, mother: int) -> Array:
        return self._changed[mother] if mother in self._changed else self._tree.members(self._tree.root(mother))

    def _drifted(self, mother: int) -> int:
        return int(self._records[mother, DRIFT]) + self._drift[mother]

    def _assign(self, mother: int, rows: Array, changes: int) -> None:
        self._changed[mother], self._sizes[mother] = rows, len(rows)
        self._drift[mother] += changes
        if len(rows):
            self._centroids[mother] = self._space.center_of(rows)

    def _pieces(self, rows: Array, limit: int) -> list[Array]:
        """Ward's, whatever the linkage: the others may chip off one row at a time."""
        pieces = agglomerate(self._space, rows, "ward").cut(2 * len(rows) // limit)
        return [part for piece in pieces for part in np.array_split(piece, -(-len(piece) // limit))]

    def _around(self, mothers: list[int], count: int) -> Iterable[tuple[int, Array]]:
        """Each mother with the nearest ones, itself first."""
        living = np.flatnonzero(self._sizes) if mothers else NO_ROWS
        for block in blocks(len(mothers), 256):
            table = self._space.table(self._centroids[mothers[block]], self._centroids[living])
            for mother, distances in zip(mothers[block], table, strict=True):
                near = living[smallest(distances, count)]
                yield mother, np.concatenate([[mother], near[near != mother]])

    def _strays(self, mother: int, around: Array) -> tuple[Array, Array, Array]:
        rows = self._members(mother)
        table = self._space.table(self._space.take(rows), self._centroids[around])
        straying = table.min(axis=1) < _MARGIN * table[:, 0]
        return rows[straying], np.full(straying.sum(), mother), around[table[straying].argmin(axis=1)]

    def _move(self, rows: Array, sources: Array, targets: Array) -> None:
        self.relocated.update(rows.tolist())
        leaving, joining = ({mother: rows[at] for mother, at in groups(side)} for side in (sources, targets))
        for mother in sorted(leaving.keys() | joining.keys()):
            members, left, joined = (self._members(mother), leaving.get(mother, NO_ROWS), joining.get(mother, NO_ROWS))
            self._assign(mother, np.concatenate([members[~np.isin(members, left)], joined]), len(left) + len(joined))

    def _arranged(self, mother: int, rows: Array) -> tuple[Array, Array, int]:
        """The rows in tree order, their splits, and how many grafts the tree has had."""
        if not len(rows):
            return NO_ROWS, NO_ROWS, 0
        if mother not in self._rebuilt:
            root = self._tree.root(mother)
            old = self._tree.members(root)
            kept, new = np.flatnonzero(np.isin(old, rows)), rows[~np.isin(rows, old)]
            grafts = int(self._records[mother, GRAFTS]) + len(old) - len(kept) + len(new)
            if len(kept) and grafts <= max(4, _REBUILD_SHARE * len(rows)):
                # Where rows have left, their neighbours meet at the highest split that lay between them.
                splits = np.maximum.reduceat(np.append(self._tree.splits(root), 0), kept)[:-1]
                return *self._grafted(old[kept], splits, new), grafts
        dendrogram = agglomerate(self._space, rows, self._linkage)
        return dendrogram.rows, dendrogram.splits, 0

    def _grafted(self, rows: Array, splits: Array, new: Array) -> tuple[Array, Array]:
        """Each new row becomes the sibling of its nearest."""
        if not len(new):
            return rows, splits
        nearest = self._space.nearest(new, self._space.take(rows))
        return np.insert(rows, nearest, new), np.insert(splits, nearest, splits.min(initial=0) - 1)
