"""Duaimi's two searches of the cluster tree.

`wide` visits the nearest mothers, and compares the rows with the lowest bounds first. That shows by how much distances
exceed their bounds, and it then compares only the rows that still have a fair chance. Both steps are calibrated, as
`indexes/bounds/effort.py` describes. A larger k or a filter widens the search by a rule of thumb. Where the calibration
does not hold, `wide` searches as `exact` does.
"""

from typing import Annotated

import numpy as np

from cbir_core import Array, Batch, Found, Itinerary, Node, Pairs, Query, QueryBounds, Range, Strategy, View
from cbir_plugins.indexes.tree.trials import NEIGHBORS, deepened, depth_of
from cbir_plugins.strategies.complete import Exact, few_are_allowed
from cbir_plugins.strategies.nearest import Nearest, best_in

_USUAL_RECALL = 0.95
_FEW_ROWS = 500
"""If a given number of mothers holds no more rows than this, they are searched without haste."""


class Wide(Strategy):
    """Ranks the images of the nearest few mother clusters: by default, enough to find 95% of the true hits."""

    name = "wide"
    clusters: Annotated[int | None, Range(1)] = None
    """Search so many mothers, instead of as many as `recall` calls for."""
    recall: Annotated[float, Range(0.5, 0.995)] = _USUAL_RECALL
    """The share of the true hits to find, on average."""

    def search(self, query: Query, view: View) -> Found:
        if not self._suits(query, view) or (mothers := self._mothers(query, view)) is None:
            return Exact().search(query, view)
        rows, bounds = view.candidates(mothers)
        while len(rows) < query.least and len(mothers) < len(view.mother_sizes):
            rows, bounds = view.candidates(mothers := view.nearest_mothers(len(mothers) + 1 + len(mothers) // 4))
        best = Nearest(query, view, _sought(query))
        best.offer(rows, bounds, view.bounds.haste(self.recall) if view.bounds and self._is_hasty(view) else 0)
        return best.found()

    def search_many(self, batch: Batch) -> Pairs:
        query, bounds = batch.query, batch.bounds
        if not (bounds and self._suits(query, batch.first)):
            return Exact().search_many(batch)
        if self.clusters:
            plan = _nearest_mothers(bounds, self.clusters)
        else:
            plan = bounds.likely_mothers(self.recall, query.k, query.allowed)
        if plan is None:
            return Pairs()
        haste = bounds.haste(self.recall) if self._is_hasty(batch.first) else 0
        pairs = best_in(batch, (plan.queries, plan.mothers), _sought(query), haste)
        return pairs if plan.familiar.all() else pairs.where(plan.familiar[pairs.queries])

    def _suits(self, query: Query, view: View) -> bool:
        """The clusters are those of the scheme's own weights, and under others they promise no recall."""
        return view.clustered and not few_are_allowed(query) and bool(self.clusters or not view.reweighted)

    def _mothers(self, query: Query, view: View) -> Array | None:
        """Return the mothers to search, or None if the query is too far from them all for any number to be trusted."""
        if self.clusters:
            return view.nearest_mothers(self.clusters)
        if view.bounds and (likely := view.bounds.likely_mothers(self.recall, query.least, query.allowed)):
            return likely.mothers if likely.familiar[0] else None
        # Without bounds, only the usual recall is calibrated. Halving the misses takes about twice the mothers.
        usual = deepened(view.suggested_mothers, depth_of(query.least, query.allowed))
        return view.nearest_mothers(round(usual * (1 - _USUAL_RECALL) / (1 - self.recall)) or 1)

    def _is_hasty(self, view: View) -> bool:
        """Say whether haste saves any time. A given number of mothers that are few, or all, are searched in full."""
        every = len(view.mother_sizes)
        return not self.clusters or (self.clusters < every and self.clusters * view.count > _FEW_ROWS * every)


def _sought(query: Query) -> int:
    """Haste is calibrated on NEIGHBORS hits, and would lose more of fewer."""
    return max(query.k, NEIGHBORS)


def _nearest_mothers(bounds: QueryBounds, count: int) -> Itinerary | None:
    """Return each query's visits to its `count` nearest mothers, nearest first."""
    if (table := bounds.to_mothers(ordering_only=True)) is None:
        return None
    mothers = table.argpartition(min(count, table.shape[1]) - 1)[:, :count]
    mothers = np.take_along_axis(mothers, np.take_along_axis(table, mothers, 1).argsort(), 1)
    return Itinerary(np.arange(len(table)).repeat(mothers.shape[1]), mothers.ravel(), np.ones(len(table), bool))


class Narrow(Strategy):
    """Descends the nearest mother's tree to the smallest node that still holds k images, and ranks those."""

    name = "narrow"
    threshold: Annotated[float, Range(0)] = 0.0
    """Also stop at a node whose centroid is this near to the query."""

    def search(self, query: Query, view: View) -> Found:
        if not view.clustered or few_are_allowed(query):
            return Exact().search(query, view)
        distances = view.mother_distances()
        found, wanted = [view.unclustered()], query.least
        for _ in range(len(distances)):
            mother = int(distances.argmin())
            path = self._descend(view, view.root(mother), distances[mother], wanted)
            rows = view.members(path.pop())
            while len(rows) < wanted and path:  # a filter may have thinned it
                rows = view.members(path.pop())
            found.append(rows)
            wanted -= len(rows)
            if wanted <= 0:
                break
            distances[mother] = np.inf
        rows = np.concatenate(found)
        return Found(rows, len(rows))

    def _descend(self, view: View, node: Node, distance: float, wanted: int) -> list[Node]:
        path = [node]
        if not wanted and not self.threshold:
            return path  # a pure range query has nothing to stop it, so it takes the whole mother
        while node.size > max(wanted, 1) and not distance < self.threshold:
            left, right = view.children(node)
            if max(left.size, right.size) < wanted:
                break
            to_left, to_right = view.child_distances(left, right).tolist()
            node, distance = (left, to_left) if to_left <= to_right else (right, to_right)
            if node.size < wanted:
                break
            path.append(node)
        return path
