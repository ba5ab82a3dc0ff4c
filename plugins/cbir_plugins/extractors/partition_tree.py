"""The partition tree of each block in a grid (Mansoori and Jamzad, 3.3)."""

import itertools
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture, Range, UsageError

_MOST_NODES = 20_000
_SAFE = np.array(list(itertools.product(range(0, 256, 51), repeat=3)))
_BY_GRAY = np.argsort(_SAFE @ (299, 587, 114), kind="stable")
_COLORS, _GRAYS = _SAFE[_BY_GRAY], _SAFE[_BY_GRAY] @ (299, 587, 114)
_SNAP = ((np.arange(256) + 25) // 51).astype(np.uint8)


def _block_histograms(rgb: Array, grid: int) -> Array:
    """grid² × 216, with the safe colours in order of grey."""
    codes = cv2.transform(cv2.LUT(rgb, _SNAP), np.array([[36, 6, 1]], np.float32))
    if min(codes.shape) < grid:
        codes = codes.repeat(grid, axis=0).repeat(grid, axis=1)
    rows, columns = (np.arange(length) * grid // length for length in codes.shape)
    blocks = (rows * grid).astype(np.uint8)[:, None] + columns.astype(np.uint8)
    counts = cv2.calcHist([blocks, codes], [0, 1], None, [grid**2, 216], [0, grid**2, 0, 216])
    return np.asarray(counts, np.float64).reshape(grid**2, 216)[:, _BY_GRAY]


@dataclass(frozen=True)
class _Nodes:
    """Equal ones are one key to `Picture.shared`."""

    grid: int
    levels: int
    regions: int

    def __call__(self, picture: Picture) -> Array:
        """Blocks × nodes, root first, × the sums of red, green, blue and 1 over the node's pixels.

        In order of grey, every node is a run of colours, so its sums are differences of running sums.
        """
        counts = _block_histograms(picture.rgb, self.grid)
        running = np.zeros((len(counts), 217, 4))
        np.cumsum(counts[..., None] * np.column_stack([_COLORS, np.ones(216)]), axis=1, out=running[:, 1:])
        positions, block = np.arange(216), np.arange(len(counts))[:, None]
        last_present = np.maximum.accumulate(np.where(counts > 0, positions, 0), axis=1)
        next_present = np.minimum.accumulate(np.where(counts > 0, positions, 215)[:, ::-1], axis=1)[:, ::-1]

        starts, stops = np.zeros_like(block), np.full_like(block, 216)
        levels = [running[block, stops]]
        for _ in range(self.levels - 1):
            darkest = _GRAYS[next_present[block, np.minimum(starts, 215)]]
            span = _GRAYS[last_present[block, stops - 1]] - darkest
            cuts = [
                np.searchsorted(_GRAYS, darkest + span * step // self.regions, side="right").clip(starts, stops)
                for step in range(1, self.regions)
            ]
            starts, stops = (np.dstack(each).reshape(len(counts), -1) for each in ([starts, *cuts], [*cuts, stops]))
            levels.append(running[block, stops] - running[block, starts])
        return np.hstack(levels)


class _OnNodes(Extractor):
    grid: Annotated[int, Range(1, 16)] = 8
    """Blocks across, and down."""
    levels: Annotated[int, Range(1, 8)] = 4
    """Of each block's tree, counting its root."""
    regions: Annotated[int, Range(2, 16)] = 2
    """How many equal parts a node's range of greys is cut into."""

    def check(self) -> None:
        nodes = self.grid**2 * sum(self.regions**level for level in range(self.levels))
        if nodes > _MOST_NODES:
            raise UsageError(
                f"'{self.name}' would have {nodes:,} nodes for each image, and the most is {_MOST_NODES:,}.\n"
                "Lower its grid, levels or regions."
            )

    def _nodes(self, picture: Picture) -> Array:
        return picture.shared(_Nodes(self.grid, self.levels, self.regions))


class TreeColor(_OnNodes):
    """The mean colour of each partition-tree node, and a flag that is 0 for an empty node."""

    name = "tree-color"
    metric = "tree-l2"

    def extract(self, picture: Picture) -> Array:
        sums = self._nodes(picture)
        return (sums / np.maximum(sums[..., 3:], 1)).ravel()


class TreeSurface(_OnNodes):
    """Each partition-tree node's share of its block."""

    name = "tree-surface"
    metric = "l1"

    def extract(self, picture: Picture) -> Array:
        pixels = self._nodes(picture)[..., 3]
        return (pixels / pixels[:, :1]).ravel()
