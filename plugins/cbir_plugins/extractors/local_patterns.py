"""Histograms of local binary patterns and of gradients that ignore quarter turns."""

import cv2
import numpy as np

from cbir_core import Array

_NEIGHBORS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_DIRECTIONS = 8
_STRENGTHS = 5
_SLOPES = 41


def _turned(code: int, eighths: int) -> int:
    return (code << eighths | code >> (8 - eighths)) & 255


def _pooling() -> tuple[Array, Array]:
    """Matrices from the 256 codes to pooled classes, and to differences between the two axes.

    A uniform code (one run of ones) is pooled with its quarter turns; any other with all its turns.
    """
    pools: dict[int, Array] = {}
    axes: dict[int, Array] = {}
    for code in range(256):
        changes = (code ^ _turned(code, 1)).bit_count()
        if changes == 2:
            first, quarters = min((_turned(code, 2 * quarters), quarters) for quarters in range(4))
            axes.setdefault(first, np.zeros(256))[code] = (-1) ** quarters
        else:
            first = min(_turned(code, eighths) for eighths in range(8))
        pools.setdefault(first, np.zeros(256))[code] = 1
    return np.array([*pools.values()], np.float32), np.array([*axes.values()], np.float32)


_POOLS, _AXES = _pooling()


def _gradient_bins() -> tuple[Array, Array]:
    """A table that compands slopes, and a matrix from pairs of them to strength × direction."""
    reach = _SLOPES // 2
    slope = np.arange(256) - 128
    level = np.round(np.sign(slope) * np.log1p(np.abs(slope) / 4) * reach / np.log1p(32)).astype(int) + reach
    typical = np.interp(np.arange(_SLOPES), level, slope)
    across, down = (grid.ravel() for grid in np.meshgrid(typical, typical, indexing="ij"))
    octave = np.minimum(np.log2(np.hypot(across, down) / 2 + 1), _STRENGTHS)
    by_strength = np.maximum(1 - np.abs(octave - np.arange(1, _STRENGTHS + 1)[:, None]), 0)
    turn = np.arctan2(down, across) / np.pi * _DIRECTIONS - np.arange(_DIRECTIONS)[:, None]
    by_direction = np.maximum(1 - np.abs((turn + _DIRECTIONS / 2) % _DIRECTIONS - _DIRECTIONS / 2), 0)
    return level.astype(np.uint8), (by_strength[:, None] * by_direction).astype(np.float32)


_SLOPE_LEVELS, _GRADIENT_BINS = _gradient_bins()


def pyramid(gray: Array, levels: int) -> list[Array]:
    scales = [gray]
    for _ in range(levels - 1):
        scales.append(cv2.pyrDown(scales[-1]))
    return scales


def binary_patterns(gray: Array, threshold: int) -> Array:
    """57 values of a uint8 plane: 43 pooled classes, then how much more one axis has than the other.

    Light-on-dark and dark-on-light are counted together.
    """
    height, width = gray.shape
    # Flattened, each neighbour is one contiguous slice. The two columns between rows are dropped at the end.
    padded = cv2.copyMakeBorder(gray, 1, 2, 1, 1, cv2.BORDER_REFLECT_101).reshape(1, -1)
    stride = width + 2
    center, *around = (padded[:, y * stride + x :][:, : height * stride] for y, x in ((1, 1), *_NEIGHBORS))
    step = np.full_like(center, threshold)
    counts = np.zeros(256, np.float32)
    for limit, side in ((cv2.add(center, step), cv2.CMP_GT), (cv2.subtract(center, step), cv2.CMP_LT)):
        codes: Array = np.zeros_like(center)
        for neighbor in reversed(around):
            codes += codes
            codes -= cv2.compare(neighbor, limit, side)  # true is 255, which is −1
        counts += cv2.calcHist([codes.reshape(height, stride)[:, :width]], [0], None, [256], [0, 256]).ravel()
    return np.concatenate([_POOLS @ counts, np.abs(_AXES @ counts)]) / (2 * gray.size)


def gradients(gray: Array) -> Array:
    """40 values: strength × direction, summed and differenced between directions a quarter turn apart."""
    slopes = [
        cv2.LUT(cv2.Sobel(gray, cv2.CV_8U, dx, dy, scale=0.25, delta=128), _SLOPE_LEVELS) for dx, dy in ((1, 0), (0, 1))
    ]
    pairs = cv2.calcHist(slopes, [0, 1], None, [_SLOPES] * 2, [0, _SLOPES] * 2).ravel() / gray.size
    one, other = np.hsplit(_GRADIENT_BINS @ pairs, 2)
    return np.concatenate([one + other, np.abs(one - other)], axis=None)
