"""What calamine does not tell: the leading zeros of an ods or xls sheet, and the merged cells of an ods."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

import xlrd
import xlrd.compdoc

UNREADABLE = ElementTree.ParseError, xlrd.XLRDError, xlrd.compdoc.CompDocError
ZEROS = re.compile("0{2,30}")
"""A number format that shows 7 as 00007."""
_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text")
)
_WORTH_READING = re.compile(rb'rows-spanned="(?!1")|:p>0\d+<')

Cells = list[tuple[int, int, int]]


def ods_layout(archive: zipfile.ZipFile, sheet: str) -> tuple[Cells, Cells]:
    """Return the (row, column, digits) of each padded number, and the (row, column, last row) of each merged cell."""
    padded: Cells = []
    merged: Cells = []
    if _WORTH_READING.search(content := archive.read("content.xml")):
        for rows, columns, cell in _ods_cells(content, sheet):
            if (spanned := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merged.append((rows.start, columns.start, rows.start + spanned - 1))
            if cell.get(f"{_OFFICE}value-type") == "float" and re.fullmatch(
                r"0\d+", text := cell.findtext(f"{_TEXT}p", "")
            ):
                padded += ((row, column, len(text)) for row in rows for column in columns)
    return padded, merged


def _ods_cells(content: bytes, sheet: str) -> Iterator[tuple[range, range, ElementTree.Element]]:
    """Yield each cell of the sheet, after the rows and the columns that it is repeated in."""
    name, rows = None, range(0)
    for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            name, rows = element.get(f"{_TABLE}name"), range(0)
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            rows, columns = _following(rows, element, "rows"), range(0)
            for cell in element if name == sheet else ():
                yield rows, (columns := _following(columns, cell, "columns")), cell
            element.clear()


def _following(previous: range, element: ElementTree.Element, direction: str) -> range:
    return range(previous.stop, previous.stop + int(element.get(f"{_TABLE}number-{direction}-repeated", 1)))


def xls_padded(content: bytes, sheet: str) -> Cells:
    """Return the (row, column, digits) of each cell whose format pads a number with zeros."""
    options = {"formatting_info": True, "on_demand": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    with xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), **options) as book:
        codes = {key: each.format_str or "" for key, each in book.format_map.items()}
        digits = [
            len(code) if ZEROS.fullmatch(code := codes.get(style.format_key, "")) else 0 for style in book.xf_list
        ]
        rows = book.sheet_by_name(sheet).get_rows() if any(digits) else ()
        return [
            (row, column, digits[cell.xf_index])
            for row, cells in enumerate(rows)
            for column, cell in enumerate(cells)
            if digits[cell.xf_index]
        ]
