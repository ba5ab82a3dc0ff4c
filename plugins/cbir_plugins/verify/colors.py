"""Measures how the colours of two aligned pictures differ."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array

_VEIL = 32.0  # grey levels added before ratios are taken, which dark noise would otherwise rule
_OPPONENTS = (np.exp(2j * np.pi * (np.arange(3) / 3 - 1 / 12)) * (2 / 3) ** 0.5).astype(np.complex64)
"""These turn log RGB into a complex chroma: from blue to orange along the real axis, as light varies."""
_SATURATIONS = 0.6, 1.4  # the factors by which a camera or an edit may scale the chroma


class Recoloring(NamedTuple):
    """How one picture's colours differ from another's. Lightness and chroma are taken from log(RGB + 32).

    Light multiplies each channel, so it shifts all of these logarithms alike. Other inks shift each by itself.
    """

    cast: float
    """The length of the mean change in chroma."""
    tint: float
    """Its part between green and magenta, which neither the warmth of the light nor saturation explains."""
    colorfulness: float
    """The lengths of the two pictures' mean chromas, added."""
    exposure: float
    """The mean change in lightness."""
    contrast: float
    """The slope of the one lightness against the other: negative for a negative."""
    imbalance: float
    """How much that slope differs among the channels, as a share of it."""
    disorder: float
    """The share of the variation in lightness that no tone curve explains."""
    spread: float
    """The RMS change in chroma around the cast."""
    hues: float
    """The correlation of the two chromas, each around its mean."""
    turn: float
    """The angle by which the hues have turned, apart from those that follow from lightness, in radians."""
    richness: float
    """The RMS of the stored chroma that its lightness does not predict: near 0 for two inks, 0.2 for a photo."""
    span: float
    """The share of the range that every channel of one picture spans. Automatic levels bring it near 1."""

    @property
    def gap(self) -> float:
        """The whole change as one number: 0 for the same pixels, and up to about 0.2 in other light."""
        return self.cast + self.spread + 0.25 * abs(self.exposure) + 0.15 * self.stretch

    @property
    def stretch(self) -> float:
        return float(abs(np.log(max(self.contrast, 0.05))))


def recoloring(thumbnail: Array, seen: Array, where: Array) -> Recoloring:
    """Compare two aligned (height, width, 3) pictures over a (height, width) mask."""
    rows, columns = (2 * each for each in np.nonzero(where[::2, ::2]))
    at = rows * where.shape[1] + columns
    ours, theirs = (np.log(_channels(cv2.GaussianBlur(each, (7, 7), 1.5), at) + _VEIL) for each in (thumbnail, seen))
    light, lit, chroma, tinted = ours.mean(axis=0), theirs.mean(axis=0), _OPPONENTS @ ours, _OPPONENTS @ theirs
    before, after = complex(chroma.mean()), complex(tinted.mean())
    shading = [np.ones(len(at)), rows / 160, columns / 160]
    shade, shaded = _residual(shading, np.array([light, lit]))
    own, kept = _residual([*shading, light, light * light], np.array([chroma, tinted]))
    beyond_curves = [_residual([*shading, x, x * x], y) for x, y in zip(ours, theirs, strict=True)]
    slopes = [_slope(x - x.mean(), y - y.mean()) for x, y in zip(ours, theirs, strict=True)]
    saturation = float(np.clip((after * before.conjugate()).real / (abs(before) ** 2 + 1e-6), *_SATURATIONS))
    return Recoloring(
        cast=abs(after - before),
        tint=abs((after - saturation * before).imag),
        colorfulness=abs(before) + abs(after),
        exposure=float((lit - light).mean()),
        contrast=_slope(shade, shaded),
        imbalance=float(np.std(slopes) / (abs(np.mean(slopes)) + 0.2)),
        disorder=_rms(np.mean(beyond_curves, axis=0)) / (float(lit.std()) + 0.01),
        spread=float(np.std(tinted - chroma)),
        hues=_correlation(chroma - before, tinted - after).real,
        turn=float(abs(np.angle(_correlation(own, kept)))),
        richness=_rms(own),
        span=max(int(np.ptp(_channels(each, at), axis=1).min()) for each in (thumbnail, seen)) / 255,
    )


def _channels(rgb: Array, at: Array) -> Array:
    """Return the (3, n) values at these flat positions. Sums along such rows are several times as quick."""
    return np.ascontiguousarray(rgb.reshape(-1, 3).take(at, axis=0).T)


def _slope(ours: Array, theirs: Array) -> float:
    """The small constant says "unchanged" where there is nothing to compare."""
    return float((ours @ theirs / len(ours) + 5e-5) / (ours @ ours / len(ours) + 5e-5))


def _correlation(ours: Array, theirs: Array) -> complex:
    return complex(np.vdot(ours, theirs)) / len(ours) / (_rms(ours) * _rms(theirs) + 1e-4)


def _residual(terms: list[Array], values: Array) -> Array:
    """Return what a least-squares fit by the (n,) terms leaves of each row of values."""
    basis = np.array(terms)
    return values - values @ basis.T @ np.linalg.inv(basis @ basis.T + 1e-4 * np.eye(len(basis))) @ basis


def _rms(values: Array) -> float:
    return float(np.sqrt(np.vdot(values, values).real / len(values)))
