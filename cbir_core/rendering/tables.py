"""Tables for spreadsheets."""

import csv
import io
from collections.abc import Iterable, Sequence

from cbir_core.outputs import Kind, output_file
from cbir_core.rendering.text import for_spreadsheet


def write_table(path: str, kind: Kind, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As UTF-8 with a byte order mark, without which Excel takes it for a local code page."""
    with output_file(path, kind) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
        cells = ([_cell(value) for value in row] for each in ([header], rows) for row in each)
        csv.writer(text).writerows(cells)


def _cell(value: object) -> object:
    return value if isinstance(value, int | float | None) else for_spreadsheet(str(value))
