"""The one search path: describe the examples, vary the query, run the strategy, re-rank, and describe the hits."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from cbir_core.arrays import NO_ROWS
from cbir_core.collection import schemes
from cbir_core.collection.images import Images
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.plugin.registry import blame
from cbir_core.plugin.shortlist import Description
from cbir_core.plugin.stages import Reranker
from cbir_core.search.feedback import remember
from cbir_core.search.hits import Hit, Hits, Ranking, describe_hits
from cbir_core.search.inquiry import Inquiry
from cbir_core.search.request import DEFAULT_K, Request

Answer = TypeVar("Answer")
_BUSY_SEARCHES = 8
"""After this many searches a process is here to stay, and loading everything is cheaper than piecemeal."""


class Engine:
    def __init__(self, held: Schemes) -> None:
        self._schemes, self._store = held, held.store
        self._searches: Counter[str] = Counter()

    def search(self, request: Request) -> Hits:
        return self._answer(request, describe_hits)

    def rank(self, request: Request) -> Ranking:
        return self._answer(request, lambda _, ranking: ranking)

    def copy_among_nearest(self, request: Request) -> Hit | None:
        """The first hit of which the query is a copy. This takes no keypoints."""
        with self._store:
            inquiry = Inquiry(self._schemes, request)
        for hit in self._answer(inquiry, describe_hits):
            with self._store:
                if inquiry.is_copy_of(int(Images.of(self._store).rows_with([hit.id])[0])):
                    hit.evidence = {"match": "copy"}
                    return hit
        return None

    def _answer(self, asked: Request | Inquiry, finish: Callable[[SchemeData, Ranking], Answer]) -> Answer:
        with self._store:
            inquiry = Inquiry(self._schemes, asked) if isinstance(asked, Request) else asked
            request = inquiry.request
            if described := inquiry.is_described:
                inquiry.recall_marks()
                if not (inquiry.plan.variants or request.remember or inquiry.plan.rerankers(inquiry)):
                    data = inquiry.data
                    return finish(data, self._rank(data, inquiry, [inquiry.query.vectors], []))
        # Decoding, models and stages are slow, so they run outside the lock.
        if not described:
            inquiry.describe_examples()
            inquiry.recall_marks()
        self._mention_gains(inquiry)
        descriptions, studies = inquiry.varied(), []
        for reranker in inquiry.plan.rerankers(inquiry):
            with blame(reranker.name):
                studies.append((reranker, reranker.study(inquiry)))
        with self._store:
            data = inquiry.data
            answer = finish(data, self._rank(data, inquiry, descriptions, studies))
        if request.remember:
            with self._store.transaction():
                remember(self._store, request, inquiry.query, inquiry.likes, inquiry.unlikes)
        return answer

    def _rank(
        self,
        data: SchemeData,
        inquiry: Inquiry,
        descriptions: Sequence[Description],
        studies: list[tuple[Reranker, Any]],
    ) -> Ranking:
        request, searcher = inquiry.request, inquiry.searcher(data)
        if not data.can_answer(inquiry.weights):
            return Ranking(NO_ROWS, NO_ROWS, np.empty(0), 0, 0, {}, False, inquiry.notes)
        if not data.loaded.issuperset(inquiry.weights):
            self.load_if_busy(data, inquiry.weights)
        k = request.k or (DEFAULT_K if request.within is None else None)
        within, depth = math.inf if request.within is None else request.within, k or data.count
        for reranker, _ in reversed(studies):
            depth = reranker.depth(depth)
        if request.yardstick:
            shortlist = searcher.rescored(request.yardstick, descriptions, depth, within)
        else:
            shortlist = searcher.shortlist(descriptions, depth, k is not None, within)
        for reranker, studied in studies:
            before = shortlist.distances
            with blame(reranker.name):
                reranker.rerank(inquiry, shortlist, studied)
            if request.yardstick and reranker.relative:
                shortlist.distances = before
        kept: Any = np.flatnonzero(shortlist.distances <= within)[:k] if studies else slice(k)
        ids = Images.of(self._store).id[shortlist.images[kept]]
        counts = searcher.compared, inquiry.remembered
        return Ranking(
            shortlist.rows[kept],
            ids,
            shortlist.distances[kept],
            *counts,
            shortlist.evidence,
            shortlist.judged,
            inquiry.notes,
        )

    def _mention_gains(self, inquiry: Inquiry) -> None:
        with self._store:
            data = inquiry.data
            gains = self._store.derive(schemes.preset_gains, data.registry, data.name)
        if gains and inquiry.has_picture and not inquiry.is_catalogued:
            inquiry.note(schemes.describe_gains(data.name, gains))

    def load_if_busy(self, data: SchemeData, features: Iterable[str], searches: int = 1) -> None:
        self._searches[data.name] += searches
        if self._searches[data.name] > _BUSY_SEARCHES:
            data.loaded.update(features)
            if data.load_vectors(features):
                built = (name for name in data.record["indexes"] if (index := data.built(name)) and index.offers)
                for prefix in [
                    *(f"{data.group}/{name}/" for name in built),
                    "images/path/",
                    "images/root",
                    "images/id",
                ]:
                    for name in self._store.names(prefix):
                        self._store[name].whole()
