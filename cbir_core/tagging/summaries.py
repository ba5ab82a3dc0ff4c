"""Reduces each image's stored vectors to one short vector, on which a few examples are enough to learn."""

from collections.abc import Callable, Sequence

import numpy as np

from cbir_core.arrays import Array, blocks, leading_axes, sample, unit_rows

_COMPONENTS = 32
_SAMPLE = 1500
_BLOCK = 1024
_RIDGE = 0.2  # of the mean variance: keeps rare directions from being amplified into noise


def summarize(features: Sequence[Callable[[Array], Array]], rows: Array) -> Array:
    """Return (n, d) float32 vectors of length 1 for n rows. Each of the `features` gives the raw vectors of rows.

    A feature's vectors are square-rooted, reduced to their leading principal components and whitened half-way.
    All the features then count equally.
    """
    return np.hstack([_reduced(read, rows) for read in features]) / np.float32(len(features) ** 0.5)


def _reduced(read: Callable[[Array], Array], rows: Array) -> Array:
    some = _roots(read(sample(rows, _SAMPLE)))
    mean = some.mean(axis=0)
    axes = leading_axes(some - mean, _COMPONENTS).T
    variances = ((some - mean) @ axes).var(axis=0)
    axes = (axes * (variances + _RIDGE * variances.mean() + 1e-12) ** -0.25).astype(np.float32)
    origin = mean @ axes
    parts = (_roots(read(rows[block])) @ axes - origin for block in blocks(len(rows), _BLOCK))
    return np.concatenate(list(map(unit_rows, parts)))


def _roots(vectors: Array) -> Array:
    """Return signed square roots at length 1, so that no single value rules."""
    roots = np.sqrt(np.abs(vectors, dtype=np.float32))
    return unit_rows(roots if vectors.dtype.kind in "ub" else np.copysign(roots, vectors, out=roots))
