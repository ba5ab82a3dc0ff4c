"""Enters the columns of a table as fields of the images that its rows name."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Images
from cbir_core.errors import CbirError, UsageError
from cbir_core.fields.keys import NONE, SEVERAL, Names, find_key, is_file_word
from cbir_core.fields.names import COLOR, FACTS, field_name, fold
from cbir_core.fields.table import NOTHING, FieldTable, Value, edited
from cbir_core.spreadsheets.grid import column_letters, is_remark
from cbir_core.spreadsheets.table import Table
from cbir_core.store.store import Store

_SHOWN_IMAGES = 10
_SPELT_OUT = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4}))")
"""How a list that cbir wrote shows a control character."""


@dataclass
class ImportReport:
    """What `Catalog.import_fields` did. The attributes are also keys of `cbir fields import --json`.

    Rows are numbered from 1, as a spreadsheet shows them.

    Attributes:
        sheet: The name of the sheet that was read, or None for a text file.
        header: The number of the row of headings.
        key: The column that named the images.
        rows: How many rows of data the table has.
        matched: How many of them name exactly one image.
        changed: How many images had their fields changed.
        fields: The names of the fields that were imported.
        renamed: For each heading that is the name of one of the `FACTS`, the field that it became, such as
            "sheet_width".
        unnamed: The letters of the columns that were left out for lack of a heading.
        remarks: The numbers of the rows of totals and notes below the table, which were left out.
        unmatched: The rows that name no image, each a dict with its `row` number and its `key`.
        ambiguous: The rows that name several images, each a dict with `row`, `key`, the `count` of those images and up
            to ten of their `paths`.
        conflicts: The fields that were left as they were because rows disagree about one image, each a dict with
            `rows`, `path`, `field` and `values`.
    """

    sheet: str | None
    header: int
    key: str
    rows: int = 0
    matched: int = 0
    changed: int = 0
    fields: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    unnamed: list[str] = field(default_factory=list)
    remarks: list[int] = field(default_factory=list)
    unmatched: list[dict[str, Any]] = field(default_factory=list)
    ambiguous: list[dict[str, Any]] = field(default_factory=list)
    conflicts: list[dict[str, Any]] = field(default_factory=list)


def import_tables(
    store: Store, file: str, tables: Sequence[Table], key: str | None, text: Sequence[str], clear: bool
) -> ImportReport:
    """Inside a transaction. `tables` are the sheets of one file. With `clear`, a blank cell clears its field."""
    names = Names(Images.of(store), os.path.dirname(file))
    table, column = _choose(file, tables, names, key)
    return _Import(FieldTable.of(store), table, names, column, clear).run({*map(table.column_called, text)})


def _choose(file: str, tables: Sequence[Table], names: Names, key: str | None) -> tuple[Table, int]:
    """The one sheet that names images, and the column that does."""
    if not any(table.rows for table in tables):
        raise CbirError(f"{file} holds no rows below a row of headings.")
    found, refusals = [], []
    for table in tables:
        try:
            column = find_key(table, names) if key is None else table.column_called(key)
        except UsageError as error:
            refusals.append(error)
            continue
        if column is not None and (key is None or any(map(names.candidates, table.columns[column]))):
            found.append((table, column))
    if len(found) > 1:
        sheets = ", ".join(f"'{table.grid.sheet}'" for table, _ in found)
        raise CbirError(f"{file} has several sheets that name images: {sheets}.\nChoose one with --sheet.")
    if len(refusals) == len(tables):
        raise refusals[0]
    if not found:
        raise CbirError(
            f"{file}: {'no column names an' if key is None else f'the column {key!r} names no'} image of the catalog.\n"
            "A row needs an image's path, its file name, or that name without the suffix. Have the images been added?"
        )
    return found[0]


def _as_meant(cell: str) -> str:
    """Return a cell with its control characters restored, and with one kind of line break."""
    restored = _SPELT_OUT.sub(lambda code: chr(int(code[1] or code[2], 16)), cell)
    return restored.replace("\r\n", "\n").replace("\r", "\n")


class _Import:
    def __init__(self, fields: FieldTable, table: Table, names: Names, key: int, clear: bool) -> None:
        self._clear = clear
        self._fields, self._table, self._names, self._key = fields, table, names, key
        self._report = ImportReport(table.grid.sheet, table.header + 1, table.label(key))
        self._found = names.find(table.columns[key])
        self._records: list[int] = np.flatnonzero(self._found >= 0).tolist()
        self._images = self._found[self._records]
        self._page_column: int | None = None
        if names.has_pages:
            self._spread_over_pages()
        self._rows = names.rows[self._images]
        self._end = len(table.rows)
        while self._found[self._end - 1] == NONE and is_remark(table.grid.rows[table.rows[self._end - 1]]):
            self._end -= 1

    def _spread_over_pages(self) -> None:
        """Repeat a record for each page that it means. A column called `page` may say which."""
        table, keys = self._table, self._table.columns[self._key]
        # Where the table names no book, `page` is a field like any other.
        if any(len(self._names.pages(image, "", "")) > 1 for image in set(self._images.tolist())):
            self._page_column = next((at for at, each in enumerate(table.headings) if fold(each) == "page"), None)
        numbers = [""] * len(keys) if self._page_column is None else table.columns[self._page_column]
        pairs = [
            (record, image)
            for record in self._records
            for image in self._names.pages(self._found[record], keys[record], numbers[record])
        ]
        self._found[np.setdiff1d(self._records, [record for record, _ in pairs]).astype(int)] = NONE
        self._records, self._images = [record for record, _ in pairs], np.array([image for _, image in pairs], int)

    def run(self, as_typed: set[int]) -> ImportReport:
        self._table.require_aligned(self._records)
        self._report_rows()
        changed = np.zeros(len(self._names.rows), bool)
        repeats = self._repeats()
        for name, column in self._columns().items():
            values = self._values(name, column, column in as_typed)
            for places in repeats:
                self._reconcile(name, values, places)
            said = np.fromiter(map(bool, values), bool, len(values))
            differs = self._fields.enter(name, self._rows[said], list(filter(None, values)))
            changed[self._images[said][differs]] = True
            if self._clear:
                changed[self._clear_blanks(name, column)] = True
            self._report.fields.append(name)
        self._report.changed = int(changed.sum())
        return self._report

    def _clear_blanks(self, name: str, column: int) -> Array:
        """Of the images whose cells are all blank. What a file says is hidden. Returns those that changed."""
        filled = np.array([bool(self._table.columns[column][record]) for record in self._records], bool)
        images = np.setdiff1d(self._images, self._images[filled])
        rows = self._names.rows[images]
        values = [NOTHING if said else () for said in self._fields.read(name, "file", rows)]
        return images[self._fields.enter(name, rows, values)]

    def _report_rows(self) -> None:
        report, keys, rows = self._report, self._table.columns[self._key], self._table.rows
        report.rows, report.matched = self._end, len(set(self._records))
        report.remarks = [at + 1 for at in rows[self._end :]]
        for record in np.flatnonzero(self._found[: self._end] < 0).tolist():
            entry: dict[str, Any] = {"row": rows[record] + 1, "key": keys[record]}
            if self._found[record] == SEVERAL:
                images = self._names.candidates(keys[record])
                entry |= {"count": len(images), "paths": self._names.paths(images[:_SHOWN_IMAGES])}
            (report.ambiguous if self._found[record] == SEVERAL else report.unmatched).append(entry)

    def _columns(self) -> dict[str, int]:
        """The column for each field."""
        table, columns = self._table, dict[str, int]()
        place, heading = table.grid.place(table.header), table.headings[self._key]
        if not is_file_word(heading) and self._names.candidates(heading):
            raise CbirError(
                f"{place}: '{heading}' is an image, not a heading.\n"
                "Put a row of headings above the table, or give its number with --header."
            )
        for column, heading in enumerate(table.headings):
            if column == self._page_column:
                continue
            clears = self._clear and any(map(str.isalnum, heading))
            if not (clears or any(table.columns[column])) or (column == self._key and not self._key_is_field()):
                continue
            if not any(map(str.isalnum, heading)):
                self._report.unnamed.append(column_letters(column))
                continue
            if (name := field_name(heading)) in FACTS:
                name = self._report.renamed[heading] = f"sheet_{name}"
            if columns.setdefault(name, column) != column:
                letters = f"{column_letters(columns[name])} and {column_letters(column)}"
                raise CbirError(f"{place}: the columns {letters} would both be the field '{name}'.\nRename one.")
        return columns

    def _key_is_field(self) -> bool:
        """A product's code is worth having as a field, even if its file is named after it."""
        keys = self._table.columns[self._key]
        return not is_file_word(self._table.headings[self._key]) and not any(
            self._names.has_suffix(keys[record], self._found[record]) for record in self._records
        )

    def _values(self, name: str, column: int, as_typed: bool) -> list[Value]:
        """For each matched record. () leaves the field as it is."""
        cells = self._table.columns[column][: self._end]
        if self._key == 0 and self._table.headings[0] == "path":
            cells = self._without_known(name, cells)
        multiple = self._fields.is_multiple(name)
        if not as_typed:
            self._table.require_no_errors(column, cells, self._records)
            cells = cells if multiple or column == self._key else self._table.values(column, cells)
        if len(self._records) < len(cells) or self._names.has_pages:
            cells = [cells[record] for record in self._records]
        if multiple or name == COLOR:  # a comma belongs to a colour's name, as in "Terracotta, dark"
            lists = {
                cell: edited([*map(str.strip, cell.split(";" if ";" in cell or name == COLOR else ","))])
                for cell in set(cells)
            }
            return list(map(lists.__getitem__, cells))
        return [(cell,) if cell else () for cell in cells]

    def _without_known(self, name: str, cells: Sequence[str]) -> Sequence[str]:
        """In a list that cbir wrote, a cell that nobody has edited must not be read in another way."""
        if name not in self._fields.names():
            return cells
        cells = list(cells)
        for record, value in zip(self._records, self._fields.values(name, self._rows), strict=True):
            shown = "; ".join(value)
            if cells[record] == shown or _as_meant(cells[record]) == _as_meant(shown):
                cells[record] = ""
        return cells

    def _repeats(self) -> list[list[int]]:
        """For each image that several records name, their places among the matched ones."""
        repeated: Array = np.flatnonzero(np.bincount(self._images)[self._images] > 1)
        places: dict[int, list[int]] = {}
        for place, image in zip(repeated.tolist(), self._images[repeated].tolist(), strict=True):
            places.setdefault(image, []).append(place)
        return list(places.values())

    def _reconcile(self, name: str, values: list[Value], places: list[int]) -> None:
        """Leave one value for the image: all that is said of a list, or else the one thing that is said."""
        texts = edited([text for place in places for text in values[place]])
        if len(texts) > 1 and not self._fields.is_multiple(name):
            rows = [self._table.rows[self._records[place]] + 1 for place in places if values[place]]
            (path,) = self._names.paths([self._images[places[0]]])
            self._report.conflicts.append({"rows": rows, "path": path, "field": name, "values": list(texts)})
            texts = ()
        for place in places:
            values[place] = texts if place == places[0] else ()
