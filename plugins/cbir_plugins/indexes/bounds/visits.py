"""The members of the mothers that a batch of queries visits, with their bounds."""

import numpy as np

from cbir_core import Array, Candidates, Pairs
from cbir_plugins.indexes.bounds.gaps import Coded


class Visits(Candidates):
    """Holds one flat array of gaps, visit after visit. Those that are not to be handed out again are infinite."""

    def __init__(self, coded: Coded, queries: Array, mothers: Array, allowed: Array | None) -> None:
        runs = coded.runs
        order = mothers.astype(np.min_scalar_type(len(runs.sizes))).argsort(kind="stable")  # a radix sort
        self._coded, self._order, self._queries, mothers = coded, order, queries[order], mothers[order]
        self._sizes, is_first = runs.padded_sizes[mothers], np.append(True, mothers[1:] != mothers[:-1])
        self._starts = self._sizes.cumsum() - self._sizes
        self._shifts = (self._sizes * is_first).cumsum() - self._sizes - self._starts
        """From where a visit's gaps begin to where its rows do."""
        self._rows, self._gaps = runs.rows_of(mothers[is_first].tolist()), coded.to_members(self._queries, mothers)
        padding = self._sizes - runs.sizes[mothers]
        self._gaps[(self._starts + self._sizes - padding.cumsum()).repeat(padding) + np.arange(padding.sum())] = np.inf
        if allowed is not None:
            self._gaps[~allowed[self._rows][self._shifts.repeat(self._sizes) + np.arange(len(self._gaps))]] = np.inf

    def lowest(self, count: int) -> Pairs:
        places, visits = self._up_to(self._ceilings(count))
        gaps = Pairs(self._queries[visits], places, self._gaps[places])
        kept = gaps.distances <= gaps.kth(count, self._coded.count)[gaps.queries]
        return self._hand_out(places[kept], visits[kept])

    def within(self, cutoffs: Array) -> Pairs:
        return self._hand_out(*self._up_to(self._coded.limits(cutoffs)))

    def _ceilings(self, count: int) -> Array:
        """Return for each query a gap that its `count` lowest do not exceed, from a look at its first visit alone."""
        as_given = np.empty_like(self._order)
        as_given[self._order] = np.arange(len(as_given))
        firsts = as_given[np.unique(self._queries[as_given], return_index=True)[1]]
        starts, sizes = self._starts[firsts], self._sizes[firsts]
        width = min(max(int(sizes.mean()), 4 * count), len(self._gaps))
        begins = np.minimum(starts, len(self._gaps) - width)
        table = np.lib.stride_tricks.sliding_window_view(self._gaps, width)[begins]
        columns = np.arange(width, dtype=np.int32) - (starts - begins).astype(np.int32)[:, None]
        table[columns.view(np.uint32) >= sizes.astype(np.uint32)[:, None]] = np.inf  # these are of other visits
        table.view(np.int32).partition(last := min(count, width) - 1)
        return np.minimum(table[:, last], 1e38)

    def _up_to(self, limits: Array) -> tuple[Array, Array]:
        """Return the places and the visits of the gaps that are at most their query's limit."""
        places = (self._gaps <= limits[self._queries].repeat(self._sizes)).nonzero()[0]
        firsts = places.searchsorted(self._starts)
        return places, np.arange(len(firsts)).repeat(np.append(firsts[1:], len(places)) - firsts)

    def _hand_out(self, places: Array, visits: Array) -> Pairs:
        queries = self._queries[visits]
        bounds = (self._gaps[places] - self._coded.margins[queries]) * self._coded.unit
        self._gaps[places] = np.inf
        return Pairs(queries, self._rows[places + self._shifts[visits]], bounds)
