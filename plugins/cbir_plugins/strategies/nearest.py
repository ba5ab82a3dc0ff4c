"""Finds the best rows among candidates while comparing only those whose lower bound leaves them a chance."""

import numpy as np

from cbir_core import Array, Found, Query, View

_FIRST_ROUND = 24  # beyond k
SLACK = 1.00001
_FLOAT32_LIMIT = 3e38


class Nearest:
    def __init__(self, query: Query, view: View) -> None:
        self._k, self._view = query.k, view
        self._within = query.within if query.within < _FLOAT32_LIMIT else np.inf
        self._rows: Array = np.empty(0, int)
        self._distances: Array = np.empty(0)
        self._compare(view.unclustered())

    def offer(self, rows: Array, bounds: Array, hasty: bool = False) -> None:
        """Compare the most promising rows first, in growing rounds: each tightens the cutoff for the rest.

        `hasty` assumes that no bound is much tighter than the tightest seen so far, and so may miss a hit.
        """
        step, cutoff = self._k + _FIRST_ROUND, self.cutoff()
        while True:
            if cutoff < np.inf:
                alive = (bounds <= cutoff).nonzero()[0]
                rows, bounds = rows[alive], bounds[alive]
            if len(rows) <= 2 * step or not self._view.bounded:
                return self._compare(rows)
            promising = bounds.argpartition(step)[:step]
            self._compare(rows[promising])
            cutoff = self.cutoff()
            if hasty:
                cutoff *= float((bounds[promising] / (self._distances[-step:] + 1e-30)).max(initial=0)) ** 0.5
            bounds[promising] = np.nan  # which fails every test against the cutoff
            step *= 8

    def cutoff(self) -> float:
        """No row farther than this can be a hit. It has some slack, as bounds and distances round apart."""
        if len(self._rows) < self._k:
            return self._within * SLACK
        distances = self._distances.copy()
        distances.partition(self._k - 1)
        return min(self._within, float(distances[self._k - 1])) * SLACK

    def found(self) -> Found:
        return Found(self._rows, len(self._rows), self._distances)

    def _compare(self, rows: Array) -> None:
        if len(rows) and len(self._rows):
            self._distances = np.concatenate([self._distances, self._view.distances(rows)])
            self._rows = np.concatenate([self._rows, rows])
        elif len(rows):
            self._rows, self._distances = rows, self._view.distances(rows)
