"""Bounds the distances of any number of queries: by the mothers' balls, then by short codes, then by long ones."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from cbir_core import Array, Itinerary, Pairs, QueryBounds, Term, blocks, cached_property, euclidean_table
from cbir_plugins.indexes.bounds.codes import NO_ROW, Codes
from cbir_plugins.indexes.bounds.effort import Effort, within_breadth
from cbir_plugins.indexes.bounds.gaps import Coded, changes
from cbir_plugins.indexes.bounds.visits import Visits
from cbir_plugins.indexes.tree.trials import depth_of

_FEW_MOTHERS = 256
"""Up to so many centroids are compared in full. Among more, their codes choose the nearest."""
_ROWS_A_HIT = 6
"""A query visits at least as many mothers as usually hold so many rows for each hit."""
_AT_ONCE = 1 << 19  # gaps that stay in the processor's cache
_QUERIES_AT_ONCE = 64
_TOGETHER = 6  # mothers whose short codes one call scans, for a single query
_FAR = 1e30  # beyond any mother, yet short of overflow
_MOST_PAIRS = 10_000_000


class Scan(QueryBounds):
    def __init__(self, codes: Codes, terms: Sequence[Term], count: int, is_complete: bool, effort: Effort) -> None:
        self._codes, self._terms, self._is_complete, self._effort = codes, terms, is_complete, effort
        self.long = Coded(codes.runs, [codes.levels(term.name)[0] for term in terms], terms, count)

    def to_mothers(self, ordering_only: bool) -> Array | None:
        if not self._is_complete:
            return None
        if self._has_few_centroids:
            return self._to_centroids()
        return self.long.squares() if ordering_only else self.long.to_centers() * self.long.unit

    def likely_mothers(self, recall: float, k: int, allowed: Array | None) -> Itinerary | None:
        if not self._is_complete:
            return None
        depth, parts = depth_of(k, allowed), []
        breadth, least = self._effort.breadth(recall, depth), 1 + int(_ROWS_A_HIT * depth / self._codes.runs.mean_size)
        reach = min((self._effort.reach / self.long.unit) ** 2, _FAR)
        for some in blocks(self.long.count, _QUERIES_AT_ONCE):
            squares = self.long.squares(some)
            if allowed is not None:
                squares[:, self._codes.ruled_out(allowed)] = _FAR
            queries, mothers = within_breadth(squares, breadth, least)
            parts.append(Itinerary(queries + some.start, mothers, squares[:, 0] <= reach))
        return parts[0] if len(parts) == 1 else Itinerary(*map(np.concatenate, zip(*parts, strict=True)))

    def haste(self, recall: float) -> float:
        return self._effort.haste(recall) if self._is_complete else 0

    def of_mothers(self, mothers: Array) -> tuple[Array, Array]:
        rows = self._codes.runs.rows_of(mothers.tolist())
        gaps = self.long.from_one(mothers.tolist())[real := rows != NO_ROW]
        gaps -= self.long.margins
        gaps *= self.long.unit
        return rows[real], gaps

    def of_visits(self, queries: Array, mothers: Array, allowed: Array | None) -> Visits:
        return Visits(self.long, queries, mothers, allowed)

    def within(self, cutoffs: Array, searched: tuple[Array, Array], allowed: Array | None) -> Pairs | None:
        coarse = self._short or self.long
        limits = coarse.limits(cutoffs)
        reachable = coarse.to_balls() <= limits[:, None]
        reachable[searched] = False
        if self._short and len(cutoffs) == 1:
            _rule_out_for_one(self._short, reachable[0], limits)
        elif self._short:
            _rule_out(self._short, reachable, limits)
        mothers, queries = np.nonzero(reachable.T)
        found, count = [Pairs()], 0
        for some in _parts(self._codes.runs.padded_sizes[mothers]):
            found.append(self._members_within(queries[some], mothers[some], cutoffs))
            if (count := count + len(found[-1].rows)) > _MOST_PAIRS and len(cutoffs) > 1:
                return None
        pairs = Pairs(*map(np.concatenate, zip(*found, strict=True)))
        return pairs if allowed is None else pairs.where(allowed[pairs.rows])

    def _members_within(self, queries: Array, mothers: Array, cutoffs: Array) -> Pairs:
        if len(cutoffs) > 1:
            return Visits(self.long, queries, mothers, None).within(cutoffs)
        rows, bounds = self.of_mothers(mothers)
        near = (bounds <= cutoffs).nonzero()[0]
        return Pairs(np.zeros_like(near), rows[near], bounds[near])

    @cached_property
    def _short(self) -> Coded | None:
        """The short codes of the features that have them. Leaving the others out only lowers the bounds."""
        terms = [term for term in self._terms if len(self._codes.levels(term.name)) > 1]
        levels = [self._codes.levels(term.name)[1] for term in terms]
        return Coded(self._codes.runs, levels, terms, self.long.count) if terms else None

    @cached_property
    def _has_few_centroids(self) -> bool:
        tree = self._codes.tree
        return len(tree.sizes) <= _FEW_MOTHERS and all(term.name in tree.space.columns for term in self._terms)

    def _to_centroids(self) -> Array:
        tree, tables = self._codes.tree, []
        for name, _, vector, factor in self._terms:
            table = euclidean_table(np.atleast_2d(vector), tree.centroids[:, tree.space.columns[name]]) * factor
            tables.append(table if len(table) == self.long.count else table.min(axis=0, keepdims=True))
        return sum(tables[1:], tables[0])


def _rule_out(coded: Coded, reachable: Array, limits: Array) -> None:
    """Clear in the (q, m) mask each visit that has no member within its query's limit."""
    mothers, queries = np.nonzero(reachable.T)
    sizes = coded.runs.padded_sizes[mothers]
    for some in _parts(sizes):
        visits = queries[some], mothers[some]
        reachable[visits] = _least(coded.to_members(*visits), sizes[some]) <= limits[visits[0]]


def _rule_out_for_one(coded: Coded, reachable: Array, limit: Array) -> None:
    """Do the same in one query's (m,) mask. Neighbouring mothers go together, as a call costs more than one's rows."""
    for some in blocks(len(reachable), _TOGETHER * (1 + int(_AT_ONCE / _TOGETHER / coded.runs.mean_size))):
        mask, firsts = reachable[some], np.arange(0, some.stop - some.start, _TOGETHER)
        if (wanted := np.logical_or.reduceat(mask, firsts)).any():
            met = wanted.repeat(_TOGETHER)[: len(mask)]
            gaps = coded.from_one((some.start + firsts[wanted]).tolist(), _TOGETHER)
            mask[met] &= _least(gaps, coded.runs.padded_sizes[some][met]) <= limit


def _least(gaps: Array, sizes: Array) -> Array:
    """Return the least of each run of gaps. They order as their bits do, and integers need no test for NaN."""
    return np.minimum.reduceat(gaps.view(np.int32), sizes.cumsum() - sizes).view(np.float32)


def _parts(sizes: Array) -> Iterator[slice]:
    """Cut a list of visits, given how many rows each meets, into runs that are worked on at once."""
    firsts = changes(sizes.cumsum() // _AT_ONCE) if len(sizes) else []
    return itertools.starmap(slice, itertools.pairwise([*firsts, len(sizes)]))
