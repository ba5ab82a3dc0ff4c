"""Which rows belong to which mother: joining, leaving, splitting and relocation, worked out in memory."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from cbir_core import NO_ROWS, Array, blocks, groups
from cbir_plugins.indexes.tree.agglomerate import Linkage, agglomerate
from cbir_plugins.indexes.tree.arrays import DRIFT, GRAFTS, SIZE, Tree
from cbir_plugins.indexes.tree.subtrees import Ordering, grafted, write_mother

_NEIGHBORS = 24
"""How many mothers around its own a row is compared with."""
_DISTURBED_NEIGHBORS = 4
"""The members of so many of the nearest mothers may move to one that has drifted."""
_DRIFT_SHARES, _REBUILD_SHARES, _MEAN_SIZES = (0.03, 0.35), (0.25, 0.6), (100, 400)
"""How much change adds up before a mother is relocated, and before its tree is built anew.

The larger the mothers are, the less a given share of change moves their centroids.
"""
_MARGIN = 0.9999  # rounding must not send a row back and forth


class Regrouping:
    """Only the mothers that a change touches are read, and `save` writes only those."""

    def __init__(self, tree: Tree, linkage: Linkage) -> None:
        self._tree, self._space, self._linkage = tree, tree.space, linkage
        self._records = tree.mothers.whole().copy()
        self._centroids = tree["centroids"].whole().copy()
        self._sizes = self._records[:, SIZE].copy()
        self._changed: dict[int, Array] = {}
        self._drift: Counter[int] = Counter()
        self._left: dict[int, Array] = {}  # an edited row leaves and joins again, with another vector
        self._rebuilt: set[int] = set()
        self._centered: set[int] = set()
        self._ordered: dict[int, Ordering] = {}
        self.relocated = [NO_ROWS]
        mean = self._sizes.sum() / max(np.count_nonzero(self._sizes), 1)
        self._drift_share = np.interp(mean, _MEAN_SIZES, _DRIFT_SHARES)
        self._rebuild_share = np.interp(mean, _MEAN_SIZES, _REBUILD_SHARES)

    def found(self, clusters: list[Array]) -> list[int]:
        """Make a mother of each cluster, and return their numbers."""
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
            self._recenter(mother)
        return free

    def leave(self, rows: Array) -> None:
        for mother, at in groups(self._tree.mother_of(rows)):
            members, self._left[mother] = self._members(mother), rows[at]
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
            numbers = self.found([piece.rows for piece in pieces])
            self._ordered |= zip(numbers, pieces, strict=True) if self._linkage == "ward" else ()

    def relocate(self, rounds: int) -> None:
        """Move rows out of and into the mothers that have drifted, to whichever centroid is now nearer."""
        for _ in range(rounds):
            enough = self._drift_share * np.maximum(self._sizes, self._sizes[self._sizes > 0].mean())
            due = {
                mother for mother in self._changed if self._sizes[mother] and self._drifted(mother) >= enough[mother]
            }
            self.settle(due)
            for mother in due - self._centered:
                self._recenter(mother)
            choices: dict[int, list[int]] = {}
            for mother, around in self._around(sorted(due)):
                choices[mother] = around
                for neighbor in set(around[1 : 1 + _DISTURBED_NEIGHBORS]) - due:
                    choices.setdefault(neighbor, [neighbor]).append(mother)
            moves = [self._strays(mother, np.array(around)) for mother, around in choices.items()]
            if not any(len(rows) for rows, _, _ in moves):
                return
            self._move(*map(np.concatenate, zip(*moves, strict=True)))

    def settle(self, mothers: Iterable[int] | None = None) -> None:
        """Count drift afresh from here: for these mothers, or for all that have changed."""
        for mother in self._changed if mothers is None else mothers:
            self._records[mother, DRIFT] = self._drift[mother] = 0

    @property
    def changed(self) -> list[int]:
        return sorted(self._changed)

    def save(self) -> Iterable[float]:
        """Write the changed mothers, yielding the share that is done."""
        for done, (mother, rows) in enumerate(sorted(self._changed.items()), 1):
            write_mother(self._tree, mother, self._ordering(mother, rows), self._drifted(mother))
            yield done / len(self._changed)

    def _members(self, mother: int) -> Array:
        return self._changed[mother] if mother in self._changed else self._tree.members(self._tree.root(mother))

    def _drifted(self, mother: int) -> int:
        return int(self._records[mother, DRIFT]) + self._drift[mother]

    def _assign(self, mother: int, rows: Array, changes: int) -> None:
        self._changed[mother], self._sizes[mother] = rows, len(rows)
        self._drift[mother] += changes
        self._ordered.pop(mother, None)
        self._centered.discard(mother)

    def _recenter(self, mother: int) -> None:
        self._centroids[mother] = self._space.center_of(self._changed[mother])
        self._centered.add(mother)

    def _pieces(self, rows: Array, limit: int) -> list[Ordering]:
        """Ward's, whatever the linkage: the others may chip off one row at a time."""
        whole = agglomerate(self._space, rows, "ward")
        pieces = np.split(np.arange(len(rows)), np.cumsum([*map(len, whole.cut(2 * len(rows) // limit))])[:-1])
        parts = (part for piece in pieces for part in np.array_split(piece, -(-len(piece) // limit)))
        return [Ordering.fresh(whole.rows[part], whole.splits[part[:-1]]) for part in parts]

    def _around(self, mothers: list[int]) -> Iterable[tuple[int, list[int]]]:
        """Each mother with those around it: itself first, then by distance."""
        living = np.flatnonzero(self._sizes)
        for block in blocks(len(mothers), 256):
            table = self._space.table(self._centroids[mothers[block]], self._centroids[living])
            for mother, near in zip(
                mothers[block], living[table.argsort(axis=1)[:, :_NEIGHBORS]].tolist(), strict=True
            ):
                yield mother, [mother, *(other for other in near if other != mother)]

    def _strays(self, mother: int, around: Array) -> tuple[Array, Array, Array]:
        rows = self._members(mother)
        table = self._space.table(self._space.take(rows), self._centroids[around])
        straying = table.min(axis=1) < _MARGIN * table[:, 0]
        return rows[straying], np.full(straying.sum(), mother), around[table[straying].argmin(axis=1)]

    def _move(self, rows: Array, sources: Array, targets: Array) -> None:
        self.relocated.append(rows)
        leaving, joining = ({mother: rows[at] for mother, at in groups(side)} for side in (sources, targets))
        for mother in sorted(leaving.keys() | joining.keys()):
            members, left, joined = (self._members(mother), leaving.get(mother, NO_ROWS), joining.get(mother, NO_ROWS))
            self._assign(mother, np.concatenate([members[~np.isin(members, left)], joined]), len(left) + len(joined))

    def _ordering(self, mother: int, rows: Array) -> Ordering:
        if not len(rows):
            return Ordering.fresh(NO_ROWS, NO_ROWS)
        if mother in self._ordered:
            return self._ordered[mother]
        if mother not in self._rebuilt:
            old = self._tree.members(self._tree.root(mother))
            kept, new = np.arange(len(old)), rows[len(old) :]
            if mother in self._left or not np.array_equal(old, rows[: len(old)]):
                kept = np.flatnonzero(np.isin(old, rows) & ~np.isin(old, self._left.get(mother, NO_ROWS)))
                new = rows[~np.isin(rows, old[kept])]
            grafts = int(self._records[mother, GRAFTS]) + len(old) - len(kept) + len(new)
            if len(kept) and grafts <= max(4, self._rebuild_share * len(rows)):
                return grafted(self._tree, mother, kept, new, grafts)
        dendrogram = agglomerate(self._space, rows, self._linkage)
        return Ordering.fresh(dendrogram.rows, dendrogram.splits)
