"""The stored fields. What people enter lies over what files say, so that reading a file again loses nothing.

A field is stored as text, with a code for each image. A filter then parses each distinct value once, and the file holds
nothing that a better parser would outdate.
"""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import TABLE
from cbir_core.errors import UsageError
from cbir_core.fields.names import COLOR, EXPORTED, REFUSED, fold
from cbir_core.store.store import Store

Value = tuple[str, ...]
"""An image's texts in one field. Most fields have one."""

BETWEEN, END = "\x1f", "\0"


class Layer:
    """Code 0 stands for no entry. What no image has any more stays behind until the catalog is compacted."""

    def __init__(self, store: Store, group: str) -> None:
        self.group, self.codes = group, store[f"{group}/codes"]
        self._text, self._ends = store[f"{group}/text"], store[f"{group}/ends"]

    @classmethod
    def create(cls, store: Store, group: str) -> "Layer":
        store.add(f"{group}/codes", np.uint32, page_rows=2048, table=TABLE)
        store.add(f"{group}/text", np.uint8, page_rows=8192).append([0])
        store.add(f"{group}/ends", np.int64, page_rows=512).append([1])
        return cls(store, group)

    def texts(self) -> list[str]:
        """By code, each with its parts joined by `BETWEEN`."""
        return self._text.whole().tobytes().decode(errors="surrogatepass").split(END)[:-1]

    def get(self, rows: Array) -> list[Value]:
        codes = self.codes[rows]
        used = np.unique(codes[codes > 0]).astype(int)
        if len(used) > len(self._ends) // 16:
            texts = list(map(self.texts().__getitem__, used.tolist()))
        else:
            spans = zip(self._ends[used - 1].tolist(), self._ends[used].tolist(), strict=True)
            texts = [self._text[start : stop - 1].tobytes().decode(errors="surrogatepass") for start, stop in spans]
        values = {code: tuple(text.split(BETWEEN)) for code, text in zip(used.tolist(), texts, strict=True)} | {0: ()}
        return list(map(values.__getitem__, codes.tolist()))

    def put(self, rows: Array, values: Sequence[Value]) -> Array:
        """Returns a mask of the rows that changed."""
        distinct = dict.fromkeys(values)
        joined = "".join(map("".join, distinct))
        if BETWEEN in joined or END in joined:
            values = [tuple(text.replace(BETWEEN, " ").replace(END, " ") for text in value) for value in values]
        changed = np.fromiter(map(tuple.__ne__, values, self.get(rows)), bool, len(rows))
        if changed.any():
            fresh = values if changed.all() else [values[at] for at in np.flatnonzero(changed).tolist()]
            distinct = dict.fromkeys(fresh)
            distinct.pop((), None)
            codes = dict(zip(distinct, self.extend(list(map(BETWEEN.join, distinct))), strict=True)) | {(): 0}
            self.codes[rows[changed]] = list(map(codes.__getitem__, fresh))
        return changed

    def extend(self, texts: list[str]) -> range:
        """Returns their codes."""
        first = len(self._ends)
        if texts:
            data = np.frombuffer((END.join(texts) + END).encode(errors="surrogatepass"), np.uint8)
            self._ends.append(len(self._text) + np.flatnonzero(data == 0) + 1)
            self._text.append(data)
        return range(first, len(self._ends))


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

    def shown_names(self) -> list[str]:
        """Return the names of the fields that people see, without their refusals and the notes on sidecars."""
        return [name for name in self.names() if not name.startswith(REFUSED) and name != EXPORTED]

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
        if name in ("keywords", COLOR) and self.is_multiple(name) and self.layer(name, "entered"):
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
        # A picture may have several colours or creators, but one that people enter is one value, commas and all.
        if source == "entered" or name not in (COLOR, "creator"):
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
