"""Measures every image against several parts of a query at once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cbir_core import Array, Bounds, FeatureInfo, Shortlist, Space, Term, blocks, cached_property, sample, smallest

_SIGLIP = "siglip-swatch"
_PART_WEIGHTS = {"swatch": 1, _SIGLIP: 3}
"""The extractors that parts are compared by, where a scheme has them."""
_BLOCK = 2048
_REFINED = 300
_HOPEFUL, _MANY = 1200, 8
"""The codes choose about _HOPEFUL rows to measure, once the catalog has _MANY times that number."""
_WHOLE_SHARE, _NEURAL_WHOLE_SHARE = 0.2, 0.04
"""The share of a distance that is the whole photo's. A room is often furnished in the colours of its fabrics."""
_SURROUND = 1.4
"""A scheme's distance that is this much longer than that of the parts' features is taken to be due to a surround."""
_COPY = 0.15
"""Pictures that are as near as this are copies of one."""
_NEURAL_SAME_THING = 0.4
"""Under SigLIP even other colourways are nearer to each other than a room is, so files farther apart are rivals."""
_UNRIVALED, _ENOUGH_RIVALS = 0.4, 12
"""Among few images, one stands clear by its colours alone. So a rival counts as no farther than a limit, which grows
from this distance where there is no rival to 1 where there are enough."""
_REFERENCES, _NEIGHBORS, _HUBNESS = 400, 0.12, 0.5
"""A hub is near to everything. Distances are divided by this power of an image's own from this share of a sample."""


class Scores(NamedTuple):
    """Each is (rows,), for all the rows of the catalog. A distance is infinite for one that was not measured."""

    distances: Array
    """From the nearest part, with its handicap."""
    parts: Array
    """Which part that is."""
    from_first: Array
    """From the first part alone."""


def part_weights(features: Mapping[str, FeatureInfo]) -> dict[str, float]:
    """Return the weights by which a scheme's features count for parts. They sum to 1, unless there are none."""
    weights = {
        name: _PART_WEIGHTS[each.extractor] for name, each in features.items() if each.extractor in _PART_WEIGHTS
    }
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


