"""Visual words for binary descriptors: an inverted multi-index (Babenko and Lempitsky, 2012), whose postings carry a
Hamming embedding of their residual (Jégou, Douze and Schmid, 2008)."""

from typing import NamedTuple

import numpy as np

from cbir_core import Array, blocks
from cbir_plugins.kmeans import k_means, ranking

_HALF = 16
"""Principal components in each of a word's two halves."""
_COMPONENTS = 80
_SIGNATURE_BITS = 64
_ROUNDS = 5


class Vocabulary(NamedTuple):
    """K × K words: a word is the nearest of K centroids in each half."""

    projection: Array
    """(257, 32 + 64): from a descriptor's bits and a 1, to its two halves and then its signature's axes."""
    centroids: Array
    """(2, K, 16)"""
    thresholds: Array
    """(2, K, 64): where each centroid lies on the signature's axes."""

    @classmethod
    def fit(cls, descriptors: Array, size: int) -> "Vocabulary":
        """From (n, 32) uint8, with n ≥ 1 and K = `size`."""
        rng, bits = np.random.default_rng(0), np.unpackbits(descriptors, axis=1).astype(np.float32)
        mean = bits.mean(axis=0)
        bits -= mean
        axes = np.linalg.eigh(bits.T @ bits)[1][:, ::-1][:, :_COMPONENTS]
        # Dealt out in turns, so that the two halves have like variance.
        axes = axes[:, np.r_[0 : 2 * _HALF : 2, 1 : 2 * _HALF : 2, 2 * _HALF : _COMPONENTS]]
        turn = np.linalg.qr(rng.normal(size=(_COMPONENTS, _SIGNATURE_BITS)))[0].astype(np.float32)
        linear = np.hstack([axes[:, : 2 * _HALF], axes @ turn])
        centroids = np.array(
            [k_means(half, size, _ROUNDS, rng) for half in np.hsplit(bits @ linear[:, : 2 * _HALF], 2)]
        )
        thresholds = centroids @ turn[: 2 * _HALF].reshape(2, _HALF, -1)
        return cls(np.vstack([linear, -mean @ linear]), centroids, thresholds)

    @property
    def words(self) -> int:
        return self.centroids.shape[1] ** 2

    def encode(self, descriptors: Array) -> tuple[Array, Array]:
        """Each descriptor's word, (n,) uint32, and signature, (n,) uint64."""
        words, signatures = np.empty(len(descriptors), np.uint32), np.empty(len(descriptors), np.uint64)
        for block in blocks(len(descriptors), 2048):
            axes, distances = self._project(descriptors[block])
            first, second = (each.argmin(axis=1) for each in distances)
            words[block], signatures[block] = self._coded(axes, first, second)
        return words, signatures

    def look_up(self, descriptors: Array, count: int) -> tuple[Array, Array]:
        """Each descriptor's `count` nearest words, (n, count), and its signature within each."""
        axes, distances = self._project(descriptors)
        each, nearest, costs = np.arange(len(axes))[:, None], [], []
        for table in distances:
            picks = []
            for _ in range(min(1 + count // 2, table.shape[1])):  # quicker than a partition, for so few
                picks.append(table.argmin(axis=1)[:, None])
                costs.append(table[each, picks[-1]])
                table[each, picks[-1]] = np.inf
            nearest.append(np.hstack(picks))
        one, other = np.hsplit(np.hstack(costs), 2)
        pairs = (one[:, :, None] + other[:, None]).reshape(len(axes), one.shape[1] ** 2).argsort(axis=1)[:, :count]
        first, second = (side[each, at] for side, at in zip(nearest, np.divmod(pairs, one.shape[1]), strict=True))
        return self._coded(axes[:, None], first, second)

    def _project(self, descriptors: Array) -> tuple[Array, list[Array]]:
        """Places on the signature's axes, and for each half (n, K) values that rank as the distances do."""
        projected = np.unpackbits(descriptors, axis=1).astype(np.float32) @ self.projection[:-1] + self.projection[-1]
        halves = projected[:, :_HALF], projected[:, _HALF : 2 * _HALF]
        return projected[:, 2 * _HALF :], [*map(ranking, halves, self.centroids)]

    def _coded(self, axes: Array, first: Array, second: Array) -> tuple[Array, Array]:
        above = axes > self.thresholds[0][first] + self.thresholds[1][second]
        return first * self.centroids.shape[1] + second, np.packbits(above, axis=-1).view("<u8")[..., 0]
