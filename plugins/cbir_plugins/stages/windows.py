"""Chooses the parts of a photo that may show a design: squares with detail all over, and the floor."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array, Picture, overlap
from cbir_plugins.cutouts import content_box, trimmed

_SIDE = 256
_UNIT = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_SMALLEST = 40
"""A square with a shorter side than this, in pixels, shows too little."""
_SQUARES = {0.7: (6, 3), 0.42: (12, 6), 0.26: (12, 8), 0.16: (8, 10)}
"""For each size of square, as a share of the photo's short side, how many are kept: usually, and if few are wanted."""
_CROWDED = 0.45
"""If few are wanted, no square shares more than this with a better one of its size."""
_SMALLEST_REPEATED = 0.42
_STEP, _MOST_STEPS = 0.5, 32
_FLOORS = (0.55, 0.95, 0.45), (0.6, 0.85, 0.32), (0.68, 0.98, 0.4)
"""The top, the bottom and half the near width of some trapezoids that are rectangles on a floor."""
_HORIZON, _FLOOR_SIZE = 0.1, 0.7
_SMALL_HANDICAP, _PATCHY_HANDICAP = 0.2, 0.1
_MAP_SIDE = 400
_FAINTEST = 0.6
"""A window with less detail than this, in grey levels, is blank."""
_SHARP = 0.4
"""The least ratio of fine to coarse detail. An edge in focus has about 0.7."""


class Window(NamedTuple):
    corners: Array
    """(4, 2) float32, clockwise from the top left, as shares of the photo's width and height."""
    size: float
    """Roughly its side over the photo's short side. It is 1 for the whole."""
    detail: float
    """The mean square root of the slope, in grey levels a pixel."""
    evenness: float
    """The detail of the plainest of its 3 × 3 cells over that of the busiest. An edge or a gap makes it small."""
    repeats: int = 1
    """How often it is laid side by side, each way, so that a close-up looks as the cloth does from farther off."""

    @property
    def handicap(self) -> float:
        """The factor of its distances. A small or patchy window resembles more things by chance."""
        return 1 if self.size == 1 else 1 + _SMALL_HANDICAP * (1 - self.size) + _PATCHY_HANDICAP * (1 - self.evenness)

    @property
    def is_floor(self) -> bool:
        return bool(self.corners[1, 0] != self.corners[2, 0])

    def cut(self, photo: Picture) -> Picture:
        """Return what the window shows of the photo, straightened."""
        if not self.is_floor:
            (left, top), _, (right, bottom), _ = self.corners.tolist()
            square = photo.crop((left, top, right - left, bottom - top)).resized(_SIDE // self.repeats)
            return photo.derive(np.tile(square.rgb, (self.repeats, self.repeats, 1)))
        corners = self.corners * np.array([photo.width, photo.height], np.float32)
        side = 2 * _SIDE  # so that the near end is not aliased
        homography = cv2.getPerspectiveTransform(corners, side * _UNIT)
        seen = cv2.warpPerspective(photo.rgb, homography, (side, side), borderMode=cv2.BORDER_REPLICATE)
        return photo.derive(seen).resized(_SIDE)


def windows(photo: Picture, few: bool = False) -> list[Window]:
    """Return the whole photo without its plain surround, and then up to 44 parts of that, or 29 if `few`."""
    left, top, width, height = photo.shared(content_box)
    content = trimmed(photo)
    detail = _DetailMap(content)
    parts: list[Window] = []
    for size, counts in _SQUARES.items():
        side = size * min(content.width, content.height)
        if side >= _SMALLEST:
            across, down = side / content.width, side / content.height
            places = np.array(list(itertools.product(_starts(across), _starts(down))))
            squares = detail.windows((places[:, None] + _UNIT * (across, down)).astype(np.float32), size)
            squares.sort(key=lambda each: -each.evenness * each.detail**0.5)
            parts += itertools.islice(_spread_out(squares) if few else squares, counts[few])
    if min(content.width, content.height) >= 4 * _SMALLEST:
        parts += detail.windows(np.array([_floor(*each) for each in _FLOORS[few:]]), _FLOOR_SIZE)
    found = detail.windows(_UNIT[None], 1) + [each for each in parts if each.detail >= _FAINTEST]
    if not few:
        best = {each.size: each for each in reversed(found) if each.size >= _SMALLEST_REPEATED and not each.is_floor}
        found += [each._replace(repeats=2) for each in best.values()]
    return [each._replace(corners=(each.corners * (width, height) + (left, top)).astype(np.float32)) for each in found]


def evenness(picture: Picture) -> float:
    """Return a whole picture's evenness without its surround: about 0.9 for an all-over design, and 0.5 for a photo."""
    return _DetailMap(trimmed(picture)).windows(_UNIT[None], 1)[0].evenness


def shows_a_design(picture: Picture) -> bool:
    """Say whether a picture has fine detail, as a blank or blurred one has not."""
    gray = cv2.cvtColor(picture.resized(_SIDE // 2).rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    soft, softer = (cv2.GaussianBlur(gray, (0, 0), sigma) for sigma in (1, 3))
    return bool((gray - soft).std() > max(_FAINTEST, _SHARP * (soft - softer).std()))


def _spread_out(squares: list[Window]) -> Iterator[Window]:
    kept: list[Array] = []
    for square in squares:
        if all(overlap(1000 * square.corners, other) < _CROWDED for other in kept):
            kept.append(1000 * square.corners)
            yield square


class _DetailMap:
    """Sums a picture's detail over any box in constant time."""

    def __init__(self, picture: Picture) -> None:
        small = cv2.GaussianBlur(picture.shrunk(_MAP_SIDE).rgb, (3, 3), 0)
        slopes = np.add(*(np.abs(cv2.Sobel(small, cv2.CV_32F, dx, 1 - dx, scale=0.125)) for dx in (0, 1)))
        self._sums = cv2.integral(np.sqrt(np.maximum.reduce(cv2.split(slopes))), sdepth=cv2.CV_64F)
        self._size = np.array(small.shape[1::-1])

    def windows(self, corners: Array, size: float) -> list[Window]:
        """Measure n windows by their (n, 4, 2) corners. A trapezoid is measured below its top edge."""
        start, stop = corners[:, None, 0], corners[:, None, [1, 2], [0, 1]]
        lines = np.rint((start + (stop - start) * np.arange(4)[:, None] / 3) * self._size).astype(int)
        x, y = lines[:, None, :, 0], lines[:, :, None, 1]
        cells = np.diff(np.diff(self._sums[y, x], axis=1), axis=2) / np.maximum(np.diff(y, axis=1) * np.diff(x), 1)
        details, evenness = cells.mean(axis=(1, 2)), cells.min(axis=(1, 2)) / (cells.max(axis=(1, 2)) + 1e-6)
        return list(map(Window, corners, itertools.repeat(size), details.tolist(), evenness.tolist()))


def _starts(side: float) -> list[float]:
    return np.linspace(0, 1 - side, min(1 + round((1 - side) / (_STEP * side) + 0.3), _MOST_STEPS)).tolist()


def _floor(top: float, bottom: float, near: float) -> Array:
    """Return the corners of a rectangle on the floor. Its width shrinks in step with its distance from the horizon."""
    far = near * (top - _HORIZON) / (bottom - _HORIZON)
    return np.array([[0.5 - far, top], [0.5 + far, top], [0.5 + near, bottom], [0.5 - near, bottom]], np.float32)
