"""Scores one scheme under each strategy."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.catalog import Catalog
from cbir_core.evaluation import measures
from cbir_core.evaluation.labels import Labels
from cbir_core.evaluation.measures import Answers
from cbir_core.evaluation.relevance import Topic
from cbir_core.evaluation.results import Illustration, Result
from cbir_core.evaluation.searches import Searches
from cbir_core.observer import Observer
from cbir_core.plugin.scheme import DEFAULT_STRATEGY as EXACT, Scheme
from cbir_core.plugin.strategy import Strategy
from cbir_core.search.pixels import thumbnail_of

_WORST_QUERIES = 4
_SHOWN_HITS = 7
_DEEPEST = measures.CUTOFFS[-1]


class Trial:
    """`options` are those of every search, but for the strategy."""

    def __init__(
        self, catalog: Catalog, labels: Labels, questions: list[Topic], scheme: Scheme, options: dict[str, Any]
    ) -> None:
        self._catalog, self._labels, self._questions = catalog, labels, questions
        self._scheme, self._options = scheme, options

    def run(
        self, title: str, strategy: str, beta: float, observer: Observer, record: Callable[[Topic, Array], None] | None
    ) -> Result:
        """Score a strategy. `record` gets each query that has a right answer, with its ranking."""
        questions, size, searches = self._questions, len(self._labels.ids), self._searches(strategy)
        # A re-ranker that the scheme names may, like a strategy, look further when more hits are wanted.
        each_cutoff = bool(self._scheme.stages) or not Strategy.installed(self._catalog.registry, strategy).complete
        found = searches.answers(questions, each_cutoff, depth=0 if each_cutoff or strategy == EXACT else _DEEPEST + 1)
        depth = min(size, 200, max(20, 2 * questions[0].total))
        rows, glimpses, curve, f_curve = [], [], np.zeros(11), np.zeros(depth)
        for at, (question, answers) in enumerate(zip(questions, found, strict=True)):
            grades, row = question.grades(), {}
            if question.total:
                ranking = answers.ranking()
                row = measures.measure(answers, ranking, grades, beta)
                row |= measures.recall_of_exact(answers, answers if strategy == EXACT else self._exact[at])
                relevant = grades[others := ranking[ranking != question.own]] > 0
                if record:
                    record(question, others)
                curve += measures.interpolated_precision(relevant, question.total)
                f_curve += measures.f_curve(relevant, question.total, depth, beta)
            rows.append(row if answers.confirmed is None else row | measures.confirmations(answers.confirmed, grades))
            glimpses.append({hit: (answers.confirmed or {}).get(hit) for hit in answers.others(_SHOWN_HITS).tolist()})
            observer.progress(f"Querying {title[:40]}", at + 1, len(questions))

        def shown(places: list[int]) -> list[list[Illustration]]:
            return [self._shown(questions[at], rows[at], glimpses[at]) for at in places[:_WORST_QUERIES]]

        ranked = [at for at, question in enumerate(questions) if question.total]
        return Result(
            title,
            strategy,
            _means(rows),
            _by_class(questions, rows),
            [
                {"query": self._labels.name_of(each), "class": each.group} | row
                for each, row in zip(questions, rows, strict=True)
            ],
            precision_recall=(curve / len(ranked)).tolist() if ranked else [],
            f_curve=(f_curve / len(ranked)).tolist() if ranked else [],
            compared=searches.compared / len(questions) / size,
            query_ms=1000 * searches.seconds / len(questions),
            worst=shown(sorted(ranked, key=lambda at: rows[at]["map"])),
            mistaken=shown([at for at, row in enumerate(rows) if _is_mistaken(row)]),
        )

    def _searches(self, strategy: str) -> Searches:
        return Searches(self._catalog, self._labels.ids, self._options | {"strategy": strategy})

    @functools.cached_property
    def _exact(self) -> list[Answers]:
        return self._searches(EXACT).first(self._questions, _DEEPEST)

    def _shown(self, question: Topic, row: dict[str, float], hits: dict[int, str | None]) -> list[Illustration]:
        """The query, then its hits, which come with their levels."""
        ids, names, grades = self._labels.ids, self._labels.names, question.grades()
        note = f"query, AP {row['map']:.2f}" if question.total else "query with no right answer"
        if isinstance(question.query, int):
            shown = [Illustration(names[question.query], note, True, self._catalog.thumbnail(ids[question.query]))]
        else:
            name = os.path.basename(question.query)
            shown = [Illustration(name, note, True, thumbnail_of(question.query, self._catalog.registry))]
        for at, level in hits.items():
            note = ("relevant" if grades[at] else "not relevant") + (f", confirmed as {level}" if level else "")
            shown.append(Illustration(names[at], note, grades[at] > 0, self._catalog.thumbnail(ids[at])))
        return shown


def _is_mistaken(row: dict[str, float]) -> bool:
    return bool(row.get("confirmed_wrongly") or row.get("confirmed_without_answer"))


def _means(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    """Each measure's, over the queries that it applies to."""
    values = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            values[key].append(value)
    return {key: fmean(each) for key, each in values.items()}


def _by_class(questions: Sequence[Topic], rows: list[dict[str, float]]) -> dict[str, dict[str, float]]:
    members = defaultdict(list)
    for question, row in zip(questions, rows, strict=True):
        members[question.group].append(row)
    return {name: _means(members[name]) for name in sorted(members)}
