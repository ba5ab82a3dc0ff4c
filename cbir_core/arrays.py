"""Small array helpers that every layer shares."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cbir_core.system import CHARGES_UNTOUCHED_MEMORY, commit_memory, lazy_memory

Array = NDArray[Any]
NO_ROWS: Array = np.empty(0, np.int64)
"""An empty array of rows or images."""
_OVERSAMPLING, _POWER_STEPS = 32, 2


def blocks(count: int, size: int) -> Iterator[slice]:
    """Return consecutive slices of at most `size` items that cover `count` items, to work on an array in parts."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def groups(labels: Array) -> Iterator[tuple[int, Array]]:
    """Return each distinct value of the (n,) integer `labels`, in rising order, with the positions that have it."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


def sample(items: Array, most: int, seed: int = 0) -> Array:
    """Return at most `most` of `items`, chosen at random along the first axis and kept in their order.

    The same `seed` and the same number of items always give the same choice.
    """
    if len(items) <= most:
        return items
    return items[np.sort(np.random.default_rng(seed).choice(len(items), most, replace=False))]


def smallest(values: Array, count: int) -> Array:
    """Return the positions of the `count` smallest of the (n,) `values`, in no order, or all if there are fewer."""
    return np.arange(len(values)) if count >= len(values) else values.argpartition(count)[:count]


def squared_norms(vectors: Array) -> Array:
    """Return the (n,) squared lengths of the rows of `vectors`, an (n, d) matrix."""
    return np.vecdot(vectors, vectors)


def unit_rows(vectors: Array) -> Array:
    """Return a vector, or each row of a matrix, scaled to length 1. A vector of zeros stays as it is."""
    return vectors / np.maximum(np.sqrt(squared_norms(vectors)), 1e-12)[..., None]


def euclidean_table(left: Array, right: Array) -> Array:
    """Return the (n, m) L2 distances between the rows of the float matrices `left`, (n, d), and `right`, (m, d).

    It takes one matrix product, which is fast, but inexact for distances near zero.
    """
    origin = right.mean(axis=0)  # far from the origin, the expansion below cancels badly
    if left is right:  # BLAS then works out only half
        left = right = right - origin
        table = left @ left.T
        table *= -2
    else:
        left, right = left - origin, right - origin
        table = left @ (-2 * right.T)
    table += squared_norms(left)[:, None]
    table += squared_norms(right)
    return np.sqrt(np.maximum(table, 0, out=table), out=table)


def leading_axes(centered: Array, count: int) -> Array:
    """Return the principal axes of some vectors, by a randomised SVD (Halko, Martinsson and Tropp, 2011).

    Args:
        centered: An (n, width) matrix from which the mean row has been subtracted.
        count: The number of axes that are wanted.

    Returns:
        The (count, width) float64 unit axes, with that of the greatest variance first. There are fewer if n or the
        width is below `count`. The same input always gives the same axes.
    """
    axes = np.random.default_rng(0).standard_normal((centered.shape[1], count + _OVERSAMPLING), np.float32)
    for _ in range(_POWER_STEPS + 1):
        axes = centered.T @ np.linalg.qr(centered @ axes)[0]
    return np.linalg.svd(axes.T.astype(np.float64), full_matrices=False)[2][:count]


def distinct_rows(vectors: Array) -> Array:
    """Return the rows of `vectors`, an (n, d) matrix, without repeats, in the order of their first appearance."""
    return vectors[list({hash(row.tobytes()): at for at, row in enumerate(vectors)}.values())]


def reserved(shape: tuple[int, ...], dtype: DTypeLike, sparse: bool) -> Array:
    """Return an empty array whose untouched parts take no memory. Pass each part to `claimed` before its first use.

    numpy asks for 2 MB pages. They make a full array quick to search, but a `sparse` one slow to fill.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not (sparse or CHARGES_UNTOUCHED_MEMORY) or size < 1 << 22:
        return np.empty(shape, dtype)
    return np.frombuffer(lazy_memory(size), dtype).reshape(shape)


def claimed(part: Array) -> Array:
    """Return this contiguous part of a `reserved` array, ready for use. Windows charges for it only from now on."""
    if CHARGES_UNTOUCHED_MEMORY:
        commit_memory(part.ctypes.data, part.nbytes)
    return part


def keep_freed_memory() -> None:
    """Let the allocator keep some tens of megabytes, so that each search need not fault its temporaries in anew.

    glibc keeps twice the largest block, of up to 32 MB, that it has had freed. Elsewhere this does nothing.
    """
    np.empty(30 << 20, np.uint8)
