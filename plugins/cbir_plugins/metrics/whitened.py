"""Metrics that rescale the collection's leading principal directions.

Each direction is multiplied by a power of its variance plus a ridge. `whitened` damps the strong directions.
`principal` stretches them, so that what sets kinds of image apart counts for more than what sets two views of one thing
apart. Both are fitted on the stored vectors, and never on labels.
"""

from typing import ClassVar

import numpy as np

from cbir_core import Array, Metric, Statistics, distinct_rows

_RIDGE = 2.0  # of the mean eigenvalue: keeps rare directions from being amplified into noise
_MEAN_PRIOR = 4
_COVARIANCE_PRIOR = 30
_MOST_DIRECTIONS = 64


class _Rescaled(Metric):
    euclidean = True
    _power: ClassVar[float]
    """Each direction is multiplied by this power of its variance."""

    def _values(self, vectors: Array) -> Array:
        return vectors.astype(np.float64)

    def fit(self, vectors: Array) -> Statistics:
        """A few images say little, so their statistics are shrunk toward no centring and no rescaling."""
        values = self._values(distinct_rows(vectors))
        count, width = values.shape
        mean = values.mean(axis=0)
        variances, directions = _principal_axes(values - mean)
        trust = count / (count + _COVARIANCE_PRIOR)
        relative = trust * variances / (variances.sum() / width or 1)
        # Only the leading directions are kept, each as a change to the identity.
        damping = (1 + relative / (1 - trust + _RIDGE)) ** self._power - 1
        return {
            "center": mean * (count - 1) / (count - 1 + _MEAN_PRIOR),
            "directions": np.ascontiguousarray(directions[:_MOST_DIRECTIONS]),
            "damping": damping[:_MOST_DIRECTIONS],
        }

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        # In float64, so that a vector prepared alone equals the same one prepared in a batch.
        centered = self._values(vectors) - statistics["center"]
        directions = statistics["directions"]
        centered += (centered @ directions.T * statistics["damping"]) @ directions
        return centered / np.maximum(np.sqrt(np.vecdot(centered, centered)), 1e-12)[:, None]

    def typical_distance(self, vectors: Array) -> float:
        return 2**0.5


class Whitened(_Rescaled):
    """Square root, centre, whiten half-way, normalise, then L2. It suits histograms."""

    name = "whitened"
    _power = -0.25

    def _values(self, vectors: Array) -> Array:
        return np.copysign(np.sqrt(np.abs(vectors), dtype=np.float64), vectors)


class Principal(_Rescaled):
    """Centre, stretch the directions in which the collection varies most, normalise, then L2. It suits embeddings."""

    name = "principal"
    _power = 0.5


def _principal_axes(centered: Array) -> tuple[Array, Array]:
    """Variances, largest first, and their directions as rows."""
    if len(centered) < centered.shape[1]:
        _, spreads, directions = np.linalg.svd(centered, full_matrices=False)
        return spreads**2, directions
    variances, directions = np.linalg.eigh(centered.T @ centered)
    return np.maximum(variances[::-1], 0), directions.T[::-1]
