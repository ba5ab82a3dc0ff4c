"""Bounds many queries' distances at once: one matrix product for each mother, with all the queries that visit it."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cbir_core import NO_ROWS, Array, BatchBounds, Term, groups
from cbir_plugins.indexes.bounds.codes import Codes

_SLACK = 1.001


class BatchScan(BatchBounds):
    def __init__(self, codes: Codes, terms: Sequence[Term], allowed: Array | None) -> None:
        self._codes, self._allowed = codes, allowed
        self._factors = {term.name: term.factor for term in terms}
        self._multipliers = {term.name: codes.projections[term.name].multipliers_of(term.vector) for term in terms}

    def to_centroids(self) -> Array:
        centroids = self._codes.of_centroids
        parts = [self._roots(name, each @ centroids[name].T) for name, each in self._multipliers.items()]
        return sum(parts[1:], parts[0])

    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        sizes = self._codes.tree.sizes[mothers]
        width = int(sizes.sum(axis=1).max())
        starts = (np.cumsum(sizes, axis=1) - sizes + width * np.arange(len(mothers))[:, None]).ravel()
        bounds = np.full(len(mothers) * width + int(sizes.max()), np.inf, np.float32)
        rows = np.zeros(len(bounds), np.int32 if len(self._codes.rows) < 1 << 30 else np.int64)
        # Through these, a mother's block is copied as one run for each query.
        bound_runs, row_runs = (sliding_window_view(each, int(sizes.max()), writeable=True) for each in (bounds, rows))
        for mother, at in groups(mothers.ravel()):
            members, table = self._table(mother, at // mothers.shape[1])
            places = starts[at]
            bound_runs[places, : len(members)], row_runs[places, : len(members)] = table, members
        return rows[: len(mothers) * width].reshape(-1, width), bounds[: len(mothers) * width].reshape(-1, width)

    def within(self, cutoffs: Array, searched: Array) -> tuple[Array, Array]:
        reachable = self._to_edges() <= cutoffs[:, None]
        np.put_along_axis(reachable, searched, False, axis=1)
        queries, rows = [NO_ROWS], [NO_ROWS]
        for mother, visitors in enumerate(map(np.flatnonzero, np.ascontiguousarray(reachable.T))):
            if len(visitors):
                members, table = self._table(mother, visitors)
                who, which = np.divmod(np.flatnonzero(table <= cutoffs[visitors, None]), len(members))
                queries.append(visitors[who])
                rows.append(members[which])
        return np.concatenate(queries), np.concatenate(rows)

    def _to_edges(self) -> Array:
        """(queries, mothers): no member is nearer. Codes are points, so the triangle inequality holds among them."""
        parts = []
        for name, multipliers in self._multipliers.items():
            centers = self._roots(name, multipliers @ self._codes.of_centroids[name].T)
            parts.append(np.maximum(centers / _SLACK - self._codes.radii[name] * (_SLACK * self._factors[name]), 0))
        return sum(parts[1:], parts[0])

    def _table(self, mother: int, queries: Array) -> tuple[Array, Array]:
        """A mother's rows (n,), and their bounds (queries, n)."""
        codes, slots = self._codes, self._codes.slots[mother]
        parts = [
            self._roots(name, each.take(queries, axis=0) @ codes.long[name][slots].T)
            for name, each in self._multipliers.items()
        ]
        rows, table = codes.rows[slots], sum(parts[1:], parts[0])
        if self._allowed is not None:
            table[:, ~self._allowed[rows]] = np.inf
        return rows, table

    def _roots(self, name: str, squares: Array) -> Array:
        np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        return np.multiply(squares, self._factors[name], out=squares)
