"""Tables for spreadsheets."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import IO

from cbir_core.outputs import Kind, output_file
from cbir_core.text import for_spreadsheet


def write_table(path: str, kind: Kind, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with output_file(path, kind) as file:
        _write(file, kind, header, rows)


def table_bytes(kind: Kind, header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    _write(file := io.BytesIO(), kind, header, rows)
    return file.getvalue()


def _write(file: IO[bytes], kind: Kind, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As UTF-8 with a byte order mark, without which Excel takes it for a local code page."""
    text = codecs.getwriter("utf-8-sig")(file)
    is_quoted = kind.start.endswith(b'"')
    csv.writer(text, quoting=csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL).writerow(map(_cell, header))
    csv.writer(text).writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    is_number = isinstance(value, int | float | None) or re.fullmatch(r"-\d+(\.\d+)?", str(value))
    if is_number:
        return value
    # Line breaks and tabs stay. What follows one is guarded too, since a spreadsheet may start a new cell there.
    return re.sub(r"[^\n\t]+", lambda part: for_spreadsheet(part[0]), re.sub(r"\r\n?", "\n", str(value)))
