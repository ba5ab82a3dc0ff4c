"""What the vector formats share."""

import math

from cbir_core import ImageError, Wanted

MOST_BYTES = 1 << 30
"""A few lines of nested forms or patterns can ask for any amount."""
_LONGEST = 4096


def canvas(stated: tuple[float, float], wanted: Wanted) -> tuple[tuple[int, int], tuple[int, int]]:
    """A drawing's stated size in whole pixels, and the size to draw it at, which is larger for a small one."""
    width, height = stated
    if not (0 < width < math.inf and 0 < height < math.inf):
        raise ImageError("its page has no size")
    size = max(round(width), 1), max(round(height), 1)
    Wanted(wanted.side).admit(*size)  # a vast page is refused, but a large one need not wait its turn
    # Twice as fine as it is kept, or hairlines would look heavy.
    scale = min(2 * wanted.side / (wanted.part or max(size)), _LONGEST / max(size))
    drawn = max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
    wanted.admit(*drawn)
    return size, drawn
