"""The `swatch` feature of the default scheme, which the parts of a photo are compared with."""

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture
from cbir_plugins.cutouts import trimmed
from cbir_plugins.extractors.color import softened
from cbir_plugins.extractors.texture import pattern, texture

_SIDE = 128
_VEIL = 12.0  # grey levels added before logarithms are taken, which dark noise would otherwise rule
_LOGS = np.log(np.arange(256, dtype=np.float32) + _VEIL)
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.707, -0.707, 0], [0.408, 0.408, -0.816]], np.float32)
_FINE, _INKS, _CONTRASTS = (16, 32, 32), (3, 9, 9), (5, 7, 7)
_WEIGHTS = 1.0, 1.12, 0.67, 0.76  # so that the two colour histograms each count twice as much as texture or pattern
_BYTE = 220  # no value exceeds 1.16


class Swatch(Extractor):
    """Inks, colour contrasts, texture and pattern without any plain surround, made to survive shade and folds."""

    name = "swatch"
    metric = "roots"
    stored_as = np.uint8

    def extract(self, picture: Picture) -> Array:
        """Return four histograms as square roots, so that L2 is the Hellinger distance and needs no fitting."""
        picture = trimmed(picture)
        histograms = *_colors(picture), picture.shared(texture), picture.shared(pattern)
        values = np.concatenate([weight * np.sqrt(each) for weight, each in zip(_WEIGHTS, histograms, strict=True)])
        return np.rint(_BYTE * values).clip(0, 255)


def _colors(picture: Picture) -> tuple[Array, Array]:
    """Return histograms of the inks, and of how each pixel differs from those around it.

    Both are of logarithms, in which light is an offset. Shade changes neither, and a cast changes only the first.
    """
    full = cv2.transform(cv2.LUT(picture.resized(256).resized(_SIDE).rgb, _LOGS), _OPPONENTS)
    colors, detail = np.ascontiguousarray(full[::2, ::2]), (full - cv2.blur(full, (7, 7)))[::2, ::2]
    contrasts = colors - cv2.blur(colors, (17, 17))
    # The middle counts most, and so does detail: the edges and the plain parts of a window are often something else.
    middle = np.outer(*(np.hanning(size + 2)[1:-1] for size in colors.shape[:2]))
    weights = np.sqrt(middle * np.sqrt(np.abs(cv2.blur(np.vecdot(detail, detail), (7, 7))) + 1e-6))
    lightness = _compressed(contrasts[..., 0], 0.02) / 0.6
    inks = [lightness, _compressed(colors[..., 1], 0.02) / 0.6, _compressed(colors[..., 2], 0.02) / 0.7]
    changes = [lightness, *(_compressed(contrasts[..., at], 0.01) / 0.4 for at in (1, 2))]
    return _histogram(inks, weights, _INKS), _histogram(changes, weights, _CONTRASTS)


def _histogram(planes: list[Array], weights: Array, bins: tuple[int, int, int]) -> Array:
    """Return the weighted soft histogram of three planes of values from −1 to 1. It sums to 1."""
    places = [((plane + 1) * (size / 2)).astype(np.intp) for plane, size in zip(planes, _FINE, strict=True)]
    fine = np.bincount(np.ravel_multi_index(places, _FINE, "clip").ravel(), weights.ravel(), np.prod(_FINE))
    return softened(fine.astype(np.float32).reshape(_FINE), bins) / weights.sum()


def _compressed(values: Array, knee: float) -> Array:
    """Return the signed square root, which is made linear below `knee` so that noise is not stretched."""
    return np.copysign(np.sqrt(np.abs(values) + knee) - knee**0.5, values)
