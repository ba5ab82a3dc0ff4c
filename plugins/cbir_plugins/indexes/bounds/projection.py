"""Codes whose distances are lower bounds on those of their vectors.

A vector's *code* is its leading principal components, the length r of what they leave out, its squared norm, and 1.
‖x − q‖² ≥ ‖lead(x) − lead(q)‖² + (r(x) − r(q))², which the last two values turn into one dot product.
A *short code* has fewer components, and is small enough to scan for every row of the catalog.
"""

import numpy as np

from cbir_core import Array, squared_norms

COMPONENTS = 45
SHORT_WIDTH = 20
_ROUNDING = 3e-5  # of the squared norms: float32 must never lift a bound above the distance
_UNDERFLOW = 1e-34  # nor may squares so small that it keeps few of their digits, or none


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

    def codes(self, vectors: Array) -> Array:
        """(n, width), from (n, feature width)."""
        centered = vectors - self.origin
        leading = centered @ self.basis.T
        remainder = np.sqrt(squared_norms(centered - leading @ self.basis))
        norms = squared_norms(centered) * (1 - _ROUNDING)
        return np.column_stack([leading, remainder, norms, np.ones_like(norms)])

    def multipliers_of(self, vectors: Array) -> Array:
        """(n, width): the `multipliers` of each."""
        codes = self.codes(vectors)
        return np.column_stack([-2 * codes[:, :-2], codes[:, -1], codes[:, -2] - _UNDERFLOW])

    def multipliers(self, vector: Array) -> Array:
        """(width,) or (width, alternatives): codes @ this ≤ their squared distances from the vector."""
        if vector.ndim == 2:
            return np.column_stack([self.multipliers(each) for each in vector])
        centered = vector - self.origin
        leading = self.basis.dot(centered)
        remainder = centered - leading.dot(self.basis)
        multipliers = np.empty(self.width, np.float32)
        np.multiply(leading, -2, out=multipliers[:-3])
        multipliers[-3] = -2 * float(remainder.dot(remainder)) ** 0.5
        multipliers[-2] = 1
        multipliers[-1] = float(centered.dot(centered)) * (1 - _ROUNDING) - _UNDERFLOW
        return multipliers


def shortened(codes: Array) -> Array:
    """Shorter codes, in which the later components have joined the remainder."""
    if codes.shape[1] <= SHORT_WIDTH:
        return codes
    remainder = np.sqrt(squared_norms(codes[:, SHORT_WIDTH - 3 : -2]))
    return np.column_stack([codes[:, : SHORT_WIDTH - 3], remainder, codes[:, -2:]])


def shortened_multipliers(multipliers: Array) -> Array:
    """(alternatives, short width). Multipliers hold a negative multiple of the query's code."""
    shorter = shortened(np.atleast_2d(multipliers.T)).copy()
    shorter[:, -3] = -np.abs(shorter[:, -3])
    return shorter
