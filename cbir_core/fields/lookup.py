"""The fields of given images, and summaries of each field, as programs get them."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.entries import Details, Entries
from cbir_core.collection.images import LIVING, Fields, Images, State
from cbir_core.fields.names import COLOR, fold
from cbir_core.fields.table import FieldTable
from cbir_core.fields.values import COUNTED, DERIVED, Values, all_names, fact, kind_of
from cbir_core.lazy import cached_property
from cbir_core.store.store import Store

_PAGE = 4096


def fields_of(store: Store, rows: Array, names: Sequence[str] | None = None) -> list[Fields]:
    """A field with several values is a list, and a count is an int. What an image lacks is left out."""
    images, table = Images.of(store), FieldTable.of(store)
    found: list[Fields] = [{} for _ in rows]
    for name in all_names(store) if names is None else names:
        column: Sequence[Any]
        if name in DERIVED:
            column = [int(text) if text and name in COUNTED else text for text in fact(images, name, rows)]
        elif table.is_multiple(name):
            column = list(map(list, table.values(name, rows)))
        elif name == COLOR:
            pairs = zip(table.entered(name, rows), table.read(name, "file", rows), strict=True)
            column = [entered[0] if entered else list(named) for entered, named in pairs]
        else:
            column = list(map("; ".join, table.values(name, rows)))  # a file may name several creators
        for fields, value in zip(found, column, strict=True):
            if value:
                fields[name] = value
    return found


def entries_of(store: Store, rows: Array) -> Entries:
    images = Images.of(store)
    entries, lookup = Entries(images.entries(rows)), Lookup(store, images.id[rows])
    for entry in entries:
        entry.lookup = lookup
    return entries


def pages(store: Store, ids: Array, state: State) -> Iterator[Entries]:
    """Each in a snapshot of its own, so that a slow reader holds no writer up."""
    for block in blocks(len(ids), _PAGE):
        with store:
            images = Images.of(store)
            rows = images.id.whole().searchsorted(ids[block])
            rows = rows[rows < len(images)]
            rows = rows[images.id[rows] == ids[block][: len(rows)]]
            entries = entries_of(store, rows[images.state[rows] == state])
        yield entries


class Lookup(Details):
    """Gives the fields and thumbnails of some images by id, even after their catalog's `close`.

    Most searches never ask for fields, so all are read at the first request.
    """

    def __init__(self, store: Store, ids: Array) -> None:
        self._store, self._ids, self._identity = store, ids, store.manifest.get("identity")

    def fields(self, id: int) -> Fields:
        return self._found.get(id, {})

    def thumbnail(self, id: int) -> bytes:
        return self._read([id], lambda rows: Images.of(self._store).blobs("thumbnail").get(rows)).get(id, b"")

    def __reduce__(self) -> tuple[Any, ...]:
        return Details, (self._found,)

    @cached_property
    def _found(self) -> dict[int, Fields]:
        return self._read(self._ids.tolist(), lambda rows: fields_of(self._store, rows))

    def _read(self, ids: list[int], read: Callable[[Array], Sequence[Any]]) -> dict[int, Any]:
        """Leave out the images that have gone, which is all of them if the catalog has gone or been made anew."""
        closed = not self._store.file.is_open
        if closed and not self._store.path.exists():
            return {}
        with contextlib.closing(self._store) if closed else contextlib.nullcontext(), self._store:
            if self._store.manifest.get("identity") != self._identity:
                return {}
            images = Images.of(self._store)
            rows = np.array([row for row in map(images.row_with, ids) if row is not None], int)
            rows = rows[np.isin(images.state[rows], LIVING)]
            return dict(zip(images.id[rows].tolist(), read(rows), strict=True))


def summaries(store: Store, rows: Array, names: Collection[str] | None, commonest: int) -> list[dict[str, Any]]:
    """Of the named fields, or of all, that any of these images has; each with so many of its values."""
    table, found = FieldTable.of(store), []
    held = (name for name in all_names(store) if name in DERIVED or name in table.names())
    for name in (name for name in held if names is None or name in names):
        sources = ["file"] * (name in DERIVED or name in table.names("file"))
        sources += ["entered"] * (name in table.names("entered"))
        if name in DERIVED:
            summary = _of_fact(Images.of(store), name, rows, commonest)
        else:
            summary = store.derive(Values, name).summary(rows, commonest)
        found.append(
            {"usual_kind": summary["kind"]} | summary | {"multiple": table.is_multiple(name), "sources": sources}
        )
    return [each for each in found if each["images"]]


def _of_fact(images: Images, name: str, rows: Array, shown: int) -> dict[str, Any]:
    """Counted by hashes, since millions of distinct names would not fit in memory."""
    hashes, kinds = np.empty(len(rows), np.int64), set()
    for block in blocks(len(rows), 65_536):
        texts = fact(images, name, rows[block])
        known = {text: hash(fold(text)) for text in set(texts) if text}
        hashes[block] = [known.get(text, 0) for text in texts]
        if known and "text" not in kinds:
            kinds.add(kind_of(known))
    rows, hashes = rows[hashes != 0], hashes[hashes != 0]
    firsts, counts = np.unique(hashes, return_index=True, return_counts=True)[1:]
    top = np.lexsort((firsts, -counts))[:shown]
    values = zip(fact(images, name, rows[firsts[top]]), counts[top].tolist(), strict=True)
    return {
        "name": name,
        "kind": kinds.pop() if len(kinds) == 1 else "text",
        "images": len(rows),
        "distinct": len(counts),
        "commonest": [{"value": value, "images": count} for value, count in values],
    }
