"""Bounds one query's distances from the stored codes."""

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbir_core import Array, Bounds, QueryBounds, Term, blocks, cached_property, smallest
from cbir_plugins.indexes.bounds.batch import BatchScan
from cbir_plugins.indexes.bounds.codes import Codes
from cbir_plugins.indexes.bounds.projection import shortened_multipliers

_FEW_MOTHERS = 256
_FAR = float(np.finfo(np.float32).max)  # beyond any row, yet short of the empty slots
_TINY = float(np.finfo(np.float32).tiny)  # a smaller factor may become 0, and so hide their infinity


class CodeBounds(Codes, Bounds):
    def of_many(self, terms: Sequence[Term], allowed: Array | None) -> BatchScan | None:
        known = all(term.name in self.projections and term.factor > _TINY for term in terms)
        return BatchScan(self, terms, allowed) if known else None

    def of(self, terms: Sequence[Term]) -> "_Scan | None":
        bounded = [
            _Term(name, self.projections[name].multipliers(vector), factor)
            for name, _, vector, factor in terms
            if name in self.projections and factor > _TINY
        ]
        return _Scan(self, bounded, len(bounded) == len(terms)) if bounded else None


class _Term(NamedTuple):
    """Squares stay in the feature's own units: those of scaled distances could overflow."""

    name: str
    multipliers: Array
    factor: float


class _Scan(QueryBounds):
    def __init__(self, codes: Codes, terms: list[_Term], bounds_every_term: bool) -> None:
        self._codes, self._terms, self._bounds_every_term = codes, terms, bounds_every_term

    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        slots = [self._codes.slots[mother] for mother in mothers.tolist()]
        bounds = [
            _bound(np.concatenate([run.dot(multipliers) for run in self._codes.long[name].runs(slots)]), factor)
            for name, multipliers, factor in self._terms
        ]
        return np.concatenate(self._codes.rows.runs(slots)), _total(bounds)

    def within(self, cutoff: float, searched: Array) -> tuple[Array, Array]:
        if len(self._terms) == 1:
            limit = cutoff / self._terms[0].factor
            possible = self._rough <= min(limit * limit, _FAR)
        else:
            possible = ~(self._rough > min(cutoff, _FAR))  # a bound just under 0 has become NaN, which is not too far
        for mother in searched.tolist():
            possible[self._codes.slots[mother]] = False
        return self._at(possible.nonzero()[0])

    def lowest(self, count: int) -> tuple[Array, Array]:
        slots = smallest(self._rough, count)
        return self._at(slots[self._rough[slots] < np.inf])

    def to_centroids(self, ordering_only: bool) -> Array | None:
        if len(self._codes.slots) <= _FEW_MOTHERS or not self._bounds_every_term:
            return None
        squares = [self._codes.of_centroids[name].dot(multipliers) for name, multipliers, _ in self._terms]
        if ordering_only and len(squares) == 1 and squares[0].ndim == 1:
            return squares[0]
        return _total([_bound(each, term.factor) for each, term in zip(squares, self._terms, strict=True)])

    @cached_property
    def _rough(self) -> Array:
        """For every slot, the bound from its short codes. With one feature it is left squared and unscaled."""
        with np.errstate(invalid="ignore"):  # BLAS multiplies the empty slots' infinity by its padding
            if len(self._terms) == 1:
                return self._squares(self._terms[0])
            return _total([_scaled_roots(self._squares(term), term.factor) for term in self._terms])

    def _squares(self, term: _Term) -> Array:
        short, alternatives = self._codes.short[term.name].whole(), shortened_multipliers(term.multipliers)
        if len(alternatives) == 1:
            return np.matmul(alternatives[0], short).ravel()
        parts = [np.matmul(alternatives, short[some]).min(axis=1) for some in blocks(len(short), 4)]
        return np.concatenate(parts, axis=None)

    def _at(self, slots: Array) -> tuple[Array, Array]:
        bounds = [_bound(self._codes.long[name][slots].dot(each), factor) for name, each, factor in self._terms]
        return self._codes.rows[slots], _total(bounds)


def _total(parts: list[Array]) -> Array:
    """Overwrites the first."""
    return functools.reduce(operator.iadd, parts)


def _bound(squares: Array, factor: float) -> Array:
    """(n,), from the squares (n,) or (n, alternatives), which it overwrites."""
    if squares.ndim == 2:
        squares = squares.min(axis=1)
    return _scaled_roots(np.maximum(squares, 0, out=squares), factor)


def _scaled_roots(squares: Array, factor: float) -> Array:
    return np.multiply(np.sqrt(squares, out=squares), factor, out=squares)
