"""Reads graded relevance judgments from a CSV file, as spreadsheets save it."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from cbir_core.collection.paths import locate
from cbir_core.errors import CbirError, describe

MOST_BYTES = 200_000_000
_COLUMNS = ("query", "image", "grade")


def read_judgments(file: str, folder: str, images: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each query's path, the grades of images. A query may lie outside the folder."""
    known = {_composed(path): path for path in images}
    judged: dict[str, dict[str, float]] = {}
    for row, (query, image, grade) in _rows(file):
        where = f"{file}, row {row}"
        places = [[_place(name, base) for base in (folder, os.path.dirname(file))] for name in (query, image)]
        query_path, image_path = (
            next((known[key] for key in map(_composed, each) if key in known), None) for each in places
        )
        query_path = query_path or next(filter(os.path.isfile, places[0]), None)
        if query_path is None or image_path is None:
            name = query if query_path is None else image
            raise CbirError(f"{where}: '{name}' is not an image in {folder}.\nGive paths relative to that folder.")
        value = _grade(grade, where)
        if judged.setdefault(query_path, {}).setdefault(image_path, value) != value:
            raise CbirError(f"{where}: '{query}' and '{image}' have another grade in an earlier row.")
    if not judged:
        raise CbirError(f"{file} holds no judgments.")
    return judged


def _place(name: str, base: str) -> str:
    path = os.path.join(base, name)
    return locate(path if os.path.exists(path) else os.path.join(base, name.replace("\\", "/")))


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)


def _grade(text: str, where: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise CbirError(f"{where}: the comma in the grade '{text}' could mean two things. Write it with a point.")
    try:
        grade = float(text.replace(",", "."))
    except ValueError:
        grade = math.nan
    if not 0 <= grade <= 1e9:
        raise CbirError(f"{where}: the grade must be a number of 0 or more, not '{text}'.")
    return grade


def _rows(file: str) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows of query, image and grade. A header may name them in any order, among others."""
    text = _text(file)
    # The right delimiter is the one that finds the header, or else splits the most rows in three.
    tables = [_table(text, delimiter, file) for delimiter in ",;\t|"]
    table = max(tables, key=lambda rows: (_header(rows) is not None, sum(len(cells) >= 3 for _, cells in rows)))
    header = _header(table)
    names = list(_COLUMNS) if header is None else [cell.lower() for cell in table[header][1]]
    if any(names.count(column) > 1 for column in _COLUMNS):
        raise CbirError(f"{file}, row {table[header or 0][0]}: the header names a column twice.")
    for row, cells in table[0 if header is None else header + 1 :]:
        if [cell.lower() for cell in cells] == names:
            continue
        picked = [cells[at] if at < len(cells) else "" for at in map(names.index, _COLUMNS)]
        if not all(picked):
            raise CbirError(
                f"{file}, row {row}: it has no {_COLUMNS[picked.index('')]}. Each row needs query, image and grade."
            )
        if any(cells[len(names) :]):
            raise CbirError(f"{file}, row {row}: it has more than {len(names)} cells. Quote any that holds a comma.")
        yield row, picked


def _header(rows: list[tuple[int, list[str]]]) -> int | None:
    return next((at for at, (_, cells) in enumerate(rows[:20]) if {*map(str.lower, cells)} >= {*_COLUMNS}), None)


def _table(text: str, delimiter: str, file: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(row, [cell.strip() for cell in cells]) for row, cells in enumerate(reader, 1)]
    except csv.Error as error:
        raise CbirError(f"{file}, row {reader.line_num}: {error}.") from None
    return [(row, cells) for row, cells in rows if any(cells)]


def _text(file: str) -> str:
    try:
        if os.path.getsize(file) > MOST_BYTES:
            raise CbirError(f"{file} is larger than the limit of {MOST_BYTES // 10**6} MB.")
        return Path(file).read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise CbirError(f"Cannot read {file}: {describe(error)}.") from error
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise CbirError(f"{file}, row {row}: the text is not UTF-8.\nSave it as 'CSV UTF-8'.") from None
