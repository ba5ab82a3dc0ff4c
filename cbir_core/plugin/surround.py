"""Tells a picture's content from the plain surround of a cut-out, or from the bars beside a photo."""

import cv2
import numpy as np

from cbir_core.arrays import Array

_TOLERANCE = 6  # grey levels: enough for JPEG's noise, and too few to run into an ivory rug on white
_SMALLEST_CONTENT = 0.01
_SOLID = 0.6


def surround(rgb: Array, share: float = 0.97) -> Array:
    """Find the plain surround of a cut-out, or the bars beside a photo.

    A surround has one colour, to within 6 levels, which fills two opposite edges. It is every pixel that can be reached
    from the edges through that colour.

    Args:
        rgb: The picture, as (height, width, 3) uint8.
        share: How much of the two opposite edges the colour must fill, from 0 to 1.

    Returns:
        A (height, width) bool mask of the surround. It is all False if there is none, as in most pictures, and also
        if the picture is plain stripes or less than 1% of it would be left.
    """
    nothing = np.zeros(rgb.shape[:2], bool)
    colors = [_plain_color(ends, share) for ends in (rgb[[0, -1]], rgb[:, [0, -1]])]
    if (color := next((each for each in colors if each is not None), None)) is None:
        return nothing
    plain = cv2.inRange(rgb, color - _TOLERANCE, color + _TOLERANCE)
    framed = cv2.copyMakeBorder(plain, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=255)
    cv2.floodFill(framed, None, (0, 0), 1)
    mask = framed[1:-1, 1:-1] == 1
    return nothing if 1 - mask.mean() < _SMALLEST_CONTENT or _is_striped(rgb) else mask


def is_solid(content: Array) -> bool:
    """Say whether a mask fills its box as a cut-out does. Otherwise it is a motif on its own ground."""
    rows, columns = (np.flatnonzero(content.any(axis=axis)) for axis in (1, 0))
    return bool(content[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].mean() >= _SOLID)


def _plain_color(edges: Array, share: float) -> Array | None:
    pixels = edges.reshape(-1, 3)
    color = np.sort(pixels.T, kind="stable")[:, len(pixels) // 2].astype(np.float64)
    plain = cv2.inRange(pixels[None], color - _TOLERANCE, color + _TOLERANCE)
    return color if np.count_nonzero(plain) / len(pixels) >= share else None


def _is_striped(rgb: Array) -> bool:
    """Say whether every row, or every column, is plain. The outer ones are then stripes of the design, and no bars."""
    return any(rgb[::4, ::4].std(axis=axis).max() < _TOLERANCE for axis in (0, 1))
