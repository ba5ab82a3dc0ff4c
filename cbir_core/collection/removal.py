"""Forgetting images, and recognising them afterwards so that no sync brings them back."""

import copy
import functools
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.images import LIVING, NO_ROOT, Images, State
from cbir_core.collection.report import Report, Skipped
from cbir_core.collection.roots import Places, Root
from cbir_core.images.likeness import looks_like_an_edit
from cbir_core.paths import ancestry, below, is_within
from cbir_core.plugin.picture import from_jpeg

KEPT_OUT = "it looks like a picture that was removed; `cbir add` brings it in"
_CHECKSUM_BYTES = 8


def targeted(images: Images, targets: Sequence[str], report: Report) -> tuple[Array, set[str]]:
    """The rows of the files and named vectors at or under these paths, and those of the paths that are folders."""
    places = Places(images.roots)
    names = {target: places.names(target) for target in targets}
    known = images.find({*targets, *(name for each in names.values() for name in each)})
    files = {target: [known[name] for name in (target, *each) if name in known] for target, each in names.items()}
    inside, folders = _below(images, {name for target, rows in files.items() if not rows for name in names[target]})
    report.skipped += [
        Skipped(target, "a page is removed only with its file" if "#page=" in target else "not in the catalog")
        for target, rows in files.items()
        if not rows and folders.isdisjoint(names[target])
    ]
    rows = np.unique(np.array([row for each in files.values() for row in each] + inside, int))
    report.forgotten = images.paths(rows[np.isin(images.state[rows], LIVING)])
    report.removed = len(report.forgotten)
    return rows, folders


def remove(images: Images, rows: Array, folders: set[str]) -> None:
    """Forget these images and folders. What a scan would find again is remembered as removed."""
    roots, paths, owners = images.roots, images.paths(rows), images.root[rows].copy()
    for number in [number for number, root in roots.items() if not folders.isdisjoint(ancestry(root.path))]:
        images.forget_root(number)
    in_root = functools.cache(lambda folder: roots.above(folder) is not None)
    returning = np.array([in_root(os.path.dirname(path)) for path in paths], bool) & (owners != NO_ROOT)
    orphans = returning & ~np.isin(owners, list(roots))
    images.place(rows[orphans], [path for path, orphan in zip(paths, orphans, strict=True) if orphan])
    images.set(rows, state=np.where(returning, State.REMOVED, State.FORGOTTEN))
    for folder in sorted(folders):
        roots.keep_out(folder)
    images.save_roots()


class Membership(NamedTuple):
    """Which images and roots a catalog has, from which a removal can be worked out and later restored."""

    states: Array
    owners: Array
    roots: dict[int, Root]

    @staticmethod
    def of(images: Images) -> "Membership":
        return Membership(images.state.whole().copy(), images.root.whole().copy(), copy.deepcopy(dict(images.roots)))

    def changes(self, images: Images) -> dict[str, Any]:
        """The images' ids, states then and now, and roots then; and by path, each scanned root then and now."""
        rows = np.flatnonzero(self.states != images.state.whole())
        folders = [self.roots[each].path if each in self.roots else "" for each in self.owners[rows].tolist()]
        columns = [each.tolist() for each in (images.id[rows], self.states[rows], images.state[rows])]
        then, now = (
            {root.path: vars(root) for root in each.values() if root.scanned} for each in (self.roots, images.roots)
        )
        return {
            "images": [*columns, folders] if len(rows) else [],
            "roots": {path: [then.get(path), now.get(path)] for path in then | now if then.get(path) != now.get(path)},
        }


def restore(images: Images, rows: Array, changes: Sequence[Sequence[Any]], roots: Mapping[str, Any]) -> None:
    """Reverse what `Membership.changes` found, for the images that have not come or gone by other means since."""
    for path, (then, since) in roots.items():
        if then:
            root = images.roots[images.roots.at(path)]
            if not since and not root.scanned:
                root.scanned, root.exclude, root.links = True, then["exclude"], then["links"]
            added = set(since["removed"] if since else ()) - set(then["removed"])
            root.removed = [each for each in dict.fromkeys([*then["removed"], *root.removed]) if each not in added]
    before, after, now = np.array(changes[0], np.uint8), np.array(changes[1], np.uint8), images.state[rows]
    due = (now == after) | (np.isin(now, LIVING) & np.isin(after, LIVING))
    _put_back(images, rows[due], before[due], list(itertools.compress(changes[2], due)))
    for path in (path for path, (then, _) in roots.items() if not then and path in images.roots.numbers):
        number = images.roots.numbers[path]
        if (images.root[images.listed()] == number).any():  # files have been found there since
            images.roots[number].scanned = False
        else:
            images.forget_root(number)
    images.save_roots()


def _put_back(images: Images, rows: Array, states: Array, folders: list[str]) -> None:
    paths = images.last_paths(rows)
    holders = images.find(set(paths))
    taken = np.array([holders.get(path, row) != row for path, row in zip(paths, rows, strict=True)], bool)
    # After a compact, only reading its file again brings an image back. The next sync does that.
    erased = np.isin(states, LIVING) & (images.get("version", rows) == 0)
    images.set(rows, state=np.where(erased, State.FORGOTTEN, states))
    at = [
        at
        for at, folder in enumerate(folders)
        if folder and is_within(paths[at], folder) and states[at] != State.FORGOTTEN
    ]
    images.name(
        rows[at], [below(paths[each], folders[each]) for each in at], [images.roots.at(folders[each]) for each in at]
    )
    images.save_roots()
    is_file = images.root[rows] != NO_ROOT
    images.set(rows[taken & ~is_file], state=State.FORGOTTEN)
    images.displace(rows[taken & is_file & (states != State.FORGOTTEN)])


def _below(images: Images, places: set[str]) -> tuple[list[int], set[str]]:
    """The images under any of these places, and the places that hold an image or a root."""
    holding = functools.cache(lambda folder: places.intersection(ancestry(folder)))
    rows = images.listed() if places else NO_ROWS
    rows = rows[images.root[rows] != NO_ROOT]
    parents = [os.path.dirname(path) for path in images.paths(rows)]
    inside = [row for row, parent in zip(rows.tolist(), parents, strict=True) if holding(parent)]
    return inside, set().union(*map(holding, {*parents, *(root.path for root in images.roots.values())}))


def erased(thumbnail: bytes) -> bytes:
    """Return what `compact` leaves of a removed image's thumbnail: a checksum, which tagging the file leaves true."""
    return xxhash.xxh3_64_digest(thumbnail) if len(thumbnail) > _CHECKSUM_BYTES else thumbnail


def is_removed_picture(stored: bytes, thumbnail: bytes) -> bool:
    """Say whether a new JPEG thumbnail shows the removed picture whose thumbnail, or its checksum, is `stored`."""
    if len(stored) <= _CHECKSUM_BYTES:
        return stored == erased(thumbnail)
    return looks_like_an_edit(from_jpeg(stored), from_jpeg(thumbnail))
