"""Finds the best rows among candidates while comparing only those whose lower bound leaves them a chance."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cbir_core import Array, Found, Query

if TYPE_CHECKING:
    from cbir_core import View

_FIRST_ROUND = 24  # beyond k


class Shortlist:
    def __init__(self, query: Query, view: View) -> None:
        self._k, self._view = query.k, view
        self._rows: list[Array] = []
        self._distances: list[Array] = []
        self.compared = 0
        self.cutoff = query.within
        """No row farther than this can be a hit."""
        self._compare(view.unclustered())

    def offer(self, rows: Array, bounds: Array, hasty: bool = False) -> None:
        """Compare the most promising rows first, in growing rounds: each tightens the cutoff for the rest.

        `hasty` assumes that no bound is much tighter than the tightest seen so far, and so may miss a hit.
        """
        step, tightness = self._k + _FIRST_ROUND, 1.0
        while True:
            if self.cutoff < np.inf:
                alive = (bounds <= self.cutoff * tightness).nonzero()[0]
                rows, bounds = rows[alive], bounds[alive]
            if len(rows) <= 2 * step or not self._view.bounded:
                return self._compare(rows)
            promising = bounds.argpartition(step)[:step]
            self._compare(rows[promising])
            if hasty:
                tightness = float((bounds[promising] / (self._distances[-1] + 1e-30)).max()) ** 0.5
            bounds[promising] = np.nan  # which fails every test against the cutoff
            step *= 8

    def found(self) -> Found:
        if not self.compared:
            return Found(np.empty(0, int), 0, np.empty(0))
        return Found(np.concatenate(self._rows), self.compared, np.concatenate(self._distances))

    def _compare(self, rows: Array) -> None:
        if not len(rows):
            return
        self._rows.append(rows)
        self._distances.append(self._view.distances(rows))
        self.compared += len(rows)
        if self.compared >= self._k:
            distances = np.concatenate(self._distances)
            distances.partition(self._k - 1)
            # A little slack, because bounds and distances are rounded apart.
            self.cutoff = min(self.cutoff, float(distances[self._k - 1]) * 1.00001)
