"""Which row holds the headings, below any title."""

import itertools
import re
from collections.abc import Sequence

from cbir_core.spreadsheets.grid import FILE_NAME, Grid

_SEARCHED = 100
_VALUE = re.compile(r"\W*\d[\d\W]*(T[\d:]+)?")


def find_header(grid: Grid) -> int:
    """The first row that is about as wide as the table, unless the next such row has the better claim."""
    top = itertools.islice((at for at, cells in enumerate(grid.rows) if any(cells)), _SEARCHED)
    widths = {at: sum(map(bool, grid.rows[at])) for at in top}
    usual = sorted(widths.values())[len(widths) * 3 // 4]
    wide = [at for at, width in widths.items() if 2 * width > usual and (width > 1 or max(widths.values()) == 1)]
    for at, following in itertools.pairwise(wide):
        cells, below = grid.rows[at], grid.rows[following]
        is_label = next(filter(None, cells)).endswith(":") and not all(c.endswith(":") for c in filter(None, cells))
        is_lesser = widths[following] > widths[at] or not _is_wordy(cells)
        # Where every row is followed by a blank one, a gap sets nothing apart.
        is_apart = following > at + 1 and following + 1 in widths and widths[following] >= widths[at]
        if not (is_label or (_is_wordy(below) and (is_lesser or is_apart))):
            return at
        if any(map(FILE_NAME.fullmatch, cells)) and not is_label:
            return at
    return wide[-1]


def _is_wordy(cells: Sequence[str]) -> bool:
    """Whether it has no number, date or file name, as the rows of a table have."""
    return not any(_VALUE.fullmatch(cell) or FILE_NAME.fullmatch(cell) for cell in cells)
