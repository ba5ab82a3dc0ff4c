"""Runs a strategy for each description of the query, and merges their rows into a shortlist of images."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import PluginError
from cbir_core.index.dataset import SchemeData
from cbir_core.index.yardstick import Rescaled, Yardstick
from cbir_core.plugin.registry import blame
from cbir_core.plugin.shortlist import Description, Shortlist
from cbir_core.plugin.strategy import Batch, Strategy
from cbir_core.plugin.view import Query, View

_SPARE_CANDIDATES = 30
_SMALLEST_BATCH, _DEEPEST_BATCH = 6, 400


class Searcher:
    """Valid for one snapshot."""

    def __init__(
        self,
        data: SchemeData,
        strategy: str | None,
        weights: Mapping[str, float],
        likes: Sequence[Description],
        allowed: Array | None,
    ) -> None:
        self._data, self._weights, self._likes, self._allowed = data, dict(weights), likes, allowed
        self._strategy = Strategy.installed(data.registry, strategy or data.scheme.strategy)
        self.compared = 0

    def shortlist(self, descriptions: Sequence[Description], count: int, at_least: bool, within: float) -> Shortlist:
        """Up to `count` images, each at its distance from the nearest description."""
        wanted = min(count, self._data.count) * self._data.tiles
        queries = [self._query(each, wanted, wanted * at_least, within) for each in descriptions]
        rows, distances = self._best_rows(queries[0])
        for query in queries[1:]:
            # Only what is nearer than the last so far can change the list.
            reach = float(distances[-1]) if len(rows) == count else within
            more, theirs = self._best_rows(query._replace(within=reach, least=query.least * (len(rows) < count)))
            rows, distances = self._each_image_once(np.append(rows, more), np.append(distances, theirs), count)
        return Shortlist(self._data, queries, rows, distances, self._aside)

    def rescored(
        self, yardstick: Yardstick, descriptions: Sequence[Description], count: int, within: float
    ) -> Shortlist:
        """`shortlist` under another catalog's statistics. Our own choose the candidates.

        The two orders differ, so it takes more until none of those that it keeps comes from their farther half.
        """
        data = self._data if yardstick.fit and yardstick.fit == self._data.fit_id else Rescaled(self._data, yardstick)
        other = Searcher(data, self._strategy.spec, self._weights, self._likes, self._allowed)
        queries = [other._query(each, count, count, within) for each in descriptions]
        depth = 2 * (count if within == math.inf else min(count, _SPARE_CANDIDATES)) + _SPARE_CANDIDATES
        while True:
            images = self.shortlist(descriptions, depth, True, math.inf).images
            rows = data.rows_of(images)
            distances = np.min([View(data, query).distances(rows) for query in queries], axis=0)
            rows, distances = self._each_image_once(rows[distances <= within], distances[distances <= within], count)
            if len(images) < depth or not np.isin(rows // data.tiles, images[depth // 2 :]).any():
                return Shortlist(data, queries, rows, distances, self._aside)
            depth *= 3

    def many(self, descriptions: Description, k: int) -> tuple[Array, Array, Array]:
        """For q descriptions, a matrix a feature: rows and distances (q, k), and how many each was compared with (q,).

        Where the strategy has not answered a query, that count is 0.
        """
        count, data = len(next(iter(descriptions.values()))), self._data
        nothing = np.zeros((count, 0), int), np.zeros((count, 0)), np.zeros(count, int)
        if (
            count < _SMALLEST_BATCH
            or k > min(_DEEPEST_BATCH, data.count)
            or data.tiles > 1
            or not data.can_answer(self._weights)
        ):
            return nothing
        vectors = {name: data.prepared(name).prepare(descriptions[name]) for name in self._weights}
        batch = Batch(data, Query(vectors, self._weights, k, k, math.inf, self._allowed))
        with blame(self._strategy.name):
            queries, rows, distances = self._strategy.search_many(batch)
        counts = np.bincount(queries, minlength=len(batch))
        if not len(rows) or not math.isfinite(distances.sum()):
            return nothing
        # Floats that are not negative sort as their bits do, and one sort of integers is far quicker than a lexsort.
        keys = queries.astype(np.int64) << 32 | distances.astype(np.float32).view(np.uint32)
        firsts = np.minimum(np.cumsum(counts) - counts, len(keys) - 1)
        near = np.flatnonzero(keys <= np.sort(keys)[np.minimum(firsts + k - 1, len(keys) - 1)][queries])
        near = near[np.lexsort((rows[near], keys[near]))]
        places = np.searchsorted(queries[near], np.arange(len(batch)))[:, None] + np.arange(k)
        best = near[np.minimum(places, len(near) - 1)]
        return rows[best], distances[best], counts * (counts >= k)

    def adopt(self, description: Description, rows: Array, distances: Array, compared: int) -> Shortlist:
        """One query's part of what `many` gave."""
        self.compared += compared
        query = self._query(description, len(rows), len(rows), math.inf)
        return Shortlist(self._data, [query], rows, distances, self._aside)

    def _aside(self, description: Description, count: int) -> Array:
        weights = dict.fromkeys(description, 1 / len(description))
        searcher = Searcher(self._data, self._strategy.spec, weights, (), self._allowed)
        return searcher.shortlist([description], count, True, math.inf).images

    def nearest(self, descriptions: Sequence[Description]) -> list[float]:
        if not self._data.can_answer(self._weights):
            return [math.inf] * len(descriptions)
        found: dict[int, float] = {}
        if not self._likes and {each[name].ndim for each in descriptions for name in self._weights} == {1}:
            vectors = {name: np.array([each[name] for each in descriptions]) for name in self._weights}
            _, distances, compared = self.many(vectors, 1)
            found = {at: float(distances[at, 0]) for at in np.flatnonzero(compared).tolist()}
        for at in set(range(len(descriptions))) - found.keys():
            distances = self._best_rows(self._query(descriptions[at], 1, 1, math.inf))[1]
            found[at] = float(distances.min(initial=math.inf))
        return [found[at] for at in range(len(descriptions))]

    def _query(self, description: Description, k: int, least: int, within: float) -> Query:
        vectors = {name: self._centered(name, description[name]) for name in self._weights}
        return Query(vectors, self._weights, k, least, within, self._allowed)

    def _centered(self, name: str, raw: Array) -> Array:
        """The metric's centre of a raw vector and the liked ones. For a matrix, one for each of its alternatives."""
        prepared = self._data.prepared(name)
        centers = prepared.prepare(raw[None] if raw.ndim == 1 else raw)
        if self._likes:
            others = prepared.prepare(np.vstack([like[name] for like in self._likes]))
            shares = np.full(1 + len(others), 1 / (1 + len(others)), np.float32)
            with blame(prepared.metric.name):
                centers = np.array(
                    [prepared.metric.center(np.vstack([each, others]), shares) for each in centers], np.float32
                )
        return centers[0] if len(centers) == 1 else centers

    def _best_rows(self, query: Query) -> tuple[Array, Array]:
        """Nearest first, with ties by id, and of each image only its best tile."""
        view = View(self._data, query)
        with blame(self._strategy.name):
            rows, compared, distances = self._strategy.search(query, view)
            if distances is None:
                rows = np.asarray(rows, np.int64)
                distances = view.distances(rows) if len(rows) else np.empty(0)
        if not math.isfinite(distances.sum()):
            raise PluginError(f"A metric of the scheme '{self._data.name}' gave a distance that is not finite.")
        self.compared += compared
        cutoff = query.within
        if len(rows) > 2 * query.k + 200:
            cutoff = min(cutoff, float(np.partition(distances, query.k - 1)[query.k - 1]))
        if cutoff < math.inf:
            near = distances <= np.float64(cutoff)
            rows, distances = rows[near], distances[near]
        if self._data.tiles > 1:
            return self._each_image_once(rows, distances, max(query.k // self._data.tiles, 1))
        order = np.lexsort((rows, distances))[: query.k]
        return rows[order], distances[order]

    def _each_image_once(self, rows: Array, distances: Array, count: int) -> tuple[Array, Array]:
        order = np.lexsort((rows, distances))
        firsts = np.unique(rows[order] // self._data.tiles, return_index=True)[1]
        order = order[np.sort(firsts)[:count]]
        return rows[order], distances[order]
