"""Reduces each image's stored vectors to one short vector, on which a few examples are enough to learn."""

from collections.abc import Callable, Sequence

import numpy as np

from cbir_core.arrays import Array, blocks, keep_freed_memory, leading_axes, sample, squared_norms, unit_rows

_COMPONENTS = 32
_SAMPLE = 1000
_BLOCK = 512
_RIDGE = 0.2  # of the mean variance: keeps rare directions from being amplified into noise


def summarize(features: Sequence[Callable[[Array], Array]], rows: Array) -> Array:
    """Return (n, d) float32 vectors of length 1 for n rows. Each of the `features` gives the raw vectors of rows.

    A feature's vectors are square-rooted, reduced to their leading principal components and whitened half-way.
    All the features then count equally.
    """
    keep_freed_memory()
    return np.hstack([_reduced(read, rows) for read in features]) / np.float32(len(features) ** 0.5)


def _reduced(read: Callable[[Array], Array], rows: Array) -> Array:
    some = unit_rows(_roots(read(sample(rows, _SAMPLE))))
    mean = some.mean(axis=0)
    axes = leading_axes(some - mean, _COMPONENTS).T
    variances = ((some - mean) @ axes).var(axis=0)
    axes = (axes * (variances + _RIDGE * variances.mean() + 1e-12) ** -0.25).astype(np.float32)
    origin = mean @ axes

    def projected(roots: Array) -> Array:
        lengths = np.maximum(np.sqrt(squared_norms(roots)), 1e-12)  # dividing after the product is far cheaper
        return unit_rows(roots @ axes / lengths[:, None] - origin)

    return np.concatenate([projected(_roots(read(rows[block]))) for block in blocks(len(rows), _BLOCK)])


def _roots(vectors: Array) -> Array:
    """Return signed square roots, so that no single value rules."""
    roots = np.sqrt(np.abs(vectors, dtype=np.float32))
    return roots if vectors.dtype.kind in "ub" else np.copysign(roots, vectors, out=roots)
