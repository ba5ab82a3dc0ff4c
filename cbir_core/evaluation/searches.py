"""Puts the questions to a catalog in batches, with as few searches as give every cut-off its true hits."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.catalog import Catalog
from cbir_core.errors import NotCoveredError
from cbir_core.evaluation.measures import CUTOFFS, MANSOORI_CUTOFF, Answers
from cbir_core.evaluation.relevance import Topic
from cbir_core.search.hits import Hits
from cbir_core.search.request import DEFAULT_K

_HITS_AT_ONCE = 200_000
_FEWEST_QUERIES = 32


class Searches:
    """Under one scheme and strategy, given as the `options` of a search. `ids` are the collection's, ascending."""

    def __init__(self, catalog: Catalog, ids: Array, options: dict[str, Any]) -> None:
        self._catalog, self._ids, self._options = catalog, ids, options
        self.seconds, self.compared = 0.0, 0
        """Of each question's main search, summed."""

    def answers(self, questions: Sequence[Topic], each_cutoff: bool, depth: int = 0) -> Iterator[Answers]:
        """Each reaches its last relevant image, and `depth` hits. Unless `each_cutoff`, longer ones serve for those."""
        for some in _batches(questions):
            found = [Answers(question.own) for question in some]
            self._ask_main(some, found)
            if each_cutoff:
                self._ask(some, found, [_cutoffs(question) for question in some])
            for question in some:
                answers = found.pop(0)  # so that only one full ranking is held at a time
                if question.total and self._lacks_some(question, answers, depth):
                    answers.by_depth[len(self._ids)] = self._rank_all(question)
                yield answers

    def first(self, questions: Sequence[Topic], n: int) -> list[Answers]:
        """One search each, for n hits other than the query."""
        found = []
        for some in _batches(questions):
            found += [Answers(question.own) for question in some]
            self._ask(some, found[-len(some) :], [{n + (each.own is not None)} if each.total else () for each in some])
        return found

    def _ask_main(self, questions: Sequence[Topic], found: list[Answers]) -> None:
        """For as many hits as are relevant; or for a query from outside, the search that `cbir search` makes."""
        depths = [{DEFAULT_K if each.own is None else each.total + 1} for each in questions]
        for at, hits, seconds in self._ask(questions, found, depths):
            self.seconds += seconds
            self.compared += min(hits.compared, len(self._ids))
            if hits.confirmed is not None and questions[at].own is None:
                places = self._positions(hits).tolist()
                found[at].confirmed = {place: hit.match for place, hit in zip(places, hits, strict=True) if hit.match}

    def _ask(
        self, questions: Sequence[Topic], found: list[Answers], depths: Sequence[Iterable[int]]
    ) -> list[tuple[int, Hits, float]]:
        """Fill in each question's answers at its depths. Returns each search's question, hits and seconds."""
        askers, searches = defaultdict(list), []
        for at, wanted in enumerate(depths):
            for k in {min(k, len(self._ids)) for k in wanted} - found[at].by_depth.keys():
                askers[k].append(at)
        for k, some in askers.items():
            start = time.perf_counter()
            batch = self._search([self._query(questions[at]) for at in some], k)
            seconds = (time.perf_counter() - start) / len(some)
            for at, hits in zip(some, batch, strict=True):
                found[at].by_depth[k] = self._positions(hits)
                searches.append((at, hits, seconds))
        return searches

    def _search(self, queries: list[int | str], k: int) -> list[Hits]:
        """An image on which the scheme failed has no hits, and so scores nothing."""
        try:
            return self._catalog.search_many(queries, k, **self._options)
        except NotCoveredError:
            half = len(queries) // 2
            return self._search(queries[:half], k) + self._search(queries[half:], k) if half else [Hits()]

    def _lacks_some(self, question: Topic, answers: Answers, depth: int) -> bool:
        ranking = answers.ranking()
        if not len(ranking) or len(self._ids) in answers.by_depth:
            return False
        lacks_itself = question.own is not None and question.own not in ranking
        relevant = int(np.count_nonzero(question.grades()[ranking]))
        return len(ranking) < depth or lacks_itself or relevant < question.total

    def _rank_all(self, question: Topic) -> Array:
        """Not in a batch, since making a `Hit` of every image costs more than ranking them."""
        ranking = self._catalog.rank(self._query(question), len(self._ids), **self._options)
        return np.searchsorted(self._ids, ranking.ids)

    def _query(self, question: Topic) -> int | str:
        return question.query if isinstance(question.query, str) else int(self._ids[question.query])

    def _positions(self, hits: Hits) -> Array:
        return np.searchsorted(self._ids, [hit.id for hit in hits])


def _cutoffs(question: Topic) -> set[int]:
    itself = question.own is not None
    return {MANSOORI_CUTOFF, *(n + itself for n in (*CUTOFFS, question.total))} if question.total else set()


def _batches(questions: Sequence[Topic]) -> Iterator[Sequence[Topic]]:
    """Small ones if there are files to read, so that progress shows."""
    deepest = max(CUTOFFS[-1], *(question.total for question in questions))
    reads_files = any(question.own is None for question in questions)
    size = _FEWEST_QUERIES if reads_files else max(_FEWEST_QUERIES, _HITS_AT_ONCE // deepest)
    return (questions[block] for block in blocks(len(questions), size))
