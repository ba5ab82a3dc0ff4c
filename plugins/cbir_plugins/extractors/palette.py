"""Dominant colours, for palette queries and colour chips."""

import cv2
import numpy as np

from cbir_core import Array, Extractor, Palette, Picture, UsageError
from cbir_plugins.color_spaces.cie import lab

SWATCHES = 8
_SAMPLES = 32  # across and down
_SAME_COLOR = 9.0  # ΔE
_ROUNDS = 3
_STRAYS = 20  # fewer samples than this make no colour


class DominantColors(Extractor):
    """Up to eight dominant colours, as rows of red, green, blue and share."""

    name = "palette"
    metric = "palette"
    varies_with = ("light",)

    def extract(self, picture: Picture) -> Array:
        # Picked, not averaged: averaging would mix thin stripes into a colour that is not there.
        rgb = picture.rgb[(_DOWN * picture.height).astype(int), (_ACROSS * picture.width).astype(int)]
        labels = _clusters(lab(rgb[None])[0])
        members = (labels == np.arange(SWATCHES)[:, None]).astype(np.float32)
        counts = members.sum(axis=1, keepdims=True)
        swatches = np.hstack([members @ rgb / np.maximum(counts, 1), counts / len(rgb)])
        return swatches[np.argsort(-counts[:, 0], kind="stable")].ravel()

    def from_palette(self, palette: Palette) -> Array:
        if len(palette) > SWATCHES:
            raise UsageError(f"Give at most {SWATCHES} colours.")
        swatches = np.zeros((SWATCHES, 4))
        swatches[: len(palette)] = [(*color, share) for color, share in palette]
        return swatches.ravel()

    def to_palette(self, vector: Array) -> Palette:
        rows = vector.reshape(SWATCHES, 4).tolist()
        return [((round(red), round(green), round(blue)), share) for red, green, blue, share in rows if share]


# Roberts' low-discrepancy points: a regular grid would beat against a regular pattern.
_DOWN, _ACROSS = (0.5 + np.arange(_SAMPLES**2) * np.array([[0.7548776662], [0.5698402910]])) % 1


def _clusters(colors: Array) -> Array:
    """k-means from seeds that are both far from the others and common, so that small accents get one."""
    planes = np.ascontiguousarray(colors.T)
    labels, gaps = np.zeros((len(colors), 1), np.int32), np.full(len(colors), np.inf, np.float32)
    seed, seeds = len(colors) // 2, 0
    while seeds < SWATCHES and gaps[seed] >= _SAME_COLOR**2:
        offsets = planes - planes[:, seed, None]
        distances = np.einsum("ij,ij->j", offsets, offsets)
        labels[distances < gaps] = seeds
        gaps = np.minimum(gaps, distances)
        seed, seeds = int(gaps.argpartition(-_STRAYS)[-_STRAYS]), seeds + 1
    stop = (cv2.TERM_CRITERIA_MAX_ITER, _ROUNDS, 0.0)
    return cv2.kmeans(colors, seeds, labels, stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)[1].ravel()
