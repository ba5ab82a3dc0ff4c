"""Excel and OpenDocument workbooks."""

import datetime
import decimal
import functools
import html
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from cbir_core.errors import CbirError, unknown
from cbir_core.spreadsheets.grid import Grid, Typed
from cbir_core.spreadsheets.layouts import ZEROS, Layout, ods_layouts, xls_layouts

MOST_SPANNED = 20_000_000
MOST_UNPACKED = 1_000_000_000
_CELL = r'<(?:\w+:)?c (?=[^<>]*\br="([A-Z]{1,3})(\d{1,7})")'
_HEAD = 4096


def read_workbook(file: str, content: bytes, sheet: str | None) -> list[Grid]:
    """The named sheet, or else every visible one."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        if archive and sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED:
            raise CbirError(f"{file} unpacks to more than the limit of {MOST_UNPACKED // 10**6:,} MB.\nSplit it.")
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            is_ods = archive is not None and "content.xml" in archive.namelist()
            grids, layouts = [], _layouts(file, content, archive) if is_ods or not archive else {}
            for name in _names(book, sheet):
                if archive and spans_more(archive, name, MOST_SPANNED):
                    raise _too_large(Grid(file, [], name).place())
                cells, layout = book.get_sheet_by_name(name, load_merged_cells=not is_ods), layouts.get(name, Layout())
                if not is_ods:
                    layout.merged += ((top, left, last) for (top, left), (last, _) in cells.merged_cell_ranges)
                    layout.padded += padded_cells(archive, name) if archive else ()
                grids.append(grid := _grid(file, cells))
                _apply(grid.rows, layout)
            return grids
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise _too_large(file) if "limit exceeded" in str(error) else _unreadable(file, error) from None


def _layouts(file: str, content: bytes, ods: zipfile.ZipFile | None) -> dict[str, Layout]:
    try:
        return ods_layouts(ods.read("content.xml")) if ods else xls_layouts(content)
    except Exception as error:  # xlrd raises all kinds, even for a formula that it cannot work out
        raise _unreadable(file, error) from None


def _unreadable(file: str, error: Exception) -> CbirError:
    return CbirError(
        f"Cannot read {file} as a workbook: {error}.\nSave it as .xlsx with no password, or as 'CSV UTF-8'."
    )


def _names(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if names := [sheet.name for sheet in sheets if sheet.name.strip().casefold() == wanted.strip().casefold()]:
        return names
    raise unknown("sheet", wanted, [sheet.name for sheet in sheets])


def _too_large(place: str) -> CbirError:
    return CbirError(
        f"{place} spans more than the limit of {MOST_SPANNED:,} cells.\nDelete any cell far from the table."
    )


def _grid(file: str, sheet: CalamineSheet) -> Grid:
    grid = Grid(file, [], sheet.name)
    bottom, right = sheet.end or (0, 0)
    if (bottom + 1) * (right + 1) > MOST_SPANNED:
        raise _too_large(grid.place())
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid.rows = [[] if row.count("") == len(row) else [*map(_text, row)] for row in rows]
    return grid


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip().replace("\r\n", "\n")
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # A spreadsheet shows 15 digits: the rest is the noise of its arithmetic.
        text = str(int(cell)) if cell.is_integer() and abs(cell) <= 2**53 else f"{cell:.15g}"
        return Typed(f"{decimal.Decimal(text):f}" if "e" in text else text)
    if isinstance(cell, datetime.datetime):
        cell += datetime.timedelta(milliseconds=500)
        return Typed(cell.isoformat(timespec="seconds").removesuffix("T00:00:00"))
    return cell.value if isinstance(cell, CellError) else Typed(cell)


def _apply(rows: list[list[str]], layout: Layout) -> None:
    """Give numbers the leading zeros that they are shown with, and repeat a merged cell in each of its rows."""
    for down, across, digits in layout.padded:
        for row, column in itertools.product(down, across):
            cells = rows[row] if row < len(rows) else []
            if column < len(cells) and isinstance(cells[column], Typed) and cells[column].isdigit():
                cells[column] = Typed(cells[column].zfill(digits))
    for top, left, last in layout.merged:
        first, *others = rows[top : last + 1] or [[]]
        for cells in filter(None, others) if left < len(first) else ():
            cells[left] = first[left]


def spans_more(archive: zipfile.ZipFile, sheet: str, cells: int) -> bool:
    """Calamine sets aside memory for every cell up to the farthest: gigabytes, for one stray value."""
    part = _sheet_part(archive, sheet)
    stated = re.search(r'dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"', _part_text(archive, part, _HEAD))
    if not stated or _number(stated[1]) * int(stated[2]) <= cells:
        return False
    # The stated size also counts cells that have nothing but a format.
    right = bottom = 0
    for cell in re.finditer(_CELL + "[^<>]*[^/]><[^/]", _part_text(archive, part)):
        right, bottom = max(right, _number(cell[1])), max(bottom, int(cell[2]))
        if right * bottom > cells:
            return True
    return False


def padded_cells(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple[list[int], list[int], int]]:
    """The row, the column and the number of digits of each cell whose format shows 7 as 00007."""
    styles = _part_text(archive, "xl/styles.xml")
    formats = {tag.get("numFmtId"): tag.get("formatCode", "") for tag in _tags("numFmt", styles.partition("dxfs")[0])}
    codes = [formats.get(tag.get("numFmtId"), "") for tag in _tags("xf", styles.partition("cellXfs")[2])]
    if digits := {str(style): len(code) for style, code in enumerate(codes) if ZEROS.fullmatch(code)}:
        pattern = _CELL + rf'[^<>]*\bs="({"|".join(digits)})"'
        for letters, row, style in re.findall(pattern, _part_text(archive, _sheet_part(archive, sheet))):
            yield [int(row) - 1], [_number(letters) - 1], digits[style]


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = {tag.get("name"): tag.get("id") for tag in _tags("sheet", _part_text(archive, "xl/workbook.xml"))}
    links = _tags("Relationship", _part_text(archive, "xl/_rels/workbook.xml.rels"))
    target = next((tag.get("Target", "") for tag in links if tag.get("Id") == sheets.get(sheet)), "")
    return "xl/" + target.removeprefix("/xl/")


def _part_text(archive: zipfile.ZipFile, part: str, size: int = -1) -> str:
    if part not in archive.namelist():
        return ""
    with archive.open(part) as stream:
        return stream.read(size).decode(errors="replace")


def _tags(name: str, xml: str) -> Iterator[dict[str, str]]:
    for attributes in re.findall(rf"<(?:\w+:)?{name}\s([^<>]*)>", xml):
        yield {key: html.unescape(value) for key, value in re.findall(r'\b(\w+)="([^"]*)"', attributes)}


def _number(letters: str) -> int:
    return functools.reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, letters, 0)
