"""Lloyd's k-means, for the vocabularies that are fitted on a collection."""

import numpy as np

from cbir_core import Array, blocks, squared_norms


def ranking(vectors: Array, centroids: Array) -> Array:
    """(n, K) values that rank each vector's centroids as their distances do: ‖c‖² − 2 v·c."""
    ones = np.ones((len(vectors), 1), np.float32)
    return np.hstack([vectors, ones]) @ np.vstack([-2 * centroids.T, squared_norms(centroids)])


def k_means(vectors: Array, count: int, rounds: int, rng: "np.random.Generator") -> Array:
    """(count, width) centroids of one or more vectors. Some are repeated if there are too few."""
    centroids = vectors[rng.choice(len(vectors), count, replace=count > len(vectors))]
    for _ in range(rounds):
        labels = np.concatenate([ranking(vectors[b], centroids).argmin(axis=1) for b in blocks(len(vectors), 2048)])
        sizes = np.bincount(labels, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(labels, column, count) for column in vectors.T])
        centroids = np.where(sizes > 0, sums / np.maximum(sizes, 1), centroids).astype(np.float32)
    return centroids
