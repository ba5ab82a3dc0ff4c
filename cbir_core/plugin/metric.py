"""Metrics, which say how far apart two vectors are, and the space in which a scheme combines them."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import ClassVar, Protocol

import numpy as np

from cbir_core.arrays import Array, blocks, euclidean_table, squared_norms
from cbir_core.plugin.base import Plugin

Statistics = Mapping[str, Array]
"""Arrays that describe the raw vectors of a collection, by name."""
_TABLE_CELLS = 2_000_000
_CENTER_ROWS = 8192


class Metric(Plugin):
    """Measures how far apart two vectors are. A subclass sets `name`, and overrides `distances`, `prepare` or both.

    The catalog stores *raw* vectors, as an extractor returns them. `prepare` turns them into *prepared* ones, between
    which `distances` measures. A distance must be finite, not negative, symmetric, and zero from a vector to itself.
    Several threads may use one metric at once, so keep no state in it.

    When a scheme is added, `fit`, `prepare` and `distances` are tried on one vector of the feature. Raise `UsageError`
    there to refuse vectors that the metric cannot take. Any exception that is not a `CbirError` becomes a
    `PluginError`.

    Attributes:
        name: The name that `Extractor.metric` and a feature's `metric=` use.
        revision: A number to raise whenever the same vectors would give another result. The statistics are then fitted
            again, and the indexes rebuilt.
        euclidean: Set this if `distances` is the L2 norm between prepared vectors, which lets the strategies `exact`
            and `wide` skip most rows. The core may then compute that norm without calling `distances`.
        keeps_dtype: Set this to have `fit` and `prepare` get raw vectors in their stored type, and not as float32.
    """

    _kind = "metrics"
    euclidean: ClassVar[bool] = False
    keeps_dtype: ClassVar[bool] = False

    def fit(self, vectors: Array) -> Statistics:
        """Return a dict of arrays learnt from `vectors`, which the catalog stores for `prepare`.

        `vectors` is an (n, width) sample of the raw vectors, where n is from 1 to 20,000. The default learns nothing.
        """
        return {}

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        """Turn raw vectors into the rows that `distances` takes. By default they stay as they are.

        Args:
            vectors: (n, width) raw vectors. Do not write to them.
            statistics: What `fit` returned, and the "min", "max", "mean" and "variance" of the collection's raw
                vectors, each (width,).

        Returns:
            A matrix of n finite rows, which may have another width, and is converted to float32. Anything else gives a
            `PluginError`. A row must not depend on the other rows.
        """
        return vectors

    def distances(self, query: Array, vectors: Array) -> Array:
        """Return the (n,) distances from one prepared vector to each of n others. By default they are L2 distances.

        A distance that is not finite fails the search with a `PluginError`.

        Args:
            query: One prepared (width,) float32 vector.
            vectors: Prepared (n, width) float32 rows. Do not write to them.
        """
        difference = vectors - query
        return np.sqrt(np.vecdot(difference, difference))

    def center(self, vectors: Array, weights: Array) -> Array:
        """Return one prepared (width,) vector that stands for several. By default it is their weighted mean.

        It gives the centroids of clusters, and the query of a search with liked images.

        Args:
            vectors: Prepared (n, width) rows.
            weights: Their (n,) weights, which sum to 1.
        """
        return weights @ vectors

    def typical_distance(self, vectors: Array) -> float:
        """Return a guess, above 0, at the distance between unrelated images, given some prepared (n, width) `vectors`.

        The core relies on it while a catalog has fewer than 30 distinct vectors, which are too few to measure that
        distance. By default it is the mean distance of the first few vectors from zero.
        """
        guess = float(np.mean([self.distances(row, np.zeros_like(row)[None])[0] for row in vectors[:8]]))
        return guess if guess > 0 else 1.0


class Prepared(Protocol):
    """One feature's vectors as its metric has prepared them. `Dataset.prepared` returns one.

    Attributes:
        metric: The feature's `Metric`.
        width: The number of float32 values in a prepared vector.
        scale: The mean distance between two images, by which this feature's distances are divided.
    """

    metric: Metric
    width: int
    scale: float

    def take(self, rows: Array, tiles: int) -> Array:
        """Return the (n, width) vectors of n `rows`. `tiles` is the scheme's `Dataset.tiles`."""

    def prepare(self, raw: Array) -> Array:
        """Return the (n, width) prepared vectors of `raw`, a matrix of n raw ones."""


