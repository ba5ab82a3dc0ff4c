"""The cells of one sheet, before anything is known of their meaning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MOST_BYTES = 200_000_000
MOST_CELLS = 50_000_000

FILE_NAME = re.compile(r".*\S\.[A-Za-z][A-Za-z0-9]{1,3}")
_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|totaa?le?|summe?|gesamt\w*|average|count|notes?|source)\b")


class Typed(str):
    """A cell that a workbook holds as a number or a date, so that its spelling is ours and is beyond doubt."""

    __slots__ = ()


class DoubtError(Exception):
    """A cell that cannot be read safely. Whoever knows where it is turns this into a message."""

    def __init__(self, cell: str, cause: str, remedy: str) -> None:
        self.cell, self.cause, self.remedy = cell, cause, remedy


@dataclass
class Grid:
    file: str
    rows: list[list[str]]
    """Every row, blank ones too, with no space around its cells."""
    sheet: str | None = None
    delimiter: str | None = None

    def place(self, at: int | None = None) -> str:
        """Rows are numbered as a spreadsheet shows them."""
        sheet = "" if self.sheet is None else f", sheet '{self.sheet}'"
        return self.file + sheet + ("" if at is None else f", row {at + 1}")

    def filled(self) -> list[int]:
        return [at for at, cells in enumerate(self.rows) if any(cells)]


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row looks like the totals or the notes that people put below a table."""
    first, *others = filter(None, cells)
    if any(map(FILE_NAME.fullmatch, (first, *others))):
        return False
    return bool(_TOTAL.match(first)) or first.startswith(("*", "#")) or (not others and " " in first)


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
