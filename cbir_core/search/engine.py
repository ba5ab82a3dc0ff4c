"""The one search path: describe the examples, vary the query, run the strategy, re-rank, and describe the hits."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from cbir_core.arrays import NO_ROWS
from cbir_core.collection import schemes
from cbir_core.collection.images import Images
from cbir_core.history import Recording
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.plugin.registry import blame
from cbir_core.plugin.shortlist import Description
from cbir_core.plugin.stages import Reranker
from cbir_core.search.feedback import remember
from cbir_core.search.hits import Hits, Ranking, describe_hits
from cbir_core.search.inquiry import Inquiry
from cbir_core.search.request import Request

Answer = TypeVar("Answer")
_BUSY_SEARCHES = 8
"""After this many searches a process is here to stay, and loading everything is cheaper than piecemeal."""


class Engine:
    def __init__(self, held: Schemes) -> None:
        self._schemes, self.store = held, held.store
        self._searches: Counter[str] = Counter()

    def search(self, request: Request) -> Hits:
        return self._whole(request, describe_hits)

    def rank(self, request: Request) -> Ranking:
        return self._whole(request, lambda _, ranking: ranking)

    def prepare(self, request: Request) -> Inquiry:
        """With its examples described. That may decode, which holds no lock."""
        with self.store:
            inquiry = Inquiry(self._schemes, request)
        inquiry.describe_examples()
        return inquiry

    def answer(self, inquiry: Inquiry, finish: Callable[[SchemeData, Ranking], Answer]) -> Answer:
        """Variants and studies are slow too, so they run before the snapshot."""
        if inquiry.has_picture:
            self._mention_gains(inquiry)
        # Marks order the look-alikes. Whether we have the picture is judged without them.
        judged_apart = inquiry.has_marks and any(each.judges for each in inquiry.rerankers)
        parts = [(inquiry, [each for each in inquiry.rerankers if not (judged_apart and each.judges)])]
        parts += [(plain := inquiry.without_marks(), plain.rerankers)] if judged_apart else []
        studied = [(each, each.varied(), _studies(each, rerankers)) for each, rerankers in parts]
        with self.store:
            data = inquiry.data
            ranking, *verdict = (self._rank(data, *each) for each in studied)
            answer = finish(
                data, ranking.after(verdict[0], data.tiles, inquiry.request.most_hits) if verdict else ranking
            )
        if inquiry.request.remember:
            with self.store.transaction(), Recording("mark").of(self.store):
                remember(self.store, inquiry.request, inquiry.query, inquiry.likes, inquiry.unlikes)
        return answer

    def copies_among_nearest(self, inquiry: Inquiry) -> Iterator[int]:
        """The ids of the hits of which the query is a copy. This takes no keypoints."""
        for hit in self.answer(inquiry, describe_hits):
            with self.store:
                is_copy = inquiry.is_copy_of(int(Images.of(self.store).rows_with([hit.id])[0]))
            if is_copy:
                yield hit.id

    def _whole(self, request: Request, finish: Callable[[SchemeData, Ranking], Answer]) -> Answer:
        """In one snapshot, if nothing about it is slow."""
        with self.store:
            inquiry = Inquiry(self._schemes, request)
            if described := inquiry.is_described:
                inquiry.describe_examples()
                if not (inquiry.plan.variants or request.remember or inquiry.rerankers):
                    data = inquiry.data
                    return finish(data, self._rank(data, inquiry, [inquiry.query.vectors], []))
        if not described:
            inquiry.describe_examples()
        return self.answer(inquiry, finish)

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
        self.load_if_busy(data, inquiry.weights)
        k, depth = request.most_hits, inquiry.depth or data.count
        within = math.inf if request.within is None else request.within
        if request.yardstick:
            shortlist = searcher.rescored(request.yardstick, descriptions, depth, within)
        elif inquiry.ahead and inquiry.ahead.data is data:
            shortlist = searcher.adopt(descriptions[0], *inquiry.ahead[1:])
        else:
            shortlist = searcher.shortlist(descriptions, depth, k is not None, within)
        for reranker, studied in studies:
            before = shortlist.distances
            with blame(reranker.name):
                reranker.rerank(inquiry, shortlist, studied)
            if request.yardstick and reranker.relative:
                shortlist.distances = before
        kept: Any = np.flatnonzero(shortlist.distances <= within)[:k] if studies else slice(k)
        ids = Images.of(self.store).id[shortlist.images[kept]]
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
        with self.store:
            data = inquiry.data
            gains = self.store.derive(schemes.preset_gains, data.registry, data.name)
        if gains and not inquiry.is_catalogued:
            inquiry.note(schemes.describe_gains(data.name, gains))

    def load_if_busy(self, data: SchemeData, features: Collection[str], searches: int = 1) -> None:
        if not data.loaded.issuperset(features):
            self._searches[data.name] += searches
            if self._searches[data.name] > _BUSY_SEARCHES:
                data.load(features)


def _studies(inquiry: Inquiry, rerankers: Sequence[Reranker]) -> list[tuple[Reranker, Any]]:
    studies = []
    for reranker in rerankers:
        with blame(reranker.name):
            studies.append((reranker, reranker.study(inquiry)))
    return studies
