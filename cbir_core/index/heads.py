"""Lower bounds on a Euclidean distance, from a few principal components.

A vector's *head* is its leading components and the length of what they leave out. Two heads are never
farther apart than their vectors. Two more values make the squared bound a single dot product.
A *sketch* is a shorter head, small enough to scan for every row of the catalog.
"""

import numpy as np

from cbir_core.arrays import Array, squared_norms

COMPONENTS = 45
SKETCH_WIDTH = 20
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

    def probe(self, vector: Array, factor: float) -> Array:
        """What to multiply heads by for squared bounds on `factor` × their distances from a vector, or from several."""
        if vector.ndim == 2:
            return np.column_stack([self.probe(each, factor) for each in vector])
        centered = vector - self.origin
        leading = self.basis.dot(centered)
        remainder = centered - leading.dot(self.basis)
        probe = np.empty(self.width, np.float32)
        scale = factor * factor
        np.multiply(leading, -2 * scale, out=probe[:-3])
        probe[-3] = -2 * scale * float(remainder.dot(remainder)) ** 0.5
        probe[-2] = scale
        probe[-1] = scale * float(centered.dot(centered)) * (1 - _ROUNDING)
        return probe


def sketches(heads: Array) -> Array:
    """Shorter heads, in which the later components have joined the remainder."""
    if heads.shape[1] <= SKETCH_WIDTH:
        return heads
    remainder = np.sqrt(squared_norms(heads[:, SKETCH_WIDTH - 3 : -2]))
    return np.column_stack([heads[:, : SKETCH_WIDTH - 3], remainder, heads[:, -2:]])


def sketch_probe(probe: Array) -> Array:
    """The probe for sketches. A probe holds a negative multiple of the head."""
    shorter = sketches(np.atleast_2d(probe.T)).copy()
    shorter[:, -3] = -np.abs(shorter[:, -3])
    return shorter
