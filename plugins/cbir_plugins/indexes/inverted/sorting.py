"""Sorts more postings by word than fit in memory: in runs, which are then merged a range of words at a time."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from cbir_core import Array, Storage

NAMES = "words", "signatures", "entries"
_RUN = 2_000_000
_RANGES = 4096


def sorted_by_word(parts: Iterable[list[Array]], words: int, storage: Storage) -> Iterator[list[Array]]:
    """Postings come and go as an array for each of `NAMES`. The runs lie in `recent/`, for the caller to clear."""
    edges = np.linspace(0, words, _RANGES + 1).astype(np.int64)
    starts: list[Array] = []
    for run in map(_sorted, _gathered(parts)):
        if not starts:
            columns = [storage.add(f"recent/{name}", values.dtype) for name, values in zip(NAMES, run, strict=True)]
        starts.append(len(columns[0]) + run[0].searchsorted(edges))
        for column, values in zip(columns, run, strict=True):
            column.append(values)
    totals = np.sum(starts, axis=0) - sum(each[0] for each in starts)
    cuts = [0, *np.flatnonzero(np.diff(totals[:-1] // _RUN)) + 1, _RANGES]
    for low, high in itertools.pairwise(cuts):
        yield _sorted([[column[each[low] : each[high]] for column in columns] for each in starts])


def _gathered(parts: Iterable[list[Array]]) -> Iterator[list[list[Array]]]:
    waiting: list[list[Array]] = []
    for part in parts:
        if sum(len(each[0]) for each in waiting) >= _RUN:
            yield waiting
            waiting = []
        waiting.append(part)
    yield waiting


def _sorted(parts: list[list[Array]]) -> list[Array]:
    joined = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    order = joined[0].argsort()
    return [values[order] for values in joined]
