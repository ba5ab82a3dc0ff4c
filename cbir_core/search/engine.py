"""The search path, for n queries: describe them, retrieve their candidates, re-rank and verify, and make the hits."""

import contextlib
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import keep_freed_memory
from cbir_core.collection.images import Images
from cbir_core.errors import ImageError
from cbir_core.history import Recording
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.plugin.registry import blame
from cbir_core.search.examples import Example, examples_of
from cbir_core.search.feedback import digest_of_words, remember
from cbir_core.search.hits import Hits, Ranking, make_hits
from cbir_core.search.plan import Plan
from cbir_core.search.question import Search
from cbir_core.search.request import Answer, Queries, Request
from cbir_core.search.retrieval import Retriever
from cbir_core.search.verify import verify

_MOST_SLOW_QUERIES = 8
"""A batch ends after so many queries that are decoded or re-ranked, since it holds their pictures and one snapshot."""
_BUSY_SEARCHES = 8
"""After so many searches a process is here to stay, and loading everything is cheaper than reading piecemeal."""


class Engine:
    def __init__(self, schemes: Schemes) -> None:
        self._schemes, self._store = schemes, schemes.store
        self._searches: Counter[str] = Counter()

    def search(self, request: Request, queries: Queries) -> Iterator[Hits | ImageError]:
        """Yield the hits of each query in order, or the error for a query that cannot be read."""
        return self._run(request, queries, _as_hits)

    def rank(self, request: Request, queries: Queries) -> Iterator[Ranking | ImageError]:
        """Yield what `search` does, as arrays."""
        return self._run(request, queries, _as_arrays)

    def _run(
        self, request: Request, queries: Queries, finish: Callable[[SchemeData, list[Search]], list[Answer]]
    ) -> Iterator[Answer | ImageError]:
        done = 0
        while done < len(queries):
            with contextlib.ExitStack() as snapshot:  # one snapshot serves throughout, unless there is slow work
                snapshot.enter_context(self._store)
                plan = Plan(self._schemes, request, queries[done] is not None)
                searches = _described(plan, _next_examples(plan, queries, done), snapshot.close)
                with self._store:
                    self._rank(plan, [each for each in searches if not each.error])
                    answers = finish(plan.data, searches)
            if request.remember and not searches[0].error:
                with self._store.transaction(), Recording("mark").of(self._store):
                    query = searches[0].query if plan.has_image else None
                    remember(self._store, request, query, plan.likes, plan.unlikes)
            done += len(searches)
            yield from [search.error or answer for search, answer in zip(searches, answers, strict=True)]

    def _rank(self, plan: Plan, searches: list[Search]) -> None:
        """Give each search its ranking. Those that differ only in their descriptions go to the strategy together."""
        data, request, k = plan.data, plan.request, plan.request.most_hits
        within = math.inf if request.within is None else request.within
        if not data.can_answer(plan.weights):
            return
        self._load_if_busy(data, plan, len(searches))
        marked = [each for each in searches if each.unmarked]
        groups: dict[tuple[Any, ...], list[Search]] = defaultdict(list)
        for search in searches + [each.unmarked for each in marked if each.unmarked]:
            groups[search.depth(k) if search.rerankers else k, search.likes, search.left_out].append(search)
        for (depth, *_), group in groups.items():
            retriever = scorer = group[0].retriever()
            descriptions = [search.descriptions for search in group]
            if request.yardstick:
                scorer = retriever.under(request.yardstick)
                rankings = retriever.rescored(scorer, descriptions, depth, within)
            else:
                rankings = retriever.retrieve(descriptions, depth, within)
            for search, ranking in zip(group, rankings, strict=True):
                search.ranking = _reranked(search, scorer, ranking, depth, within) if search.rerankers else ranking
        for search in marked:
            assert search.unmarked
            search.ranking = search.ranking.after(search.unmarked.ranking, data.tiles, k)
            search.notes = tuple(dict.fromkeys([*search.notes, *search.unmarked.notes]))
            search.error = search.error or search.unmarked.error

    def _load_if_busy(self, data: SchemeData, plan: Plan, searches: int) -> None:
        if not data.loaded.issuperset(plan.weights):
            self._searches[data.name] += searches
            if self._searches[data.name] > _BUSY_SEARCHES:
                data.load(plan.weights)
                keep_freed_memory()


