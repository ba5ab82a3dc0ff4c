"""A grid as columns under headings, with numbers and dates in one spelling."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cbir_core.errors import CbirError, UsageError, describe, unknown
from cbir_core.spreadsheets.dates import ORDERS, respell_dates
from cbir_core.spreadsheets.delimited import Merit, read_delimited, regularity
from cbir_core.spreadsheets.grid import FILE_NAME, MOST_BYTES, MOST_CELLS, DoubtError, Grid, Typed, column_letters
from cbir_core.spreadsheets.numbers import respell_numbers

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_DIGIT = re.compile("[0-9]")
_NO_BREAK = re.compile("[\xa0\u202f]")
_DECIMAL_COMMA = re.compile(r"\W*[0-9.]+,[0-9]{1,2}\W*")
_ERROR = re.compile(r"#(N/A|NV|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|WERT|BEZUG|VALEUR)!|#{3,})|Err:5\d\d")
_CODES = re.compile(r"(?i)(.*[\W_])?(code|sku|ref|reference|id|version|barcode|ean|isbn|phone)\W*")
_SEARCHED = 100
_VALUE = re.compile(r"\W*\d[\d\W]*(T[\d:]+)?")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Conventions:
    """What the user says of a file, where the file itself leaves doubt."""

    header: int | None = None
    """The number of the row of headings."""
    dates: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.dates is not None and self.dates not in ORDERS:
            raise unknown("order of dates", self.dates, ORDERS)
        if self.decimal is not None and self.decimal not in _MARKS:
            raise unknown("decimal mark", self.decimal, ("point", "comma"))


class Table:
    """A record is a row below the header that is neither blank nor the header again."""

    def __init__(self, grid: Grid, conventions: Conventions) -> None:
        self.grid, self._conventions = grid, conventions
        self.header = find_header(grid) if conventions.header is None else conventions.header - 1
        if not (0 <= self.header < len(grid.rows) and any(grid.rows[self.header])):
            raise UsageError(f"{grid.place(self.header)} holds no headings.\nCheck --header.")
        header = grid.rows[self.header]
        self.rows = [at for at in grid.filled() if at > self.header and grid.rows[at] != header]
        """Where each record is in the grid."""
        self._records = [grid.rows[at] for at in self.rows]
        if max(map(len, self._records), default=0) * len(self.rows) > MOST_CELLS:
            raise CbirError(f"{grid.place()} spans more than the limit of {MOST_CELLS:,} cells.\nSplit it.")
        self.columns: list[Sequence[str]] = list(itertools.zip_longest(*self._records, fillvalue=""))
        """The cells as they were typed."""
        self.columns += [[""] * len(self.rows)] * (len(header) - len(self.columns))
        self.headings = [" ".join(cell.split()) for cell in header] + [""] * (len(self.columns) - len(header))

    def label(self, column: int) -> str:
        return self.headings[column] or column_letters(column)

    def column_called(self, name: str) -> int:
        """By its heading in any letter case, or else by its letters."""
        wanted = " ".join(name.replace("_", " ").casefold().split())
        letters = map(column_letters, range(len(self.headings)))
        for names in (self.headings, letters):
            for column, each in enumerate(names):
                if each.replace("_", " ").casefold() == wanted:
                    return column
        raise unknown("column", name, filter(None, self.headings))

    def require_aligned(self, records: Iterable[int]) -> None:
        """A delimiter too many or too few puts values under the wrong headings."""
        if self.grid.delimiter is None or not self._records:
            return
        header = self.grid.rows[self.header]
        least = max(column for column, heading in enumerate(header, 1) if heading)
        most = max(len(header), Counter(map(len, self._records)).most_common(1)[0][0])
        for record in records:
            cells = self._records[record]
            if len(cells) != len(header) and (not least <= len(cells) <= most or any(cells[len(header) :])):
                remedy = "Quote any cell that holds a" if len(cells) > least else "Mark each empty cell with its"
                raise CbirError(
                    f"{self.grid.place(self.rows[record])}: it has {len(cells)} cells, but the header in row "
                    f"{self.header + 1} has {len(header)}.\n{remedy} '{self.grid.delimiter}'."
                )

    def require_no_errors(self, column: int, cells: Sequence[str], records: Iterable[int]) -> None:
        if errors := set(filter(_ERROR.fullmatch, set(cells))):
            for record in records:
                if cells[record] in errors:
                    raise self._refusal(column, record, "is a spreadsheet's error, not a value", "Correct or clear it")

    def values(self, column: int, cells: Sequence[str]) -> Sequence[str]:
        """A column's cells, respelt if it holds numbers or dates."""
        if _NO_BREAK.search("".join(cells)):
            cells = [cell if cell.isascii() else _NO_BREAK.sub(" ", cell) for cell in cells]
        if _CODES.fullmatch(self.headings[column]):
            return cells
        texts = dict.fromkeys(cells if self.grid.delimiter else (cell for cell in cells if type(cell) is not Typed))
        known = 0 if self.grid.delimiter else sum(type(cell) is Typed for cell in cells)
        digits = list(filter(_DIGIT.search, texts))
        decimal = _MARKS.get(self._conventions.decimal or "")
        try:
            respelt = respell_numbers(digits, known, decimal, lambda: self._has_decimal_points)
            respelt = respelt or respell_dates(digits, known, self._conventions.dates)
        except DoubtError as doubt:
            record = next(at for at, cell in enumerate(cells) if cell == doubt.cell and type(cell) is not Typed)
            raise self._refusal(column, record, doubt.cause, doubt.remedy) from None
        return [cell if type(cell) is Typed else respelt.get(cell, cell) for cell in cells] if respelt else cells

    @functools.cached_property
    def _has_decimal_points(self) -> bool:
        """Where commas part the cells and are in no number, 1.234 is what it seems."""
        cells = itertools.chain.from_iterable(self.columns)
        return self.grid.delimiter == "," and not any(map(_DECIMAL_COMMA.fullmatch, cells))

    def _refusal(self, column: int, record: int, cause: str, remedy: str) -> CbirError:
        label = self.label(column)
        option = f"--text {label}" if label.isidentifier() else f'--text "{label}"'
        return CbirError(
            f"{self.grid.place(self.rows[record])}, column '{label}': '{self.columns[column][record]}' {cause}.\n"
            f"{remedy}, or keep the column as typed with {option}."
        )


