"""Haar wavelet texture in each block of a grid (Mansoori and Jamzad, 3.2)."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture, Range


def _blocks(gray: Array, grid: int, unit: int) -> Array:
    """The grid's blocks side by side, each trimmed to a multiple of `unit`."""
    least = unit * grid
    if min(gray.shape) < least:
        gray = cv2.resize(gray, (max(gray.shape[1], least), max(gray.shape[0], least)))
    for axis, length in enumerate(gray.shape):
        if length % least:
            kept = np.arange(grid)[:, None] * length // grid + np.arange(length // least * unit)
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


@dataclass(frozen=True)
class _SubBands:
    """Equal ones are one key to `Picture.shared`."""

    grid: int
    levels: int

    def __call__(self, picture: Picture) -> list[Array]:
        """1 + 3 levels matrices, coarsest first, with one row of coefficients for each block."""
        grid, details = self.grid, list[Array]()
        plane = _blocks(picture.to("gray")[..., 0], grid, 2**self.levels)
        for _ in range(self.levels):
            plane, details[:0] = _haar(plane)
        return [
            band.reshape(grid, len(band) // grid, grid, -1).swapaxes(1, 2).reshape(grid * grid, -1)
            for band in (plane, *details)
        ]


class _OnSubBands(Extractor):
    grid: Annotated[int, Range(1, 16)] = 8
    """Blocks across, and down."""
    levels: Annotated[int, Range(1, 5)] = 2

    def _sub_bands(self, picture: Picture) -> list[Array]:
        return picture.shared(_SubBands(self.grid, self.levels))


class WaveletMean(_OnSubBands):
    """The mean magnitude in each Haar sub-band of each block."""

    name = "wavelet-mean"

    def extract(self, picture: Picture) -> Array:
        return np.column_stack([np.abs(band).mean(axis=1) for band in self._sub_bands(picture)]).ravel()


class WaveletDeviation(_OnSubBands):
    """The σ of each Haar sub-band of each block."""

    name = "wavelet-deviation"

    def extract(self, picture: Picture) -> Array:
        return np.column_stack([band.std(axis=1) for band in self._sub_bands(picture)]).ravel()
