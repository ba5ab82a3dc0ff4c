"""Lets a query's keypoints vote for the images that have like ones."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from cbir_core import Array, Storage, StoredArray, blocks
from cbir_plugins.indexes.inverted.vocabulary import Vocabulary

ANGLE_BITS = 5
_WORDS_A_POINT = 14
"""Each of a query's keypoints looks up so many of its nearest words."""
_FARTHEST, _SOFTNESS = 24, 18.0  # bits of a 64-bit signature
_TURNS = 16
_LONGEST_LIST = 24  # times the mean: a few words are in everything, and say nothing
_HELD_POSTINGS = 80_000_000
"""Up to here a query touches most pages, so they are read whole."""
NAMES = "words", "signatures", "entries"
_RUN = 2_000_000
_RANGES = 4096


class Postings:
    """Valid for one snapshot."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.vocabulary = Vocabulary(*(storage[name].whole() for name in Vocabulary._fields))

    def votes(self, descriptors: Array, frames: Array, eligible: Array) -> tuple[Array, Array]:
        """Images, and for each the weight of the matches that agree on one rotation, over what chance would give."""
        words, signatures = (each.ravel() for each in self.vocabulary.look_up(descriptors, _WORDS_A_POINT))
        found = [self._sorted(words, signatures), self._recent(words, signatures)]
        asked, entries, bits = map(np.concatenate, zip(*found, strict=True))
        points, owners = asked // (len(words) // max(len(descriptors), 1) or 1), entries >> ANGLE_BITS
        kept = eligible[owners]
        points, entries, weights = points[kept], entries[kept], np.exp(-np.square(bits[kept] / _SOFTNESS))
        images, at = np.unique(owners[kept], return_inverse=True)
        # A match weighs less if its point has other matches in the same image, as on a repeat, or many in all.
        _, pairs, bursts = np.unique(points * len(images) + at, return_inverse=True, return_counts=True)
        weights /= bursts[pairs]
        weights *= weights / np.sqrt(np.bincount(points, weights))[points]
        angles = np.rint(np.angle(frames) / (2 * np.pi) * 2**ANGLE_BITS).astype(np.int64)
        turns = (angles[points] - entries) % 2**ANGLE_BITS * _TURNS >> ANGLE_BITS
        table = np.bincount(turns * len(images) + at, weights, _TURNS * len(images)).reshape(_TURNS, -1)
        table = table + np.roll(table, 1, axis=0)
        return images.astype(np.int64), table.max(axis=0) - table.mean(axis=0)

    def _sorted(self, words: Array, signatures: Array) -> tuple[Array, Array, Array]:
        """For each near posting: which of the words asked for it, its entry, and how many bits differ."""
        starts, stored = self._storage["starts"].whole(), self._array("signatures")
        longest = _LONGEST_LIST * (8 + int(starts[-1]) // len(starts))
        asked, places, bits = _near(
            starts[words], np.minimum(starts[words + 1] - starts[words], longest), signatures, stored
        )
        return asked, self._array("entries")[places], bits

    def _recent(self, words: Array, signatures: Array) -> tuple[Array, Array, Array]:
        theirs, wanted = self._storage["recent/words"].whole(), np.zeros(self.vocabulary.words, bool)
        wanted[words] = True
        order = np.flatnonzero(wanted[theirs])
        order = order[theirs[order].argsort()]
        firsts, stops = (np.searchsorted(theirs[order], words, side) for side in ("left", "right"))
        longest = _LONGEST_LIST * (8 + len(theirs) // len(wanted))
        asked, places, bits = _near(
            firsts, np.minimum(stops - firsts, longest), signatures, self._array("recent/signatures")[order]
        )
        return asked, self._array("recent/entries")[order[places]], bits

    def _array(self, name: str) -> Array | StoredArray:
        stored = self._storage[name]
        return stored.whole() if len(stored) <= _HELD_POSTINGS else stored


def _near(firsts: Array, lengths: Array, signatures: Array, stored: Array | StoredArray) -> tuple[Array, Array, Array]:
    """Among these runs of `stored`, the signatures near each run's own: the run, the place, and the distance."""
    stops = lengths.cumsum()
    places = np.arange(lengths.sum()) + (firsts - stops + lengths).repeat(lengths)
    bits = np.bitwise_count(stored[places] ^ signatures.repeat(lengths))
    near = np.flatnonzero(bits <= _FARTHEST)
    return np.searchsorted(stops, near, "right"), places[near], bits[near]


def merge_recent(storage: Storage) -> None:
    """Move the waiting postings in among the sorted ones. That is done in place, from the end backwards."""
    words, *recent = _sorted([[storage[f"recent/{name}"].whole() for name in NAMES]])
    starts = storage["starts"].whole()
    places = starts[words + 1]
    for name, values in zip(NAMES[1:], recent, strict=True):
        stored, stop = storage[name], len(places)
        runs = [*blocks(len(stored), _RUN)] or [slice(0, 0)]
        stored.extend_to(len(stored) + len(places))
        for run in reversed(runs):
            first = int(places.searchsorted(run.start))
            merged = np.insert(stored[run], places[first:stop] - run.start, values[first:stop])
            stored[run.start + first : run.stop + stop], stop = merged, first
    storage["starts"][1:] = starts[1:] + np.bincount(words, minlength=len(starts) - 1).cumsum()
    for name, values in zip(NAMES, [words, *recent], strict=True):
        storage.add(f"recent/{name}", values.dtype, page_rows=4096)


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
