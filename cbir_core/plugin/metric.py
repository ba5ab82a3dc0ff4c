"""Metrics, which say how far apart two vectors are, and the space in which a scheme combines them."""

import functools
from collections.abc import Mapping
from typing import ClassVar, Protocol

import numpy as np

from cbir_core.arrays import Array, blocks, euclidean_table, squared_norms
from cbir_core.plugin.base import Plugin

Statistics = Mapping[str, Array]
_TABLE_CELLS = 2_000_000
_CENTER_ROWS = 8192


class Metric(Plugin):
    """Measures how far apart two vectors are. The distance must be symmetric, and zero from a vector to itself."""

    _kind = "metrics"
    euclidean: ClassVar[bool] = False
    """Set this if `distances` is the L2 norm between prepared vectors. Searches can then skip most rows."""
    keeps_dtype: ClassVar[bool] = False
    """Set this to get raw vectors in the type that their extractor stores, and not as float32."""

    def fit(self, vectors: Array) -> Statistics:
        """Learn arrays from an (n, width) sample of raw vectors, where n ≥ 1. The catalog stores them."""
        return {}

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        """Turn (n, width) raw vectors into the n rows that `distances` takes.

        `statistics` has what `fit` returned, and the raw vectors' "min", "max", "mean" and "variance", each (width,).
        """
        return vectors

    def distances(self, query: Array, vectors: Array) -> Array:
        """Return the (n,) distances from one prepared vector to each of n prepared rows."""
        difference = vectors - query
        return np.sqrt(np.vecdot(difference, difference))

    def center(self, vectors: Array, weights: Array) -> Array:
        """Return one prepared vector that stands for n prepared rows. Their (n,) weights sum to 1."""
        return weights @ vectors

    def typical_distance(self, vectors: Array) -> float:
        """Guess the distance between unrelated images, for a catalog that is too small to measure it."""
        guess = float(np.mean([self.distances(row, np.zeros_like(row)[None])[0] for row in vectors[:8]]))
        return guess if guess > 0 else 1.0


class Prepared(Protocol):
    """One feature's vectors as its metric has prepared them, which are float32 rows of `width` values."""

    metric: Metric
    width: int
    scale: float
    """The mean distance between two images, by which this feature's distances are divided."""

    def take(self, rows: Array, tiles: int) -> Array:
        """Return the (n, width) vectors of these rows, in a scheme that has so many `tiles` an image."""

    def prepare(self, raw: Array) -> Array:
        """Turn n raw vectors into (n, width) prepared ones."""


def feature_table(metric: Metric, left: Array, right: Array, factor: float) -> Array:
    """Return the (n, m) distances between the rows of two prepared matrices, multiplied by `factor`."""
    if metric.euclidean:
        table = euclidean_table(left, right)
        return np.multiply(table, factor, out=table)
    if len(left) > len(right):
        return feature_table(metric, right, left, factor).T
    return factor * np.array([metric.distances(row, right) for row in left])


class Space:
    """The scheme's distance, which is Σ weight × distance / scale over its features.

    A vector of this space has the features' prepared vectors side by side, `width` values in all. `columns` gives the
    slice of each feature.
    """

    def __init__(self, features: Mapping[str, Prepared], weights: Mapping[str, float], tiles: int) -> None:
        self.features, self.tiles = dict(features), tiles
        self.columns: dict[str, slice] = {}
        self.width = 0
        for name, feature in features.items():
            self.columns[name] = slice(self.width, self.width + feature.width)
            self.width += feature.width
        self.factors = {name: weights[name] / feature.scale for name, feature in features.items()}
        self.euclidean = all(feature.metric.euclidean for feature in features.values())

    def take(self, rows: Array) -> Array:
        """Return the (n, width) vectors of these rows."""
        parts = [feature.take(rows, self.tiles) for feature in self.features.values()]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def distances(self, vector: Array, vectors: Array) -> Array:
        """Return the (n,) distances from one vector to each of n vectors."""
        return sum(
            self.factors[name] * self.features[name].metric.distances(vector[columns], vectors[:, columns])
            for name, columns in self.columns.items()
        )  # type: ignore[return-value]

    def table(self, left: Array, right: Array) -> Array:
        """Return the (n, m) distances between n vectors and m vectors."""
        tables = []
        for name, at in self.columns.items():
            ours = left[:, at]
            theirs = ours if right is left else right[:, at]
            tables.append(feature_table(self.features[name].metric, ours, theirs, self.factors[name]))
        return functools.reduce(np.add, tables)

    def nearest(self, rows: Array, centroids: Array) -> Array:
        """Return for each row the position of its nearest centroid."""
        parts = (self.take(rows[block]) for block in blocks(len(rows), min(4096, 1 + _TABLE_CELLS // len(centroids))))
        if not self.euclidean or len(self.features) > 1:
            return np.concatenate([self.table(part, centroids).argmin(axis=1) for part in parts])
        origin = centroids.mean(axis=0)  # the order needs neither the roots nor the rows' own norms
        centered = centroids - origin
        halves = squared_norms(centered) / 2
        products = ((part - origin) @ centered.T for part in parts)
        return np.concatenate([np.subtract(halves, each, out=each).argmin(axis=1) for each in products])

    def center(self, vectors: Array, sizes: Array | None = None) -> Array:
        """Return the centre of these vectors. If they are centres themselves, `sizes` gives the rows behind each."""
        weights = np.full(len(vectors), 1 / len(vectors), np.float32) if sizes is None else sizes / sizes.sum()
        parts = [self.features[name].metric.center(vectors[:, at], weights) for name, at in self.columns.items()]
        return np.concatenate(parts, dtype=np.float32)

    def center_of(self, rows: Array) -> Array:
        """Return the centre of these rows, reading some thousands at a time."""
        if len(rows) <= _CENTER_ROWS:
            return self.center(self.take(rows))
        parts = [rows[block] for block in blocks(len(rows), _CENTER_ROWS)]
        return self.center(np.array([*map(self.center_of, parts)]), np.array([*map(len, parts)]))
