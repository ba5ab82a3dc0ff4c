"""Bounds many queries' distances at once: one matrix product for each mother, with all the queries that visit it."""

from collections.abc import Callable, Sequence

import numpy as np

from cbir_core import NO_ROWS, Array, BatchBounds, Term, squared_norms
from cbir_plugins.indexes.bounds.codes import CELL, CodedTerm, Codes
from cbir_plugins.indexes.bounds.projection import Multipliers

_MOST_PAIRS = 10_000_000
_ROUNDING = 1e-4  # of the squared norms, in a distance that comes from a matrix product
_UNDERFLOW = 1e-34


class BatchScan(BatchBounds):
    def __init__(self, codes: Codes, terms: Sequence[Term], coded: list[CodedTerm], allowed: Array | None) -> None:
        self._codes, self._terms, self._coded, self._allowed = codes, terms, coded, allowed

    def to_centroids(self) -> Array:
        products = [term.long.matrix @ self._codes.of_centroids[term.name].T for term in self._coded]
        return products[0] if len(products) == 1 else _total([term.long for term in self._coded], products)

    def of_mothers(self, mothers: Array) -> tuple[Array, Callable[[Array], Array]]:
        # A visit is one query at one mother. Its bounds are worked out in the mothers' order, a whole number of
        # cells each, and then gathered query by query. The last cell stays infinite, and pads the shorter queries.
        lengths = -(-self._codes.tree.sizes[mothers] // CELL)
        order = mothers.ravel().argsort(kind="stable")
        firsts = np.empty(mothers.size, np.int64)
        firsts[order] = np.cumsum(lengths.ravel()[order]) - lengths.ravel()[order]
        table = self._visits(mothers.ravel()[order], order // mothers.shape[1], int(lengths.sum()))

        widths = lengths.sum(axis=1)
        lengths = np.c_[lengths, widths.max() - widths].ravel()
        starts = np.cumsum(lengths) - lengths
        firsts = np.c_[firsts.reshape(mothers.shape), np.full(len(mothers), len(table))].ravel()
        cells = (firsts - starts).repeat(lengths)
        cells += np.arange(len(cells))
        bounds = table.take(cells, axis=0, mode="clip").reshape(len(mothers), -1)
        shifts = np.c_[self._codes.starts[mothers], np.zeros(len(mothers), int)].ravel() - starts * CELL

        def rows_at(places: Array) -> Array:
            return self._codes.rows[places + shifts[starts.searchsorted(places // CELL, "right") - 1]]

        return bounds, rows_at

    def within(self, cutoffs: Array, searched: Array) -> tuple[Array, Array] | None:
        reachable = self._to_balls() <= cutoffs[:, None]
        np.put_along_axis(reachable, searched, False, axis=1)
        queries, rows, count = [NO_ROWS], [NO_ROWS], 0
        shorts, longs = [term.short for term in self._coded], [term.long for term in self._coded]
        for mother, visitors in enumerate(map(np.flatnonzero, np.ascontiguousarray(reachable.T))):
            cells, slots = self._codes.cells[mother], self._codes.slots[mother]
            if len(visitors):
                codes = [term.codes.short[cells].reshape(-1, term.codes.short.shape[1]) for term in self._coded]
                visitors = visitors[_least(shorts, codes, visitors) <= cutoffs[visitors]]
            if len(visitors):
                products = _products(longs, [term.codes.long[slots] for term in self._coded], visitors)
                members, limits = self._codes.rows[slots], cutoffs[visitors, None]
                near = _total(longs, products) <= limits
                if self._allowed is not None:
                    near &= self._allowed[members]
                if np.count_nonzero(near) > len(members) * (2 + len(visitors) / 25):
                    near &= self._by_vectors(members, visitors) <= limits
                who, which = np.divmod(np.flatnonzero(near), len(members))
                queries.append(visitors[who])
                rows.append(members[which])
                if (count := count + len(who)) > _MOST_PAIRS:
                    return None
        return np.concatenate(queries), np.concatenate(rows)

    def _visits(self, mothers: Array, queries: Array, cells: int) -> Array:
        """(cells + 1, CELL): the bounds of these visits, which are sorted by mother."""
        numbers, firsts, counts = np.unique(mothers, return_index=True, return_counts=True)
        slots = [self._codes.slots[mother] for mother in numbers.tolist()]
        sizes = self._codes.tree.sizes[numbers]
        widths = -(-sizes // CELL) * CELL
        stops = np.cumsum(counts * widths)
        layout = np.c_[firsts, firsts + counts, stops - counts * widths, stops, widths, sizes].tolist()
        tables = [np.full((cells + 1) * CELL, np.inf, np.float32) for _ in self._coded]
        for term, table in zip(self._coded, tables, strict=True):
            multipliers = term.long.matrix.take(queries, axis=0)
            for codes, (first, last, start, stop, width, size) in zip(term.codes.long.runs(slots), layout, strict=True):
                into = table[start:stop].reshape(-1, width)[:, :size]
                np.matmul(multipliers[first:last], codes.astype(np.float32).T, out=into)
        total = _total([term.long for term in self._coded], tables)
        if self._allowed is not None:
            for rows, (_, _, start, stop, width, size) in zip(self._codes.rows.runs(slots), layout, strict=True):
                total[start:stop].reshape(-1, width)[:, :size][:, ~self._allowed[rows]] = np.inf
        return total.reshape(-1, CELL)

    def _to_balls(self) -> Array:
        """(queries, mothers): no member is nearer."""
        parts = []
        for term in self._coded:
            centers, radii = self._codes.balls_of_mothers[term.name]
            parts.append(np.maximum(term.short.bounds(term.short.matrix @ centers.T) - radii * term.factor, 0))
        return sum(parts[1:], parts[0])

    def _by_vectors(self, rows: Array, queries: Array) -> Array:
        """(queries, rows). Where codes rule out little, one product with the whole vectors is cheaper than pairs."""
        parts = []
        for term in self._terms:
            theirs = term.feature.take(rows, 1)
            theirs, ours = theirs - theirs[0], term.vector[queries] - theirs[0]
            squares = (-2 * ours) @ theirs.T
            squares += squared_norms(ours)[:, None] * (1 - _ROUNDING)
            squares += squared_norms(theirs) * (1 - _ROUNDING) - _UNDERFLOW
            parts.append(np.sqrt(np.fmax(squares, 0, out=squares), out=squares) * term.factor)
        return sum(parts[1:], parts[0])


def _products(coded: list[Multipliers], codes: list[Array], queries: Array) -> list[Array]:
    pairs = zip(coded, codes, strict=True)
    return [query.matrix.take(queries, axis=0) @ each.astype(np.float32).T for query, each in pairs]


def _total(coded: list[Multipliers], products: list[Array]) -> Array:
    total = coded[0].bounds(products[0])
    for query, each in zip(coded[1:], products[1:], strict=True):
        total += query.bounds(each)
    return total


def _least(coded: list[Multipliers], codes: list[Array], queries: Array) -> Array:
    """Each query's lowest bound among these codes. With one feature, only that one's root is needed."""
    products = _products(coded, codes, queries)
    return coded[0].bounds(products[0].min(axis=1)) if len(coded) == 1 else _total(coded, products).min(axis=1)
