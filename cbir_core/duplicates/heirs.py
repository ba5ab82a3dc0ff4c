"""Finds the copy that remains when someone deletes a file, so that what was entered on it is not stranded.

The deleted file cannot be read any more, so this goes by what the catalog has of it, and in doubt finds none.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection import marks
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.duplicates.files import Comparer, File
from cbir_core.errors import CbirError
from cbir_core.fields.inheritance import Entered
from cbir_core.images.copies import thumbnails_agree
from cbir_core.images.formats import suffix_of
from cbir_core.index.dataset import Schemes
from cbir_core.search.engine import Engine
from cbir_core.search.examples import Example
from cbir_core.search.request import Request, or_raise
from cbir_core.store.store import Store

_NEAREST = 8
_SIBLING_BYTES = 1.2  # frames of a burst and pages of a scan come out about as large as each other


def with_estates(store: Store, rows: Array) -> Array:
    """Those of the rows that have entries or marks."""
    return rows[Images.of(store).has_entries(rows) | marks.are_marked(store, rows)]


def find_heirs(schemes: Schemes, leaving: Array) -> dict[int, int]:
    """Inside a snapshot. For rows with entries or marks: a copy that stays, and that does not contradict them."""
    store, images, gone = schemes.store, Images.of(schemes.store), set(leaving.tolist())
    rows = with_estates(store, leaving)
    digests = [*map(bytes, images.get("sha256", rows))]
    twins, search = images.with_digests(set(filter(any, digests))), _LookAlikes(schemes, gone)
    held: dict[int, Entered] = {}
    heirs = {}
    for row, digest, estate in zip(rows.tolist(), digests, Entered.all(store, rows), strict=True):
        same = _likeliest_first(images, row, [each for each in twins.get(digest, []) if search.stays(each)])
        for heir in same or search.copies_of(row):
            if not held.setdefault(heir, *Entered.all(store, np.array([heir]))).conflicts(estate):
                held[heir].inherit(estate)
                heirs[row] = heir
                break
    return heirs


def _likeliest_first(images: Images, row: int, twins: list[int]) -> list[int]:
    """By how much of the end of their paths they share with this row's, as in a copied folder; then the newest."""
    if len(twins) < 2:
        return twins
    own, *others = (Path(path).parts[::-1] for path in images.paths(np.array([row, *twins])))
    shared = [sum(itertools.takewhile(bool, map(str.__eq__, own, each))) for each in others]
    return [twin for _, twin in sorted(zip(shared, twins, strict=True), reverse=True)]


class _LookAlikes:
    def __init__(self, schemes: Schemes, gone: set[int]) -> None:
        self._schemes, self._gone, self._images = schemes, gone, Images.of(schemes.store)
        self._engine, self._comparer = Engine(schemes), Comparer(schemes.store, schemes.registry)

    def stays(self, row: int) -> bool:
        return row not in self._gone and self._images.state[row] == State.PRESENT

    def copies_of(self, row: int) -> list[int]:
        """The images that look like a copy of this one, largest first. None, unless they are copies of each other."""
        with contextlib.suppress(CbirError, OSError):  # a plugin is missing, or a file cannot be read
            found = dict(sorted(self._agreeing(row), key=lambda each: -np.prod(each[1].size)))
            files = list(found.values())
            if all(self._comparer.standing(each, files[0]) for each in files):
                return list(found)
        return []

    def _agreeing(self, row: int) -> Iterator[tuple[int, File]]:
        images, data = self._images, self._schemes.called(None)
        if images.state[row] not in (State.PRESENT, State.MISSING) or images.root[row] == NO_ROOT:
            return
        if images.state[row] == State.PRESENT and os.path.exists(images.paths(np.array([row]))[0]):
            return  # it is only being removed, and a guess is not called for
        (nearest,) = map(
            or_raise, self._engine.rank(Request(_NEAREST), [Example.stored(data, row, data.weights).vectors])
        )
        (lost,), (ours,) = File.all(images, np.array([row])), images.thumbnails(np.array([row]))
        for other, distance in zip(images.rows_with(nearest.ids).tolist(), nearest.distances, strict=True):
            if self.stays(other) and images.root[other] != NO_ROOT:
                (file,), (theirs,) = File.all(images, np.array([other])), images.thumbnails(np.array([other]))
                if not thumbnails_agree((lost.size, file.size), ours, theirs):
                    continue
                facts = file.image(self._schemes.registry).facts
                is_equal = distance < 1e-5 and np.array_equal(ours, theirs) and not facts.transparent
                if facts.frames == 1 and not facts.master and (is_equal or not _are_siblings(lost, file)):
                    yield other, file


def _are_siblings(one: File, other: File) -> bool:
    """Whether two files seem made in one way, and so may differ in what a thumbnail is too small to show."""
    smaller, larger = sorted([one.stamp[0], other.stamp[0]])
    is_alike = one.size == other.size and suffix_of(one.path) == suffix_of(other.path)
    return is_alike and larger < _SIBLING_BYTES * smaller
