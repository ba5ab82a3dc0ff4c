"""Decides which image a file with new content is, so that what people entered stays with its picture.

The picture decides, and its name only where the pictures cannot. An image without entries needs none of this care.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.changes import Changes
from cbir_core.collection.images import NEW, Images, State
from cbir_core.collection.report import Report
from cbir_core.images.copies import guess_turn
from cbir_core.images.likeness import looks_like_an_edit
from cbir_core.plugin.picture import from_jpeg
from cbir_core.store.store import Store

_BACKUP_ENDING = r"(_original|~|\.~\d+~|\.(bak|backup|orig|original|old)\d*)"
_NEAR = 4  # grey levels between the mean colours of a picture and of a copy


def is_backup_of(backup: str, path: str) -> bool:
    """By name, as editors leave them: a.jpg_original, a.jpg~, a.jpg.bak, a.bak or a~.jpg."""
    stem, suffix = map(re.escape, os.path.splitext(path))
    return bool(re.fullmatch(f"{stem}(({suffix})?{_BACKUP_ENDING}|(~|\\.bak){suffix})", backup, re.IGNORECASE))


def is_version_of(images: Images, row: int, other: int) -> bool:
    """Whether one catalogued image shows the picture of another, so that putting it in that one's place is an edit."""
    (path, name), look = images.paths(np.array([row, other])), Look.of(images, row)
    is_related = is_backup_of(path, name) or _is_named_after(path, name)
    return images.has_data(row) and (look.is_copy_of(images, other) or (is_related and look.is_edit_of(images, other)))


def _is_named_after(path: str, other: str) -> bool:
    """As a-edited.jpg, old-a.jpg and Originals/a.jpg are after a.jpg. a-2.jpg is just another file."""
    ours, theirs = (os.path.splitext(os.path.basename(each))[0] for each in (path, other))
    return bool(re.search(rf"(\A|[\W_]){re.escape(theirs)}(\Z|[\W_]+[^\W\d])", ours))


class Look(NamedTuple):
    """What a file shows now. Both are empty if it cannot be read."""

    size: tuple[int, int]
    thumbnail: bytes

    @staticmethod
    def of(images: Images, row: int) -> "Look":
        """Return what a catalogued image showed."""
        rows = np.array([row])
        return Look(tuple(images.get("size", rows)[0].tolist()), images.blobs("thumbnail").get(rows)[0])

    def is_copy_of(self, images: Images, row: int) -> bool:
        rows = np.array([row])
        sizes = images.get("size", rows)[0].tolist(), self.size
        return (
            bool(self.thumbnail)
            and images.has_data(row)
            and guess_turn(sizes, (images.thumbnails(rows)[0], from_jpeg(self.thumbnail))) is not None
        )

    def is_edit_of(self, images: Images, row: int) -> bool:
        return bool(self.thumbnail) and looks_like_an_edit(
            images.thumbnails(np.array([row]))[0], from_jpeg(self.thumbnail)
        )


