"""Metrics: how far apart two vectors are."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from cbir_core.arrays import Array
from cbir_core.plugin.base import Plugin

Statistics = Mapping[str, Array]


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
