"""The plain distances."""

from typing import Annotated

import numpy as np

from cbir_core import Array, Metric, Range, Statistics


def _l1(vectors: Array) -> Array:
    return np.abs(vectors).sum(axis=-1)


class L2(Metric):
    """Euclidean distance."""

    name = "l2"
    euclidean = True


class Roots(L2):
    """Euclidean distance between histograms that are stored as square roots: the Hellinger distance."""

    name = "roots"

    def typical_distance(self, vectors: Array) -> float:
        return 0.65 * super().typical_distance(vectors)  # unrelated histograms overlap, and are nearer than zero is


class L1(Metric):
    """The sum of absolute differences."""

    name = "l1"

    def distances(self, query: Array, vectors: Array) -> Array:
        return _l1(vectors - query)


class Minkowski(Metric):
    """The p-norm of the difference."""

    name = "minkowski"

    p: Annotated[float, Range(0.25, 16)] = 3.0

    def distances(self, query: Array, vectors: Array) -> Array:
        return np.linalg.norm((vectors - query).astype(np.float64), self.p, axis=1)


class Cosine(Metric):
    """The chord between directions, √(2 − 2 cos). It ranks as 1 − cos does."""

    name = "cosine"
    euclidean = True

    centered: bool = False
    """Measure directions from the catalog's mean."""

    def fit(self, vectors: Array) -> Statistics:
        # The mean of a few images is shrunk, since it would leave them no direction.
        return {"origin": vectors.mean(axis=0) * self.centered * (len(vectors) - 1) / (len(vectors) + 3)}

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        offsets = vectors.astype(np.float64) - statistics["origin"]
        return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-30)


class Intersection(Metric):
    """1 − Σ min(a, b) / min(Σ a, Σ b) (Duaimi, eqs. 4.5 and 4.6)."""

    name = "intersection"

    def distances(self, query: Array, vectors: Array) -> Array:
        # Σ min(a, b) = (|a| + |b| − |a − b|) / 2, which also gives signed vectors a meaning.
        ours, theirs, apart = _l1(query), _l1(vectors), _l1(vectors - query)
        smaller = np.minimum(ours, theirs)
        outside = np.maximum(apart - np.abs(ours - theirs), 0) / 2
        return np.divide(outside, smaller, out=(apart > 0).astype(outside.dtype), where=smaller > 0)

    def typical_distance(self, vectors: Array) -> float:
        return 0.5


class Hamming(Metric):
    """How many bits differ. Whole numbers are read as packed bits, and floats as bytes."""

    name = "hamming"
    keeps_dtype = True

    def prepare(self, vectors: Array, statistics: Statistics) -> Array:
        if vectors.dtype.kind == "b":
            return vectors.astype(np.float32)
        packed = vectors.round().clip(0, 255).astype(np.uint8) if vectors.dtype.kind == "f" else vectors
        return np.unpackbits(np.ascontiguousarray(packed).view(np.uint8), axis=1).astype(np.float32)

    def distances(self, query: Array, vectors: Array) -> Array:
        # Against a centre, whose bits are shares, this is the mean distance from its members.
        return _l1(vectors - query)

    def typical_distance(self, vectors: Array) -> float:
        return vectors.shape[1] / 2
