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
    _kind = "metrics"
    euclidean: ClassVar[bool] = False
    """The distance is the L2 norm between prepared vectors, which unlocks the fast paths."""
    keeps_dtype: ClassVar[bool] = False
    """`fit` and `prepare` get raw vectors in the type that their extractor stores, and not as float32."""

    def fit(self, vectors: Array) -> Statistics:
        """Arrays to store, learnt from a sample of one or more raw vectors."""
        return {}

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        """Raw rows as `distances` wants them. Besides its own, it gets min, max, mean and variance."""
        return vectors

    def distances(self, query: Array, vectors: Array) -> Array:
        """From one prepared vector to each prepared row."""
        difference = vectors - query
        return np.sqrt(np.vecdot(difference, difference))

    def center(self, vectors: Array, weights: Array) -> Array:
        """The prepared vector that stands for these rows. The weights sum to 1."""
        return weights @ vectors

    def typical_distance(self, vectors: Array) -> float:
        """A guess at the distance of unrelated images, for a catalog too small to measure it."""
        guess = float(np.mean([self.distances(row, np.zeros_like(row)[None])[0] for row in vectors[:8]]))
        return guess if guess > 0 else 1.0


class Prepared(Protocol):
    """One feature's vectors as its metric wants them: float32 rows of `width` values."""

    metric: Metric
    width: int
    scale: float
    """The mean distance between two images, by which this feature's distances are divided."""

    def take(self, rows: Array, tiles: int) -> Array:
        """(n, width), for rows of a scheme with this many tiles an image. An untiled feature serves them all."""

    def prepare(self, raw: Array) -> Array:
        """(n, width), from raw vectors."""


def feature_table(metric: Metric, left: Array, right: Array, factor: float) -> Array:
    """`factor` × the distances between all rows of two prepared matrices."""
    if metric.euclidean:
        table = euclidean_table(left, right)
        return np.multiply(table, factor, out=table)
    if len(left) > len(right):
        return feature_table(metric, right, left, factor).T
    return factor * np.array([metric.distances(row, right) for row in left])


class Space:
    """Σ weight × distance / scale over the features. `columns` says where each lies in a vector of `width` values."""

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
        parts = [feature.take(rows, self.tiles) for feature in self.features.values()]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def distances(self, vector: Array, vectors: Array) -> Array:
        return sum(
            self.factors[name] * self.features[name].metric.distances(vector[columns], vectors[:, columns])
            for name, columns in self.columns.items()
        )  # type: ignore[return-value]

    def table(self, left: Array, right: Array) -> Array:
        tables = []
        for name, at in self.columns.items():
            ours = left[:, at]
            theirs = ours if right is left else right[:, at]
            tables.append(feature_table(self.features[name].metric, ours, theirs, self.factors[name]))
        return functools.reduce(np.add, tables)

    def nearest(self, rows: Array, centroids: Array) -> Array:
        """For each row, the position of the nearest centroid."""
        parts = (self.take(rows[block]) for block in blocks(len(rows), min(4096, 1 + _TABLE_CELLS // len(centroids))))
        if not self.euclidean or len(self.features) > 1:
            return np.concatenate([self.table(part, centroids).argmin(axis=1) for part in parts])
        origin = centroids.mean(axis=0)  # the order needs neither the roots nor the rows' own norms
        centered = centroids - origin
        halves = squared_norms(centered) / 2
        products = ((part - origin) @ centered.T for part in parts)
        return np.concatenate([np.subtract(halves, each, out=each).argmin(axis=1) for each in products])

    def center(self, vectors: Array, sizes: Array | None = None) -> Array:
        """Each metric's centre of these vectors, which may themselves be centres of `sizes` rows."""
        weights = np.full(len(vectors), 1 / len(vectors), np.float32) if sizes is None else sizes / sizes.sum()
        parts = [self.features[name].metric.center(vectors[:, at], weights) for name, at in self.columns.items()]
        return np.concatenate(parts, dtype=np.float32)

    def center_of(self, rows: Array) -> Array:
        if len(rows) <= _CENTER_ROWS:
            return self.center(self.take(rows))
        parts = [rows[block] for block in blocks(len(rows), _CENTER_ROWS)]
        return self.center(np.array([*map(self.center_of, parts)]), np.array([*map(len, parts)]))