class Doubts:
    """Holds back the files that may be another image than their path says, until all have been seen.

    Names may have been shifted and every file saved again, so no one of them can be decided alone.
    """

    def __init__(self, images: Images, changes: Changes, vanished: Array, revive: bool) -> None:
        """With `revive`, as in an `add`, a file may also be a forgotten image under a new name."""
        self._changes, self.looks = changes, dict[str, Look]()
        self.found: set[int] = set()
        """The rows that had no file, and have one again."""
        self.set_aside: list[int] = []
        forgotten = images.books.files(images.having(State.FORGOTTEN))
        forgotten = forgotten[images.has_entries(forgotten)]
        self._forgotten = dict(zip(images.last_paths(forgotten), forgotten.tolist(), strict=True))
        overwritten = np.array(
            [row for path, row in changes.unknown.items() if row != NEW and path not in changes.reread], int
        )
        self._rows = np.unique(
            np.concatenate([images.having(State.MISSING), vanished, overwritten, forgotten[: len(forgotten) * revive]])
        )
        self._rows = images.books.files(self._rows[images.has_entries(self._rows)])
        """The images with entries that any file may turn out to be."""
        means = [
            cv2.mean(each)[:3]
            for block in blocks(len(self._rows), 1024)
            for each in images.thumbnails(self._rows[block])
        ]
        self._colors = np.array(means).reshape(-1, 3)

    def holds_back(self, images: Images, path: str, look: Look) -> bool:
        if path in self._changes.rewritten or path in self._changes.reread:
            return False
        row = self._changes.unknown[path]
        if path in self._changes.disputed or (row == NEW and path in self._forgotten):
            in_doubt = True
        elif not len(self._rows) or (row != NEW and look.is_copy_of(images, row)):
            in_doubt = False
        else:
            in_doubt = images.is_entered(row) or bool(self._copied_by(images, look))
        if in_doubt:
            self.looks[path] = look
        return in_doubt

    def settle(self, store: Store, report: Report) -> dict[str, int]:
        """Inside a transaction, put each image at its file's path. Returns the row, or NEW, for each file held back."""
        images = Images.of(store)
        rows = {path: self._changes.unknown[path] for path in self.looks}
        for path in rows.keys() & self._changes.disputed.keys():
            rows[path] = self._settle_dispute(store, path, report)
        claims = self._claims(images, rows)
        claimed, giving_way = set(claims.values()), []
        for path, own in rows.items():
            if path in claims or own in claimed or not self._keeps(images, path, own):
                rows[path] = claims.get(path, NEW)
                giving_way += [own] if own != NEW and own not in claimed else []
        displaced = np.array(giving_way, int)
        images.displace(displaced)
        self.set_aside += giving_way
        self.found |= claimed
        images.place(np.array([*claims.values()], int), list(claims))
        return rows

    def _settle_dispute(self, store: Store, path: str, report: Report) -> int:
        """The file's old bytes are elsewhere. They are the image, unless this is an edit and they are its backup."""
        images, row, look = Images.of(store), self._changes.unknown[path], self.looks[path]
        elsewhere, own = self._changes.disputed[path]
        if look.is_copy_of(images, row) or (_is_named_after(elsewhere, path) and look.is_edit_of(images, row)):
            self._changes.copy(store, {elsewhere: (row, own)})
            report.added += own == NEW
            report.updated += own != NEW
            return row
        images.displace(np.array([own] * (own != NEW), int))
        images.place(np.array([row]), [elsewhere])
        images.set(np.array([row]), state=State.PRESENT, stamp=self._changes.found[elsewhere])
        report.moved += 1
        return NEW

    def _claims(self, images: Images, rows: Mapping[str, int]) -> dict[str, int]:
        """By path, the image from elsewhere that each file is, where one file and one image fit each other."""
        paths = {row: path for path, row in rows.items()}
        busy = set(self._changes.unknown.values()) - paths.keys()
        claimants: dict[int, list[str]] = defaultdict(list)
        for path, look in self.looks.items():
            if rows[path] != NEW and look.is_copy_of(images, rows[path]):
                busy.add(rows[path])
                continue
            fitting = [row for row in self._copied_by(images, look) if row not in busy]
            fitting = [row for row in fitting if images.state[row] != State.FORGOTTEN] or fitting
            if (
                rows[path] == NEW
                and (row := self._forgotten.get(path)) is not None
                and (row in fitting or (not fitting and look.is_edit_of(images, row)))
            ):
                fitting = [row] if images.state[row] == State.FORGOTTEN else []
            if len(fitting) == 1:
                claimants[fitting[0]].append(path)
        claims = {}
        for row in claimants.keys() - busy:
            # Of a re-saved file and its smaller export, the larger. Of two that are alike in that too, neither.
            largest = max(self.looks[path].size for path in claimants[row])
            best, *others = (path for path in claimants[row] if self.looks[path].size == largest)
            is_export = (
                row in paths and _is_named_after(best, paths[row]) and self.looks[paths[row]].is_edit_of(images, row)
            )
            if not (others or is_export):
                claims[best] = row
        return claims

    def _keeps(self, images: Images, path: str, row: int) -> bool:
        """Whether an image stays at its path. One that was away must look like what has come under its name."""
        was_away = images.is_entered(row) and images.state[row] in (State.MISSING, State.REMOVED)
        return not was_away or self.looks[path].is_edit_of(images, row)

    def _copied_by(self, images: Images, look: Look) -> list[int]:
        if not look.thumbnail:
            return []
        near = np.abs(self._colors - cv2.mean(from_jpeg(look.thumbnail))[:3]).max(axis=1) < _NEAR
        return [row for row in self._rows[near].tolist() if look.is_copy_of(images, row)]
