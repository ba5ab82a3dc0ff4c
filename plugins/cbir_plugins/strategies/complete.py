"""The strategies that never miss a hit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cbir_core import Found, Query, Strategy
from cbir_plugins.strategies.shortlist import Shortlist

if TYPE_CHECKING:
    from cbir_core import View

_FIRST_MOTHERS = 6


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
        if not view.bounded or query.least >= view.mother_sizes.sum():
            return Exhaustive().search(query, view)
        best = Shortlist(query, view)
        nearest = view.nearest_mothers(_FIRST_MOTHERS + 2 * query.least // int(view.mother_sizes.mean()))
        best.offer(*view.candidates(nearest))
        best.offer(*view.survivors(best.cutoff(), nearest))
        return best.found()
