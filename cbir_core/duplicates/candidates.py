"""Narrows all pairs down to those worth a closer look, by 32 × 32 miniatures of the thumbnails."""

from collections.abc import Sequence

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import Images
from cbir_core.images.copies import MINIATURE_SIDE, QUARTER_TURNS, miniature, rough_differences
from cbir_core.observer import Observer
from cbir_core.plugin.picture import from_jpeg
from cbir_core.store.store import Store

_NEIGHBORS = 6
_REACH = 12.0  # grey levels between two signatures


class Candidates:
    """Finds the likely copies among some images, which go by their positions in `ids`."""

    def __init__(self, store: Store, ids: Array, sizes: Array, threshold: float, observer: Observer) -> None:
        from scipy.spatial import KDTree

        self._sizes, self._threshold = sizes, threshold
        self._miniatures = _miniatures(store, ids, observer)
        self._signatures = np.concatenate([_signatures(self._miniatures[block]) for block in blocks(len(ids), 1024)])
        self._tree = KDTree(self._signatures)
        nearest = self._tree.query(self._signatures, 1 + _NEIGHBORS, eps=1, distance_upper_bound=_REACH)[1]
        pairs = np.column_stack([np.repeat(np.arange(len(nearest)), nearest.shape[1]), nearest.ravel()])
        pairs = pairs[(pairs[:, 1] < len(nearest)) & (pairs[:, 0] != pairs[:, 1])]
        self._neighbors = np.unique(np.sort(pairs, axis=1), axis=0)

    def pairs(self, turns: Sequence[int]) -> Array:
        """Return the (n, 2) pairs of near neighbours that are close under one of these turns."""
        return self._neighbors[self._differences(self._neighbors, turns) <= self._threshold]

    def around(self, one: int, count: int, taken: Array) -> tuple[Array, bool]:
        """Return those of its `count` nearest that are close and not `taken`, and whether there may be more."""
        nearest = self._tree.query(self._signatures[one], count, distance_upper_bound=_REACH)[1]
        nearest = nearest[nearest < len(taken)]
        free = nearest[~taken[nearest]]
        gaps = self._differences(np.column_stack([np.full(len(free), one), free]))
        return free[gaps.argsort(kind="stable")[: np.count_nonzero(gaps <= self._threshold)]], len(nearest) == count

    def _differences(self, pairs: Array, turns: Sequence[int] = QUARTER_TURNS) -> Array:
        gaps = [np.empty(0)]
        for some in (pairs[block] for block in blocks(len(pairs), 256)):
            ones, others = self._miniatures[some.T]
            gaps.append(rough_differences(ones, others, self._sizes[some], turns).min(axis=1))
        return np.concatenate(gaps)


def _miniatures(store: Store, ids: Array, observer: Observer) -> Array:
    miniatures = np.empty((len(ids), MINIATURE_SIDE, MINIATURE_SIDE, 3), np.uint8)
    order = np.argsort(ids)
    for block in blocks(len(ids), 2048):
        with store:  # a snapshot for each block, so that writers are not held up
            images = Images.of(store)
            thumbnails = images.blobs("thumbnail").get(images.rows_with(ids[order[block]].tolist()))
        for at, jpeg in zip(order[block].tolist(), thumbnails, strict=True):
            miniatures[at] = miniature(from_jpeg(jpeg))
        observer.progress("Reading thumbnails", block.stop, len(ids))
    return miniatures


def _signatures(miniatures: Array) -> Array:
    """Return (n, 17): the mean colour and the lowest cosine terms of luma, in a form that no turn changes."""
    waves = (
        np.cos(np.pi * np.arange(5)[:, None] * (np.arange(MINIATURE_SIDE) + 0.5) / MINIATURE_SIDE).astype(np.float32)
        / MINIATURE_SIDE
    )
    spectrum = np.abs(waves @ miniatures[..., 0].astype(np.float32) @ waves.T)
    rows, columns = np.triu_indices(5)
    luma = (spectrum + spectrum.transpose(0, 2, 1))[:, rows[1:], columns[1:]]
    return np.column_stack([miniatures.mean(axis=(1, 2), dtype=np.float32), 2 * luma])
