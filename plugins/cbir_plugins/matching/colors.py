"""Tells a change of lighting from a change of inks."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array

_VEIL = 32.0  # grey levels added before ratios are taken, which dark noise would otherwise rule


class Recoloring(NamedTuple):
    """All in natural logarithms of ratios between two pictures' channels."""

    cast: float
    """The length of the mean change in chroma."""
    exposure: float
    spread: float
    """The RMS change in chroma around that mean."""
    tone: float
    """The same in lightness, once a smooth fall of light is allowed for."""
    unexplained: float
    """The share of the variation in chroma that no common change of saturation explains."""
    saturation: float
    """That change, as a factor."""
    richness: float
    """The RMS variation of the stored picture's chroma that its lightness does not predict: 0 for two inks."""
    accent: float
    """The change in chroma where it is nearly largest."""


def recoloring(thumbnail: Array, seen: Array, where: Array) -> Recoloring:
    """Of two aligned (height, width, 3) pictures, over a (height, width) mask."""
    ours, theirs = (
        np.log(cv2.GaussianBlur(each, (7, 7), 1.5)[::2, ::2] + np.float32(_VEIL)) for each in (thumbnail, seen)
    )
    rows, columns = np.nonzero(where[::2, ::2])
    ours, theirs = ours[rows, columns], theirs[rows, columns]
    light, lit = ours.mean(axis=1), theirs.mean(axis=1)
    chroma, tinted = ours - light[:, None], theirs - lit[:, None]
    cast = (tinted - chroma).mean(axis=0)
    chroma, tinted = chroma - chroma.mean(axis=0), tinted - tinted.mean(axis=0)
    change = np.linalg.norm(tinted - chroma, axis=1)
    saturation = float((chroma * tinted).sum() / ((chroma * chroma).sum() + 1e-6))
    x, y = columns / 80, rows / 80
    smooth = np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])
    return Recoloring(
        float(np.linalg.norm(cast)),
        float((lit - light).mean()),
        _rms(change),
        _rms(_residual(smooth, lit - light)),
        _rms(tinted - max(saturation, 0) * chroma) / (_rms(tinted) + 0.01),
        saturation,
        _rms(_residual(np.column_stack([smooth[:, 0], light, light * light]), chroma)),
        float(np.quantile(change, 0.995)),
    )


def _residual(terms: Array, values: Array) -> Array:
    return values - terms @ np.linalg.solve(terms.T @ terms + 1e-6 * np.eye(terms.shape[1]), terms.T @ values)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.square(values).sum() / len(values)))
