"""Suggests a field's values: gather a lesson, learn it, and weigh the evidence for each image."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import Images
from cbir_core.errors import UsageError
from cbir_core.fields.conditions import Where, selected
from cbir_core.fields.entering import texts_of
from cbir_core.fields.names import COLOR, fold, settable_name
from cbir_core.fields.values import Values
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.tagging import confidence
from cbir_core.tagging.evidence import Lesson, Model
from cbir_core.tagging.lessons import FEWEST_EXAMPLES, MOST_VALUES, MOST_WORDS, Course, best_scheme, word_vectors

_MOST_OF_AN_IMAGE = 8
_BLOCK = 8192


class Suggestion(NamedTuple):
    """One value that is suggested for one image.

    The attributes are also the keys of each suggestion in `cbir fields suggest --json`.

    Attributes:
        id: The image's id.
        path: Its absolute `Path`, or the text that a vector was added under.
        value: The suggested value of the field.
        confidence: The estimated chance that it is right, up to 1. Nothing below 0.25 is suggested.
        sure: Whether it can be accepted without review. That takes a confidence of 0.92 under a neural scheme, and of
            0.95 otherwise.
        page: The image's page number from 1, or None unless its file has several pages.
    """

    id: int
    path: Path | str
    value: str
    confidence: float
    sure: bool
    page: int | None


class Suggestions(list[Suggestion]):
    """The result of `Catalog.suggest`: a list of `Suggestion`, grouped by value, with the surest of each first.

    `cbir fields suggest --json` prints the list as `suggestions`, beside `field` and the number of images that --accept
    changed, as `accepted`.

    Attributes:
        field: The field's name.
        values: The values that were looked for, including any that no image was found to have.
    """

    def __init__(self, field: str, values: Sequence[str]) -> None:
        self.field = field
        self.values = list(values)

    def sure(self) -> dict[str, list[int]]:
        """Return for each value the ids of the images that surely have it, as `Catalog.accept` takes them."""
        found = defaultdict(list)
        for each in self:
            if each.sure:
                found[each.value].append(each.id)
        return dict(found)


def suggest(
    schemes: Schemes, field: str, given: Sequence[str], where: Where, scheme: str | None, observer: Observer
) -> Suggestions:
    store, name = schemes.store, settable_name(field)
    if name == COLOR:
        raise UsageError("Every image has its color named already. Filter by it with --where color=sage.")
    with store:
        asked = _parted(store.derive(Values, name), texts_of(list(given)))
        data = best_scheme(schemes, scheme, bool(asked))
        readers = [each for each in data.capable("from_text") if asked and data.has(each).any()]
        reading = [(data.stored[each].extractor(data.registry), data.features[each].width) for each in readers]
    words = word_vectors(*reading[0], asked) if reading else None  # a model loads slowly, so no lock is held
    with store:
        course = Course(schemes[data.name], name)
        values = course.values(asked, bool(reading))
        found = Suggestions(name, values[: len(asked) or None])
        if course.uncovered:
            observer.notice(f"The scheme '{data.name}' does not cover {course.uncovered:,} of the images yet.")
        if not asked and (count := course.unlearnt(values)):
            observer.notice(
                f"{count:,} of the values are left out: each needs {FEWEST_EXAMPLES} examples, "
                f"and the commonest {MOST_VALUES} count."
            )
        if not len(places := course.open_among(selected(store, course.rows, where, observer))):
            observer.notice(f"No image {'that meets the conditions ' * bool(where)}lacks a {name}.")
            return found
        rule = confidence.NEURAL if course.is_neural else confidence.PLAIN
        lesson = course.lesson(values, next(iter(readers), None), words)
        if count := sum(map(len, lesson.refusals)):
            observer.notice(f"This also learns from what was refused or taken off images: {count:,} in all.")
        places, chosen, chances = map(np.concatenate, zip(*_weighed(lesson, places, rule), strict=True))
        order = np.lexsort((-chances, chosen))
        order = order[chosen[order] < len(found.values)]
        images, rows, chances = Images.of(store), course.rows[places[order]], chances[order].round(3)
        columns = images.id[rows].tolist(), images.shown_paths(rows), map(values.__getitem__, chosen[order].tolist())
        found += map(Suggestion, *columns, chances.tolist(), (chances >= rule.sure).tolist(), images.pages(rows))
    return found


def _parted(held: Values, given: Sequence[str]) -> Sequence[str]:
    """Take "floral, stripes" for two values, unless some image has that very value."""
    asked = texts_of([[each] if held.spelt(fold(each)).any() else re.split("[,;]", each) for each in given])
    if len(asked) > MOST_WORDS:
        raise UsageError(f"Name at most {MOST_WORDS} values at a time.")
    return asked


def _weighed(lesson: Lesson, places: Array, rule: confidence.Rule) -> Iterator[tuple[Array, ...]]:
    """Yield, for some thousands of these images at a time, the images, values and confidences of their suggestions."""
    model = Model(lesson)
    for block in blocks(len(places), _BLOCK):
        images, values, evidence = model.evidence(places[block], _MOST_OF_AN_IMAGE if lesson.is_list else 1)
        chances = confidence.confidence(evidence, rule, model.word_shares[values])
        kept = chances >= confidence.LEAST
        yield images[kept], values[kept], chances[kept]
