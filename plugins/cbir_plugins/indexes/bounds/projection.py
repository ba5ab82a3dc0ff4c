"""Codes whose distances are lower bounds on those of their vectors.

A vector's *point* is its leading principal components, then the length r of what they leave out:
‖x − q‖² ≥ ‖lead(x) − lead(q)‖² + (r(x) − r(q))². The points are rotated, so that all their coordinates vary alike, and
clipped to a cube, which cannot part two of them further. A *code* is a point rounded to 8 bits. So the distance between
two codes, less both rounding errors, is at most that between their vectors.
"""

import numpy as np

from cbir_core import Array, squared_norms

_LONG_SHARE, _SHORT_SHARE = 0.85, 0.7
"""A code's components hold at least this share of the feature's variance."""
_WORTHWHILE = 0.0011
"""A long code also has every component that holds this share, which saves more comparisons than it costs."""
_LANES = 16  # widths are multiples of what a kernel takes at once
_ROWS_A_COMPONENT = 8  # in a smaller catalog, a wider projection would cost more than it saves
_WIDEST = 1024
_HEADROOM = 1.1
_SHRINK = 0.9995  # leaves every point some remainder, whose root is then insensitive to rounding
_DRIFT = 1e-4  # of a vector's length, by which float32 can move its point
_FARTHEST = 1e6  # steps; clipping there keeps squares from overflowing
_UNDERFLOW = 1e-17  # a smaller distance has a square with few digits, or none


class Projection:
    """Makes one feature's codes of one width."""

    def __init__(self, origin: Array, axes: Array, step: float, remainder: float) -> None:
        self.origin = origin
        """The (feature width,) mean vector."""
        self.axes = axes
        """(feature width + 1, width) float32: the rotated components, and in the last row the remainder's direction."""
        self.step = step
        """The distance between two vectors whose codes are 1 apart."""
        self.remainder = remainder
        """The usual length of a remainder, in steps. Taking it off centres the points."""
        self.width: int = axes.shape[1]
        self._components, self._spare = axes[:-1], axes[-1]
        self._error_of_rows = self.width**0.5 / 2 + _UNDERFLOW / step

    def encode(self, vectors: Array) -> tuple[Array, Array]:
        """Return the (n, width) int8 codes of n vectors, and their (n,) errors in steps.

        A vector is no nearer to any stored row than step × (the distance between their codes − its error).
        """
        points, norms = self.points(vectors)
        np.maximum(np.minimum(points, 127, out=points), -127, out=points)
        rounded = np.rint(points)
        points -= rounded
        return rounded.astype(np.int8), np.sqrt(squared_norms(points)) + _DRIFT * np.sqrt(norms) + self._error_of_rows

    def points(self, vectors: Array) -> tuple[Array, Array]:
        """Return the (n, width) points, and the (n,) squared lengths of the centred vectors. Both are in steps."""
        centered, farthest = vectors - self.origin, _FARTHEST * self.step
        np.maximum(np.minimum(centered, farthest, out=centered), -farthest, out=centered)
        centered /= self.step
        points, norms = centered @ self._components, squared_norms(centered)
        points += (np.sqrt(norms - squared_norms(points)) - self.remainder)[:, None] * self._spare
        return points, norms


def fit(vectors: Array, rows: int) -> list[Projection]:
    """Return the projections for a feature with so many `rows`, of which the vectors are a sample.

    The first gives *long* codes, which rank rows nearly as their vectors would. If a few components hold most of the
    variance, a second gives *short* ones, which rule most rows out sooner.
    """
    origin = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    centered = vectors - origin.astype(np.float64)
    unit = max(float(np.abs(centered).max()), 1e-30)
    variances, directions = _spectrum(centered / unit)
    held = np.cumsum(variances)
    long, short = (held.searchsorted(np.multiply([_LONG_SHARE, _SHORT_SHARE], held[-1])) + 1).tolist()
    long = min(max(long, int(np.sum(variances > _WORTHWHILE * held[-1]))), rows // _ROWS_A_COMPONENT + 1, _WIDEST)
    long, short = (count + -count % _LANES for count in (long, short))
    widths = [long, short] if 2 * short <= long else [long]
    return [_projection(vectors, origin, directions[: width - 1], width, unit) for width in widths]


def _spectrum(centered: Array) -> tuple[Array, Array]:
    """Return the variances along the principal directions, largest first, and those directions as rows."""
    count, width = centered.shape
    if width <= min(count, _WIDEST):
        variances, directions = np.linalg.eigh(centered.T @ centered)
        return variances[::-1].clip(0), directions[:, ::-1].T
    _, lengths, directions = np.linalg.svd(centered[:: -(-count // _WIDEST)], full_matrices=False)
    return lengths**2, directions


def _projection(vectors: Array, origin: Array, directions: Array, width: int, unit: float) -> Projection:
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))[0]
    axes = np.vstack([_SHRINK * directions.T @ rotation[: len(directions)], rotation[-1]]).astype(np.float32)
    points = Projection(origin, axes, unit, 0).points(vectors)[0]
    remainder = float(np.median(points @ axes[-1]))
    edge = _HEADROOM * float(np.quantile(np.abs(points - remainder * axes[-1]).max(axis=1), 0.98))
    step = max(unit * max(edge, 1e-6) / 127, 1e-30)
    return Projection(origin, axes, step, remainder * unit / step)
