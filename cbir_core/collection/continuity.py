"""Decides which image a file with new content is, so that what people entered stays with its picture.

The picture decides, and its name only where the pictures cannot. An image without entries needs none of this care.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.extraction.task import Outcome
from cbir_core.images.copies import thumbnails_agree
from cbir_core.images.likeness import looks_like_an_edit
from cbir_core.plugin.picture import from_jpeg

_BACKUP_ENDING = r"(_original|~|\.~\d+~|\.(bak|backup|orig|original|old)\d*)"
_NEAR = 4  # grey levels between the mean colours of a picture and of a copy


def is_backup_of(backup: str, path: str) -> bool:
    """By name, as editors leave them: a.jpg_original, a.jpg~, a.jpg.bak, a.bak or a~.jpg."""
    stem, suffix = map(re.escape, os.path.splitext(path))
    return bool(re.fullmatch(f"{stem}(({suffix})?{_BACKUP_ENDING}|(~|\\.bak){suffix})", backup, re.IGNORECASE))


def is_version_of(images: Images, row: int, other: int) -> bool:
    """Whether one catalogued image shows the picture of another, so that putting it in that one's place is an edit."""
    rows = np.array([row, other])
    paths, (new, old) = images.paths(rows), images.thumbnails(rows)
    new_size, old_size = images.get("size", rows).tolist()
    if is_backup_of(*paths):
        return True
    if not (images.has_data(row) and images.has_data(other)):
        return False
    ours, theirs = (os.path.splitext(os.path.basename(path))[0] for path in paths)
    is_named_after = re.match(rf"{re.escape(theirs)}(\Z|[\W_]+[^\W\d])", ours)  # a-edited, but not a-2
    return thumbnails_agree((new_size, old_size), new, old) or (bool(is_named_after) and looks_like_an_edit(old, new))


def still_shows(images: Images, row: int, outcome: Outcome) -> bool:
    """Whether a file that has just been read looks like the image in this row, or like an edit of it."""
    return not outcome.error and looks_like_an_edit(images.thumbnails(np.array([row]))[0], from_jpeg(outcome.thumbnail))


class Orphans:
    """The images with entries that have no file. A new file may be one of them, renamed and saved again."""

    def __init__(self, images: Images, vanished: Array) -> None:
        lost = np.union1d(images.having(State.MISSING), vanished)
        self._lost = lost[images.has_entries(lost)]
        self._colors = np.array([cv2.mean(each)[:3] for each in images.thumbnails(self._lost)]).reshape(-1, 3)
        forgotten = images.having(State.FORGOTTEN)
        forgotten = forgotten[images.has_entries(forgotten)]
        forgotten = forgotten[np.isin(images.root[forgotten], [NO_ROOT, *images.roots])]
        self._forgotten = dict(zip(images.paths(forgotten), forgotten.tolist(), strict=True))
        self.found: set[int] = set()

    def claim(self, images: Images, arrivals: Sequence[Outcome], busy: set[int]) -> Mapping[str, int]:
        """The row for each of these new files that is an orphan. `busy` rows have a file of their own after all."""
        claims: dict[int, list[Outcome]] = defaultdict(list)
        for outcome in (each for each in arrivals if not each.error):
            row = self._forgotten.get(outcome.path)
            if row is not None and images.state[row] == State.FORGOTTEN and still_shows(images, row, outcome):
                claims[row].append(outcome)
            elif len(rows := [row for row in self._copied_by(images, outcome) if row not in busy]) == 1:
                claims[rows[0]].append(outcome)
        rows_by_path = {}
        for row in claims.keys() - self.found:
            # Of a re-saved file and its smaller export, the larger. Of two that are alike in that too, neither.
            largest = max(each.size for each in claims[row])
            if len(paths := [each.path for each in claims[row] if each.size == largest]) == 1:
                rows_by_path[paths[0]] = row
        self.found.update(rows_by_path.values())
        return rows_by_path

    def _copied_by(self, images: Images, outcome: Outcome) -> list[int]:
        if not len(self._lost):
            return []
        theirs = from_jpeg(outcome.thumbnail)
        near = self._lost[np.abs(self._colors - cv2.mean(theirs)[:3]).max(axis=1) < _NEAR]
        pictures = zip(near.tolist(), images.get("size", near).tolist(), images.thumbnails(near), strict=True)
        return [row for row, size, ours in pictures if thumbnails_agree((size, outcome.size), ours, theirs)]
