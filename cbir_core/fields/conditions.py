"""Filters, such as price<40."""

import functools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import LIVING, NO_ROOT, Images, State
from cbir_core.errors import UsageError, unknown
from cbir_core.fields import quantities
from cbir_core.fields.names import COLOR, METADATA, field_name, fold, unaccented
from cbir_core.fields.table import FieldTable
from cbir_core.fields.values import COUNTED, Values, all_names, known_name
from cbir_core.images.color_names import COLOR_FAMILIES, nearest_name
from cbir_core.lazy import cached_property
from cbir_core.observer import Observer
from cbir_core.paths import forward
from cbir_core.store.store import Store


@dataclass(frozen=True)
class Under:
    """A condition for `where` that keeps the images in a folder and its subfolders.

    Attributes:
        folder: The folder's absolute path, spelt as a key of `Catalog.folders` is.
    """

    folder: str


@dataclass(frozen=True)
class Mentioning:
    """A condition for `where` that keeps the images that have each of some words in their name, folder or fields.

    Attributes:
        words: The words, separated by spaces. Part of a word is enough, and letter case and accents do not matter.
        fields: The only fields to look in, or None for all.
    """

    words: str
    fields: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Among:
    """A condition for `where` that keeps only certain images.

    Attributes:
        ids: Their ids, as a tuple. An id that the catalog lacks is ignored.
    """

    ids: tuple[int, ...]


Key = TypeVar("Key")
Condition = str | Under | Mentioning | Among
Where = str | Sequence[Condition] | None

_CONDITION = re.compile(r"([^=<>~!]+)(<=|>=|!=|!~|==|=|<|>|~)(?![=<>])(.*)", re.DOTALL)
_FORMATS = {"jpg": "jpeg", "tif": "tiff", "heic": "heif", "jp2": "jpeg2000"}
_NAMING = ("board", "stack")
"""The values of these are names, so the list 1.1 is not the list 1.10."""
_REMEMBERED = 16


class Selection(NamedTuple):
    mask: Array
    """Over the images. It must not be written to."""
    notes: tuple[str, ...]


def select(store: Store, where: Where) -> Selection | None:
    """The images that meet every condition, or None if there are no conditions."""
    conditions = None if where is None else conditions_of(where)
    return store.derive(_Selector).select(conditions) if conditions else None


def conditions_of(where: Where) -> tuple[Condition, ...]:
    conditions = (where,) if isinstance(where, str) else tuple(where or ())
    if not isinstance(where, str | list | tuple | None) or not all(isinstance(c, Condition) for c in conditions):
        raise UsageError("`where` takes a condition such as 'price<40', or a list of them.")
    return conditions


def conditions_among(where: Where, fields: Mapping[Key, Collection[str]]) -> dict[Key, list[Condition]]:
    """Adapt a filter to several catalogs, which may not all have the fields that it names.

    Args:
        where: A condition, or a list of them.
        fields: The names of each catalog's fields, under any key that stands for the catalog.

    Returns:
        Under the same keys, the conditions that each catalog is to apply. A condition on a field that the catalog lacks
        is dropped if all its images would pass, and otherwise the catalog is left out.

    Raises:
        UsageError: If a condition is malformed, or names a field that no catalog has.
    """  # noqa: DOC501
    conditions, every = conditions_of(where), {name for own in fields.values() for name in own}
    names = {each: field_name(_parts(each)[0]) for each in conditions if isinstance(each, str)}
    for name in {*names.values()} - every:
        raise unknown("field", name, every)
    lacking = {key: [each for each, name in names.items() if name not in own] for key, own in fields.items()}
    return {
        key: [each for each in conditions if each not in lacked]
        for key, lacked in lacking.items()
        if all(map(_holds_without_field, lacked))
    }


def _holds_without_field(condition: str) -> bool:
    """Whether an image that lacks the field meets it."""
    _, operator, operand = _parts(condition)
    return operator[0] == "!" if operand else operator in ("=", "==", "!~")


def _parts(condition: str) -> tuple[str, str, str]:
    if not (parts := _CONDITION.fullmatch(condition)):
        raise UsageError(f"'{condition}' is not a filter, such as supplier=acme, name~tartan or 'price<40'.")
    return parts[1], parts[2], parts[3].strip()


def selected(store: Store, rows: Array, where: Where, observer: Observer) -> Array:
    """Those of the rows that meet every condition. The observer hears of what could not be judged."""
    if (selection := select(store, where)) is None:
        return rows
    for note in selection.notes:
        observer.notice(note)
    return rows[selection.mask[rows]]