def read_tables(file: str, sheet: str | None, conventions: Conventions) -> list[Table]:
    """The named sheet, or else every visible one that has anything in it."""
    grids = read_grids(file, sheet)
    if (row := conventions.header) is not None:
        grids = [grid for grid in grids if any(map(any, grid.rows[row - 1 : row]))] or grids
    return [Table(grid, conventions) for grid in grids]


def find_header(grid: Grid) -> int:
    """The first row that is about as wide as the table, unless the next such row has the better claim."""
    top = itertools.islice((at for at, cells in enumerate(grid.rows) if any(cells)), _SEARCHED)
    widths = {at: sum(map(bool, grid.rows[at])) for at in top}
    usual = sorted(widths.values())[len(widths) * 3 // 4]
    wide = [at for at, width in widths.items() if 2 * width > usual and (width > 1 or max(widths.values()) == 1)]
    for at, following in itertools.pairwise(wide):
        cells, below = grid.rows[at], grid.rows[following]
        is_label = next(filter(None, cells)).endswith(":") and not all(c.endswith(":") for c in filter(None, cells))
        is_lesser = widths[following] > widths[at] or not _is_wordy(cells)
        # Where every row is followed by a blank one, a gap sets nothing apart.
        is_apart = following > at + 1 and following + 1 in widths and widths[following] >= widths[at]
        if not (is_label or (_is_wordy(below) and (is_lesser or is_apart))):
            return at
        if any(map(FILE_NAME.fullmatch, cells)) and not is_label:
            return at
    return wide[-1]


def _is_wordy(cells: Sequence[str]) -> bool:
    """Whether it has no number, date or file name, as the rows of a table have."""
    return not any(_VALUE.fullmatch(cell) or FILE_NAME.fullmatch(cell) for cell in cells)


def read_grids(file: str, sheet: str | None = None, merit: Merit = regularity) -> list[Grid]:
    """The named sheet, or else every visible one. Those that are empty are left out."""
    try:
        with open(file, "rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise CbirError(f"Cannot read {file}: {describe(error)}.") from error
    if len(content) > MOST_BYTES:
        raise CbirError(f"{file} is larger than the limit of {MOST_BYTES // 10**6} MB.\nSplit it.")
    if content.startswith(_WORKBOOKS):
        from cbir_core.spreadsheets.workbooks import read_workbook

        grids = read_workbook(file, content, sheet)
    elif sheet is None:
        grids = [read_delimited(file, content, merit)]
    else:
        raise UsageError(f"{file} is not a workbook, so it has no sheets.\nLeave out --sheet.")
    return [grid for grid in grids if any(map(any, grid.rows))]
