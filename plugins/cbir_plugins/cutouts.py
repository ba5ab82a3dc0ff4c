"""Cuts away a picture's plain surround, so that a cut-out is described by what it shows."""

import numpy as np

from cbir_core import WHOLE, Array, Box, Picture, surround

_SIDE = 256
_SOLID = 0.6
"""A cut-out fills this share of its box. What fills less is a motif, and the plain ground belongs to its design."""


def content_box(picture: Picture) -> Box:
    """Return the left, top, width and height of a cut-out's body as shares of the picture, or else `WHOLE`."""
    content = ~surround(picture.shrunk(_SIDE).rgb)
    if content.all():
        return WHOLE
    rows, columns = _body(content.mean(axis=1)), _body(content.mean(axis=0))
    height, width = content.shape
    if min(len(rows), len(columns)) < 8 or content[np.ix_(rows, columns)].mean() < _SOLID:
        return WHOLE
    return columns.start / width, rows.start / height, len(columns) / width, len(rows) / height


def is_cut_out(picture: Picture) -> bool:
    return picture.shared(content_box) != WHOLE


def trimmed(picture: Picture) -> Picture:
    """Return the picture without its plain surround."""
    return picture.crop(picture.shared(content_box)) if is_cut_out(picture) else picture


def _body(shares: Array) -> range:
    """Return the lines that hold at least half as much as the fullest, less the blurred one at each end."""
    lines = np.flatnonzero(shares > shares.max() / 2)
    return range(lines[0] + 1, lines[-1])
