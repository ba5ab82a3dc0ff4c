"""What calamine does not tell: the leading zeros of an ods or xls sheet, and the merged cells of an ods."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

import xlrd

ZEROS = re.compile("0{2,30}")
"""A number format that shows 7 as 00007."""
_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{each}:1.0}}" for each in ("table", "office", "text")
)
# Most workbooks have nothing to tell, and are not read a second time.
_ODS_SIGN = re.compile(rb'rows-spanned="(?!1")|:p>0\d+<')
_XLS_SIGN = re.compile(rb"\x1e\x04.{5,7}0\x00?0", re.DOTALL)  # a FORMAT record whose code starts with two zeros


@dataclass
class Layout:
    """The (rows, columns, digits) of each block of padded numbers; the (row, column, last row) of each merged cell."""

    padded: list[tuple[Iterable[int], Iterable[int], int]] = field(default_factory=list)
    merged: list[tuple[int, int, int]] = field(default_factory=list)


def ods_layouts(content: bytes) -> dict[str, Layout]:
    """Return the layouts by sheet, given the workbook's content.xml."""
    layouts: dict[str, Layout] = defaultdict(Layout)
    for sheet, rows, columns, cell in _ods_cells(content) if _ODS_SIGN.search(content) else ():
        if (spanned := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
            layouts[sheet].merged.append((rows.start, columns.start, rows.start + spanned - 1))
        shown = cell.findtext(f"{_TEXT}p", "")
        if cell.get(f"{_OFFICE}value-type") == "float" and re.fullmatch(r"0\d+", shown):
            layouts[sheet].padded.append((rows, columns, len(shown)))
    return layouts


def _ods_cells(content: bytes) -> Iterator[tuple[str, range, range, ElementTree.Element]]:
    """Yield each cell, after its sheet's name and the rows and columns that it is repeated in."""
    sheet, rows = "", range(0)
    for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            sheet, rows = element.get(f"{_TABLE}name", ""), range(0)
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            rows, columns = _following(rows, element, "rows"), range(0)
            for cell in element:
                yield sheet, rows, (columns := _following(columns, cell, "columns")), cell
            element.clear()


def _following(previous: range, element: ElementTree.Element, direction: str) -> range:
    return range(previous.stop, previous.stop + int(element.get(f"{_TABLE}number-{direction}-repeated", 1)))


def xls_layouts(content: bytes) -> dict[str, Layout]:
    """Return the layouts by sheet, without the merged cells."""
    if not _XLS_SIGN.search(content):
        return {}
    options = {"formatting_info": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), **options)
    codes = {key: each.format_str or "" for key, each in book.format_map.items()}
    digits = [len(code) if ZEROS.fullmatch(code := codes.get(style.format_key, "")) else 0 for style in book.xf_list]
    layouts = {sheet.name: Layout() for sheet in book}
    for sheet in book:
        for row, cells in enumerate(sheet.get_rows()):
            widths = (digits[cell.xf_index] for cell in cells)
            layouts[sheet.name].padded += (([row], [column], width) for column, width in enumerate(widths) if width)
    return layouts
