"""The distances particular to the two papers."""

import numpy as np

from cbir_core import Array, Metric, Statistics, UsageError

_SHIFTS = (np.arange(4)[:, None] + np.arange(4)) % 4
_FLOAT32_NOISE = 1e-6


def _in_fours(vectors: Array, metric: str, what: str) -> Array:
    if vectors.shape[-1] % 4:
        raise UsageError(f"The metric '{metric}' needs {what}, but this feature has {vectors.shape[-1]} values.")
    return vectors.reshape(*vectors.shape[:-1], vectors.shape[-1] // 4, 4)


def _standardized(vectors: Array, mean: Array, variance: Array) -> Array:
    """A dimension whose variance is only rounding noise is ignored."""
    deviation = np.sqrt(variance)
    varies = deviation > np.maximum(_FLOAT32_NOISE * np.abs(mean), 1e-12)
    return (vectors - mean) * np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)


class VarianceL2(Metric):
    """Euclidean distance with each dimension divided by its σ over the catalog (Duaimi, eq. 4.4)."""

    name = "variance-l2"
    euclidean = True

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        return _standardized(vectors, statistics["mean"], statistics["variance"])

    def typical_distance(self, vectors: Array) -> float:
        return float(2 * vectors.shape[1]) ** 0.5


class ShiftL2(Metric):
    """`variance-l2` under each statistic's best cyclic shift of its four directions (Duaimi, listing 4.17)."""

    name = "shift-l2"

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        mean, variance = (
            _in_fours(statistics[key], self.name, "groups of four directions") for key in ("mean", "variance")
        )
        pooled = variance.mean(axis=1) + mean.var(axis=1)
        return _standardized(vectors, mean.mean(axis=1).repeat(4), pooled.repeat(4))

    def distances(self, query: Array, vectors: Array) -> Array:
        return np.sqrt(self._misfits(query, vectors).min(axis=2).sum(axis=1))

    def center(self, vectors: Array, weights: Array) -> Array:
        """Each row is turned to match the heaviest before they are averaged."""
        shifts = self._misfits(vectors[weights.argmax()], vectors).argmin(axis=2)
        aligned = np.take_along_axis(vectors.reshape(len(vectors), -1, 4), _SHIFTS[-shifts % 4], axis=2)
        return weights @ aligned.reshape(vectors.shape)

    def typical_distance(self, vectors: Array) -> float:
        return float(2 * vectors.shape[1]) ** 0.5

    def _misfits(self, query: Array, vectors: Array) -> Array:
        """Rows × statistics × shifts."""
        gaps = vectors.reshape(len(vectors), len(query) // 4, 1, 4) - query.reshape(-1, 4)[:, _SHIFTS]
        return np.einsum("...i,...i", gaps, gaps)


class TreeL2(Metric):
    """The mean colour distance over the partition-tree nodes that both images have (Mansoori and Jamzad, 4.1)."""

    name = "tree-l2"

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        """As four planes: red, green, blue and presence."""
        planes = _in_fours(vectors, self.name, "nodes of three colours and a flag").swapaxes(1, 2).copy()
        planes[:, 3] = planes[:, 3].clip(0, 1)
        return planes.reshape(vectors.shape)

    def distances(self, query: Array, vectors: Array) -> Array:
        ours, theirs = query.reshape(4, -1), vectors.reshape(len(vectors), 4, len(query) // 4)
        gaps, both = theirs[:, :3] - ours[:3], theirs[:, 3] * ours[3]
        return np.vecdot(np.sqrt(np.einsum("ncj,ncj->nj", gaps, gaps)), both) / np.maximum(both.sum(axis=1), 1e-12)

    def center(self, vectors: Array, weights: Array) -> Array:
        """A node's colour is averaged over the rows that have it, and its flag becomes their share."""
        planes = vectors.reshape(len(vectors), 4, -1)
        presence = weights[:, None] * planes[:, 3]
        share = presence.sum(axis=0)
        return np.vstack([np.einsum("nj,ncj->cj", presence, planes[:, :3]) / np.maximum(share, 1e-12), share]).ravel()

    def typical_distance(self, vectors: Array) -> float:
        return 130.0