def feature_table(metric: Metric, left: Array, right: Array, factor: float) -> Array:
    """Return the (n, m) distances between the rows of two prepared matrices, multiplied by `factor`."""
    if metric.euclidean:
        table = euclidean_table(left, right)
        return np.multiply(table, factor, out=table)
    if len(left) > len(right):
        return feature_table(metric, right, left, factor).T
    return factor * np.array([metric.distances(row, right) for row in left])


class Space:
    """A scheme's distance, which is Σ weight × distance / scale over its features. `Dataset.space` is one.

    A vector of this space has the features' prepared float32 vectors side by side. Unrelated images are about 1 apart.

    Attributes:
        features: Each feature's prepared vectors by name, as `Dataset.prepared` gives them.
        tiles: The number of rows that each image has.
        width: The number of values in a vector of this space.
        columns: The slice of a vector that each feature takes, by name.
        factors: Each feature's weight divided by its scale, by name.
        euclidean: Whether every feature's metric is Euclidean.
    """

    def __init__(self, features: Mapping[str, Prepared], weights: Mapping[str, float], tiles: int) -> None:
        """Combine prepared `features` under `weights`, both by name, for a scheme that has `tiles` rows an image."""
        self.features, self.tiles = dict(features), tiles
        self.columns: dict[str, slice] = {}
        self.width = 0
        for name, feature in features.items():
            self.columns[name] = slice(self.width, self.width + feature.width)
            self.width += feature.width
        self.factors = {name: weights[name] / feature.scale for name, feature in features.items()}
        self.euclidean = all(feature.metric.euclidean for feature in features.values())

    def take(self, rows: Array) -> Array:
        """Return the (n, width) vectors of n `rows`."""
        parts = [feature.take(rows, self.tiles) for feature in self.features.values()]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def distances(self, vector: Array, vectors: Array) -> Array:
        """Return the (n,) distances from one (width,) `vector` to each of the (n, width) `vectors`."""
        return sum(
            self.factors[name] * self.features[name].metric.distances(vector[columns], vectors[:, columns])
            for name, columns in self.columns.items()
        )  # type: ignore[return-value]

    def table(self, left: Array, right: Array) -> Array:
        """Return the (n, m) distances between the (n, width) vectors `left` and the (m, width) vectors `right`.

        Euclidean features are measured by `euclidean_table`, which is inexact near zero.
        """
        tables = []
        for name, at in self.columns.items():
            ours = left[:, at]
            theirs = ours if right is left else right[:, at]
            tables.append(feature_table(self.features[name].metric, ours, theirs, self.factors[name]))
        return functools.reduce(np.add, tables)

    def nearest(self, rows: Array, centroids: Array) -> Array:
        """Return for each of one or more `rows` the position of the nearest of the (m, width) `centroids`."""
        parts = (self.take(rows[block]) for block in blocks(len(rows), min(4096, 1 + _TABLE_CELLS // len(centroids))))
        if not self.euclidean or len(self.features) > 1:
            return np.concatenate([self.table(part, centroids).argmin(axis=1) for part in parts])
        origin = centroids.mean(axis=0)  # the order needs neither the roots nor the rows' own norms
        centered = centroids - origin
        halves = squared_norms(centered) / 2
        products = ((part - origin) @ centered.T for part in parts)
        return np.concatenate([np.subtract(halves, each, out=each).argmin(axis=1) for each in products])

    def center(self, vectors: Array, sizes: Array | None = None) -> Array:
        """Return the (width,) centre of the (n, width) `vectors`, by each feature's `Metric.center`.

        If the vectors are centres themselves, the (n,) `sizes` give the number of rows that each stands for.
        """
        weights = np.full(len(vectors), 1 / len(vectors), np.float32) if sizes is None else sizes / sizes.sum()
        parts = [self.features[name].metric.center(vectors[:, at], weights) for name, at in self.columns.items()]
        return np.concatenate(parts, dtype=np.float32)

    def center_of(self, rows: Array) -> Array:
        """Return the (width,) centre of one or more `rows`, whose vectors it reads some thousands at a time."""
        if len(rows) <= _CENTER_ROWS:
            return self.center(self.take(rows))
        parts = [rows[block] for block in blocks(len(rows), _CENTER_ROWS)]
        return self.center(np.array([*map(self.center_of, parts)]), np.array([*map(len, parts)]))
