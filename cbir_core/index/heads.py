"""Lower bounds on a Euclidean distance, from a few principal components.

A vector's *head* is its leading components and the length of what they leave out. Two heads are never
farther apart than their vectors. Two more values make the squared bound a single dot product.
"""

import numpy as np

from cbir_core.arrays import Array, squared_norms

COMPONENTS = 45
_ROUNDING = 3e-5  # of the squared norms: float32 must never lift a bound above the distance


class Projection:
    def __init__(self, origin: Array, basis: Array) -> None:
        self.origin, self.basis = origin, basis
        """Components × width, orthonormal."""
        self.width = len(basis) + 3

    @classmethod
    def fit(cls, vectors: Array) -> "Projection":
        origin = vectors.mean(axis=0)
        centered = (vectors - origin).astype(np.float64)
        if centered.shape[1] <= 1024:
            directions = np.linalg.eigh(centered.T @ centered)[1][:, ::-1].T
        else:
            directions = np.linalg.svd(centered[:: max(1, len(centered) // 500)], full_matrices=False)[2]
        return cls(origin, np.ascontiguousarray(directions[:COMPONENTS], np.float32))

    def heads(self, vectors: Array) -> Array:
        """Rows of components, remainder, squared norm and 1."""
        centered = vectors - self.origin
        leading = centered @ self.basis.T
        remainder = np.sqrt(squared_norms(centered - leading @ self.basis))
        norms = squared_norms(centered) * (1 - _ROUNDING)
        return np.column_stack([leading, remainder, norms, np.ones_like(norms)])

    def probe(self, vector: Array) -> Array:
        """What to multiply heads by for squared bounds on their distances from a vector, or from several."""
        if vector.ndim == 2:
            return np.column_stack([self.probe(each) for each in vector])
        centered = vector - self.origin
        leading = self.basis.dot(centered)
        remainder = centered - leading.dot(self.basis)
        probe = np.empty(self.width, np.float32)
        np.multiply(leading, -2, out=probe[:-3])
        probe[-3] = -2 * float(remainder.dot(remainder)) ** 0.5
        probe[-2] = 1
        probe[-1] = float(centered.dot(centered)) * (1 - _ROUNDING)
        return probe


def enclosure(heads: Array) -> Array:
    """Three rows that bound a cluster's heads: their lowest and highest values, and a ball around them."""
    points = heads[:, :-2]
    middle = points.mean(axis=0)
    radius = np.sqrt(squared_norms(points - middle).max())
    rows = np.zeros((3, heads.shape[1] - 1), np.float32)
    rows[:, :-1] = points.min(axis=0), points.max(axis=0), middle
    rows[2, -1] = radius
    return rows


class Enclosures:
    def __init__(self, stored: Array) -> None:
        self._low, self._high, self._middle = (np.ascontiguousarray(stored[:, at, :-1]) for at in range(3))
        self._radius = stored[:, 2, -1].copy()

    def bounds(self, probe: Array) -> Array:
        """For each cluster, a distance that none of its members is under."""
        if probe.ndim == 2:
            return np.min([self.bounds(each) for each in probe.T], axis=0)
        point = probe[:-2] * -0.5
        box = np.sqrt(squared_norms(np.minimum(np.maximum(point, self._low), self._high) - point))
        ball = np.sqrt(squared_norms(self._middle - point)) * (1 - _ROUNDING) - self._radius
        return np.maximum(np.maximum(box, ball) * (1 - _ROUNDING) - _ROUNDING * probe[-1] ** 0.5, 0)
