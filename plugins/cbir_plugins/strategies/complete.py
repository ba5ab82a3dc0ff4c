"""The strategies that never miss a hit."""

import numpy as np

from cbir_core import Found, Query, Strategy, View
from cbir_plugins.strategies.shortlist import Shortlist

_FIRST_MOTHERS = 6


class Exhaustive(Strategy):
    """Compares the query with every image."""

    name = "exhaustive"

    def search(self, query: Query, view: View) -> Found:
        rows = view.rows()
        return Found(rows, len(rows))


class Exact(Strategy):
    """The hits of `exhaustive`, skipping the clusters and images that lower bounds rule out."""

    name = "exact"

    def search(self, query: Query, view: View) -> Found:
        if not view.bounded or query.least >= view.mother_sizes.sum():
            return Exhaustive().search(query, view)
        best = Shortlist(query, view)
        nearest = view.mother_distances().argsort()[:_FIRST_MOTHERS]
        best.offer(*view.candidates(nearest))
        possible = view.mother_bounds() <= best.cutoff
        possible[nearest] = False
        best.offer(*view.candidates(np.flatnonzero(possible)))
        return best.found()
