"""The metric of the visual words."""

from typing import Annotated

import numpy as np

from cbir_core import Array, Metric, Range, Statistics, distinct_rows, leading_axes, squared_norms

_MEAN_PRIOR = 4
_ROWS_PER_COMPONENT = 2


class Pca(Metric):
    """Centre, keep the leading principal components, normalise, then L2. It suits long vectors."""

    name = "pca"
    euclidean = True

    components: Annotated[int, Range(1, 1024)] = 96

    def fit(self, vectors: Array) -> Statistics:
        """A few images say little: they are centred less, and keep every direction, since new images need them."""
        distinct = distinct_rows(vectors)
        count, width = distinct.shape
        mean = distinct.mean(axis=0)
        center = {"center": mean * (count - 1) / (count - 1 + _MEAN_PRIOR)}
        if count < _ROWS_PER_COMPONENT * self.components or width <= self.components:
            return center
        return center | {"axes": leading_axes(distinct - mean, self.components)}

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        # In float64, so that a vector prepared alone equals the same one prepared in a batch.
        centered = np.subtract(vectors, statistics["center"], dtype=np.float64)
        if "axes" in statistics:
            centered = centered @ statistics["axes"].T
        return centered / np.maximum(np.sqrt(squared_norms(centered)), 1e-12)[:, None]

    def typical_distance(self, vectors: Array) -> float:
        return 2**0.5