class Scorer:
    """Compares by the features for parts. One matrix product serves all the parts."""

    def __init__(self, shortlist: Shortlist, weights: Mapping[str, float]) -> None:
        self._shortlist, self._weights, data = shortlist, weights, shortlist.data
        neural = (weight for name, weight in weights.items() if data.features[name].extractor == _SIGLIP)
        # Handicaps make up for the weakness of histograms, and SigLIP does better without them.
        self._support = 1 - sum(neural)
        self.is_neural = self._support < 1
        self.has = np.logical_and.reduce([data.covered, *map(data.has, weights)])
        """A mask of the images that have these features."""
        self.rows = data.rows_of(np.flatnonzero(self.has & shortlist.eligible()))

    def scores(self, vectors: Mapping[str, Array], handicaps: Array) -> Scores:
        """Compare with n parts, given their (n, width) raw vectors by feature and the factors of their distances."""
        prepared = {name: feature.prepare(vectors[name]) for name, feature in self._space.features.items()}
        parts, handicaps = np.hstack([*prepared.values()]), (handicaps**self._support).astype(np.float32)
        count, hopeful = len(self.has) * self._space.tiles, self._hopeful(prepared, handicaps)
        scores = Scores(np.full(count, np.inf), np.zeros(count, int), np.full(count, np.inf))
        for rows in (hopeful[block] for block in blocks(len(hopeful), _BLOCK)):
            table = self._space.table(self._space.take(rows), parts) * handicaps
            scores.distances[rows], scores.parts[rows] = table.min(axis=1), table.argmin(axis=1)
            scores.from_first[rows] = table[:, 0]
        return scores

    def _hopeful(self, parts: Mapping[str, Array], handicaps: Array) -> Array:
        """Return the rows that are worth measuring. Among many, an index's estimates choose them."""
        shortlist, data, space = self._shortlist, self._shortlist.data, self._space
        count, bounds = _HOPEFUL + 2 * (shortlist.depth or len(self.rows)), data.offering(Bounds)
        terms = [Term(name, space.features[name], vectors, space.factors[name]) for name, vectors in parts.items()]
        if len(self.rows) < _MANY * count or not bounds or (estimates := bounds.estimates(terms)) is None:
            return self.rows
        least, first = np.zeros((2, len(self.has) * space.tiles), np.float32)
        for rows, table in estimates:
            first[rows], least[rows] = table[:, 0], np.multiply(table, handicaps).min(axis=1, initial=np.inf)
        chosen = [self.rows[smallest(each[self.rows], most)] for each, most in ((least, count), (first, count // 2))]
        others = np.intersect1d(np.append(shortlist.rows, data.rows_of(data.backlog.joining)), self.rows)
        return np.unique(np.concatenate([*chosen, others]))

    def nearest(self, distances: Array) -> Array:
        """Return the few hundred rows with the least of these distances, nearest first."""
        best = np.sort(self.rows[smallest(distances[self.rows], _REFINED)])
        return best[np.argsort(distances[best], kind="stable")]

    def least(self, distances: Array) -> float:
        """Return the least of these distances, with hubs held back."""
        best = self.nearest(distances)
        return float(np.min(distances[best] * self.hubness(best)))

    def refined(self, scores: Scores) -> Array:
        """Return the distances with hubs held back, and with a share of the whole. Far ones keep their order."""
        best = self.nearest(scores.distances)
        usual = self._shortlist.distances_to(best)
        whole = np.minimum(usual, _SURROUND * scores.from_first[best])
        share = _NEURAL_WHOLE_SHARE if self.is_neural else _WHOLE_SHARE
        near = (1 - share) * scores.distances[best] * self.hubness(best) + share * whole
        near = np.where(usual < _COPY, np.minimum(usual, near), near)  # so that an identical file stays at 0
        distances = scores.distances + (near.max() - scores.distances[best].max())
        distances[best] = near
        return distances

    def hubness(self, rows: Array) -> Array:
        """Return a factor for each row: above 1 if it is nearer to the rest of the catalog than images usually are."""
        if _NEIGHBORS * len(self._references) < 2:
            return np.ones(len(rows))
        return (self._usual_reach / self._reach(self._space.take(rows))).clip(0.5, 2) ** _HUBNESS

    def clearance(self, distances: Array) -> tuple[float, float]:
        """Return the first hit's distance, and that of the nearest hit that shows something else.

        A file that is nearer to the first hit than the query is, such as a copy, counts as showing the same.
        """
        best = self.nearest(distances)
        vectors, first = self._space.take(best), float(distances[best[0]])
        reach = np.clip(first, _COPY, _NEURAL_SAME_THING if self.is_neural else None)
        rivals = best[self._space.table(vectors[:1], vectors)[0] > reach]
        limit = _UNRIVALED + (1 - _UNRIVALED) * min(len(rivals) / _ENOUGH_RIVALS, 1) ** 2
        return first, float(distances[rivals[:1]].min(initial=limit))

    @cached_property
    def _space(self) -> Space:
        data = self._shortlist.data
        return Space({name: data.prepared(name) for name in self._weights}, self._weights, data.tiles)

    @cached_property
    def _references(self) -> Array:
        return self._space.take(sample(self._shortlist.data.rows_of(np.flatnonzero(self.has)), _REFERENCES))

    @cached_property
    def _usual_reach(self) -> float:
        return float(self._reach(sample(self._references, _REFERENCES // 4)).mean())

    def _reach(self, vectors: Array) -> Array:
        count = int(_NEIGHBORS * len(self._references))
        table = self._space.table(vectors, self._references)
        table[table < _COPY] = 1  # or a design would be held back for having several files
        return np.partition(table, count, axis=1)[:, :count].mean(axis=1)
