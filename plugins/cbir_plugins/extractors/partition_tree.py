"""The binary partition tree of each block in an 8×8 grid (Mansoori and Jamzad, 3.3)."""

import itertools

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture
from cbir_plugins.extractors.wavelets import GRID

_LEVELS = 4
_SAFE = np.array(list(itertools.product(range(0, 256, 51), repeat=3)))
_BY_GRAY = np.argsort(_SAFE @ (299, 587, 114), kind="stable")
_COLORS, _GRAYS = _SAFE[_BY_GRAY], _SAFE[_BY_GRAY] @ (299, 587, 114)
_SNAP = ((np.arange(256) + 25) // 51).astype(np.uint8)


def _block_histograms(rgb: Array) -> Array:
    """64 × 216, with the safe colours in order of grey."""
    codes = cv2.transform(cv2.LUT(rgb, _SNAP), np.array([[36, 6, 1]], np.float32))
    if min(codes.shape) < GRID:
        codes = codes.repeat(GRID, axis=0).repeat(GRID, axis=1)
    rows, columns = (np.arange(length) * GRID // length for length in codes.shape)
    blocks = (rows * GRID).astype(np.uint8)[:, None] + columns.astype(np.uint8)
    counts = cv2.calcHist([blocks, codes], [0, 1], None, [GRID**2, 216], [0, GRID**2, 0, 216])
    return np.asarray(counts, np.float64)[:, _BY_GRAY]


def _nodes(picture: Picture) -> Array:
    """64 blocks × 15 nodes, root first, × the sums of red, green, blue and 1 over the node's pixels.

    In order of grey, every node is a run of colours, so its sums are differences of running sums.
    """
    counts = _block_histograms(picture.rgb)
    running = np.zeros((GRID**2, 217, 4))
    np.cumsum(counts[..., None] * np.column_stack([_COLORS, np.ones(216)]), axis=1, out=running[:, 1:])
    positions, block = np.arange(216), np.arange(GRID**2)[:, None]
    last_present = np.maximum.accumulate(np.where(counts > 0, positions, 0), axis=1)
    next_present = np.minimum.accumulate(np.where(counts > 0, positions, 215)[:, ::-1], axis=1)[:, ::-1]

    starts, stops, levels = np.zeros_like(block), np.full_like(block, 216), []
    for _ in range(_LEVELS):
        levels.append(running[block, stops] - running[block, starts])
        darkest, lightest = next_present[block, np.minimum(starts, 215)], last_present[block, stops - 1]
        middles = np.searchsorted(_GRAYS, (_GRAYS[darkest] + _GRAYS[lightest]) / 2, side="right").clip(starts, stops)
        starts, stops = (np.dstack(pair).reshape(GRID**2, -1) for pair in ((starts, middles), (middles, stops)))
    return np.hstack(levels)


class TreeColor(Extractor):
    """The mean colour of each partition-tree node, and a flag that is 0 for an empty node."""

    name = "tree-color"
    metric = "tree-l2"

    def extract(self, picture: Picture) -> Array:
        sums = picture.shared(_nodes)
        return (sums / np.maximum(sums[..., 3:], 1)).ravel()


class TreeSurface(Extractor):
    """Each partition-tree node's share of its block."""

    name = "tree-surface"
    metric = "l1"

    def extract(self, picture: Picture) -> Array:
        pixels = picture.shared(_nodes)[..., 3]
        return (pixels / pixels[:, :1]).ravel()
