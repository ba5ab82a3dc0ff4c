"""The strategies that never miss a hit.

`exact` searches the likeliest mothers for a cutoff, and then compares only those other rows whose lower bounds are
within it. The bounds also cover features that the tree does not use, such as `pattern`.
"""

import numpy as np

from cbir_core import Batch, Found, Pairs, Query, Strategy, View
from cbir_plugins.strategies.nearest import Nearest, best_in, cutoffs

_FIRST_RECALL, _FIRST_MOTHERS = 0.9, 6
"""The first cutoff comes from the mothers that are likely to give this recall, or else from so many of the nearest."""
_FEW_VALUES, _VALUES_A_ROW = 800_000, 60
"""Using the bounds at all costs as much as comparing so many values. Each row costs as if it had a few more."""
_THINNEST = 200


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
        if few_are_allowed(query) or _is_little_work(query, view) or not view.bounds:
            return Exhaustive().search(query, view)
        best = Nearest(query, view, query.k)
        likely = view.bounds.likely_mothers(_FIRST_RECALL, query.least, query.allowed)
        first = view.nearest_mothers(_FIRST_MOTHERS) if likely is None else likely.mothers
        best.offer(*view.candidates(first))
        best.offer(*view.survivors(best.cutoff(), first))
        return best.found()

    def search_many(self, batch: Batch) -> Pairs:
        if not batch.bounds or few_are_allowed(batch.query):
            return Pairs()
        if (likely := batch.bounds.likely_mothers(_FIRST_RECALL, batch.query.k, batch.query.allowed)) is None:
            return Pairs()
        visits = likely.queries, likely.mothers
        pairs = best_in(batch, visits, batch.query.k, haste=0)
        others = batch.bounds.within(cutoffs(batch, pairs, batch.query.k), visits, batch.query.allowed)
        return Pairs() if others is None else pairs.joined(batch.compare(others.queries, others.rows))


def _is_little_work(query: Query, view: View) -> bool:
    """Say whether comparing every row takes less time than the bounds' fixed costs, or is needed anyway."""
    values = sum(vector.size for vector in query.vectors.values())
    return view.count * (values + _VALUES_A_ROW) < _FEW_VALUES or query.least >= view.count // 4
