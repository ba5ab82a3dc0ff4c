"""CSV and its kin."""

import contextlib
import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable

from cbir_core.errors import CbirError
from cbir_core.spreadsheets.grid import MOST_CELLS, Grid

Rows = list[list[str]]
Merit = Callable[[Rows], tuple[int, ...]]
"""How well a delimiter has split the first rows."""

MOST_LINES = 10_000_000
_DELIMITERS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_GUARD = re.compile(r"""(^|[;\n\t])'(?=[\s"]*[=+\-@])""")
"""The apostrophe with which exports keep a cell from being run as a formula."""


def read_delimited(file: str, content: bytes, merit: Merit) -> Grid:
    text = _decoded(file, content).replace("\r\n", "\n").replace("\r", "\n")
    declared = _DECLARED.match(text)
    text = text[declared.end() :] if declared else text
    delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda each: merit(_sample(text, each)))
    if (lines := text.count("\n")) > MOST_LINES or lines + text.count(delimiter) > MOST_CELLS:
        raise CbirError(f"{file} is past the limit of {MOST_LINES:,} rows or {MOST_CELLS:,} cells.\nSplit it.")
    rows = _rows(file, text, delimiter)
    if re.search(r"""'[\s"]*[=+\-@]""", text):
        rows = [[_GUARD.sub(r"\1", cell) if "'" in cell else cell for cell in cells] for cells in rows]
    return Grid(file, rows, delimiter=delimiter)


def _decoded(file: str, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
    else:
        if "\0" not in text:
            return text
        row = text.count("\n", 0, text.index("\0")) + 1
    raise CbirError(f"{file}, row {row}: the text is not UTF-8.\nSave it as 'CSV UTF-8'.")


def _sample(text: str, delimiter: str) -> Rows:
    rows: Rows = []
    with contextlib.suppress(csv.Error):
        reader = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        rows.extend([*map(str.strip, cells)] for cells in itertools.islice(filter(any, reader), 200))
    return rows


def regularity(rows: Rows) -> tuple[int, ...]:
    """The right delimiter splits neighbouring rows alike. A decimal comma does too, but not the header."""
    alike: Counter[int] = Counter()
    for cells, below in itertools.pairwise(rows):
        width = min(len(cells), len(below))
        if width > 1 and not any(cells[width:] + below[width:]):
            alike[width] += 1
    width, pairs = alike.most_common(1)[0] if alike else (0, 0)
    return pairs, width, sum(map(len, rows))


def _rows(file: str, text: str, delimiter: str) -> Rows:
    """Strictly, since the lenient reader lets a stray quote swallow the rows after it."""
    rows: Rows = []
    lines = io.StringIO(_without_padding(text, delimiter)).readlines()
    read = functools.partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    reader, done = read(lines, strict=True), 0
    while done < len(lines):
        try:
            cells = next(reader)
        except csv.Error as error:
            if "expected after" not in str(error) or reader.line_num > done + 1:
                raise _unreadable(f"{file}, row {len(rows) + 1}", error) from None
            cells = next(read([lines[done]]))  # such as: "Big" check
        rows.append([*map(str.strip, cells)])
        done = reader.line_num
    return rows


def _without_padding(text: str, delimiter: str) -> str:
    """Drop the spaces that follow quoted cells in a typed file, where they align the columns."""
    ends = rf"{re.escape(delimiter)}\n"
    padding = rf" ++(?![^{ends}])"
    if not re.search(f'"{padding}', text):
        return text
    # Each quoted cell is matched whole, so that a quote within one is never taken for its end.
    return re.sub(rf'(?<![^{ends}])( *+"(?:[^"]++|"")*+")(?:{padding})?', r"\1", text)


def _unreadable(place: str, error: csv.Error) -> CbirError:
    cause = "a quote is not closed at the end of its cell"
    if "limit" in str(error):
        cause = f"a cell is past the limit of {csv.field_size_limit():,} characters, or {cause}"
    return CbirError(f'{place}: {cause}.\nClose it, and write a quote within a cell as "".')
