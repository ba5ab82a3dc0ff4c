"""Bounds one query's distances: by the cells' balls, then by short codes, then by long ones."""

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from cbir_core import NO_ROWS, Array, Bounds, QueryBounds, Term, blocks, smallest
from cbir_plugins.indexes.bounds.batch import BatchScan
from cbir_plugins.indexes.bounds.codes import CELL, FEW_MOTHERS, NO_ROW, CodedTerm, Codes
from cbir_plugins.indexes.bounds.projection import Multipliers

_FAR = float(np.finfo(np.float32).max)  # beyond any row, yet short of the empty cells
_BLOCK_VALUES = 1 << 17  # as float32 they stay in the processor's cache


class CodeBounds(Codes, Bounds):
    def of_many(self, terms: Sequence[Term], allowed: Array | None) -> BatchScan | None:
        coded = self.coded(terms)
        return BatchScan(self, terms, coded, allowed) if len(coded) == len(terms) else None

    def of(self, terms: Sequence[Term]) -> "_Scan | None":
        coded = self.coded(terms)
        return _Scan(self, coded, len(coded) == len(terms)) if coded else None


class _Scan(QueryBounds):
    def __init__(self, codes: Codes, terms: list[CodedTerm], bounds_every_term: bool) -> None:
        self._codes, self._terms, self._bounds_every_term = codes, terms, bounds_every_term
        self._of_all: tuple[Array, Array] | None = None

    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        slots = [self._codes.slots[mother] for mother in mothers.tolist()]
        bounds = _total(_bounds(term.codes.long.runs(slots), term.long) for term in self._terms)
        return np.concatenate(self._codes.rows.runs(slots)), bounds

    def within(self, cutoff: float, searched: Array) -> tuple[Array, Array]:
        cutoff = min(cutoff, _FAR)
        if self._of_all and not len(searched):
            cells, bounds = self._of_all
        else:
            possible = self._to_balls() <= cutoff
            for mother in searched.tolist():
                possible[self._codes.cells[mother]] = False
            cells = np.flatnonzero(possible)
            bounds = self._of_cells(cells)
        return self._at(cells, np.flatnonzero(bounds <= cutoff))

    def lowest(self, count: int) -> tuple[Array, Array]:
        cells = np.flatnonzero(self._terms[0].codes.radii.whole() >= 0)
        self._of_all = cells, self._of_cells(cells)
        return self._at(cells, smallest(self._of_all[1], count))

    def to_centroids(self, ordering_only: bool) -> Array | None:
        if len(self._codes.slots) <= FEW_MOTHERS or not self._bounds_every_term:
            return None
        if ordering_only and len(self._terms) == 1:
            return _products([self._codes.of_centroids[self._terms[0].name]], self._terms[0].long)
        return _total(_bounds([self._codes.of_centroids[term.name]], term.long) for term in self._terms)

    def _to_balls(self) -> Array:
        """For each cell. That of an empty one is infinite."""
        parts = []
        for term in self._terms:
            centers = term.codes.centers.whole()
            runs = (centers[block] for block in blocks(len(centers), _BLOCK_VALUES // len(term.short.matrix)))
            parts.append(_bounds(runs, term.short))
            parts[-1] -= term.codes.radii.whole() * np.float32(term.factor)
        return parts[0] if len(parts) == 1 else _total(np.maximum(part, 0, out=part) for part in parts)

    def _of_cells(self, cells: Array) -> Array:
        """For each of their slots."""
        parts = []
        for term in self._terms:
            width, short = term.codes.short.shape[1], term.codes.short
            some = blocks(len(cells), _BLOCK_VALUES // (CELL * width))
            parts.append(_bounds((short[cells[block]].reshape(-1, width) for block in some), term.short))
        return _total(parts)

    def _at(self, cells: Array, places: Array) -> tuple[Array, Array]:
        slots = cells[places // CELL] * CELL + places % CELL
        rows = self._codes.rows[slots] if len(slots) else NO_ROWS
        slots, rows = slots[rows != NO_ROW], rows[rows != NO_ROW]
        some = [slots[block] for block in blocks(len(slots), _BLOCK_VALUES // 64)]
        return rows, _total(_bounds(map(term.codes.long.__getitem__, some), term.long) for term in self._terms)


def _total(parts: Iterable[Array]) -> Array:
    """Overwrites the first."""
    return functools.reduce(operator.iadd, parts)


def _products(runs: Iterable[Array], query: Multipliers) -> Array:
    """(n,) for all the codes in these runs: with the nearest of the query's alternatives."""
    multipliers = query.matrix
    if len(multipliers) == 1:
        only = multipliers[0]
        parts = [run.astype(np.float32, copy=False).dot(only) for run in runs]
    else:
        parts = [(multipliers @ run.astype(np.float32, copy=False).T).min(axis=0) for run in runs]
    return parts[0] if len(parts) == 1 else np.concatenate([multipliers[0, :0], *parts])


def _bounds(runs: Iterable[Array], query: Multipliers) -> Array:
    return query.bounds(_products(runs, query))
