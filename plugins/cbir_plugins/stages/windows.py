"""Squares of a photo that may be filled by one cloth."""

import itertools

import cv2
import numpy as np

from cbir_core import Array, Picture

_SHARES = (0.75, 0.55, 0.38)
_STEP = 0.3
_MOST_WINDOWS = 40
_SIDE = 256


def textured_windows(picture: Picture) -> list[Picture]:
    """Those of overlapping grids whose 3 × 3 cells all have detail. The others hold an edge, or plain background."""
    small = cv2.GaussianBlur(picture.shrunk(400).rgb, (3, 3), 0).astype(np.float32)
    height, width = small.shape[:2]
    slopes = sum(np.abs(cv2.Sobel(small, cv2.CV_32F, dx, 1 - dx, scale=0.125)) for dx in (0, 1))
    sums, scored = cv2.integral(np.sqrt(np.max(slopes, axis=2)), sdepth=cv2.CV_64F), []
    for side in (round(share * min(width, height)) for share in _SHARES):
        for left, top in (
            itertools.product(*(_starts(extent, side) for extent in (width, height))) if side >= 24 else ()
        ):
            cells = _cell_means(sums, left, top, side)
            scored.append(
                (
                    cells.min() / (cells.max() + 1e-6),
                    cells.min(),
                    (left / width, top / height, side / width, side / height),
                )
            )
    kept = sorted((each for each in scored if each[0] > 0.55 and each[1] > 0.6), reverse=True)
    return [picture.crop(box).shrunk(_SIDE) for _, _, box in kept[:_MOST_WINDOWS]]


def _starts(extent: int, side: int) -> list[int]:
    return np.linspace(0, extent - side, min(1 + round((extent - side) / (_STEP * side)), 16)).astype(int).tolist()


def _cell_means(sums: Array, left: int, top: int, side: int) -> Array:
    edges = np.arange(4) * side // 3
    return np.diff(np.diff(sums[np.ix_(top + edges, left + edges)], axis=0), axis=1) / (side / 3) ** 2
