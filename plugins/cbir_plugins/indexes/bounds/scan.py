"""Bounds one query's distances from the stored codes."""

import functools
from collections.abc import Sequence

import numpy as np

from cbir_core import Array, Bounds, QueryBounds, Storage, Term, blocks, smallest
from cbir_plugins.indexes.bounds.projection import Projection, shortened_multipliers
from cbir_plugins.indexes.tree.arrays import Tree

BLOCK = 1024
"""Short codes lie in blocks of this many slots, component by component, which BLAS scans at the speed of memory."""
_FEW_MOTHERS = 256
_FAR = 1e19  # beyond any row, yet short of the empty slots


class Codes(Bounds):
    """Valid for one snapshot. Each mother has a run of slots."""

    def __init__(self, storage: Storage, tree: Tree) -> None:
        self.tree, self.runs, self.rows = tree, storage["runs"], storage["rows"]
        self._storage, self._names = storage, storage.notes["features"]
        self.long = {name: storage[f"codes/{name}"] for name in self._names}
        self.short = {name: storage[f"short_codes/{name}"] for name in self._names}
        self.projections = {
            name: Projection(storage[f"origin/{name}"].whole(), storage[f"basis/{name}"].whole())
            for name in self._names
        }

    @functools.cached_property
    def slots(self) -> list[slice]:
        """In the order of the tree's `numbers`."""
        return [slice(start, start + size) for start, size, _ in self.runs[self.tree.numbers].tolist()]

    @functools.cached_property
    def of_centroids(self) -> dict[str, Array]:
        return {
            name: np.asfortranarray(self.projections[name].codes(self.tree.centroids[:, columns]))
            for name, columns in self.tree.space.columns.items()
            if name in self.projections
        }

    def of(self, terms: Sequence[Term]) -> "_Scan | None":
        multipliers = {
            name: self.projections[name].multipliers(vector, factor)
            for name, _, vector, factor in terms
            if name in self.projections
        }
        return _Scan(self, multipliers, len(multipliers) == len(terms)) if multipliers else None


class _Scan(QueryBounds):
    def __init__(self, codes: Codes, multipliers: dict[str, Array], bounds_every_term: bool) -> None:
        self._codes, self._multipliers, self._bounds_every_term = codes, multipliers, bounds_every_term

    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        slots = [self._codes.slots[mother] for mother in mothers.tolist()]
        parts = [
            _bound(np.concatenate([run.dot(multipliers) for run in self._codes.long[name].runs(slots)]))
            for name, multipliers in self._multipliers.items()
        ]
        return np.concatenate(self._codes.rows.runs(slots)), _total(parts)

    def within(self, cutoff: float, searched: Array) -> tuple[Array, Array]:
        limit = min(cutoff, _FAR)
        with np.errstate(invalid="ignore"):  # a bound just under 0 has become NaN, which is not too far
            possible = self._rough <= limit**2 if len(self._multipliers) == 1 else ~(self._rough > limit)
        for mother in searched.tolist():
            possible[self._codes.slots[mother]] = False
        return self._at(possible.nonzero()[0])

    def lowest(self, count: int) -> tuple[Array, Array]:
        slots = smallest(self._rough, count)
        return self._at(slots[self._rough[slots] < np.inf])

    def to_centroids(self, ordering_only: bool) -> Array | None:
        if len(self._codes.slots) <= _FEW_MOTHERS or not self._bounds_every_term:
            return None
        squares = [self._codes.of_centroids[name].dot(each) for name, each in self._multipliers.items()]
        if ordering_only and len(squares) == 1 and squares[0].ndim == 1:
            return squares[0]
        return _total([*map(_bound, squares)])

    @functools.cached_property
    def _rough(self) -> Array:
        """For every slot, the bound from its short codes. With one feature it is left squared."""
        with np.errstate(invalid="ignore"):  # BLAS multiplies the empty slots' infinity by its padding
            parts = [self._squares(name, shortened_multipliers(each)) for name, each in self._multipliers.items()]
            return parts[0] if len(parts) == 1 else _total([np.sqrt(part, out=part) for part in parts])

    def _squares(self, name: str, alternatives: Array) -> Array:
        short = self._codes.short[name].whole()
        if len(alternatives) == 1:
            return np.matmul(alternatives[0], short).ravel()
        parts = [np.matmul(alternatives, short[some]).min(axis=1) for some in blocks(len(short), 4)]
        return np.concatenate(parts, axis=None)

    def _at(self, slots: Array) -> tuple[Array, Array]:
        bounds = [_bound(self._codes.long[name][slots].dot(each)) for name, each in self._multipliers.items()]
        return self._codes.rows[slots], _total(bounds)


def _total(parts: list[Array]) -> Array:
    return sum(parts[1:], parts[0])


def _bound(squared: Array) -> Array:
    if squared.ndim == 2:
        squared = squared.min(axis=1)
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)
