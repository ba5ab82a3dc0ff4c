"""Pools local descriptors into one vector: a Fisher vector (Perronnin, Sánchez and Mensink, 2010) with hard assignment,
and with residuals of unit length (Delhumeau et al., 2013)."""

from typing import NamedTuple

import numpy as np

from cbir_core import Array, squared_norms
from cbir_plugins.kmeans import k_means, ranking

_WORDS = 32
_COMPONENTS = 24
_ROUNDS = 10
_PRIOR = 20  # descriptors, evenly spread, that each word is taken to have besides its own
_SHORT = 1e-3  # a squared residual that is mostly rounding, and whose direction means little
_POWER = 0.4


class Codebook(NamedTuple):
    """K words in d principal components of the descriptors."""

    axes: Array
    """(descriptor width, d)"""
    words: Array
    """(K, d)"""
    shares: Array
    """(K, 1): of all descriptors, those nearest to each word."""
    variances: Array
    """(K, d): of each word's residuals."""

    @classmethod
    def fit(cls, descriptors: Array) -> "Codebook":
        """From one or more descriptors, which may be all alike."""
        centered = descriptors - descriptors.mean(axis=0, dtype=np.float64)
        axes = np.linalg.eigh(centered.T @ centered)[1][:, ::-1][:, :_COMPONENTS].astype(np.float32)
        points = descriptors @ axes
        words = k_means(points, _WORDS, _ROUNDS, np.random.default_rng(0))
        counts, _, squares = _moments(points, np.ones(len(points), np.float32), words)
        counts += _PRIOR
        return cls(axes, words, counts / counts.sum(), (squares + _PRIOR / axes.shape[1]) / counts)

    def encode(self, descriptors: Array, weights: Array) -> Array:
        """(K × (2d + 1),) of unit length: how each word's share, mean and variance differ from the collection's."""
        shares, sums, squares = _moments(descriptors @ self.axes, weights / weights.sum(), self.words)
        scores = [shares - self.shares, sums / np.sqrt(self.variances), (squares / self.variances - shares) / 2**0.5]
        fisher = np.hstack(scores) / np.sqrt(self.shares)
        # Both steps keep one thing that fills the picture, such as sky, from outweighing all else.
        fisher = np.copysign(np.abs(fisher) ** _POWER, fisher)
        fisher /= (squared_norms(fisher)[:, None] + 1e-12) ** 0.25
        return fisher.ravel() / max(np.linalg.norm(fisher), 1e-12)


def _moments(points: Array, weights: Array, words: Array) -> tuple[Array, Array, Array]:
    """Over the points nearest to each word, the weighted sums of 1 (K, 1), of residuals and of their squares (K, d)."""
    nearest = ranking(points, words).argmin(axis=1)
    residuals = points - words[nearest]
    residuals /= np.sqrt(squared_norms(residuals) + _SHORT)[:, None]
    members = np.zeros((len(words), len(points)), np.float32)
    members[nearest, np.arange(len(points))] = weights
    return members.sum(axis=1, keepdims=True), members @ residuals, members @ (residuals * residuals)
