"""Groups of identical and near-identical images, judged on their thumbnails alone."""

import cv2
import numpy as np

from cbir_core.arrays import Array, blocks, groups
from cbir_core.collection.images import NO_ROOT, Entry, Images, State
from cbir_core.errors import UsageError
from cbir_core.observer import Observer
from cbir_core.store.store import Store

DEFAULT_THRESHOLD = 0.25
_SIDE = 32
_CANDIDATES = 8
_NOISE = 2.5  # grey levels: what recompression does even to a flat image
_COLOR_TOLERANCE = 18.0  # grey levels of chroma or brightness that count as a difference of 1
_ASPECT_TOLERANCE = 0.04


def find(store: Store, threshold: float, observer: Observer) -> list[list[Entry]]:
    """Each group has its largest first. Two images are joined if their `difference` is at most the threshold."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not 0 <= threshold <= 1:
        raise UsageError("The threshold for duplicates is from 0 to 1.")
    with store:
        images = Images.of(store)
        ids = images.having(State.PRESENT)
        ids = ids[images.root[ids] != NO_ROOT]
        _, first, content = np.unique(images.get("sha256", ids).view("V32"), return_index=True, return_inverse=True)
        sizes, ids = images.get("size", ids[first]), images.id[ids]
    if not len(ids):
        return []
    miniatures = _miniatures(store, ids[first], observer)
    pairs = _candidates(miniatures, threshold)
    close = np.concatenate(
        [difference(miniatures, sizes, pairs[block]) for block in blocks(len(pairs), 256)] or [np.empty(0)]
    )
    left, right = pairs[close <= threshold].T
    graph = coo_array((np.ones(len(left)), (left, right)), shape=(len(first), len(first)))
    labels = connected_components(graph, directed=False)[1][content.ravel()]
    shared = np.bincount(labels)[labels] > 1
    with store:
        images = Images.of(store)
        entries = images.entries(images.rows_with(ids[shared]))
    found = sorted([entries[each] for each in at] for _, at in groups(labels[shared]))
    return [sorted(group, key=lambda entry: -entry.width * entry.height) for group in found]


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


def _candidates(miniatures: Array, threshold: float) -> Array:
    """Pairs that are near in a few coarse measures which no turn or mirroring changes."""
    from scipy.spatial import KDTree

    signatures = np.concatenate([_signatures(miniatures[block]) for block in blocks(len(miniatures), 1024)])
    reach = 30 * max(threshold, DEFAULT_THRESHOLD)
    nearest = KDTree(signatures).query(signatures, 1 + _CANDIDATES, eps=1, distance_upper_bound=reach)[1]
    pairs = np.column_stack([np.repeat(np.arange(len(nearest)), nearest.shape[1]), nearest.ravel()])
    return np.unique(np.sort(pairs[(pairs[:, 1] < len(nearest)) & (pairs[:, 0] != pairs[:, 1])], axis=1), axis=0)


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
        gap = one - np.rot90(other, quarters, axes=(1, 2))
        structure = gap[..., 0].std(axis=(1, 2)) / contrast
        coarse = gap.reshape(-1, 4, _SIDE // 4, 4, _SIDE // 4, 3).mean(axis=(2, 4))
        color = np.sqrt(np.square(coarse).sum(axis=3).mean(axis=(1, 2))) / _COLOR_TOLERANCE
        best = np.where(same_shape, np.minimum(best, np.maximum(structure, color)), best)
    return best
