"""Which images are queries, and what is relevant to each. Nothing here grows with the square of the images."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import CbirError
from cbir_core.observer import Observer


@dataclass(frozen=True)
class Topic:
    query: int | str
    """A position among the images, or the path of an image outside them."""
    group: str
    total: int
    """How many images are relevant. Only for a query from outside may it be 0."""
    grades: Callable[[], Array]
    """Of every image. The query's own is 0."""

    @property
    def own(self) -> int | None:
        return self.query if isinstance(self.query, int) else None


def class_of(path: str, folder: str) -> str:
    """The subfolder just below `folder` that holds the file, or '' if there is none."""
    top, slash, _ = os.path.relpath(path, folder).partition(os.sep)
    return top if slash and top != ".." else ""


def check_classes(labels: Sequence[str], folder: str) -> None:
    sizes = Counter(filter(None, labels))
    if len(sizes) < 2:
        raise CbirError(
            f"{folder} has {'one class folder' if sizes else 'no class folders'}, so nothing says what is relevant.\n"
            "Put each class in its own subfolder, or use --variants or --judgments."
        )
    if max(sizes.values()) < 2:
        raise CbirError(f"Every class in {folder} has only one image, so no query has anything to find.")


def by_labels(labels: Sequence[str], groups: Sequence[str], observer: Observer) -> list[Topic]:
    """Images with the same label are relevant to each other. Those alone or without one are only distractors."""
    sizes = Counter(labels)
    if sizes[""]:
        observer.notice(f"{sizes['']} images are in no class folder, so they are not queries.")
    for label in (label for label, size in sizes.items() if label and size == 1):
        observer.notice(f"The class '{label}' has only one image, so it is not a query.")
    codes = np.unique(labels, return_inverse=True)[1]

    def grades(at: int) -> Callable[[], Array]:
        return lambda: ((codes == codes[at]) & (np.arange(len(codes)) != at)).astype(float)

    totals = [sizes[label] - 1 if label else 0 for label in labels]
    return [Topic(at, groups[at], total, grades(at)) for at, total in enumerate(totals) if total]


def by_shared_labels(labels: Sequence[str], queries: Mapping[str, str], groups: Mapping[str, str]) -> list[Topic]:
    """`queries` are paths from outside, each with a label. The images with that label are relevant to it."""
    sizes, every = Counter(filter(None, labels)), np.array(labels)

    def grades(label: str) -> Callable[[], Array]:
        return lambda: ((every == label) & bool(label)).astype(float)

    return [Topic(path, groups[path], sizes[label], grades(label)) for path, label in queries.items()]


def by_judgments(
    judged: Mapping[str, Mapping[str, float]], paths: Sequence[str], groups: Mapping[str, str], observer: Observer
) -> list[Topic]:
    """A query from outside with no grade above 0 has no right answer."""
    positions = {path: at for at, path in enumerate(paths)}

    def grades(relevant: dict[int, float]) -> Callable[[], Array]:
        return lambda: np.bincount(np.array(list(relevant), int), list(relevant.values()), len(paths))

    questions = []
    for query, given in sorted(judged.items()):
        relevant = {
            positions[path]: grade for path, grade in given.items() if grade and path != query and path in positions
        }
        if relevant or not (query in positions or any(given.values())):
            questions.append(Topic(positions.get(query, query), groups[query], len(relevant), grades(relevant)))
        else:
            observer.notice(f"{query} has no relevant image, so it is not a query.")
    return questions
