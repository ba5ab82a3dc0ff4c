"""The `color` feature of the default scheme.

The histogram has soft bins, and takes the signed square roots of a and b. The layout is a grid of mean Lab values.
"""

import functools

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture

_SIDE = 128
_FINE = (16, 32, 32)
_COARSE = (4, 7, 7)
_REACH = 9.0  # of √|a| and √|b|: few surfaces are more vivid
_LAYOUT_WEIGHT = 0.0035
_SHAPE_WEIGHT = 0.1


@functools.cache
def _soft_bins(coarse: int, fine: int) -> Array:
    """Coarse × fine: how each fine bin is shared between its two nearest coarse ones."""
    position = (np.arange(fine) + 0.5) / fine * (coarse - 1)
    return np.maximum(1 - np.abs(position - np.arange(coarse)[:, None]), 0).astype(np.float32)


def softened(fine: Array, coarse: tuple[int, int, int]) -> Array:
    """Share out a fine three-dimensional histogram among fewer bins, and return those as a vector."""
    first, second, third = map(_soft_bins, coarse, fine.shape)
    planes = (first @ fine.reshape(len(fine), -1)).reshape(-1, *fine.shape[1:])
    return (second @ planes @ third.T).ravel()


def _signed_root(values: Array) -> Array:
    return np.copysign(np.sqrt(np.abs(values)), values)


class ColorFeature(Extractor):
    """A soft Lab histogram, with a 3×3 layout and each channel's spread."""

    name = "color"
    metric = "whitened"
    varies_with = ("light",)

    def extract(self, picture: Picture) -> Array:
        lab = picture.resized(256).resized(_SIDE).to("lab")
        planes = np.ascontiguousarray(lab.transpose(2, 0, 1))
        linear = np.concatenate([_LAYOUT_WEIGHT * _layout(lab), _SHAPE_WEIGHT * _shape(planes)])
        # Squared, because the metric takes square roots.
        return np.concatenate([_histogram(planes), linear * np.abs(linear)])


def _histogram(planes: Array) -> Array:
    a, b = ((_signed_root(planes[1:]) + _REACH) * (128 / _REACH)).clip(0, 255).astype(np.uint8)
    lightness = cv2.convertScaleAbs(planes[0], alpha=2.55)
    fine = np.asarray(cv2.calcHist([lightness, a, b], [0, 1, 2], None, _FINE, [0, 256] * 3))
    return softened(fine, _COARSE) / a.size


def _layout(lab: Array) -> Array:
    cells = cv2.resize(cv2.resize(lab, (48, 48)), (3, 3), interpolation=cv2.INTER_AREA)
    return cells.ravel()


def _shape(planes: Array) -> Array:
    """Each channel's log σ, skew and log contrast. The added 1 keeps a flat channel's noise out."""
    values = planes.reshape(3, -1)
    centered = values - values.mean(axis=1, keepdims=True)
    squared = centered * centered
    variance = squared.mean(axis=1) + 1
    skew = np.vecdot(squared, centered) / values.shape[1] / variance**1.5
    kurtosis = np.vecdot(squared, squared) / values.shape[1] / variance**2 + 1
    return np.concatenate([np.log(variance) / 2, np.arcsinh(skew), np.log(variance**0.5 / kurtosis**0.25)])