def _next_examples(plan: Plan, queries: Queries, start: int) -> list[Example]:
    """Inside a snapshot, return the examples of the queries from `start` that make one batch."""
    if not plan.has_image:
        if not (digest := digest_of_words(plan.request)):
            return [plan.likes[0]]
        words = Example()
        words.digest = digest
        return [words]
    data, examples, undescribed = plan.data, [], 0
    # Each query of a batch needs some √count bounds in memory. Remembered marks change the searches that follow.
    size = 1 if plan.request.remember else min(max(int(500_000 / math.sqrt(data.count + 1)), 64), 2048)
    size = min(size, _MOST_SLOW_QUERIES) if plan.named or plan.likes or plan.unlikes else size
    pictured = [name for name in plan.weights if plan.blends or name not in plan.given]
    some = queries[start : start + size]
    if len(some) > 1 and not isinstance(some, np.ndarray):  # a None among them needs a plan of its own
        some = list(itertools.takewhile(lambda each: each is not None, some))
    for example in examples_of(data, some, pictured, plan.request.region):
        examples.append(example)
        if len(example.vectors) < len(plan.weights) and (undescribed := undescribed + 1) == _MOST_SLOW_QUERIES:
            break
    return examples


def _described(plan: Plan, examples: Sequence[Example], end_snapshot: Callable[[], None]) -> list[Search]:
    """Return a search for each example, ready for retrieval. It stops early after some slow ones."""
    searches, slow = [], 0
    for example in examples:
        searches.append(search := Search(plan, example))
        try:
            if not search.is_described:
                end_snapshot()
                search.extract()
            search.choose_stages()
            if search.rerankers or search.unmarked or plan.variants:
                end_snapshot()
                search.study()
                # Verifying may read many files, so it has a snapshot to itself, and keeps no writer waiting for long.
                is_verified = search.unmarked or any(each.judges for each in search.rerankers)
                slow += _MOST_SLOW_QUERIES if is_verified and not plan.request.in_bulk else 1
        except ImageError as error:
            search.error = error
        if slow >= _MOST_SLOW_QUERIES:
            break
    return searches


def _reranked(search: Search, retriever: Retriever, ranking: Ranking, depth: int | None, within: float) -> Ranking:
    request, shortlist = search.plan.request, retriever.shortlist(search.descriptions, ranking, depth, within)
    try:
        for reranker, studied in zip(search.rerankers, search.studies, strict=True):
            before = shortlist.distances
            if reranker.judges:
                verify(search.plan.data, search, search.original(), shortlist, reranker, studied, _enough(request))
            else:
                with blame(reranker.name):
                    reranker.rerank(search, shortlist, studied)
            if request.yardstick and reranker.relative:
                shortlist.distances = before
    except ImageError as error:
        search.error = error
    kept = np.flatnonzero(shortlist.distances <= within)[: request.most_hits]
    return Ranking(
        shortlist.rows[kept], shortlist.distances[kept], ranking.compared, shortlist.evidence, shortlist.judged
    )


def _enough(request: Request) -> float:
    """Return k if the first k confirmed images are sure to be the hits, so that verifying can stop there."""
    return request.k if request.k and request.within is None and request.colors is None else math.inf


def _as_hits(data: SchemeData, searches: list[Search]) -> list[Hits]:
    answers = make_hits(data, [search.ranking for search in searches])
    for hits, search in zip(answers, searches, strict=True):
        hits.remembered, hits.notes = search.remembered, list(search.notes)
    return answers


def _as_arrays(data: SchemeData, searches: list[Search]) -> list[Ranking]:
    ids = Images.of(data.store).id
    return [each.ranking._replace(ids=ids[each.ranking.rows // data.tiles]) for each in searches]
