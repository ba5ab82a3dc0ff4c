"""Passes what people have entered from an image whose file goes to a copy that stays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection import marks
from cbir_core.collection.images import Images
from cbir_core.fields.table import NOTHING, FieldTable, Value, edited, without
from cbir_core.store.store import Store


@dataclass
class Entered:
    """What people have entered on one image."""

    entered: dict[str, Value] = field(default_factory=dict)
    said: dict[str, Value] = field(default_factory=dict)
    """What its file says, in the fields that people enter."""
    lists: Collection[str] = ()
    """The fields that take several values."""
    pages: dict[int, "Entered"] = field(default_factory=dict)
    """For a book, what they have entered on each later page, by its number."""

    @staticmethod
    def all(store: Store, rows: Array) -> list["Entered"]:
        table = FieldTable.of(store)
        lists = set(filter(table.is_multiple, table.names("entered")))
        found = [Entered(lists=lists) for _ in rows]
        for name in table.names("entered"):
            for entries, value, said in zip(
                found, table.entered(name, rows), table.read(name, "file", rows), strict=True
            ):
                entries.entered |= {name: value} if value else {}
                entries.said[name] = said
        images = Images.of(store)
        for entries, row in zip(found, rows.tolist(), strict=True) if len(images.books.later_of(rows)) else ():
            pages = images.later_pages(row)
            entries.pages = dict(zip(pages, Entered.all(store, np.array([*pages.values()], int)), strict=True))
        return found

    def conflicts(self, other: "Entered") -> list[str]:
        """The fields of one value in which the other's entry would hide this one's, or what only this file says."""
        own = {name: said for name, said in self.said.items() if said and said != other.said.get(name)} | self.entered
        found = [
            name for name, value in other.entered.items() if name not in self.lists and own.get(name, value) != value
        ]
        for number, page in other.pages.items():
            found += self.pages[number].conflicts(page) if number in self.pages else page.entered
        return list(dict.fromkeys(found))

    def inherit(self, other: "Entered") -> None:
        """Lists are joined. What was taken off the other's is taken off this one, unless this was edited too."""
        for number in self.pages.keys() & other.pages.keys():
            self.pages[number].inherit(other.pages[number])
        for name, value in other.entered.items():
            if name not in self.lists:
                self.entered.setdefault(name, value)
            elif name in self.entered:
                self.entered[name] = edited(self.entered[name], value) or NOTHING
            else:
                self.entered[name] = edited(self.said.get(name, ()), value, without(other.said[name], value)) or NOTHING


def hand_down(store: Store, heirs: Mapping[int, int]) -> None:
    """Inside a transaction, copy each row's entries to its heir. Its marks move there, unless it leaves a twin."""
    images, table = Images.of(store), FieldTable.of(store)
    for row, heir in list(heirs.items()) if len(images.books.later) else ():
        ours, theirs = images.later_pages(row), images.later_pages(heir)
        heirs = {**heirs, **{ours[number]: theirs[number] for number in ours.keys() & theirs.keys()}}
    rows, targets = np.array(list(heirs), int), np.array(sorted(set(heirs.values())), int)
    merged = dict(zip(targets.tolist(), Entered.all(store, targets), strict=True))
    for heir, estate in zip(heirs.values(), Entered.all(store, rows), strict=True):
        merged[heir].inherit(estate)
    for name in sorted({name for each in merged.values() for name in each.entered}):
        table.enter(name, targets, [each.entered.get(name, ()) for each in merged.values()])
    marks.pass_on(store, {row: images.column("sha256")[heir].tobytes() for row, heir in heirs.items()})


def entered_by_path(store: Store, rows: Array) -> dict[str, dict[str, list[str]]]:
    """The entries of those of the rows that have any. Refused suggestions are no loss worth naming."""
    rows = Images.of(store).books.with_later(rows)
    rows = rows[Images.of(store).has_entries(rows)]
    shown = set(FieldTable.of(store).shown_names())
    found = {
        path: {name: list(filter(None, value)) for name, value in entries.entered.items() if name in shown}
        for path, entries in zip(Images.of(store).labels(rows), Entered.all(store, rows), strict=True)
    }
    return {path: entries for path, entries in found.items() if entries}
