"""Haar wavelet texture on an 8×8 grid (Mansoori and Jamzad, 3.2)."""

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture

GRID = 8


def _blocks(gray: Array) -> Array:
    """The grid's blocks side by side, each trimmed to the multiple of 4 that two Haar levels need."""
    if min(gray.shape) < 4 * GRID:
        gray = cv2.resize(gray, (max(gray.shape[1], 4 * GRID), max(gray.shape[0], 4 * GRID)))
    for axis, length in enumerate(gray.shape):
        if length % (4 * GRID):
            kept = np.arange(GRID)[:, None] * length // GRID + np.arange(length // (4 * GRID) * 4)
            gray = gray.take(kept.ravel(), axis)
    return gray


def _haar(plane: Array) -> tuple[Array, list[Array]]:
    """The approximation, and the horizontal, vertical and diagonal details."""
    total, difference = (plane[::2] + plane[1::2]) / 2, (plane[::2] - plane[1::2]) / 2
    details = [
        difference[:, ::2] + difference[:, 1::2],
        total[:, ::2] - total[:, 1::2],
        difference[:, ::2] - difference[:, 1::2],
    ]
    return total[:, ::2] + total[:, 1::2], details


def _sub_bands(picture: Picture) -> list[Array]:
    """Seven matrices, coarsest first, with one row of coefficients for each block."""
    half, fine = _haar(_blocks(picture.to("gray")[..., 0]))
    quarter, coarse = _haar(half)
    return [
        band.reshape(GRID, len(band) // GRID, GRID, -1).swapaxes(1, 2).reshape(GRID * GRID, -1)
        for band in (quarter, *coarse, *fine)
    ]


class WaveletMean(Extractor):
    """The mean magnitude in each of 7 Haar sub-bands, for each of 64 blocks."""

    name = "wavelet-mean"

    def extract(self, picture: Picture) -> Array:
        return np.column_stack([np.abs(band).mean(axis=1) for band in picture.shared(_sub_bands)]).ravel()


class WaveletDeviation(Extractor):
    """The σ of each of 7 Haar sub-bands, for each of 64 blocks."""

    name = "wavelet-deviation"

    def extract(self, picture: Picture) -> Array:
        return np.column_stack([band.std(axis=1) for band in picture.shared(_sub_bands)]).ravel()
