"""From the descriptions of n queries to their candidates, by way of a strategy."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import PluginError
from cbir_core.index.dataset import SchemeData
from cbir_core.index.yardstick import Yardstick
from cbir_core.plugin.index import Pairs
from cbir_core.plugin.registry import blame
from cbir_core.plugin.shortlist import Description, Shortlist
from cbir_core.plugin.strategy import Batch, Strategy
from cbir_core.plugin.view import Query, View
from cbir_core.search.hits import NO_RANKING, Ranking

_SPARE_CANDIDATES = 30
_SMALLEST_BATCH, _DEEPEST_BATCH = 6, 400  # beyond these, one query at a time is quicker


class Retriever:
    """Finds the nearest images within one snapshot, for queries that share their weights, marks and filters."""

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

    def retrieve(
        self, queries: Sequence[Sequence[Description]], count: int | None, within: float = math.inf
    ) -> list[Ranking]:
        """Return each query's `count` nearest images, or with None all, that are `within` reach.

        A query has one or more descriptions, and an image counts at its distance from the nearest of them.
        """
        data = self._data
        if not queries or not data.can_answer(self._weights):
            return [NO_RANKING] * len(queries)
        wanted = min(count or data.count, data.count) * data.tiles
        firsts = {name: self._prepared(name, [each[0][name] for each in queries]) for name in self._weights}
        shared = Query(firsts, self._weights, wanted, wanted * bool(count), within, self._allowed)
        rankings = self._together(shared, len(queries))
        for at, descriptions in enumerate(queries):
            ranking = rankings[at] or self._alone(Query({name: firsts[name][at] for name in firsts}, *shared[1:]))
            for description in descriptions[1:]:
                ranking = self._improved(ranking, shared._replace(vectors=self._query(description).vectors))
            rankings[at] = ranking
        return rankings

    def under(self, yardstick: Yardstick) -> "Retriever":
        """Return a retriever that measures by another catalog's statistics. It cannot use our indexes."""
        return Retriever(
            yardstick.applied_to(self._data), self._strategy.spec, self._weights, self._likes, self._allowed
        )

    def rescored(
        self, scorer: "Retriever", queries: Sequence[Sequence[Description]], count: int | None, within: float
    ) -> list[Ranking]:
        """Return what `retrieve` does, but with the distances that `scorer` measures.

        The two orders differ, so a query gets more candidates until none of its best comes from their farther half.
        """
        data, count, rankings = self._data, count or self._data.count, {}
        depth = 2 * (count if within == math.inf else min(count, _SPARE_CANDIDATES)) + _SPARE_CANDIDATES
        while waiting := [at for at in range(len(queries)) if at not in rankings]:
            for at, found in zip(waiting, self.retrieve([queries[at] for at in waiting], depth), strict=True):
                images = found.rows // data.tiles
                if len(rows := data.rows_of(images)):
                    distances = scorer.shortlist(queries[at], found, count, within).distances_to(rows)
                    found = self._best(rows[distances <= within], distances[distances <= within], count, found.compared)
                if len(images) < depth or not np.isin(found.rows // data.tiles, images[depth // 2 :]).any():
                    rankings[at] = found
            depth *= 3
        return [rankings[at] for at in range(len(queries))]

    def shortlist(
        self, descriptions: Sequence[Description], ranking: Ranking, count: int | None, within: float
    ) -> Shortlist:
        """Return one query's candidates, retrieved under these limits, in the form that re-rankers work on."""
        queries, search = list(map(self._query, descriptions)), self._nearest_by_other_features
        return Shortlist(self._data, queries, ranking.rows, ranking.distances, search, count, within)

    def _nearest_by_other_features(self, description: Description, count: int) -> Array:
        weights = dict.fromkeys(description, 1 / len(description))
        other = Retriever(self._data, self._strategy.spec, weights, (), self._allowed)
        return other.retrieve([[description]], count)[0].rows // self._data.tiles

    def _query(self, description: Description) -> Query:
        vectors = {name: self._prepared(name, [description[name]])[0] for name in self._weights}
        return Query(vectors, self._weights, 1, 1, math.inf, self._allowed)

    def _prepared(self, feature: str, raws: list[Array]) -> Any:
        """Return each raw vector as the metric wants it, and centred among the liked ones.

        The result is one (n, width) matrix, or a list if a query has a matrix of alternatives.
        """
        prepared = self._data.prepared(feature)
        has_alternatives = any(raw.ndim > 1 for raw in raws)
        vectors = prepared.prepare(np.vstack(raws) if has_alternatives else np.array(raws))
        if self._likes:
            others = prepared.prepare(np.vstack([like[feature] for like in self._likes]))
            shares = np.full(1 + len(others), 1 / (1 + len(others)), np.float32)
            with blame(prepared.metric.name):
                centers = [prepared.metric.center(np.vstack([each, others]), shares) for each in vectors]
            vectors = np.array(centers, np.float32)
        if not has_alternatives:
            return vectors
        parts = np.split(vectors, np.cumsum([len(np.atleast_2d(raw)) for raw in raws[:-1]], dtype=int))
        return [part[0] if len(part) == 1 else part for part in parts]

    def _together(self, query: Query, count: int) -> list[Any]:
        """Offer the queries to the strategy's `search_many`. Return a `Ranking` for each that it answers, else None."""
        if count < _SMALLEST_BATCH or query.k > _DEEPEST_BATCH or not Batch.can_hold(self._data, query):
            return [None] * count
        with blame(self._strategy.name):
            queries, rows, distances = pairs = Pairs(*self._strategy.search_many(Batch(self._data, query)))
        if not len(rows) or not math.isfinite(distances.sum()):
            return [None] * count
        k, counts = query.k, np.bincount(queries, minlength=count)
        queries, rows, distances = pairs.where(distances.astype(np.float32) <= pairs.kth(k, count)[queries])
        order = np.lexsort((rows, queries.astype(np.int64) << 32 | distances.astype(np.float32).view(np.int32)))
        places = np.searchsorted(queries[order], np.arange(count))[:, None] + np.arange(k)
        best = order[np.minimum(places, len(order) - 1)]
        rankings = map(Ranking, rows[best], distances[best], counts.tolist())
        return [each if each.compared >= k else None for each in rankings]

    def _alone(self, query: Query) -> Ranking:
        view = View(self._data, query)
        with blame(self._strategy.name):
            rows, compared, distances = self._strategy.search(query, view)
            if distances is None:
                rows = np.asarray(rows, np.int64)
                distances = view.distances(rows) if len(rows) else np.empty(0)
        if not math.isfinite(distances.sum()):
            raise PluginError(f"A metric of the scheme '{self._data.name}' gave a distance that is not finite.")
        cutoff = query.within
        if len(rows) > 2 * query.k + 200:  # sorting them all would take longer
            cutoff = min(cutoff, float(np.partition(distances, query.k - 1)[query.k - 1]))
        if cutoff < math.inf:
            near = distances <= np.float64(cutoff)
            rows, distances = rows[near], distances[near]
        return self._best(rows, distances, max(query.k // self._data.tiles, 1), compared, self._data.tiles == 1)

    def _improved(self, ranking: Ranking, query: Query) -> Ranking:
        """Merge in the hits of a further description. Only those nearer than the last so far can change the list."""
        count = query.k // self._data.tiles
        if len(ranking.rows) == count:
            query = query._replace(within=float(ranking.distances[-1]), least=0)
        more = self._alone(query)
        rows, distances = np.append(ranking.rows, more.rows), np.append(ranking.distances, more.distances)
        return self._best(rows, distances, count, ranking.compared + more.compared)

    def _best(self, rows: Array, distances: Array, count: int, compared: int, distinct: bool = False) -> Ranking:
        """Keep the `count` nearest images, with ties by id. Unless all are `distinct`, each keeps its nearest row."""
        order = np.lexsort((rows, distances))
        if not distinct:
            order = order[np.sort(np.unique(rows[order] // self._data.tiles, return_index=True)[1])]
        order = order[:count]
        return Ranking(rows[order], distances[order], compared)
