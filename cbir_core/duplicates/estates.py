"""What becomes of the entries and marks of images that leave: a copy inherits them, or they are named."""

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.absences import Absences
from cbir_core.collection.images import Images, State
from cbir_core.collection.report import Report
from cbir_core.duplicates.heirs import find_heirs, with_estates
from cbir_core.errors import CbirError
from cbir_core.fields import entering
from cbir_core.fields.inheritance import Entered, entered_by_path, hand_down
from cbir_core.history import Recording
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.paths import StrPath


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
                raise CbirError(
                    f"{path} has the {name} {'; '.join(theirs.entered[name])} there, but another at {old}.\n"
                    "Nothing was changed. Make the two agree with `cbir fields set`, and relink again."
                )
        with Recording("relink").of(self._store, removals=True):
            hand_down(self._store, twins)
            images.set(rows, state=State.FORGOTTEN)
