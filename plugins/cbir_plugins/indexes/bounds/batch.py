"""Bounds many queries' distances at once: one matrix product for each mother, with all the queries that visit it."""

from collections.abc import Callable, Sequence

import numpy as np

from cbir_core import NO_ROWS, Array, BatchBounds, Term, blocks, euclidean_table, squared_norms
from cbir_plugins.indexes.bounds.codes import CELL, FEW_MOTHERS, CodedTerm, Codes
from cbir_plugins.indexes.bounds.projection import Multipliers

_SLAB = 768
"""Rows of neighbouring mothers that go together. Fewer and longer calls leave the interpreter to other threads."""
_MOST_PAIRS = 10_000_000
_ROUNDING = 1e-4  # of the squared norms, in a distance that comes from a matrix product
_UNDERFLOW = 1e-34


class BatchScan(BatchBounds):
    def __init__(self, codes: Codes, terms: Sequence[Term], coded: list[CodedTerm], allowed: Array | None) -> None:
        self._codes, self._terms, self._coded, self._allowed = codes, terms, coded, allowed

    def to_centroids(self) -> Array:
        tree = self._codes.tree
        if len(tree.sizes) <= FEW_MOTHERS:
            centroids = [tree.centroids[:, tree.space.columns[term.name]] for term in self._terms]
            tables = zip(self._terms, centroids, strict=True)
            return np.sum([euclidean_table(term.vector, theirs) * term.factor for term, theirs in tables], axis=0)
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
        codes, reachable = self._codes, self._to_balls() <= cutoffs[:, None]
        np.put_along_axis(reachable, searched, False, axis=1)
        firsts = np.flatnonzero(np.diff(np.cumsum(codes.tree.sizes) // _SLAB, prepend=-1))
        visits = np.logical_or.reduceat(np.ascontiguousarray(reachable.T), firsts)
        found, count = [(NO_ROWS, NO_ROWS)], 0
        for slab, visiting in zip(map(slice, firsts, [*firsts[1:], None]), visits, strict=True):
            found.append(self._in_slab(slab, np.flatnonzero(visiting), cutoffs))
            if (count := count + len(found[-1][0])) > _MOST_PAIRS:
                return None
        queries, rows = map(np.concatenate, zip(*found, strict=True))
        kept = reachable[queries, codes.tree.numbers.searchsorted(codes.tree.mother_of(rows))]
        kept = kept if self._allowed is None else kept & self._allowed[rows]
        return queries[kept], rows[kept]

    def _in_slab(self, mothers: slice, visitors: Array, cutoffs: Array) -> tuple[Array, Array]:
        """Queries and rows that may be within reach."""
        if not len(visitors):
            return NO_ROWS, NO_ROWS
        cells, slots = self._codes.cells[mothers], self._codes.slots[mothers]
        shorts, longs = [term.short for term in self._coded], [term.long for term in self._coded]
        products = _products(shorts, [term.codes.short.runs(cells) for term in self._coded], visitors)
        visitors = visitors[_least(shorts, products) <= cutoffs[visitors]]
        rows, limits = np.concatenate(self._codes.rows.runs(slots)), cutoffs[visitors]
        products = _products(longs, [term.codes.long.runs(slots) for term in self._coded], visitors)
        places = np.flatnonzero(near := _are_within(longs, products, limits))
        if len(places) > len(rows) * (2 + len(visitors) / 25):
            places = np.flatnonzero(near & (limits >= self._by_vectors(rows, visitors).T))
        which, who = np.divmod(places, len(visitors) or 1)
        return visitors[who], rows[which]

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
            for block in blocks(len(slots), 8):
                codes, at = np.concatenate(term.codes.long.runs(slots[block]), dtype=np.float32).T, 0
                for first, last, start, stop, width, size in layout[block]:
                    into = table[start:stop].reshape(-1, width)[:, :size]
                    np.matmul(multipliers[first:last], codes[:, at : (at := at + size)], out=into)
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


def _products(coded: list[Multipliers], codes: list[list[Array]], queries: Array) -> list[Array]:
    """For each feature (codes, queries), from its runs of codes."""
    return [
        np.concatenate(runs, axis=None, dtype=np.float32).reshape(-1, each.matrix.shape[1]) @ each.matrix[queries].T
        for each, runs in zip(coded, codes, strict=True)
    ]


def _total(coded: list[Multipliers], products: list[Array]) -> Array:
    total = coded[0].bounds(products[0])
    for query, each in zip(coded[1:], products[1:], strict=True):
        total += query.bounds(each)
    return total


def _are_within(coded: list[Multipliers], products: list[Array], limits: Array) -> Array:
    if len(coded) == 1:
        return products[0] <= np.square(limits + coded[0].margin)
    return _total(coded, products) <= limits


def _least(coded: list[Multipliers], products: list[Array]) -> Array:
    """Each query's lowest bound. With one feature, only that one's root is needed."""
    return coded[0].bounds(products[0].min(axis=0)) if len(coded) == 1 else _total(coded, products).min(axis=0)
