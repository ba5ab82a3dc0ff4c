"""A perceptual distance between two sets of weighted colours."""

import numpy as np

from cbir_core import Array, Metric, Statistics, UsageError
from cbir_plugins.color_spaces.cie import lab

_ACCENT = 0.7  # shares are raised to this power, so that a 10% accent counts for about 18%
_SOFTNESS = 12.0  # ΔE under which colours count as much the same


class PaletteDistance(Metric):
    """The energy distance between palettes in L*a*b*: zero only for the same colours in the same shares."""

    name = "palette"

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        if vectors.shape[1] % 4:
            raise UsageError("The metric 'palette' needs rows of red, green, blue and share.")
        swatches = vectors.reshape(len(vectors), -1, 4)
        colors = lab(swatches[..., :3].round().clip(0, 255).astype(np.uint8))
        weights = np.abs(swatches[..., 3:]) ** _ACCENT
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        return _with_spread(np.concatenate([colors, weights], axis=2))

    def distances(self, query: Array, vectors: Array) -> Array:
        ours, theirs = query[:-1].reshape(1, -1, 4), vectors[:, :-1].reshape(len(vectors), len(query) // 4, 4)
        energy = 2 * _mean_gap(ours[:, ours[0, :, 3] > 0], theirs) - query[-1] - vectors[:, -1]
        return np.sqrt(np.where(energy > 1e-5, energy, 0))

    def center(self, vectors: Array, weights: Array) -> Array:
        """Mix the palettes by their weights, and merge near colours so that the result is as long as one palette."""
        swatches = vectors[:, :-1].reshape(len(vectors), -1, 4)
        colors, shares = swatches[..., :3].reshape(-1, 3), (swatches[..., 3] * weights[:, None]).ravel()
        slots, gaps = np.zeros(len(colors), int), np.full(len(colors), 1e9)
        for slot in range(swatches.shape[1]):  # each is seeded by a colour that is common, and far from the others
            distances = np.square(colors - colors[np.argmax(shares * gaps)]).sum(axis=1)
            slots[distances < gaps] = slot
            gaps = np.minimum(gaps, distances)
        members = (slots == np.arange(swatches.shape[1])[:, None]) * shares
        totals = members.sum(axis=1, keepdims=True)
        merged = np.hstack([members @ colors / np.maximum(totals, 1e-12), totals])
        return _with_spread(merged[None, np.argsort(-totals[:, 0], kind="stable")])[0]

    def typical_distance(self, vectors: Array) -> float:
        return 1.2


def _mean_gap(left: Array, right: Array) -> Array:
    """The expected gap between a colour drawn from each. It grows ever slower, but never stops growing."""
    squared = sum(np.square(left[:, :, None, axis] - right[:, None, :, axis]) for axis in range(3))
    gaps = np.log1p(squared / _SOFTNESS**2) / 2
    return np.einsum("nij,ni,nj->n", gaps, np.broadcast_to(left[..., 3], gaps.shape[:2]), right[..., 3])


def _with_spread(swatches: Array) -> Array:
    return np.column_stack([swatches.reshape(len(swatches), -1), _mean_gap(swatches, swatches)])
