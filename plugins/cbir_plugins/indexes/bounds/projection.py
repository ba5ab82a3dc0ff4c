"""Codes whose distances are lower bounds on those of their vectors.

A vector's *point* is its leading principal components, then the length r of what they leave out:
‖x − q‖² ≥ ‖lead(x) − lead(q)‖² + (r(x) − r(q))². Clipping both points to a box cannot part them further.
Its *code* is its point rounded to 8 bits, which moves it by at most half a cell's diagonal, the `error`. So
‖x − q‖ ≥ ‖code(x) − point(q)‖ − error. Three more bytes, its squared norm and a 1, turn that into one dot product.
"""

from typing import NamedTuple

import numpy as np

from cbir_core import Array, squared_norms

_SHORT_WIDTH = 16
_LONG_WIDTHS, _WIDE_FEATURE = (48, 64), 160
_EXTRA = 4  # bytes that are not components
_HEADROOM = 1.4  # for images that come later
_NORM_STEP = 1 / 65_000
_ROUNDING = 2 * _NORM_STEP  # float32 must never lift a bound above the distance
_UNDERFLOW = 1e-17  # nor may a distance be so small that its square keeps few digits, or none


class Multipliers(NamedTuple):
    """One feature of a query against one kind of code: √(code · multipliers) − margin ≤ its part of the distance."""

    matrix: Array
    """(n, width) float32: a row for each query, or for each alternative of one."""
    margin: float

    def bounds(self, products: Array) -> Array:
        """Overwrites them. The lowest is just under 0."""
        np.sqrt(np.maximum(products, self.margin**2 * 0.99999, out=products), out=products)
        return np.subtract(products, self.margin, out=products)


class Quantizer:
    """Rounds points. Its `steps` make the box's half-diagonal 1 or less."""

    def __init__(self, steps: Array, least_error: float) -> None:
        self.steps, self.width = steps, len(steps) + 3
        self.error = float(np.linalg.norm(steps)) / 2 + least_error
        self._edges = 127 * steps
        self._factors = np.r_[-2 * steps, 256 * _NORM_STEP, _NORM_STEP, 0]

    def encode(self, points: Array) -> Array:
        """(n, width) int8. The norm is rounded down, to two digits from −128 to 127."""
        rounded = np.rint(points / self.steps).clip(-127, 127)
        norms = np.divmod((squared_norms(rounded * self.steps) / _NORM_STEP).astype(int), 256)
        return np.column_stack([rounded, norms[0] - 128, norms[1] - 128, np.ones(len(points))]).astype(np.int8)

    def unrounded(self, points: Array) -> Array:
        """(n, width) float32: codes for points inside the box, without the error."""
        digits = squared_norms(points) / _NORM_STEP / 256 - 128
        ones = np.ones(len(points))
        return np.column_stack([points / self.steps, digits, -128 * ones, ones]).astype(np.float32)

    def decode(self, codes: Array) -> Array:
        return codes[..., :-3] * self.steps

    def multipliers(self, points: Array, factor: float) -> Multipliers:
        clipped = np.minimum(np.maximum(points, -self._edges), self._edges)
        multipliers = np.ones((len(points), self.width))
        multipliers[:, :-3] = clipped
        multipliers *= self._factors
        multipliers[:, -1] = squared_norms(clipped) + (128 * 257 * _NORM_STEP - _ROUNDING)
        return Multipliers((multipliers * factor**2).astype(np.float32), self.error * factor)


class Projection:
    """A *long* code ranks a row nearly as its vector would. A *short* one rules most rows out sooner."""

    def __init__(self, origin: Array, basis: Array, edges: Array) -> None:
        """`basis` is components × width, orthonormal. `edges` are the box's: for each, then for both remainders."""
        self.origin, self.basis, self.edges = origin, basis, edges
        self.unit = float(np.linalg.norm(edges))
        """The length that points call 1. It keeps their squares from overflowing."""
        self._short = min(len(basis), _SHORT_WIDTH - _EXTRA)
        steps = edges / self.unit / 127
        self.long = Quantizer(steps[:-1], _UNDERFLOW / self.unit)
        self.short = Quantizer(np.r_[steps[: self._short], steps[-1]], _UNDERFLOW / self.unit)

    @classmethod
    def fit(cls, vectors: Array) -> "Projection":
        origin = vectors.mean(axis=0, dtype=np.float64)
        centered = vectors - origin
        if centered.shape[1] <= 1024:
            directions = np.linalg.eigh(centered.T @ centered)[1][:, ::-1].T
        else:
            directions = np.linalg.svd(centered[:: max(1, len(centered) // 500)], full_matrices=False)[2]
        basis = np.ascontiguousarray(directions[: _LONG_WIDTHS[len(origin) >= _WIDE_FEATURE] - _EXTRA])
        plain = cls(origin, basis, np.ones(len(basis) + 2))
        long, short = plain.points(vectors)
        edges = _HEADROOM * plain.unit * np.quantile(np.abs(np.c_[long, short[:, -1]]), 0.999, axis=0)
        return cls(origin, basis, np.maximum(edges, max(edges.mean() / 4, 1e-30)))

    def points(self, vectors: Array) -> tuple[Array, Array]:
        """The long and the short, in float64, from (n, feature width)."""
        centered = (vectors - self.origin) / self.unit
        long = np.empty((len(vectors), len(self.basis) + 1))
        long[:, :-1] = centered @ self.basis.T
        short, norms = long[:, : self._short + 1].copy(), squared_norms(centered)
        for point in (long, short):
            point[:, -1] = np.sqrt(np.maximum(norms - squared_norms(point[:, :-1]), 0))
        return long, short
