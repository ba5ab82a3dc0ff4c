"""What people decide about suggestions. A refusal is an entry in a hidden field, so it lasts and can be undone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cbir_core import history
from cbir_core.arrays import Array
from cbir_core.collection.images import Images
from cbir_core.collection.references import Reference, require_rows
from cbir_core.errors import UsageError
from cbir_core.fields.entering import texts_of
from cbir_core.fields.names import REFUSED, settable_name
from cbir_core.fields.table import FieldTable, Value, edited, without
from cbir_core.store.store import Store

ACCEPT = "accept"
Choices = Mapping[str, Sequence[Reference]]
"""For each value, some images."""


def accept(store: Store, field: str, choices: Choices) -> int:
    """Inside a transaction, add the values to a list, or give another field its first where it has none."""
    table, name = FieldTable.of(store), settable_name(field)
    rows, chosen = _by_row(store, choices)
    shown, entered = table.values(name, rows), table.entered(name, rows)
    if table.is_multiple(name):
        longer = map(edited, shown, chosen)
        values = [new if new != old else own for new, old, own in zip(longer, shown, entered, strict=True)]
    else:
        values = [own if own or old else new[:1] for new, old, own in zip(chosen, shown, entered, strict=True)]
    return int(table.enter(name, rows, values).sum())


def refuse(store: Store, field: str, choices: Choices) -> int:
    """Inside a transaction, record that the values are wrong for these images."""
    table, name = FieldTable.of(store), REFUSED + settable_name(field)
    rows, chosen = _by_row(store, choices)
    return int(table.enter(name, rows, list(map(edited, table.entered(name, rows), chosen)), multiple=True).sum())


def refusals(store: Store, name: str) -> Iterator[tuple[int, str]]:
    """Yield each row with a value that it was refused: outright, or by taking off what was accepted or in its file."""
    table, images = FieldTable.of(store), Images.of(store)
    for field, source in ((REFUSED + name, "entered"), (name, "file")):
        if layer := table.layer(field, source):  # type: ignore[arg-type]
            rows = np.flatnonzero(layer.codes.whole())
            yield from _lacking(table, name, rows, layer.get(rows))
    for change in history.changes(store):
        if change.action == ACCEPT and name in change.fields and not change.undone:
            for record in history.records(store, change.number):
                rows, (_, after) = history.still_known(images, record["fields"][name])
                yield from _lacking(table, name, rows, list(map(tuple, after)))


def _lacking(table: FieldTable, name: str, rows: Array, values: Sequence[Value]) -> Iterator[tuple[int, str]]:
    for row, value, shown in zip(rows.tolist(), values, table.values(name, rows), strict=True):
        if value != shown:
            yield from ((row, text) for text in without(value, shown))


def _by_row(store: Store, choices: Choices) -> tuple[Array, list[Value]]:
    chosen: dict[int, Value] = defaultdict(tuple)
    for value, references in choices.items():
        if not (texts := texts_of(value)):
            raise UsageError("Say which value is meant, as in motif=floral.")
        for row in require_rows(Images.of(store), references).tolist():
            chosen[row] += texts
    return np.fromiter(chosen, int, len(chosen)), list(chosen.values())
