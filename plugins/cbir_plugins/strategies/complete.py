"""The strategies that never miss a hit."""

import numpy as np

from cbir_core import Batch, Found, Pairs, Query, Strategy, View
from cbir_plugins.strategies.nearest import Nearest, best_in, fits, kth_distances, nearest_mothers

_FIRST_MOTHERS = 6
_FIRST_ROWS = 400
_THINNEST = 200
_MOTHERS_A_QUERY = 40
"""A batch passes over all the mothers, which costs as much as one query for every so many of them."""


def few_are_allowed(query: Query) -> bool:
    """Whether a filter leaves so little that comparing it all is quicker than finding it in an index."""
    return query.allowed is not None and int(np.count_nonzero(query.allowed)) * _THINNEST < len(query.allowed)


class Exhaustive(Strategy):
    """Compares the query with every image."""

    name = "exhaustive"
    complete = True

    def search(self, query: Query, view: View) -> Found:
        rows = view.rows()
        return Found(rows, len(rows))


class Exact(Strategy):
    """The hits of `exhaustive`, skipping the images that lower bounds rule out."""

    name = "exact"
    complete = True

    def search(self, query: Query, view: View) -> Found:
        if not view.bounded or (view.clustered and query.least >= view.mother_sizes.sum()) or few_are_allowed(query):
            return Exhaustive().search(query, view)
        best = Nearest(query, view)
        if view.clustered:
            nearest = view.nearest_mothers(_first_mothers(query, view))
            best.offer(*view.candidates(nearest))
            best.offer(*view.survivors(best.cutoff(), nearest))
        else:
            first, bounds = view.promising(_FIRST_ROWS + 2 * query.least)
            best.offer(first, bounds)
            rows, bounds = view.survivors(best.cutoff())
            others = ~np.isin(rows, first)
            best.offer(rows[others], bounds[others])
        return best.found()

    def search_many(self, batch: Batch) -> Pairs:
        if not batch.bounds or few_are_allowed(batch.query):
            return Pairs()
        count = _first_mothers(batch.query, batch.first)
        if len(batch) * _MOTHERS_A_QUERY < len(batch.first.mother_sizes) or not fits(batch, count):
            return Pairs()
        mothers = nearest_mothers(batch, count)
        pairs, reach = best_in(batch, mothers, hasty=False)
        others = batch.bounds.within(kth_distances(pairs, reach, batch.query.k), mothers)
        return pairs.joined(batch.compare(*others)) if others else Pairs()


def _first_mothers(query: Query, view: View) -> int:
    return _FIRST_MOTHERS + 2 * query.least // int(view.mother_sizes.mean())
