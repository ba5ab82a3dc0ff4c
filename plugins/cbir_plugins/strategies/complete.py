"""The strategies that never miss a hit."""

import numpy as np

from cbir_core import Found, Query, Strategy, View
from cbir_plugins.strategies.nearest import Nearest

_FIRST_MOTHERS = 6
_FIRST_ROWS = 400
_THINNEST = 200


def few_are_allowed(query: Query) -> bool:
    """Whether a filter leaves so little that comparing it all is quicker than finding it in an index."""
    return query.allowed is not None and np.count_nonzero(query.allowed) * _THINNEST < len(query.allowed)


class Exhaustive(Strategy):
    """Compares the query with every image."""

    name = "exhaustive"

    def search(self, query: Query, view: View) -> Found:
        rows = view.rows()
        return Found(rows, len(rows))


class Exact(Strategy):
    """The hits of `exhaustive`, skipping the images that lower bounds rule out."""

    name = "exact"

    def search(self, query: Query, view: View) -> Found:
        if not view.bounded or (view.clustered and query.least >= view.mother_sizes.sum()) or few_are_allowed(query):
            return Exhaustive().search(query, view)
        best = Nearest(query, view)
        if view.clustered:
            nearest = view.nearest_mothers(_FIRST_MOTHERS + 2 * query.least // int(view.mother_sizes.mean()))
            best.offer(*view.candidates(nearest))
            best.offer(*view.survivors(best.cutoff(), nearest))
        else:
            first, bounds = view.promising(_FIRST_ROWS + 2 * query.least)
            best.offer(first, bounds)
            rows, bounds = view.survivors(best.cutoff())
            others = ~np.isin(rows, first)
            best.offer(rows[others], bounds[others])
        return best.found()
