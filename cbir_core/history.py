"""Every change to what people entered, kept so that it can be taken back.

A record holds the values before and after, and names images by id. Undoing it is a change like any other.
"""

import contextlib
import dataclasses
import json
import time
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection import removal
from cbir_core.collection.images import Images, State
from cbir_core.collection.marks import Marks, save_marks, saved_marks
from cbir_core.errors import CbirError
from cbir_core.fields.table import NOTHING, FieldTable, Value, edited, without
from cbir_core.images.files import local_time
from cbir_core.store.ragged import Blobs
from cbir_core.store.store import Store

_NOTES, _RECORDS = "history/notes", "history/records"
Record = dict[str, Any]
"""docs/format.md says what it holds."""


class Change(NamedTuple):
    """One entry of `Catalog.history`: what one method call, command or edit in the web page changed.

    The attributes other than `stands` are also the keys of each change in `cbir history --json`.

    Attributes:
        number: Its number from 1, which `Catalog.undo` and `Catalog.differences` take.
        time: When it was made, in ISO 8601 and local time.
        action: What was done: "set", "import", "accept", "refuse", "mark", "unmark", "remove", "prune", "tidy",
            "relink", "undo", or "inherit" where a file's fields and marks passed to its copy.
        images: How many images left the catalog or came back, or else how many had their fields changed.
        fields: The names of the fields that it changed.
        marks: Whether it changed remembered marks.
        undoes: For an undo, the number of the change that it took back. Otherwise None.
        undone: Whether it has itself been taken back.
        stands: Whether `Catalog.undo` without a number would come to it. That passes over undos, what has been undone,
            and "inherit".
    """

    number: int
    time: str
    action: str
    images: int
    fields: list[str]
    marks: bool
    undoes: int | None
    undone: bool

    @property
    def stands(self) -> bool:
        """Whether `Catalog.undo` without a number would come to it. What a sync passed on is undone only by number."""
        return self.undoes is None and self.action != "inherit" and not self.undone


class Difference(NamedTuple):
    """What a change did to one field of one image. A `field` of None says whether the image is in the catalog."""

    path: str
    field: str | None
    before: list[str]
    after: list[str]


@dataclasses.dataclass
class Recording:
    action: str
    undoes: int | None = None
    number: int | None = None
    """Set once something has been recorded. Later transactions of the same command join that change."""
    record: Record = dataclasses.field(default_factory=dict)
    """Of the latest transaction."""

    @contextlib.contextmanager
    def of(self, store: Store, removals: bool = False) -> Iterator[None]:
        """Inside a transaction, record what is done to fields and marks meanwhile, and with `removals` to images."""
        table, marks = FieldTable.of(store), list(saved_marks(store))
        kinds, table.replaced = {name: table.is_multiple(name) for name in table.names("entered")}, {}
        before = removal.Membership.of(Images.of(store)) if removals else None
        yield
        self.record = {
            "fields": _field_changes(store, table),
            "kinds": {name: kinds.get(name) for name in table.replaced},
            "marks": _mark_changes(marks, saved_marks(store)),
            **(before.changes(Images.of(store)) if before else {}),
        }
        if any(value for key, value in self.record.items() if key != "kinds"):
            self.save(store)

    def save(self, store: Store) -> None:
        if f"{_NOTES}/spans" not in store:
            for name in (_NOTES, _RECORDS):
                Blobs.create(store, name, None)
        notes, record = Blobs(store, _NOTES), self.record
        last = np.arange(len(notes.spans))[-1:]
        self.number = self.number or 1 + sum(json.loads(each)["number"] for each in notes.get(last))
        ids = {
            id
            for columns in ([record["images"]] if record.get("images") else record["fields"].values())
            for id in columns[0]
        }
        note = {"number": self.number, "time": time.time_ns(), "action": self.action, "images": len(ids)}
        note |= {"fields": list(record["fields"]), "marks": bool(record["marks"]), "undoes": self.undoes}
        notes.append(json.dumps(note).encode())
        Blobs(store, _RECORDS).append(zlib.compress(json.dumps(record).encode(), 1))


def changes(store: Store) -> list[Change]:
    """The latest first."""
    found: dict[int, Change] = {}
    undone: set[int | None] = set()
    for note in reversed(_notes(store)):
        change = Change(**note | {"time": local_time(note["time"]), "undone": note["number"] in undone})
        if later := found.get(change.number):
            change = change._replace(
                images=change.images + later.images,
                fields=sorted({*change.fields, *later.fields}),
                marks=change.marks or later.marks,
            )
        found[change.number] = change
        undone |= set() if change.undone else {change.undoes}
    return list(found.values())


def records(store: Store, number: int) -> list[Record]:
    """One for each transaction of a change, in their order."""
    places = np.flatnonzero([note["number"] == number for note in _notes(store)])
    if not len(places):
        raise CbirError(f"There is no change {number}.\n`cbir history` lists them.")
    return [json.loads(zlib.decompress(each)) for each in Blobs(store, _RECORDS).get(places)]


