"""The images to search, and the questions that their labels make. What can be checked before extraction is."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Entry
from cbir_core.collection.roots import Root
from cbir_core.collection.scan import Scan
from cbir_core.errors import CbirError, ImageError, UsageError
from cbir_core.evaluation import relevance
from cbir_core.evaluation.judgments import read_judgments
from cbir_core.evaluation.relevance import Topic, class_of
from cbir_core.evaluation.variants import write_families
from cbir_core.observer import Observer
from cbir_core.plugin.picture import THUMBNAIL_SIZE
from cbir_core.plugin.registry import Registry
from cbir_core.search.pixels import read_pixels


class Labels:
    """`source` is the folder to add to the catalog, and `kind` says what relevance goes by."""

    ids: Array
    names: list[str]

    def __init__(self, folder: str, registry: Registry, observer: Observer) -> None:
        self.source = self._folder = folder
        self._registry, self._observer = registry, observer
        self._files = images_in(folder, registry)
        self._outside: dict[str, str] = {}
        self.kind = "class folders"

    def choose(self, variants: bool, judgments: str | None, queries: Sequence[str], scratch: Path, seed: int) -> None:
        if variants and (judgments or queries):
            raise UsageError(f"Give --variants or {'--judgments' if judgments else '--queries'}, not both.")
        classes = [class_of(path, self._folder) for path in self._files]
        self._outside = find_queries(queries, self._files, self._registry)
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
            check_names(self._outside, self._files)

    def questions(self, entries: Sequence[Entry]) -> list[Topic]:
        """Given the images that could be added."""
        self.ids, self.names = np.array([entry.id for entry in entries], int), [entry.label for entry in entries]
        paths = [str(entry.path) for entry in entries]
        questions = self._questions(paths) if paths else []
        files = [question.query for question in questions if isinstance(question.query, str)]
        skipped = unreadable(files, self._registry, self._observer)
        if not (questions := [question for question in questions if question.query not in skipped]):
            raise CbirError(
                f"No image in {self._folder} is relevant to a query that can be read, so there is nothing to score."
            )
        return questions

    def name_of(self, question: Topic) -> str:
        """Return a query's name. That of one from outside is its path from the images' folder."""
        if isinstance(query := question.query, int):
            return self.names[query]
        is_on_same_drive = os.path.splitdrive(query)[0] == os.path.splitdrive(self._folder)[0]
        return Path(os.path.relpath(query, self._folder) if is_on_same_drive else query).as_posix()

    def _questions(self, paths: list[str]) -> list[Topic]:
        if self.kind == "variants":
            families = [self._families[path] for path in paths]
            self.names = [f"{os.path.relpath(source, self._folder)} ({variant})" for source, variant in families]
            classes = [class_of(source, self._folder) or "." for source, _ in families]
            return relevance.by_labels([source for source, _ in families], classes, self._observer)
        if self.kind == "judgments":
            groups = {query: class_of(query, self._folder) or "." for query in self._judged} | self._outside
            return relevance.by_judgments(self._judged, paths, groups, self._observer)
        if self.kind == "file names":
            names = {path: name_of(path) for path in self._outside}
            return relevance.by_shared_labels(list(map(name_of, paths)), names, self._outside)
        classes = [class_of(path, self._folder) for path in paths]
        if self._outside:
            return relevance.by_shared_labels(classes, self._outside, self._outside)
        return relevance.by_labels(classes, classes, self._observer)


def images_in(folder: str, registry: Registry) -> list[str]:
    if not os.path.isdir(folder):
        raise CbirError(f"There is no folder at {folder}.")
    root = Root(folder, scanned=True)
    return sorted(path for path, _ in Scan([root], registry).walk([(folder, root)]))


def find_queries(folders: Sequence[str], images: Collection[str], registry: Registry) -> dict[str, str]:
    """The images in these folders, each with its class: its subfolder, or else the folder's own name."""
    classes: dict[str, str] = {}
    for folder in folders:
        if not (paths := images_in(folder, registry)):
            raise CbirError(f"There are no images in {folder}.")
        if not set(paths).isdisjoint(images):
            raise UsageError(f"The queries in {folder} are among the images to search.\nKeep them in a folder apart.")
        classes |= {path: class_of(path, folder) or os.path.basename(folder) for path in paths}
    return classes


def name_of(path: str) -> str:
    return Path(path).stem.casefold()


def check_names(queries: Collection[str], images: Sequence[str]) -> None:
    """Images of one name may have nothing else in common, as in folders that each count from 1."""
    counts = Counter(map(name_of, images))
    for path in (path for path in queries if counts[name_of(path)] > 1):
        raise CbirError(
            f"{counts[name_of(path)]} images have the name of the query {path}, so its right answer is not known.\n"
            "Put the queries in subfolders named as the classes are, or use --judgments."
        )


def unreadable(queries: Collection[str], registry: Registry, observer: Observer) -> set[str]:
    skipped = set()
    for done, path in enumerate(queries, 1):
        observer.progress("Reading queries", done, len(queries))
        try:
            read_pixels(path, THUMBNAIL_SIZE, registry=registry)
        except ImageError as error:
            observer.notice(f"{error} It is not a query.")
            skipped.add(path)
    return skipped
