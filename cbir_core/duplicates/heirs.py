"""What becomes of the entries and marks of images that leave: a copy that remains inherits them, or they are named.

A deleted file cannot be read any more, so its copy is found by what the catalog has of it. In doubt, there is none.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection import marks
from cbir_core.collection.absences import Absences
from cbir_core.collection.images import LIVING, NO_ROOT, Images, State
from cbir_core.collection.report import Report
from cbir_core.duplicates.files import Comparer, File
from cbir_core.errors import CbirError
from cbir_core.fields import entering
from cbir_core.fields.inheritance import Entered, entered_by_path, hand_down
from cbir_core.history import Recording
from cbir_core.images.copies import guess_turn
from cbir_core.images.formats import suffix_of
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.paths import StrPath
from cbir_core.search.engine import Engine
from cbir_core.search.examples import Example
from cbir_core.search.request import Request, or_raise
from cbir_core.store.store import Store

_NEAREST = 8
_SIBLING_BYTES = 1.2  # frames of a burst and pages of a scan come out about as large as each other


class Estates:
    """For the sole writer. Only `settle` takes a transaction of its own."""

    def __init__(self, schemes: Schemes, observer: Observer) -> None:
        self._schemes, self._store, self._observer = schemes, schemes.store, observer

    def let_go(self, absences: Absences, prune: bool) -> Array:
        """Returns the vanished images with entries or marks, which wait until the files that may inherit are in."""
        images = Images.of(self._store)
        vanished = absences.vanished if prune else absences.vanished[images.state[absences.vanished] != State.MISSING]
        estates = with_estates(self._store, vanished)
        images.state.update(np.setdiff1d(vanished, estates), State.MISSING)
        images.set(absences.broken, state=State.FORGOTTEN)
        return estates

    def settle(self, vanished: Array, displaced: list[int], report: Report, pruned: Array | None = None) -> None:
        """Pass on the entries of the images whose files have gone or been replaced, and then prune."""
        with self._store.transaction():
            images, aside = Images.of(self._store), np.array(displaced, int)
            aside = aside[images.state[aside] == State.MISSING]
            images.state.update(vanished, State.MISSING)
            with Recording("inherit" if pruned is None else "prune").of(self._store, removals=pruned is not None):
                unprovided = self.pass_on(np.union1d(vanished, aside), report)
                report.replaced = entered_by_path(self._store, np.intersect1d(unprovided, aside))
                if pruned is not None:
                    self.name_losses(np.intersect1d(unprovided, pruned), report)
                    images.set(pruned, state=State.FORGOTTEN)

    def pass_on(self, leaving: Array, report: Report) -> Array:
        """Returns the rows that have no heir."""
        heirs, images = find_heirs(self._schemes, leaving), Images.of(self._store)
        rows, targets = np.fromiter(heirs, int), np.fromiter(heirs.values(), int)
        report.inherited = dict(zip(images.paths(rows), images.paths(targets), strict=True))
        hand_down(self._store, heirs)
        return np.setdiff1d(leaving, rows)

    def name_losses(self, rows: Array, report: Report) -> None:
        """Before the commit."""
        report.entered = entered_by_path(self._store, rows)
        for path, entries in report.entered.items():
            self._observer.notice(f"{path} goes with {entering.entries_in_words(entries)}")

    def merge(self, twins: dict[int, int], old: StrPath) -> None:
        """After a relink from `old`, give the entries of each row to the one that took its place, or refuse."""
        images = Images.of(self._store)
        rows, heirs = np.fromiter(twins, int), np.fromiter(twins.values(), int)
        entries = Entered.all(self._store, heirs), Entered.all(self._store, rows)
        for path, ours, theirs in zip(images.paths(heirs), *entries, strict=True):
            for name in ours.conflicts(theirs):
                value = "; ".join(theirs.entered.get(name, ["of a page"]))
                raise CbirError(
                    f"{path} has the {name} {value} there, but another at {old}.\n"
                    "Nothing was changed. Make the two agree with `cbir fields set`, and relink again."
                )
        with Recording("relink").of(self._store, removals=True):
            hand_down(self._store, twins)
            images.set(rows, state=State.FORGOTTEN)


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
        if images.state[row] not in LIVING or images.root[row] == NO_ROOT or images.books.numbers(np.array([row]))[0]:
            return
        if images.state[row] == State.PRESENT and os.path.exists(images.paths(np.array([row]))[0]):
            return  # it is only being removed, and a guess is not called for
        (nearest,) = map(
            or_raise, self._engine.rank(Request(_NEAREST), [Example.stored(data, row, data.weights).vectors])
        )
        (lost,), (ours,) = File.all(images, np.array([row])), images.thumbnails(np.array([row]))
        for other, distance in zip(images.rows_with(nearest.ids).tolist(), nearest.distances, strict=True):
            if self.stays(other) and images.root[other] != NO_ROOT and not images.books.numbers(np.array([other]))[0]:
                (file,), (theirs,) = File.all(images, np.array([other])), images.thumbnails(np.array([other]))
                if guess_turn((lost.size, file.size), (ours, theirs)) is None:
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
