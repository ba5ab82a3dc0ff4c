"""From a file to the grids in it. Its content tells its kind, since suffixes lie."""

from cbir_core.errors import CbirError, UsageError, describe
from cbir_core.spreadsheets.delimited import Merit, read_delimited, regularity
from cbir_core.spreadsheets.grid import MOST_BYTES, Grid

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_grids(file: str, sheet: str | None = None, merit: Merit = regularity) -> list[Grid]:
    """The named sheet, or else every visible one. Those that are empty are left out."""
    try:
        with open(file, "rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise CbirError(f"Cannot read {file}: {describe(error)}.") from error
    if len(content) > MOST_BYTES:
        raise CbirError(f"{file} is larger than the limit of {MOST_BYTES // 10**6} MB.\nSplit it.")
    if content.startswith(_WORKBOOKS):
        from cbir_core.spreadsheets.workbooks import read_workbook

        grids = read_workbook(file, content, sheet)
    elif sheet is None:
        grids = [read_delimited(file, content, merit)]
    else:
        raise UsageError(f"{file} is not a workbook, so it has no sheets.\nLeave out --sheet.")
    return [grid for grid in grids if any(map(any, grid.rows))]
