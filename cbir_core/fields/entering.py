"""Setting what people enter."""

import datetime
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cbir_core.collection.images import Images
from cbir_core.collection.references import Reference, require_all_pages
from cbir_core.errors import UsageError
from cbir_core.fields.names import settable_name
from cbir_core.fields.table import NOTHING, FieldTable, Value, edited
from cbir_core.fields.values import known_name
from cbir_core.store.store import Store

Scalar = str | float | datetime.date
Given = Mapping[str, Scalar | Iterable[Scalar] | None]

_LONGEST_VALUE = 1 << 20


class Edit(NamedTuple):
    name: str
    operator: str
    """=, += or -=."""
    texts: Value
    several: bool


def edits_of(values: Given | None, add: Given | None, remove: Given | None) -> list[Edit]:
    """Removing comes before adding, so that one edit can change the spelling of a list's value."""
    return [
        Edit(name, operator, texts_of(value), isinstance(value, list | tuple | set))
        for operator, given in (("=", values), ("-=", remove), ("+=", add))
        for name, value in (given or {}).items()
    ]


def texts_of(value: object) -> Value:
    if isinstance(value, list | tuple | set):
        return edited([text for each in value for text in texts_of(each)])
    if isinstance(value, datetime.date):
        return (value.isoformat()[:19],)
    if not isinstance(value, str | numbers.Number | None):
        raise UsageError(f"A field holds text, numbers, dates or lists of them, not {type(value).__name__}.")
    text = "" if value is None or value != value else str(value).strip()  # NaN is how tables say "none"
    if len(text) > _LONGEST_VALUE:
        raise UsageError(f"A field's value may have at most {_LONGEST_VALUE:,} characters.")
    return (text,) if text else ()


def apply(store: Store, references: Sequence[Reference], edits: Sequence[Edit]) -> int:
    """Inside a transaction. Returns how many images changed."""
    table, rows = FieldTable.of(store), require_all_pages(Images.of(store), references)
    changed = np.zeros(len(rows), bool)
    for given, operator, texts, several in edits:
        if operator != "=" and not texts:
            raise UsageError(f"{given}{operator} needs a value.")
        is_added = any(each.operator == "+=" and each.name == given for each in edits)
        name = settable_name(known_name(store, given) if operator == "-=" and not is_added else given)
        values = [texts] * len(rows)
        if operator != "=":
            added, removed = (texts, ()) if operator == "+=" else ((), texts)
            said, shown = table.read(name, "file", rows), table.values(name, rows)
            values = [edited(value, added, removed) for value in shown]
            if removed:  # to no more than the file says, or else to less
                values = [() if value == own else value or NOTHING for value, own in zip(values, said, strict=True)]
        changed |= table.enter(name, rows, values, (several and operator == "=") or operator == "+=")
    return int(changed.sum())


def entries_in_words(entries: Mapping[str, Sequence[str]]) -> str:
    """Return `entries`, a dict of lists of values by field, as a text such as "code=A17, board=Jones; Smith"."""
    return ", ".join(f"{name}={'; '.join(texts)}" for name, texts in entries.items())
