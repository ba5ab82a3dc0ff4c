"""Reads graded relevance judgments from a CSV file or a workbook."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence

from cbir_core.errors import CbirError
from cbir_core.paths import locate
from cbir_core.spreadsheets.grid import Grid, is_remark
from cbir_core.spreadsheets.table import read_grids

_COLUMNS = ("query", "image", "grade")


def read_judgments(
    file: str, folder: str, images: Sequence[str], query_folders: Sequence[str] = ()
) -> dict[str, dict[str, float]]:
    """For each query's path, the grades of images. A query may lie outside the folder, and may have none."""
    known, bases = {_composed(path): path for path in images}, (folder, os.path.dirname(file))

    def find(name: str, where: str, is_query: bool) -> str:
        outside = {*filter(os.path.isfile, (_place(name, base) for base in query_folders if is_query))}
        if len(outside) > 1:
            raise CbirError(f"{where}: '{name}' is in several of the folders of queries.\nGive its whole path.")
        places = [_place(name, base) for base in bases]
        found = [*outside, *(known[key] for key in map(_composed, places) if key in known)]
        if found := found or [place for place in places if is_query and os.path.isfile(place)]:
            return found[0]
        searched = " or ".join([folder, *(query_folders if is_query else ())])
        raise CbirError(f"{where}: '{name}' is not an image in {searched}.\nGive paths relative to that folder.")

    judged: dict[str, dict[str, float]] = {}
    for where, (query, image, grade) in _rows(file):
        grades, value = judged.setdefault(find(query, where, is_query=True), {}), _grade(grade, where)
        if not image and value:
            raise CbirError(f"{where}: it has no image, so its grade must be 0, for a query with no right answer.")
        if image and grades.setdefault(find(image, where, is_query=False), value) != value:
            raise CbirError(f"{where}: '{query}' and '{image}' have another grade in an earlier row.")
    if not judged:
        raise CbirError(f"{file} holds no judgments.")
    return judged


def _place(name: str, base: str) -> str:
    """The table may be from another system, with its own slashes and its own way to write an accent."""
    slashed = name.replace("\\", "/")
    spellings = (name, slashed, _composed(slashed), unicodedata.normalize("NFD", slashed))
    paths = (os.path.join(base, each) for each in spellings)
    return locate(next(filter(os.path.exists, paths), os.path.join(base, slashed)))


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
        if not (picked[0] and picked[2]):
            raise CbirError(
                f"{where}: it has no {'grade' if picked[0] else 'query'}. Each row needs query, image and grade.\n"
                "For a query with no right answer, leave the image empty and give the grade 0."
            )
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
