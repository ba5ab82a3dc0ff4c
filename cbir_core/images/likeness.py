"""Whether a file still shows the picture that the catalog knew, judged by thumbnails since the old file has gone."""

import cv2
import numpy as np

from cbir_core.arrays import Array

_SIDE = 24
_CORRELATION = 0.85  # of luma, which most watermarks and trims of 5% leave above this
_TRIMS = (1, 0.9, 0.8)
_PLAIN = 3  # grey levels of contrast, below which a picture has no structure to compare
_LIGHTER, _TINTED = 40, 2.5  # grey levels by which an edit may move the mean luma, and the chroma of a grey picture
_SATURATED = 0.35  # and the share of its own chroma by which it may move that of a colourful one


def looks_like_an_edit(old: Array, new: Array) -> bool:
    """Return whether one RGB thumbnail may be the other retouched, brightened, trimmed, turned or mirrored.

    Another colourway seldom passes. This is too loose to find a picture by, so it only ever confirms a file's name.
    """
    turns = [np.rot90(each, turn) for each in (new, new[:, ::-1]) for turn in range(4)]
    return any(_agree(_miniature(old, trim), _miniature(turned)) for trim in _TRIMS for turned in turns)


def _miniature(rgb: Array, trim: float = 1) -> Array:
    """(side, side, 3) luma and chroma of the middle of a picture."""
    top, left = (int(side * (1 - trim) / 2) for side in rgb.shape[:2])
    middle = rgb[top : len(rgb) - top, left : rgb.shape[1] - left].astype(np.float32, order="C")
    return cv2.cvtColor(cv2.resize(middle, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)


def _agree(one: Array, other: Array) -> bool:
    gap = one - other
    shift, *chromas = (np.hypot(each[..., 1], each[..., 2]).mean() for each in (gap, one - 0.5, other - 0.5))
    if abs(gap[..., 0].mean()) > _LIGHTER or shift > _TINTED + _SATURATED * min(chromas):
        return False
    ours, theirs = (each[..., 0].ravel() - each[..., 0].mean() for each in (one, other))
    if max(ours.std(), theirs.std()) < _PLAIN:
        return bool(np.abs(gap).mean() < _PLAIN)
    return bool(ours @ theirs > _CORRELATION * np.linalg.norm(ours) * np.linalg.norm(theirs))
