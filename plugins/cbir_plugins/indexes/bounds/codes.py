"""The stored codes, and the distances from queries' codes to them."""

import functools
import io
from collections.abc import Callable
from typing import Any

import numkong
import numpy as np

from cbir_core import NO_ROWS, Array, Storage, Term, cached_property
from cbir_plugins.indexes.bounds.projection import Projection
from cbir_plugins.indexes.tree.arrays import Tree

LEVELS = "long", "short"
NO_ROW = -1
_TAME = 1e15  # float32 must hold the ratio of two features' steps
_OWN_SPREAD, _USUAL_SPREAD = 0.5, 0.2
_TILE = 8
"""The kernels are up to four times as quick on a multiple of so many codes, so a mother's are padded in memory."""


class Runs:
    """Where each mother's rows and codes lie. A mother goes by its position in the tree's `numbers`."""

    def __init__(self, storage: Storage, tree: Tree) -> None:
        self.numbers, self.sizes, self.memo = tree.numbers, tree.sizes, storage.memo()
        self.padded_sizes = self.sizes + -self.sizes % _TILE
        self.mean_size = float(self.sizes.sum()) / max(len(self.sizes), 1)
        self.table, self.rows = storage["runs"], storage["rows"]

    @cached_property
    def slots(self) -> list[slice]:
        starts = self.table[self.numbers][:, 0]
        return [*map(slice, starts.tolist(), (starts + self.sizes).tolist())]

    def rows_of(self, mothers: list[int]) -> Array:
        """Return the rows of these mothers, one after another, each padded with NO_ROW."""
        return np.concatenate(self.memo.each("rows", mothers, self._padded_rows))

    def _padded_rows(self, mother: int) -> Array:
        rows = self.rows[self.slots[mother]]
        return np.concatenate([rows, np.full(-len(rows) % _TILE, NO_ROW)])


class Level:
    """One feature's codes of one width, in one snapshot."""

    def __init__(self, storage: Storage, runs: Runs, feature: str, level: str) -> None:
        self._runs, self._name = runs, f"{level}/{feature}"
        origin, axes = storage[f"origin/{feature}"].whole(), storage[f"axes/{self._name}"].whole()
        self.projection = Projection(origin, axes, *storage.notes["features"][feature][level])
        self.codes = storage[f"codes/{self._name}"]
        self.centers = storage[f"centers/{self._name}"]
        """For each mother, the mean of its members' codes."""
        self.extents = storage[f"extents/{self._name}"]
        """For each mother, the largest and the root-mean-square distance from there to its members' codes."""

    @cached_property
    def radii(self) -> Array:
        return self.extents[self._runs.numbers][:, 0].copy()

    @cached_property
    def spreads(self) -> Array:
        """The (m,) spreads s. A query at distance d from a mother's centre ranks that mother by d² + s².

        A loose cluster has a larger spread, since its members lie farther off than its centre. Part of each spread is
        the mean of all, so that d² + s² is never near 0: mothers are chosen by the ratios of these values.
        """
        squares = self.extents[self._runs.numbers][:, 1] ** 2
        return np.sqrt(_OWN_SPREAD * squares + _USUAL_SPREAD * squares.mean() + 1)

    def to_centers(self, queries: Array) -> Array:
        """Return the (q, m) float32 distances from q codes to the mothers' centres."""
        return np.asarray(numkong.euclideans_packed(queries, self._packed_centers))[:, : len(self._runs.sizes)]

    def to_members(self, queries: list[Array], mothers: list[int], together: int = 1) -> Array:
        """Return the distances from each matrix of codes to its mother's padded members, as one flat float32 array.

        Each mother may stand for several `together`: itself and those that follow it.
        """
        make, tables = functools.partial(self._packed_members, together), io.BytesIO()
        packed = self._runs.memo.each(f"{self._name}/{together}", mothers, make)
        tables.writelines(map(numkong.euclideans_packed, queries, packed))  # a join would hold all the parts at once
        return np.frombuffer(tables.getbuffer(), np.float32)

    def from_slots(self, vectors: Array, factor: float) -> Callable[[slice, Array], Array]:
        """Return a function from some slots, and a mask of them, to their (n, q) weighted distances from q vectors.

        It packs the queries and not the rows, which is quicker for one pass with many queries.
        """
        queries, factor = _packed(self.projection.encode(vectors)[0]), factor * self.projection.step

        def distances(slots: slice, mask: Array) -> Array:
            table = np.asarray(numkong.euclideans_packed(self.codes.peek(slots), queries))[mask, : len(vectors)]
            return np.multiply(table, factor, out=table)

        return distances

    @cached_property
    def _packed_centers(self) -> Any:
        return _packed(self.centers[self._runs.numbers])

    def _packed_members(self, together: int, mother: int) -> Any:
        return _packed(*map(self.codes.peek, self._runs.slots[mother : mother + together]))


def _packed(*runs: Array) -> Any:
    """Lay runs of codes out for the kernels, each padded with its last. The layout depends on the processor."""
    padded = [run.take(np.arange(len(run) + -len(run) % _TILE), 0, mode="clip") for run in runs]
    return numkong.dots_pack(np.concatenate(padded), dtype="int8")


class Codes:
    """All the codes of one snapshot."""

    def __init__(self, storage: Storage, tree: Tree) -> None:
        self.tree, self.runs, self._storage = tree, Runs(storage, tree), storage
        self.features: dict[str, dict[str, list[float]]] = storage.notes["features"]
        self._last_filter = NO_ROWS, NO_ROWS
        self._levels: dict[str, list[Level]] = {}

    def ruled_out(self, allowed: Array) -> Array:
        """Return the (m,) mask of the mothers that have none of these images. The last one is remembered."""
        if (known := self._last_filter)[0] is not allowed:
            tiles, mothers = self.tree.space.tiles, self.tree["mother_of"].whole()
            mask = allowed.repeat(tiles)[: len(mothers)] if tiles > 1 else allowed[: len(mothers)]
            counts = np.bincount(mothers[: len(mask)].compress(mask), minlength=len(self.tree.mothers))
            known = self._last_filter = allowed, counts[self.tree.numbers] == 0
        return known[1]

    def can_bound(self, term: Term) -> bool:
        if term.name not in self.features:
            return False
        return 1 / _TAME < term.factor * self.levels(term.name)[0].projection.step < _TAME

    def levels(self, feature: str) -> list[Level]:
        """Return the feature's long codes, and then its short ones if it has any."""
        if feature not in self._levels:
            names = [level for level in LEVELS if level in self.features[feature]]
            self._levels[feature] = [Level(self._storage, self.runs, feature, level) for level in names]
        return self._levels[feature]
