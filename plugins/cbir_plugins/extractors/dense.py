"""Local descriptors on a grid of 4 px cells. `shapes`, `textons` and `colors` give (n, width) for each scale."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cbir_core import Array, Picture

_CELL = 4
_WINDOW = 3
_DIRECTIONS = 8
_FAINT = 18.0  # grey levels, summed over a window: weaker gradients are not raised to full contrast
_PLACE_WEIGHT = 0.5
_NOISE = 2.0  # ΔE at 128 px
_COLOR_WEIGHTS = np.array([1 / 44, 1 / 3.5, 1 / 3.5, 1 / 2, 1 / 0.8, 1 / 0.8], np.float32)  # for like spreads in photos


def _poses() -> tuple[Array, Array]:
    """For a window's four quarter turns and their mirror images: (8, 72) orders of its values, and (72, 8) weights.

    Exactly one pose has its mean gradient between 0° and 45°, and that one's weighted sum is the largest.
    """
    directions = np.arange(_DIRECTIONS)
    plain = np.arange(_WINDOW**2 * _DIRECTIONS).reshape(_WINDOW, _WINDOW, _DIRECTIONS)
    mirrored = plain[:, ::-1, (4 - directions) % _DIRECTIONS]
    orders = np.array(
        [np.roll(np.rot90(each, turns), -2 * turns, axis=2).ravel() for each in (plain, mirrored) for turns in range(4)]
    )
    along = np.tile(np.cos((directions - 0.5) * np.pi / 4), _WINDOW**2)
    return orders, along[orders.argsort(axis=1)].T.astype(np.float32)


_POSE_ORDERS, _POSE_WEIGHTS = _poses()


def gradient_windows(picture: Picture) -> list[Array]:
    """At 256, 128 and 64 px, (rows, columns, 72): RootSIFT-like windows of 3×3 cells by 8 directions."""
    gray = cv2.cvtColor(picture.resized(256).rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)
    return [_windows(_gradient_cells(plane)) for plane in _scales(gray, 3)]


def shapes(picture: Picture) -> list[Array]:
    """The two coarser scales' windows as they stand, each with its x and y: 74 values."""
    scales = []
    for windows in picture.shared(gradient_windows)[1:]:
        down, across = (_PLACE_WEIGHT * ((2 * np.arange(count) + 1) / count - 1) for count in windows.shape[:2])
        placed = np.concatenate([windows, np.dstack(np.meshgrid(across, down))], axis=2, dtype=np.float32)
        scales.append(placed.reshape(-1, placed.shape[2]))
    return scales


def textons(picture: Picture) -> list[Array]:
    """Every window, turned and mirrored into one pose, so that the picture's own does not matter: 72 values."""
    scales = []
    for grid in picture.shared(gradient_windows):
        windows = grid.reshape(-1, grid.shape[2])
        poses = (windows @ _POSE_WEIGHTS).argmax(axis=1)
        posed = np.empty_like(windows)
        for pose, order in enumerate(_POSE_ORDERS):
            rows = np.flatnonzero(poses == pose)
            posed[rows] = windows[rows][:, order]
        scales.append(posed)
    return scales


def colors(picture: Picture) -> list[Array]:
    """At 128 and 64 px, each cell's mean and deviation of L, a and b, all but the first companded: 6 values."""
    scales = []
    for level, lab in enumerate(_scales(picture.resized(256).resized(128).to("lab"), 2)):
        mean, square = (_cell_means(planes).reshape(-1, 3) for planes in (lab, lab * lab))
        chroma = np.copysign(np.sqrt(np.abs(mean[:, 1:]) + 2) - 2**0.5, mean[:, 1:])
        deviation = np.sqrt(square - mean * mean + (_NOISE / 2**level) ** 2)
        scales.append(np.hstack([mean[:, :1], chroma, np.sqrt(deviation)]) * _COLOR_WEIGHTS)
    return scales


def _scales(planes: Array, count: int) -> list[Array]:
    """Halved again and again, once stretched so that even the last is a whole number of cells, and holds a window."""
    step = _CELL << (count - 1)
    height, width = (step * max(_WINDOW, round(side / step)) for side in planes.shape[:2])
    scales = [cv2.resize(planes, (width, height))]
    for _ in range(count - 1):
        scales.append(_halved(scales[-1]))
    return scales


def _halved(planes: Array) -> Array:
    return cv2.resize(planes, None, fx=0.5, fy=0.5)


def _cell_means(planes: Array) -> Array:
    return _halved(_halved(planes))


def _gradient_cells(gray: Array) -> Array:
    """(rows, columns, 8): mean gradients in grey levels, each resolved along the two nearest multiples of 45°."""
    along, across = (cv2.Sobel(gray, cv2.CV_32F, dx, dy, scale=0.25) for dx, dy in ((1, 0), (0, 1)))
    cells = []
    for _ in range(4):
        axial, diagonal = along - np.abs(across), np.minimum(along, across)
        cells += [_cell_means(np.maximum(axial, 0)), 2**0.5 * _cell_means(np.maximum(diagonal, 0))]
        along, across = across, -along
    return np.dstack(cells)


def _windows(cells: Array) -> Array:
    view = sliding_window_view(np.sqrt(cells), (_WINDOW, _WINDOW, _DIRECTIONS))
    windows = view.reshape(*view.shape[:2], -1)
    return windows / np.sqrt(np.vecdot(windows, windows) + _FAINT)[..., None]
