"""What people enter: setting it, and keeping it when an image's file goes."""

import datetime
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Images, State
from cbir_core.collection.references import Reference, require_rows
from cbir_core.errors import UsageError
from cbir_core.fields.layer import Value
from cbir_core.fields.names import field_name
from cbir_core.fields.table import NOTHING, FieldTable, edited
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
    return [
        Edit(name, operator, _texts(value), isinstance(value, list | tuple | set))
        for operator, given in (("=", values), ("+=", add), ("-=", remove))
        for name, value in (given or {}).items()
    ]


def _texts(value: object) -> Value:
    if isinstance(value, list | tuple | set):
        return edited([text for each in value for text in _texts(each)])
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
    table, rows = FieldTable.of(store), np.unique(require_rows(Images.of(store), references))
    changed = np.zeros(len(rows), bool)
    for given, operator, texts, several in edits:
        if operator != "=" and not texts:
            raise UsageError(f"{given}{operator} needs a value.")
        name = known_name(store, given) if operator == "-=" else field_name(given)
        values = [texts] * len(rows)
        if operator != "=":
            added, removed = (texts, ()) if operator == "+=" else ((), texts)
            said, shown = table.read(name, "file", rows), table.values(name, rows)
            values = [edited(value, added, removed) for value in shown]
            if removed:  # to no more than the file says, or else to less
                values = [() if value == own else value or NOTHING for value, own in zip(values, said, strict=True)]
        changed |= table.enter(name, rows, values, (several and operator == "=") or operator == "+=")
    return int(changed.sum())


def entries_on(store: Store, rows: Array) -> dict[int, dict[str, Value]]:
    """What people have entered, for those of the rows that have any."""
    table = FieldTable.of(store)
    rows = rows[table.has_entries(rows)]
    found: dict[int, dict[str, Value]] = {row: {} for row in rows.tolist()}
    for name in table.names("entered"):
        for entries, value in zip(found.values(), table.entered(name, rows), strict=True):
            entries |= {name: value} if value else {}
    return found


def heirs(store: Store, leaving: Array) -> dict[int, int]:
    """For each image with entries whose file has gone: the newest with the same bytes that does not contradict it."""
    images, table, estates = Images.of(store), FieldTable.of(store), entries_on(store, leaving)
    digests = dict(zip(estates, map(bytes, images.get("sha256", np.array(list(estates), int))), strict=True))
    twins, gone = images.with_digests(set(filter(any, digests.values()))), set(leaving.tolist())
    stayers = {
        digest: [row for row in rows if row not in gone and images.state[row] == State.PRESENT]
        for digest, rows in twins.items()
    }
    held = entries_on(store, np.array([row for rows in stayers.values() for row in rows], int))
    found = {}
    for row, estate in estates.items():
        single = {name: value for name, value in estate.items() if not table.is_multiple(name)}
        for twin in reversed(stayers.get(digests[row], [])):
            own = held.setdefault(twin, {})
            if all(own.get(name, value) == value for name, value in single.items()):
                found[row] = twin
                own |= single
                break
    return found


def hand_down(store: Store, leaving: Array) -> None:
    """Inside a transaction. A file that was copied, and whose original was deleted later, has moved."""
    table, found = FieldTable.of(store), heirs(store, leaving)
    sources, targets = np.array(list(found), int), np.array(list(found.values()), int)
    for name in table.names("entered") if found else ():
        merged = dict(zip(targets.tolist(), table.entered(name, targets), strict=True))
        for target, value in zip(targets.tolist(), table.entered(name, sources), strict=True):
            merged[target] = edited(merged[target], value) or merged[target] or value
        table.enter(name, np.array(list(merged), int), list(merged.values()))


def losses(store: Store, leaving: Array) -> dict[str, dict[str, list[str]]]:
    """By path, the entries that would go if these images were forgotten."""
    estates, provided = entries_on(store, leaving), heirs(store, leaving)
    rows = np.array([row for row in estates if row not in provided], int)
    return {
        path: {name: list(filter(None, value)) for name, value in estates[row].items()}
        for row, path in zip(rows.tolist(), Images.of(store).paths(rows), strict=True)
    }


def spelt(entries: Mapping[str, Sequence[str]]) -> str:
    return ", ".join(f"{name}={'; '.join(texts)}" for name, texts in entries.items())
