"""Tells a file that has vanished from one whose drive is away."""

import functools
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.roots import Roots
from cbir_core.collection.scan import has_images
from cbir_core.paths import ancestry


class Outages:
    """A root that is absent, and a folder that is unreadable or has no images, may be an unmounted share."""

    def __init__(self, roots: Roots, unreadable: Collection[str] = ()) -> None:
        self._roots, self._unreadable = roots, unreadable
        self._tops = {root.path for root in roots.scanned()}
        self._above = functools.cache(self._offline_above)
        self._has_images = functools.cache(has_images)

    def hiding(self, path: str, root: int) -> str | None:
        """The offline folder that a file may still be in, or None if it is gone or merely excluded."""
        where = next((step for step in ancestry(path) if step in self._unreadable), None) if self._unreadable else None
        if where is None and not os.path.exists(path):
            return self._above(os.path.dirname(path), self._roots[root].path)
        return where

    def _offline_above(self, folder: str, root: str) -> str | None:
        nearest = next((s for s in ancestry(folder) if s == root or s in self._tops or os.path.lexists(s)), root)
        return None if self._has_images(nearest) else nearest


@dataclass
class Absences:
    """The images whose files a full scan did not find."""

    vanished: Array
    broken: Array
    """Files that were never images, and are gone."""
    offline: list[str]


def find_absences(images: Images, seen: Sequence[int], unreadable: Collection[str]) -> Absences:
    unseen = np.isin(images.state.whole(), (State.PRESENT, State.MISSING, State.FAILED))
    unseen[np.array(seen, int)] = False
    rows = images.books.files(np.flatnonzero(unseen & (images.root.whole() != NO_ROOT)))
    outages, gone, offline = Outages(images.roots, unreadable), [], set()
    for row, path, root in zip(rows.tolist(), images.paths(rows), images.root[rows].tolist(), strict=True):
        where = outages.hiding(path, root)
        if where is None:
            gone.append(row)
        elif images.state[row] != State.FAILED:
            offline.add(where)
    # A missing page of a book that is there has been taken out of it.
    pages = images.books.later[images.state[images.books.later] == State.MISSING]
    firsts = images.books.first_of(pages)
    lost = np.array([*gone, *pages[~unseen[firsts] & (images.state[firsts] == State.PRESENT)]], int)
    broken = (images.state[lost] == State.FAILED) & ~images.has_entries(lost)
    outermost = [path for path in offline if not any(step in offline for step in ancestry(path) if step != path)]
    return Absences(lost[~broken], lost[broken], sorted(outermost))
