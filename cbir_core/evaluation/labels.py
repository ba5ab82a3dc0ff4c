"""The images to search, and the questions that their labels make. What can be checked before extraction is."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Entry
from cbir_core.errors import CbirError, UsageError
from cbir_core.evaluation import outside, relevance
from cbir_core.evaluation.judgments import read_judgments
from cbir_core.evaluation.relevance import Question, class_of
from cbir_core.evaluation.variants import write_families
from cbir_core.observer import Observer
from cbir_core.plugin.registry import Registry


class Labels:
    """`source` is the folder to add to the catalog, and `kind` says what relevance goes by."""

    ids: Array
    names: list[str]

    def __init__(self, folder: str, registry: Registry, observer: Observer) -> None:
        self.source = self._folder = folder
        self._registry, self._observer = registry, observer
        self._files = outside.images_in(folder, registry)
        self._outside: dict[str, str] = {}
        self.kind = "class folders"

    def choose(self, variants: bool, judgments: str | None, queries: Sequence[str], scratch: Path, seed: int) -> None:
        if variants and (judgments or queries):
            raise UsageError(f"Give --variants or {'--judgments' if judgments else '--queries'}, not both.")
        classes = [class_of(path, self._folder) for path in self._files]
        self._outside = outside.find_queries(queries, self._files, self._registry)
        if variants:
            self.kind, self.source = "variants", str(scratch / "variants")
            os.mkdir(self.source)
            self._families = write_families(self._files, Path(self.source), seed, self._observer, self._registry)
        elif judgments:
            self.kind = "judgments"
            self._judged = {path: dict[str, float]() for path in self._outside}
            self._judged |= read_judgments(judgments, self._folder, self._files, queries)
        elif not queries:
            relevance.check_classes(classes, self._folder)
        elif set(classes).isdisjoint(self._outside.values()):
            self.kind = "file names"
            outside.check_names(self._outside, self._files)

    def questions(self, entries: Sequence[Entry]) -> list[Question]:
        """Given the images that could be added."""
        self.ids, self.names = np.array([entry.id for entry in entries], int), [entry.name for entry in entries]
        paths = [str(entry.path) for entry in entries]
        questions = self._questions(paths) if paths else []
        files = [question.query for question in questions if isinstance(question.query, str)]
        skipped = outside.unreadable(files, self._registry, self._observer)
        if not (questions := [question for question in questions if question.query not in skipped]):
            raise CbirError(
                f"No image in {self._folder} is relevant to a query that can be read, so there is nothing to score."
            )
        return questions

    def _questions(self, paths: list[str]) -> list[Question]:
        if self.kind == "variants":
            families = [self._families[path] for path in paths]
            self.names = [f"{os.path.relpath(source, self._folder)} ({variant})" for source, variant in families]
            classes = [class_of(source, self._folder) or "." for source, _ in families]
            return relevance.by_labels([source for source, _ in families], classes, self._observer)
        if self.kind == "judgments":
            groups = {query: class_of(query, self._folder) or "." for query in self._judged} | self._outside
            return relevance.by_judgments(self._judged, paths, groups, self._observer)
        if self.kind == "file names":
            names = {path: outside.name_of(path) for path in self._outside}
            return relevance.by_shared_labels(list(map(outside.name_of, paths)), names, self._outside)
        classes = [class_of(path, self._folder) for path in paths]
        if self._outside:
            return relevance.by_shared_labels(classes, self._outside, self._outside)
        return relevance.by_labels(classes, classes, self._observer)
