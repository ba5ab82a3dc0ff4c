"""The stored fields. What people enter lies over what files say, so that reading a file again loses nothing."""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import UsageError
from cbir_core.fields.layer import Layer, Value
from cbir_core.fields.names import FACTS, fold
from cbir_core.store.store import Store

Source = Literal["file", "entered"]
NOTHING: Value = ("",)
"""Entered to hide what the file says."""
_MOST_FIELDS = 1000


class FieldTable:
    """Valid for one snapshot: get it with `FieldTable.of(store)`."""

    def __init__(self, store: Store) -> None:
        self._store, self._records = store, store.manifest["fields"]
        self.replaced: dict[str, dict[int, Value]] = {}
        """By field and row, the entries that this transaction has overwritten."""

    @classmethod
    def of(cls, store: Store) -> "FieldTable":
        return store.derive(cls)

    def names(self, source: Source | None = None) -> list[str]:
        return sorted(name for name, record in self._records.items() if source is None or source in record["groups"])

    def is_multiple(self, name: str) -> bool:
        return name == "keywords" or (name in self._records and self._records[name]["multiple"])

    def layer(self, name: str, source: Source) -> Layer | None:
        group = self._records[name]["groups"].get(source) if name in self._records else None
        return Layer(self._store, group) if group else None

    def read(self, name: str, source: Source, rows: Array) -> list[Value]:
        layer = self.layer(name, source)
        return layer.get(rows) if layer else [()] * len(rows)

    def entered(self, name: str, rows: Array) -> list[Value]:
        return self.read(name, "entered", rows)

    def values(self, name: str, rows: Array) -> list[Value]:
        pairs = zip(self.entered(name, rows), self.read(name, "file", rows), strict=True)
        return [() if entered == NOTHING else entered or said for entered, said in pairs]

    def enter(self, name: str, rows: Array, values: Sequence[Value], multiple: bool = False) -> Array:
        """() takes an entry back. Returns a mask of the rows that changed."""
        if name in FACTS:
            raise UsageError(f"'{name}' is a fact of the file, and cannot be set.\nChoose another name.")
        before = self.entered(name, rows)
        changed = self._write(name, "entered", rows, values, multiple)
        if changed.any():
            overwritten = dict(zip(rows[changed].tolist(), itertools.compress(before, changed), strict=True))
            self.replaced[name] = overwritten | self.replaced.get(name, {})
        return changed

    def simplify(self, name: str, was_new: bool) -> None:
        """After an undo. A field that the change made a list is none again, and one that it made goes, if they can."""
        if layer := self.layer(name, "entered"):
            record, values = self._records[name], layer.get(np.flatnonzero(layer.codes.whole()))
            record["multiple"] &= (was_new and bool(values)) or max(map(len, values), default=0) > 1
            if was_new and not values:
                self._store.drop(f"{record['groups'].pop('entered')}/")
            if not record["groups"]:
                del self._records[name]

    def record(self, name: str, rows: Array, values: Sequence[Value]) -> Array:
        """Save what files say now. Keywords that a file has gained or lost join or leave those that were entered."""
        before = self.read(name, "file", rows)
        changed = self._write(name, "file", rows, values, False)
        if self.is_multiple(name) and self.layer(name, "entered"):
            merged = [
                own and (edited(own, without(now, was), without(was, now)) or NOTHING)
                for own, was, now in zip(self.entered(name, rows), before, values, strict=True)
            ]
            self.enter(name, rows, merged)
        return changed

    def compact(self) -> None:
        """Keep only the texts that some image has, and only the fields that have any."""
        for name, record in list(self._records.items()):
            for source, group in list(record["groups"].items()):
                old = Layer(self._store, group)
                (used, places), texts = np.unique(old.codes.whole(), return_inverse=True), old.texts()
                kept = dict.fromkeys(texts[code] for code in used.tolist() if code)
                self._store.drop(f"{group}/")
                if kept:
                    new = Layer.create(self._store, group)
                    codes = dict(zip(kept, new.extend(list(kept)), strict=True))
                    new.codes[:] = np.array([code and codes[texts[code]] for code in used.tolist()])[places]
                else:
                    del record["groups"][source]
            if not record["groups"]:
                del self._records[name]

    def _write(self, name: str, source: Source, rows: Array, values: Sequence[Value], multiple: bool) -> Array:
        layer = self.layer(name, source)
        if layer is None and not any(values):
            return np.zeros(len(rows), bool)
        if name not in self._records and len(self._records) >= _MOST_FIELDS and source == "entered":
            raise UsageError(f"A catalog holds at most {_MOST_FIELDS:,} fields.")
        record = self._records.setdefault(name, {"multiple": False, "groups": {}})
        record["multiple"] |= multiple or max(map(len, values), default=0) > 1
        if layer is None:
            group = next(each for n in itertools.count() if f"{(each := f'fields/{n}')}/codes" not in self._store)
            layer, record["groups"][source] = Layer.create(self._store, group), group
        return layer.put(rows, values)


def without(texts: Sequence[str], others: Sequence[str]) -> Value:
    unwanted = set(map(fold, others))
    return tuple(text for text in texts if fold(text) not in unwanted)


def edited(texts: Sequence[str], added: Sequence[str] = (), removed: Sequence[str] = ()) -> Value:
    """Each once, in its first spelling."""
    kept: dict[str, str] = {}
    for text in filter(None, (*without(texts, removed), *added)):
        kept.setdefault(fold(text), text)
    return tuple(kept.values())
