"""What calamine does not tell of an .xlsx sheet, or tells too late. Of any other archive, nothing is found."""

import functools
import html
import re
import zipfile
from collections.abc import Iterator

_CELL = r'<(?:\w+:)?c (?=[^<>]*\br="([A-Z]{1,3})(\d{1,7})")'
_HEAD = 4096


def spans_more(archive: zipfile.ZipFile, sheet: str, cells: int) -> bool:
    """Calamine sets aside memory for every cell up to the farthest: gigabytes, for one stray value."""
    part = _sheet_part(archive, sheet)
    stated = re.search(r'dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"', _text(archive, part, _HEAD))
    if not stated or _number(stated[1]) * int(stated[2]) <= cells:
        return False
    # The stated size also counts cells that have nothing but a format.
    right = bottom = 0
    for cell in re.finditer(_CELL + "[^<>]*[^/]><[^/]", _text(archive, part)):
        right, bottom = max(right, _number(cell[1])), max(bottom, int(cell[2]))
        if right * bottom > cells:
            return True
    return False


def padded_cells(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple[int, int, int]]:
    """The row, the column and the number of digits of each cell whose format shows 7 as 00007."""
    styles = _text(archive, "xl/styles.xml")
    formats = {tag.get("numFmtId"): tag.get("formatCode", "") for tag in _tags("numFmt", styles.partition("dxfs")[0])}
    codes = [formats.get(tag.get("numFmtId"), "") for tag in _tags("xf", styles.partition("cellXfs")[2])]
    if digits := {str(style): len(code) for style, code in enumerate(codes) if re.fullmatch("0{2,30}", code)}:
        pattern = _CELL + rf'[^<>]*\bs="({"|".join(digits)})"'
        for letters, row, style in re.findall(pattern, _text(archive, _sheet_part(archive, sheet))):
            yield int(row) - 1, _number(letters) - 1, digits[style]


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = {tag.get("name"): tag.get("id") for tag in _tags("sheet", _text(archive, "xl/workbook.xml"))}
    links = _tags("Relationship", _text(archive, "xl/_rels/workbook.xml.rels"))
    target = next((tag.get("Target", "") for tag in links if tag.get("Id") == sheets.get(sheet)), "")
    return "xl/" + target.removeprefix("/xl/")


def _text(archive: zipfile.ZipFile, part: str, size: int = -1) -> str:
    if part not in archive.namelist():
        return ""
    with archive.open(part) as stream:
        return stream.read(size).decode(errors="replace")


def _tags(name: str, xml: str) -> Iterator[dict[str, str]]:
    for attributes in re.findall(rf"<(?:\w+:)?{name}\s([^<>]*)>", xml):
        yield {key: html.unescape(value) for key, value in re.findall(r'\b(\w+)="([^"]*)"', attributes)}


def _number(letters: str) -> int:
    return functools.reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, letters, 0)
