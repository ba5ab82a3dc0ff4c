"""Excel and OpenDocument workbooks."""

import datetime
import decimal
import io
import zipfile
import zlib

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from cbir_core.errors import CbirError, unknown
from cbir_core.spreadsheets.grid import Grid, Typed
from cbir_core.spreadsheets.xlsx import padded_cells, spans_more

MOST_SPANNED = 20_000_000
MOST_UNPACKED = 1_000_000_000


def read_workbook(file: str, content: bytes, sheet: str | None) -> list[Grid]:
    """The named sheet, or else every visible one."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        if archive and sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED:
            raise CbirError(f"{file} unpacks to more than the limit of {MOST_UNPACKED // 10**6:,} MB.\nSplit it.")
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            # Of an OpenDocument sheet, calamine cannot tell the merged cells.
            merges = not archive or "content.xml" not in archive.namelist()
            grids = []
            for name in _names(book, sheet):
                if archive and spans_more(archive, name, MOST_SPANNED):
                    raise _too_large(Grid(file, [], name).place())
                grid = _grid(file, book.get_sheet_by_name(name, load_merged_cells=merges), merges)
                for row, column, digits in padded_cells(archive, name) if archive else ():
                    _pad(grid.rows, row, column, digits)
                grids.append(grid)
            return grids
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        if "limit exceeded" in str(error):
            raise _too_large(file) from None
        raise CbirError(
            f"Cannot read {file} as a workbook: {error}.\nSave it as .xlsx with no password, or as 'CSV UTF-8'."
        ) from None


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


def _grid(file: str, sheet: CalamineSheet, merges: bool) -> Grid:
    grid = Grid(file, [], sheet.name)
    bottom, right = sheet.end or (0, 0)
    if (bottom + 1) * (right + 1) > MOST_SPANNED:
        raise _too_large(grid.place())
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid.rows = [[] if row.count("") == len(row) else [*map(_text, row)] for row in rows]
    # A cell that is merged downwards speaks for each of its rows.
    for (top, left), (last, _) in sheet.merged_cell_ranges if merges else ():
        first, *others = grid.rows[top : last + 1] or [[]]
        for cells in filter(None, others) if left < len(first) else ():
            cells[left] = first[left]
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


def _pad(rows: list[list[str]], row: int, column: int, digits: int) -> None:
    cells = rows[row] if row < len(rows) else []
    if column < len(cells) and isinstance(cells[column], Typed) and cells[column].isdigit():
        cells[column] = Typed(cells[column].zfill(digits))