class _Selector:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.select = functools.lru_cache(_REMEMBERED)(self._select)

    def _select(self, conditions: tuple[Condition, ...]) -> Selection:
        notes: list[str] = []
        masks = [self._mask(condition, notes) for condition in conditions]
        return Selection(functools.reduce(np.logical_and, masks), tuple(dict.fromkeys(notes)))

    def _mask(self, condition: Condition, notes: list[str]) -> Array:
        images = Images.of(self._store)
        if isinstance(condition, Under):
            return np.isin(np.arange(len(images)), images.books.with_later(images.under(condition.folder)))
        if isinstance(condition, Among):
            return np.isin(images.id.whole(), condition.ids)
        if isinstance(condition, Mentioning):
            masks = (self._mentioning(word, condition.fields) for word in condition.words.split())
            return np.all([np.ones(len(images), bool), *masks], axis=0)
        return self._compared(condition, notes)

    def _mentioning(self, word: str, only: Collection[str] | None) -> Array:
        """A word with a slash in it is a piece of a path, and may reach above the image's root."""
        images, names = Images.of(self._store), set(all_names(self._store)) - {*COUNTED, "added"}
        fields = [self._store.derive(Values, name) for name in (names if only is None else names.intersection(only))]
        found = np.any(
            [np.zeros(len(images), bool), *(each.images_with(each.mentioning(word)) for each in fields)], axis=0
        )
        if only is None and "/" in (piece := unaccented(fold(word.replace("\\", "/")))):
            rows = images.having(*LIVING)
            found[rows] |= [piece in unaccented(fold(forward(path))) for path in images.paths(rows)]
        return found

    def _compared(self, condition: str, notes: list[str]) -> Array:
        name, operator, operand = _parts(condition)
        name = known_name(self._store, name)
        values = self._store.derive(Values, name)
        if name in (*METADATA, "format") and self._unread:
            notes.append(f"The metadata of {self._unread:,} of the images has not been read yet. Run `cbir sync`.")
        if name == COLOR:
            operand = self._color(values, operand, notes) if operator[-1] == "=" else operand
        if operator[0] in "<>":
            return values.images_with(_ordered(values, operator, operand, notes))
        if not operand:
            has_any = values.images_with(np.ones(len(values.items), bool))
            return has_any if operator in ("!=", "~") else ~has_any
        mask = values.images_with(values.containing(operand) if operator[-1] == "~" else _equal(values, operand))
        return ~mask if operator[0] == "!" else mask

    def _color(self, values: Values, typed: str, notes: list[str]) -> str:
        """Return the name that stands for a colour in the field. That is another, if we have no such word."""
        if not FieldTable.of(self._store).layer(COLOR, "file") and self._files.any():
            notes.append("The colours of the images have not been named yet. Run `cbir sync`.")
        is_word = re.fullmatch(r"#\w+|[a-z][a-z _-]+", fold(typed))  # anything else is somebody's code
        if not is_word or fold(typed) in COLOR_FAMILIES or values.spelt(fold(typed)).any():
            return typed
        try:
            name = nearest_name(typed)
        except UsageError as error:
            notes.append(str(error))
            return typed
        notes.append(f"The nearest name to '{typed}' in the field color is {name}.")
        return name

    @cached_property
    def _files(self) -> Array:
        images = Images.of(self._store)
        return (images.state.whole() == State.PRESENT) & (images.root.whole() != NO_ROOT)

    @cached_property
    def _unread(self) -> int:
        return int(np.count_nonzero(self._files & (Images.of(self._store).column("described").whole() == 0)))


def _equal(values: Values, operand: str) -> Array:
    text, (first, last) = fold(operand), quantities.period(operand)
    if values.name == "folder":
        ending = "/" + text.replace("\\", "/").strip("/")
        return np.array([f"/{each}".endswith(ending) for each in values.folded], bool)
    items = values.spelt(_FORMATS.get(text, text) if values.name == "format" else text)
    if values.name in _NAMING:
        return items
    if not math.isnan(number := quantities.number(operand)) and not quantities.is_code(operand):
        same = np.flatnonzero(values.numbers == number).tolist()
        items[[at for at in same if not quantities.is_code(values.items[at])]] = True
    # In a field of codes, 2024-05 is not one of 2024's.
    if not math.isnan(first) and ("-" in operand or values.kind == "date"):
        items |= (first <= values.instants) & (values.instants <= last)
    return items


def _ordered(values: Values, operator: str, operand: str, notes: list[str]) -> Array:
    """A number is held against numbers, a date against dates, and a year against both."""
    number, (first, last) = quantities.number(operand), quantities.period(operand)
    scales = [] if math.isnan(number) else [(values.numbers, number, number)]
    scales += [] if math.isnan(first) else [(values.instants, first, last)]
    if not scales:
        raise UsageError(f"{values.name}{operator}{operand} needs a number such as 12.5, or a date such as 2024-03-31.")
    compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}[operator]
    items, others = np.zeros(len(values.items), bool), np.ones(len(values.items), bool)
    for scale, low, high in scales:
        items |= others & compare(scale, low if operator in ("<", ">=") else high)
        others &= np.isnan(scale)
    if others.any():
        problem = f"cannot be compared with {operand}, such as '{values.items[others.argmax()][:40]}'"
        if others.all():
            raise UsageError(f"The field '{values.name}' has only values that {problem}.")
        notes.append(f"In '{values.name}', {values.count(others):,} of the images have values that {problem}.")
    return items
