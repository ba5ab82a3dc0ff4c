"""How far an approximate search must go for a given recall, as trials on the catalog's own rows have shown.

A true neighbour is missed if its mother is not visited, or if it is passed over for its bound. The *breadth* governs
the first and the *haste* the second, and each is allowed its share of the misses.
"""

import functools
from typing import NamedTuple

import numpy as np

from cbir_core import Array
from cbir_plugins.indexes.tree.trials import deepened

_MISSES = 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5
"""The values of 1 − recall that are calibrated."""
_BY_BREADTH, _BY_HASTE = 0.65, 0.15
"""Their shares of the misses. The rest allows for the trials being few."""
_SMALL_ROWS = 20_000
"""A smaller catalog says less about strangers, and costs little to search, so it allows fewer misses."""
_CAUTION = 0.87
"""The codes were fitted on the trials' own rows, and so bound them more evenly than they do a real stranger."""
FIRST_ROUND = 3
"""The first round of a search compares k rows and this many more."""
_SHARPNESS = 4


class Effort(NamedTuple):
    """The breadths and the hastes have a value for each of `_MISSES`."""

    breadths: list[float]
    hastes: list[float]
    reach: float
    """A little more than any stranger was from its nearest mother. A query that is farther off is not covered."""

    @classmethod
    def needed(cls, rows: int, reach: float, *kinds: tuple[Array, Array]) -> "Effort":
        """Return the effort that serves every kind of trial, given the breadth and haste that each neighbour needed."""
        misses = np.array(_MISSES) * max(min(rows / _SMALL_ROWS, 1), 0.25)
        breadths = [np.quantile(needs, 1 - _BY_BREADTH * misses, method="higher") for needs, _ in kinds]
        hastes = [np.quantile(needs, _BY_HASTE * misses, method="lower") for _, needs in kinds]
        return cls((1.001 * np.max(breadths, axis=0)).tolist(), (_CAUTION * np.min(hastes, axis=0)).tolist(), reach)

    def breadth(self, recall: float, depth: float) -> float:
        """Return the breadth for finding that share of the `depth` nearest rows."""
        return deepened(_at(recall, *self.breadths), depth)

    def haste(self, recall: float) -> float:
        return _at(recall, *self.hastes)


UNCALIBRATED = Effort([1e30] * len(_MISSES), [0.0] * len(_MISSES), 0)


def breadths_needed(squares: Array) -> Array:
    """Return the breadth at which each mother is visited, from (q, n) squared distances that rise along each row.

    It is the mother's rank × (its distance / the nearest's)⁸. So a query that lies well inside one cluster visits few,
    and one that lies between many visits up to `breadth` of them.
    """
    ratios = squares / squares[:, :1].astype(float)
    return ratios**_SHARPNESS * np.arange(1, squares.shape[1] + 1)


def within_breadth(squares: Array, breadth: float, least: int) -> tuple[Array, Array]:
    """Return the queries and mothers of the visits to make, each query's nearest first. It sorts `squares` in part.

    Each query makes at `least` so many. If that is several, the nearest alone cannot hold its hits, and the ratios are
    taken to a later one.
    """
    least = min(least, squares.shape[1])
    ratios, numbers = _ratios_and_numbers(max(breadth, least), squares.shape[1])
    # Floats that are not negative order as their bits do. With the mother in the last few, one sort finds both.
    keys, low_bits = squares.view(np.int32), (1 << len(numbers).bit_length()) - 1
    keys |= low_bits
    keys -= numbers
    keys.partition(len(ratios) - 1)
    keys, squares = keys[:, : len(ratios)], squares[:, : len(ratios)]
    keys.sort()
    visited = squares <= squares[:, least // 4, None] * ratios
    visited[:, :least] = True
    return visited.nonzero()[0], ~keys[visited] & low_bits


@functools.lru_cache(64)
def _ratios_and_numbers(breadth: float, mothers: int) -> tuple[Array, Array]:
    """Return how many times the nearest's squared distance a mother of each rank may be, and the mothers' numbers."""
    ranks = np.arange(1, min(int(breadth), mothers) + 1)
    return ((breadth / ranks) ** (1 / _SHARPNESS)).astype(np.float32), np.arange(mothers, dtype=np.int32)


@functools.lru_cache(64)
def _at(recall: float, *values: float) -> float:
    return float(np.interp(1 - recall, _MISSES, values))
