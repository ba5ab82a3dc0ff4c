"""Gathers from a catalog what there is to learn a field from."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from cbir_core.arrays import Array, blocks, unit_rows
from cbir_core.collection.features import StoredFeature
from cbir_core.collection.images import Images, State
from cbir_core.errors import UsageError
from cbir_core.extraction.values import checked
from cbir_core.fields.names import fold
from cbir_core.fields.table import FieldTable
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.plugin.extractor import Extractor
from cbir_core.tagging.decisions import refusals
from cbir_core.tagging.evidence import Lesson
from cbir_core.tagging.summaries import summarize

FEWEST_EXAMPLES, MOST_VALUES, MOST_WORDS = 2, 500, 200
_BLOCK = 2048


def best_scheme(schemes: Schemes, name: str | None, for_words: bool) -> SchemeData:
    """Return the scheme of that name, or else the one that knows the most about what its images show."""

    def merit(data: SchemeData) -> tuple[int, ...]:
        return data.count > 0, for_words and bool(data.capable("from_text")), bool(_neural(data)), len(_plain(data))

    return schemes.called(name) if name else max(map(schemes.called, schemes.store.manifest["schemes"]), key=merit)


def word_vectors(extractor: Extractor, width: int, values: Sequence[str]) -> Array:
    """Return (k, width): each value's direction as words, less that of words that say nothing.

    A value is read both alone and as a pattern, since a model takes "check" for a cheque.
    """
    direction = functools.partial(_direction, extractor, width)
    spoken = (value.replace("_", " ") for value in values)
    return np.array([direction(each, f"{each} pattern") for each in spoken]) - direction("something", "a pattern")


@functools.lru_cache(2 * MOST_WORDS)  # the page asks again after every decision
def _direction(extractor: Extractor, width: int, *texts: str) -> Array:
    vectors = checked(extractor, lambda: [extractor.from_text(each) for each in texts], len(texts), width)
    return unit_rows(unit_rows(vectors.astype(np.float32)).sum(axis=0))


class Course:
    """One field of one scheme's images, in one snapshot. An image goes by its place in `rows`."""

    def __init__(self, data: SchemeData, name: str) -> None:
        self._data, self._name, self.is_neural = data, name, bool(_neural(data))
        self._features = _neural(data) or _plain(data)
        self.rows = np.flatnonzero(np.all([data.covered, *map(data.has, self._features)], axis=0))
        self.uncovered = len(Images.of(data.store).having(State.PRESENT)) - len(self.rows)
        table = FieldTable.of(data.store)
        held, self.is_list = table.values(name, self.rows), table.is_multiple(name)
        self.tagged = np.flatnonzero(np.fromiter(map(bool, held), bool, len(held)))
        self._spellings: dict[str, str] = {}
        self._examples = self._by_value((at, text) for at in self.tagged.tolist() for text in held[at])

    def open_among(self, rows: Array) -> Array:
        """Return the places of those of the rows that could take a value."""
        if self.is_list:
            return self.rows.searchsorted(rows)
        if layer := FieldTable.of(self._data.store).layer(self._name, "entered"):  # an entry may be an empty one
            rows = rows[layer.codes.whole()[rows] == 0]
        return np.setdiff1d(self.rows.searchsorted(rows), self.tagged, assume_unique=True)

    def values(self, asked: Sequence[str], has_words: bool) -> list[str]:
        """Return the values to learn: those asked for, and then the commonest of the others that have examples."""
        taught = [each for each, places in self._examples.items() if len(places) >= FEWEST_EXAMPLES]
        taught.sort(key=lambda each: -len(self._examples[each]))
        if not has_words and (untaught := [each for each in asked if fold(each) not in taught]):
            held = "best" in self._data.store.manifest["schemes"]
            remedy = "use --scheme best" if held else "run `cbir scheme add best`"
            raise UsageError(
                f"Give {FEWEST_EXAMPLES} or more images {self._name}={untaught[0]} with `cbir fields set`, "
                f"or {remedy}, whose model reads words."
            )
        if not taught and not asked:
            raise UsageError(
                f"'{self._name}' has too few examples: give {FEWEST_EXAMPLES} or more images the same value with "
                "`cbir fields set`, or name the values to look for."
            )
        spellings = {fold(each): each for each in asked} | self._spellings
        return [spellings[each] for each in dict.fromkeys([*map(fold, asked), *taught])][:MOST_VALUES]

    def unlearnt(self, values: Sequence[str]) -> int:
        """Return how many of the field's values are not among these."""
        return len(self._examples.keys() - set(map(fold, values)))

    def lesson(self, values: Sequence[str], reader: str | None, words: Array | None) -> Lesson:
        """Return the lesson for these values. `words` are the vectors of the first ones, in the feature `reader`."""
        places = dict(zip(self.rows.tolist(), range(len(self.rows)), strict=True))
        refused = self._by_value(
            (places[row], text) for row, text in refusals(self._data.store, self._name) if row in places
        )
        examples, refusing = (
            [np.unique(np.array(each.get(fold(value), ()), int)) for value in values]
            for each in (self._examples, refused)
        )
        fits = None
        if reader and words is not None:
            read, fits = _reader(self._data.stored[reader]), np.zeros((len(self.rows), len(words)), np.float32)
            for block in blocks(len(self.rows), _BLOCK):
                fits[block] = unit_rows(read(self.rows[block]).astype(np.float32, copy=False)) @ words.T
        vectors = summarize([_reader(self._data.stored[each]) for each in self._features], self.rows)
        return Lesson(vectors, examples, refusing, self.tagged, self.is_list, fits)

    def _by_value(self, pairs: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
        found = defaultdict(list)
        for place, text in pairs:
            found[folded := fold(text)].append(place)
            self._spellings.setdefault(folded, text)
        return found


def _reader(feature: StoredFeature) -> Callable[[Array], Array]:
    return lambda rows: feature.vectors.in_passing(rows)[:, 0]


def _plain(data: SchemeData) -> list[str]:
    """A palette is a list of colours in no fixed order, which no linear model can use."""
    return [name for name in data.comparable() if name not in data.capable("to_palette")] or data.comparable()


def _neural(data: SchemeData) -> list[str]:
    """Return the features that are embeddings, ours or supplied. Beside those, the others only blur."""
    heavy = {name for name, extractor in data.extractors.items() if extractor.heavy}
    return [name for name in data.comparable() if name in heavy or data.stored[name].is_supplied]