def differences(store: Store, record: Record) -> Iterator[Difference]:
    images = Images.of(store)
    for name, columns in record["fields"].items():
        rows, (before, after) = still_known(images, columns)
        for path, old, new in zip(images.labels(rows), before, after, strict=True):
            yield Difference(path, name, list(filter(None, old)), list(filter(None, new)))
    rows, (before, after, _) = still_known(images, record.get("images") or [[]] * 4)
    for path, old, new in zip(images.labels(rows), before, after, strict=True):
        yield Difference(path, None, *([State(each).name.lower()] for each in (old, new)))


def undo(store: Store, number: int | None = None, redo: bool = False) -> Change:
    """Inside a transaction, take back this change, or else the latest that stands; with `redo`, the latest undo."""
    known = {each.number: each for each in changes(store)}

    last_edit = next((each.number for each in known.values() if each.undoes is None and each.action != "inherit"), 0)

    def is_wanted(change: Change) -> bool:
        undoes_an_edit = change.undoes is not None and known[change.undoes].undoes is None
        return not change.undone and undoes_an_edit and change.number > last_edit if redo else change.stands

    if number is None and (number := next((each.number for each in known.values() if is_wanted(each)), None)) is None:
        raise CbirError(f"There is nothing to {'redo' if redo else 'undo'}.\n`cbir history` lists the changes.")
    parts = records(store, number)
    if known[number].undone:
        raise CbirError(f"Change {number} has been undone already.\n`cbir history` lists the changes.")
    recording = Recording("undo", undoes=number)
    with recording.of(store, removals=True):
        for record in reversed(parts):
            for name, columns in record["fields"].items():
                _restore_field(store, name, columns, record["kinds"][name])
            _restore_marks(store, record["marks"])
            rows, columns = still_known(Images.of(store), record.get("images") or [[]] * 4)
            removal.restore(Images.of(store), rows, columns, record.get("roots", {}))
    if recording.number is None:  # there was nothing left to restore, and the next undo must not stop here again
        recording.save(store)
    return known[number]


def erase(store: Store) -> None:
    store.drop("history/")


def _notes(store: Store) -> list[dict[str, Any]]:
    if f"{_NOTES}/spans" not in store:
        return []
    notes = Blobs(store, _NOTES)
    return list(map(json.loads, notes.get(np.arange(len(notes.spans)))))


def still_known(images: Images, columns: list[list[Any]]) -> tuple[Array, list[list[Any]]]:
    """For a list of ids and lists of their values: the rows of those that `compact` has left, and their values."""
    ids, known = np.array(columns[0], np.int64), images.id.whole()
    places = np.flatnonzero(np.isin(ids, known)).tolist()
    return known.searchsorted(ids[places]), [[column[at] for at in places] for column in columns[1:]]


def _field_changes(store: Store, table: FieldTable) -> dict[str, list[Any]]:
    found = {}
    for name, before in table.replaced.items():
        rows = np.fromiter(before, int, len(before))
        triples = zip(Images.of(store).id[rows].tolist(), before.values(), table.entered(name, rows), strict=True)
        if changed := [each for each in triples if each[1] != each[2]]:
            found[name] = list(zip(*changed, strict=True))
    return found


def _restore_field(store: Store, name: str, columns: list[list[Any]], was_multiple: bool | None) -> None:
    """A list gives up just what the change did to it. Another value is restored only if nothing came after."""
    table, images = FieldTable.of(store), Images.of(store)
    rows, (before, after) = still_known(images, columns)
    values: list[Value] = []
    for row, old, new, now in zip(rows, map(tuple, before), map(tuple, after), table.entered(name, rows), strict=True):
        if now not in (old, new):
            if not table.is_multiple(name):
                raise CbirError(
                    f"The {name} of {images.labels(np.array([row]))[0]} has been changed again since.\n"
                    "Nothing was undone. Undo the later change first: `cbir history` lists them."
                )
            (said,) = table.read(name, "file", np.array([row]))
            old, new = old or said, new or said
            old = edited(now or said, without(old, new), without(new, old)) or (NOTHING if said else ())
        values.append(old)
    table.enter(name, rows, values, bool(was_multiple))
    if not was_multiple:
        table.simplify(name, was_new=was_multiple is None)


def _mark_changes(before: list[Marks], after: list[Marks]) -> dict[str, Any]:
    """The saved searches that went, each after its place, and those that came."""
    went = [(at, each) for at, each in enumerate(before) if each not in after] if before != after else []
    came = [each for each in after if each not in before] if before != after else []
    return {"went": went, "came": came} if went or came else {}


def _restore_marks(store: Store, changed: dict[str, Any]) -> None:
    if changed:
        came = [Marks(*each) for each in changed["came"]]
        marks = [each for each in saved_marks(store) if each not in came]
        for at, each in changed["went"]:
            marks[at:at] = [Marks(*each)] * (Marks(*each) not in marks)
        save_marks(store, marks)
