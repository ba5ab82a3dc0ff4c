"""Co-occurrence matrices of grey levels and of colours (Duaimi, 2.7 and 6.2)."""

import typing
from typing import Annotated, Any, Literal

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture, Range, UsageError
from cbir_plugins.extractors.quantization import OnLabels, Quantizer, quantize

Statistic = Literal["asm", "idm", "correlation", "shade", "prominence", "entropy", "homogeneity", "contrast"]
STATISTICS: tuple[Statistic, ...] = typing.get_args(Statistic)
_DIRECTIONS = ((0, 1), (-1, 1), (1, 0), (1, 1))  # down and across, for 0°, 45°, 90° and 135°
_MOST_LEVELS = 1024


def neighbors(labels: Array, distance: int) -> list[tuple[Array, Array]]:
    """For each direction, two views whose pixels are that far apart. Too small a picture pairs with itself."""
    height, width = labels.shape
    pairs = []
    for down, across in np.multiply(_DIRECTIONS, distance).tolist():
        rows, columns = height - abs(down), width - across
        if min(rows, columns) <= 0:
            pairs.append((labels, labels))
        else:
            one, other = max(-down, 0), max(down, 0)
            pairs.append((labels[one : one + rows, :columns], labels[other : other + rows, across:]))
    return pairs


def describe_pairs(one: Array, other: Array, levels: int) -> dict[Statistic, Any]:
    """The statistics of the symmetric, normalised matrix, at a cost that follows its occupied cells."""
    ordered: Array = cv2.calcHist([one, other], [0, 1], None, [levels] * 2, [0, levels] * 2).reshape(levels, levels)
    counts: Array = cv2.add(ordered, cv2.transpose(ordered)).ravel()
    cells = np.flatnonzero(counts > 0)
    i, j = np.divmod(cells, levels)
    p = counts[cells].astype(np.float64) / (2 * one.size)
    gap, mean = np.abs(i - j), p @ i
    variance, total = p @ (i - mean) ** 2, i + j - 2 * mean
    return {
        "asm": p @ p,
        "idm": p @ (1 / (1 + gap * gap)),
        "correlation": p @ ((i - mean) * (j - mean)) / variance if variance > 1e-12 else 1.0,
        "shade": (p * total) @ (total * total),
        "prominence": (p * total * total) @ (total * total),
        "entropy": -p @ np.log(p),
        "homogeneity": p @ (1 / (1 + gap)),
        "contrast": p @ (gap * gap),
    }


class _Cooccurrence(Extractor):
    metric = "shift-l2"

    distance: Annotated[int, Range(1, 256)] = 2
    statistics: tuple[Statistic, ...] = STATISTICS[1:-1]
    average: bool = False
    """One value a statistic instead of one for each of the four directions."""

    def check(self) -> None:
        super().check()
        self.statistics = tuple(name for name in STATISTICS if name in self.statistics)
        if self.average:
            self.metric = "variance-l2"

    def _describe(self, labels: Array, levels: int) -> Array:
        labels = labels.astype(np.uint8) if levels <= 256 else labels
        described = [describe_pairs(one, other, levels) for one, other in neighbors(labels, self.distance)]
        table = np.array([[direction[name] for direction in described] for name in self.statistics])
        return table.mean(axis=1) if self.average else table.ravel()


class Glcm(_Cooccurrence):
    """Statistics of the grey-level co-occurrence matrix at 0°, 45°, 90° and 135°."""

    name = "glcm"

    space: str = "gray"
    levels: Annotated[int, Range(2, 256)] = 8
    quantizer: Quantizer = "uniform"

    def extract(self, picture: Picture) -> Array:
        plane, channel = picture.space(self.space).intensity(picture)
        return self._describe(quantize(plane, channel, self.levels, self.quantizer), self.levels)


class Correlogram(_Cooccurrence, OnLabels):
    """The same statistics as `glcm`, on colour labels."""

    name = "correlogram"

    def check(self) -> None:
        super().check()
        if self.count > _MOST_LEVELS:
            raise UsageError(f"These bins give {self.count} labels; a correlogram takes up to {_MOST_LEVELS}.")

    def extract(self, picture: Picture) -> Array:
        return self._describe(self.labels(picture), self.count)


class Autocorrelogram(OnLabels):
    """For each distance and colour label, the chance that a neighbour has the same label."""

    name = "autocorrelogram"
    metric = "l1"

    distances: Annotated[tuple[int, ...], Range(1, 256)] = (1, 3, 5, 7)

    def extract(self, picture: Picture) -> Array:
        labels, count = self.labels(picture), self.count
        same, total = np.zeros((2, len(self.distances), count))
        for at, distance in enumerate(self.distances):
            for one, other in neighbors(labels, distance):
                same[at] += 2 * _counts(one, count, (one == other).view(np.uint8))
                total[at] += _counts(one, count) + _counts(other, count)
        return (same / np.maximum(total, 1)).ravel()


def _counts(labels: Array, count: int, mask: Array | None = None) -> Array:
    return cv2.calcHist([labels], [0], mask, [count], [0, count]).ravel()
