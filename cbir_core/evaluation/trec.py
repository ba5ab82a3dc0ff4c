"""Judgments and rankings in the files that trec_eval and ranx read."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from cbir_core.arrays import Array
from cbir_core.evaluation.labels import Labels
from cbir_core.evaluation.measures import CUTOFFS
from cbir_core.evaluation.relevance import Topic

_FRACTION_SCALE = 1000
"""trec_eval takes only whole grades. nDCG is the same if all are multiplied by one number."""


class TrecFiles:
    """Writes `qrels.txt` to a folder at once, and each run as its queries are answered."""

    def __init__(self, folder: Path, labels: Labels, questions: Sequence[Topic]) -> None:
        self._folder, self._labels, self._runs = folder, labels, 0
        self._images = list(map(_id, labels.names))
        scale = _FRACTION_SCALE if any((each.grades() % 1).any() for each in questions) else 1
        with (folder / "qrels.txt").open("w", encoding="ascii", newline="\n") as file:
            for question in questions:
                query, grades = _id(labels.name_of(question)), question.grades()
                for at in np.flatnonzero(grades).tolist():
                    file.write(f"{query} 0 {self._images[at]} {max(1, round(scale * grades[at]))}\n")

    @contextlib.contextmanager
    def run(self, title: str) -> Iterator[Callable[[Topic, Array], None]]:
        """Give a function that writes a query's ranking: its first 100 hits, and on to its last relevant image."""
        self._runs += 1
        tag = f"{self._runs}-{re.sub('[^A-Za-z0-9]+', '-', title)[:60].strip('-')}"

        def write(question: Topic, ranking: Array) -> None:
            depth = np.flatnonzero(question.grades()[ranking]).max(initial=CUTOFFS[-1] - 1) + 1
            query = _id(self._labels.name_of(question))
            # The tools sort by score, and distances would not do: they tie, and confirmed hits come first.
            for rank, at in enumerate(ranking[:depth].tolist(), 1):
                file.write(f"{query} Q0 {self._images[at]} {rank} {-rank} {tag}\n")

        with (self._folder / f"{tag}.run").open("w", encoding="ascii", newline="\n") as file:
            yield write


def _id(name: str) -> str:
    return quote(os.fsencode(name))
