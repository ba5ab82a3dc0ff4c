"""Duaimi's two searches of the cluster tree."""

from typing import Annotated

import numpy as np

from cbir_core import Batch, Found, Node, Pairs, Query, Range, Strategy, View
from cbir_plugins.strategies.complete import Exact, few_are_allowed
from cbir_plugins.strategies.nearest import Nearest, best_in, fits, nearest_mothers

_FEW_ROWS = 500


class Wide(Strategy):
    """Ranks the images of the nearest few mother clusters: by default, enough for recall@10 ≥ 0.95."""

    name = "wide"
    clusters: Annotated[int | None, Range(1)] = None

    def search(self, query: Query, view: View) -> Found:
        if not view.clustered or few_are_allowed(query):
            return Exact().search(query, view)
        count, every = self.clusters or view.suggested_mothers, len(view.mother_sizes)
        rows, bounds = view.candidates(view.nearest_mothers(count))
        while len(rows) < query.least and count < every:
            count += 1 + count // 4
            rows, bounds = view.candidates(view.nearest_mothers(count))
        best = Nearest(query, view)
        best.offer(rows, bounds, _is_hasty(count, view))
        return best.found()

    def search_many(self, batch: Batch) -> Pairs:
        if not batch.bounds or few_are_allowed(batch.query):
            return Pairs()
        count = self.clusters or batch.first.suggested_mothers
        hasty = _is_hasty(count, batch.first)
        return best_in(batch, nearest_mothers(batch, count), hasty)[0] if fits(batch, count) else Pairs()


def _is_hasty(mothers: int, view: View) -> bool:
    """Say whether so many mothers are only some, and hold rows enough for haste to save time."""
    every = len(view.mother_sizes)
    return mothers < every and mothers * int(view.mother_sizes.sum()) > _FEW_ROWS * every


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
