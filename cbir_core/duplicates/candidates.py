"""Narrows all pairs down to those worth a closer look, by 32 × 32 miniatures of the thumbnails."""

import cv2
import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import Images
from cbir_core.observer import Observer
from cbir_core.store.store import Store

LOOSEST = 0.6
_SIDE = 32
_NEIGHBORS = 6
_REACH = 12.0
_NOISE = 2.5  # grey levels: what recompression does even to a flat image
_COLOR_TOLERANCE = 18.0  # grey levels of chroma or brightness that count as a difference of 1
_ASPECT_TOLERANCE = 0.01


class Candidates:
    """Among some images, which go by their positions in `ids`."""

    def __init__(self, store: Store, ids: Array, sizes: Array, threshold: float, observer: Observer) -> None:
        from scipy.spatial import KDTree

        self._sizes, self._threshold = sizes, threshold
        self._miniatures = _miniatures(store, ids, observer)
        self._signatures = np.concatenate([_signatures(self._miniatures[block]) for block in blocks(len(ids), 1024)])
        self._tree = KDTree(self._signatures)

    def involved(self) -> Array:
        """Those that are close to at least one other."""
        nearest = self._tree.query(self._signatures, 1 + _NEIGHBORS, eps=1, distance_upper_bound=_REACH)[1]
        pairs = np.column_stack([np.repeat(np.arange(len(nearest)), nearest.shape[1]), nearest.ravel()])
        pairs = np.unique(np.sort(pairs[(pairs[:, 1] < len(nearest)) & (pairs[:, 0] != pairs[:, 1])], axis=1), axis=0)
        return np.unique(pairs[self._differences(pairs) <= self._threshold])

    def around(self, one: int, count: int, taken: Array) -> tuple[Array, bool]:
        """Of its `count` nearest, those that are close and not `taken`, closest first; and whether there are more."""
        nearest = self._tree.query(self._signatures[one], count, distance_upper_bound=_REACH)[1]
        nearest = nearest[nearest < len(taken)]
        free = nearest[~taken[nearest]]
        gaps = self._differences(np.column_stack([np.full(len(free), one), free]))
        return free[gaps.argsort(kind="stable")[: np.count_nonzero(gaps <= self._threshold)]], len(nearest) == count

    def _differences(self, pairs: Array) -> Array:
        parts = [difference(self._miniatures, self._sizes, pairs[block]) for block in blocks(len(pairs), 256)]
        return np.concatenate([np.empty(0), *parts])


def _miniatures(store: Store, ids: Array, observer: Observer) -> Array:
    """Each image squeezed into a small square of luma and chroma."""
    miniatures = np.empty((len(ids), _SIDE, _SIDE, 3), np.uint8)
    order = np.argsort(ids)
    for block in blocks(len(ids), 2048):
        with store:  # a snapshot for each block, so that writers are not held up
            images = Images.of(store)
            thumbnails = images.blobs("thumbnail").get(images.rows_with(ids[order[block]].tolist()))
        for at, jpeg in zip(order[block].tolist(), thumbnails, strict=True):
            bgr = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
            small = cv2.resize(cv2.resize(bgr, (5 * _SIDE,) * 2), (_SIDE,) * 2, interpolation=cv2.INTER_AREA)
            miniatures[at] = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb)
        observer.progress("Reading thumbnails", block.stop, len(ids))
    return miniatures


def _signatures(miniatures: Array) -> Array:
    waves = np.cos(np.pi * np.arange(5)[:, None] * (np.arange(_SIDE) + 0.5) / _SIDE).astype(np.float32) / _SIDE
    spectrum = np.abs(waves @ miniatures[..., 0].astype(np.float32) @ waves.T)
    rows, columns = np.triu_indices(5)
    luma = (spectrum + spectrum.transpose(0, 2, 1))[:, rows[1:], columns[1:]]
    return np.column_stack([miniatures.mean(axis=(1, 2), dtype=np.float32), 2 * luma])


def difference(miniatures: Array, sizes: Array, pairs: Array) -> Array:
    """For each pair, under its best turn: the larger of the differences in structure and in colour.

    Structure is compared relative to the images' own contrast, so two pale plasters are not copies.
    """
    one, other = (miniatures[side].astype(np.float32) for side in pairs.T)
    aspects = np.log(sizes[pairs, 0] / sizes[pairs, 1])
    slack = _ASPECT_TOLERANCE + (1 / sizes[pairs].min(axis=2)).sum(axis=1)
    contrast = np.maximum(one[..., 0].std(axis=(1, 2)), other[..., 0].std(axis=(1, 2))) + _NOISE
    best = np.full(len(pairs), np.inf)
    for quarters in range(4):
        same_shape = np.abs(aspects[:, 0] - (-1) ** quarters * aspects[:, 1]) <= slack
        if not same_shape.any():
            continue
        gap = one - np.rot90(other, quarters, axes=(1, 2))
        structure = gap[..., 0].std(axis=(1, 2)) / contrast
        coarse = gap.reshape(-1, 4, _SIDE // 4, 4, _SIDE // 4, 3).mean(axis=(2, 4))
        color = np.sqrt(np.square(coarse).sum(axis=3).mean(axis=(1, 2))) / _COLOR_TOLERANCE
        best = np.where(same_shape, np.minimum(best, np.maximum(structure, color)), best)
    return best
