"""Measures how the colours of two aligned pictures differ."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array

_VEIL = 32.0  # grey levels added before ratios are taken, which dark noise would otherwise rule
_OPPONENTS = np.exp(2j * np.pi * np.arange(3) / 3).astype(np.complex64) * (2 / 3) ** 0.5


class Recoloring(NamedTuple):
    """How one picture's colours differ from another's. Lightness and chroma are taken from log(RGB + 32)."""

    cast: float
    """The length of the mean change in chroma."""
    exposure: float
    """The mean change in lightness."""
    contrast: float
    """The slope of the one lightness against the other: negative for a negative."""
    spread: float
    """The RMS change in chroma around the cast."""
    accent: float
    """The change in chroma where it is nearly largest, leaving out the cast and any fading."""
    richness: float
    """The RMS of the stored chroma that its lightness does not predict: near 0 for two inks, 0.2 for a photo."""
    hues: complex
    """The correlation of that part with the query's: its angle is the turn of the hues."""
    saturation: float
    """The factor by which that part has grown."""

    @property
    def gap(self) -> float:
        """The whole change as one number: 0 for the same pixels, and up to about 0.2 in other light."""
        stretch = abs(np.log(max(self.contrast, 0.05)))
        return self.cast + self.spread + 0.25 * abs(self.exposure) + 0.15 * float(stretch)


def recoloring(thumbnail: Array, seen: Array, where: Array) -> Recoloring:
    """Compare two aligned (height, width, 3) pictures over a (height, width) mask."""
    rows, columns = np.nonzero(where[::2, ::2])
    ours, theirs = (
        np.log(cv2.GaussianBlur(each, (7, 7), 1.5)[2 * rows, 2 * columns] + np.float32(_VEIL))
        for each in (thumbnail, seen)
    )
    light, lit, chroma, tinted = ours.mean(axis=1), theirs.mean(axis=1), ours @ _OPPONENTS, theirs @ _OPPONENTS
    change = tinted - chroma
    smooth = np.column_stack([np.ones(len(rows)), rows / 80, columns / 80])
    shade, shaded = _residual(smooth, np.column_stack([light, lit])).T
    own, kept = _residual(np.column_stack([smooth, light, light * light]), np.column_stack([chroma, tinted])).T
    # The small constants say "unchanged" where there is nothing to compare.
    agreement = complex(np.vdot(own, kept)) / len(rows)
    # A watermark fades the colours under it, and so does glare. Another ink lies off that line.
    balanced = tinted - complex(np.median(change.real), np.median(change.imag))
    left = balanced - np.clip((balanced * chroma.conj()).real / (np.abs(chroma) ** 2 + 1e-6), 0, 1.5) * chroma
    return Recoloring(
        cast=float(abs(change.mean())),
        exposure=float((lit - light).mean()),
        contrast=float((np.mean(shade * shaded) + 2e-5) / (np.mean(shade * shade) + 2e-5)),
        spread=float(change.std()),
        accent=float(np.quantile(np.abs(left), 0.998)),
        richness=_rms(own),
        hues=agreement / (_rms(own) * _rms(kept) + 1e-6),
        saturation=abs(agreement) / (_rms(own) ** 2 + 1e-6),
    )


def _residual(terms: Array, values: Array) -> Array:
    return values - terms @ np.linalg.solve(terms.T @ terms + 1e-6 * np.eye(terms.shape[1]), terms.T @ values)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))
