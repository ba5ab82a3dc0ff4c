"""Distances between the codes of any number of queries and those of the catalog, summed over the features.

A *visit* is one query at one mother. Visits are taken mother by mother, so that each mother's codes are read once.
"""

from collections.abc import Sequence

import numpy as np

from cbir_core import Array, Term
from cbir_plugins.indexes.bounds.codes import Level, Runs

_ALL = slice(None)
_SLACK = 0.9998  # float32 must never lift a bound above the distance


class Coded:
    """The queries' codes at one level of each feature. A *gap* is a weighted sum of distances between codes.

    It is in steps of the first feature. A query's bound is `unit` × (gap − its margin).
    """

    def __init__(self, runs: Runs, levels: list[Level], terms: Sequence[Term], count: int) -> None:
        self.runs, self.count, self._levels = runs, count, levels
        unit = terms[0].factor * levels[0].projection.step
        self.unit, self._factors, self._codes, margins = _SLACK * unit, [], [], []
        for term, level in zip(terms, levels, strict=True):
            codes, errors = level.projection.encode(term.vector if term.vector.ndim == 2 else term.vector[None])
            self._codes.append(codes)
            self._factors.append(term.factor * level.projection.step / unit)
            margins.append(errors if len(errors) == count else errors.max(keepdims=True))
        self.margins = self._total(margins)

    def limits(self, cutoffs: Array) -> Array:
        """Return each query's largest gap whose bound is within its cutoff. It is below infinity."""
        return np.minimum(cutoffs / np.float64(self.unit) + self.margins, 1e38).astype(np.float32)

    def to_balls(self) -> Array:
        """Return the (q, m) gaps that no member of a mother is below."""
        tables = [table - level.radii for table, level in zip(self._to_centers(_ALL), self._levels, strict=True)]
        return self._total([np.maximum(table, 0, out=table) for table in tables])

    def to_centers(self, queries: slice = _ALL) -> Array:
        """Return the (q, m) gaps from these queries to the mothers' centres."""
        return self._total(self._to_centers(queries))

    def squares(self, queries: slice = _ALL) -> Array:
        """Return the (q, m) squared gaps that the nearer members of each mother tend to have."""
        squares = np.square(table := self.to_centers(queries), out=table)
        squares += np.square(self._total([level.spreads.copy() for level in self._levels]))
        return squares

    def to_members(self, queries: Array, mothers: Array) -> Array:
        """Return the gaps of the padded members at each visit in turn. The visits of one mother must be together."""
        if self.count == 1:
            return self.from_one(mothers.tolist())
        firsts = changes(mothers)
        runs, distinct = [*map(slice, firsts, [*firsts[1:], None])], mothers[firsts].tolist()
        visitors = (list(map(codes.take(queries, axis=0).__getitem__, runs)) for codes in self._codes)
        return self._total(
            [level.to_members(each, distinct) for level, each in zip(self._levels, visitors, strict=True)]
        )

    def from_one(self, mothers: list[int], together: int = 1) -> Array:
        """Return a single query's gaps to the padded members of these mothers, which `Level.to_members` describes."""
        tables = []
        for level, alternatives in zip(self._levels, self._codes, strict=True):
            tables.append(level.to_members([alternatives[:1]] * len(mothers), mothers, together))
            for other in alternatives[1:, None]:
                np.minimum(tables[-1], level.to_members([other] * len(mothers), mothers, together), out=tables[-1])
        return self._total(tables)

    def _to_centers(self, queries: slice) -> list[Array]:
        if self.count > 1:
            return [level.to_centers(codes[queries]) for level, codes in zip(self._levels, self._codes, strict=True)]
        tables = map(Level.to_centers, self._levels, self._codes)
        return [table if len(table) == 1 else table.min(axis=0, keepdims=True) for table in tables]

    def _total(self, tables: list[Array]) -> Array:
        """Weigh and add a table for each feature. This overwrites them."""
        for at in range(1, len(tables)):
            tables[0] += np.multiply(tables[at], self._factors[at], out=tables[at])
        return tables[0]


def changes(labels: Array) -> list[int]:
    """Return where each run of equal labels begins."""
    return [0, *((labels[1:] != labels[:-1]).nonzero()[0] + 1).tolist()]
