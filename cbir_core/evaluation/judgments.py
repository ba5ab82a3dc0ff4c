"""Reads graded relevance judgments from a CSV file or a workbook."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence

from cbir_core.collection.paths import locate
from cbir_core.errors import CbirError
from cbir_core.spreadsheets.files import read_grids
from cbir_core.spreadsheets.grid import Grid, is_remark

_COLUMNS = ("query", "image", "grade")


def read_judgments(file: str, folder: str, images: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each query's path, the grades of images. A query may lie outside the folder."""
    known = {_composed(path): path for path in images}
    judged: dict[str, dict[str, float]] = {}
    for where, (query, image, grade) in _rows(file):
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


def _rows(file: str) -> Iterator[tuple[str, list[str]]]:
    """The place of each row, and its query, image and grade. A header may name them in any order, among others."""
    grids = read_grids(file, merit=_merit)
    grids = [grid for grid in grids if _header(grid) is not None] or grids
    if len(grids) > 1:
        sheets = ", ".join(f"'{grid.sheet}'" for grid in grids)
        raise CbirError(f"{file} has several sheets that could hold the judgments: {sheets}.\nHide all but one.")
    for grid in grids:
        yield from _judgments(grid)


def _judgments(grid: Grid) -> Iterator[tuple[str, list[str]]]:
    header = _header(grid)
    names = list(_COLUMNS) if header is None else [cell.lower() for cell in grid.rows[header]]
    if any(names.count(column) > 1 for column in _COLUMNS):
        raise CbirError(f"{grid.place(header)}: the header names a column twice.")
    rows = [at for at in grid.filled() if header is None or at > header]
    columns = list(map(names.index, _COLUMNS))
    picks = {at: [cell for column in columns for cell in grid.rows[at][column : column + 1] or [""]] for at in rows}
    while rows and not all(picks[rows[-1]]) and is_remark(grid.rows[rows[-1]]):
        rows.pop()
    for at in rows:
        cells, picked, where = grid.rows[at], picks[at], grid.place(at)
        if [cell.lower() for cell in cells] == names:
            continue
        if not all(picked):
            raise CbirError(f"{where}: it has no {_COLUMNS[picked.index('')]}. Each row needs query, image and grade.")
        if any(cells[len(names) :]):
            raise CbirError(f"{where}: it has more than {len(names)} cells. Quote any that holds a comma.")
        yield where, picked


def _merit(rows: list[list[str]]) -> tuple[int, ...]:
    """The right delimiter is the one that finds the header, or else splits the most rows in three."""
    return any(map(_is_header, rows)), sum(len(cells) >= 3 for cells in rows)


def _is_header(cells: list[str]) -> bool:
    return {*map(str.lower, cells)} >= {*_COLUMNS}


def _header(grid: Grid) -> int | None:
    return next((at for at in grid.filled()[:100] if _is_header(grid.rows[at])), None)
