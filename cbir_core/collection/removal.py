"""Forgetting images, and recognising them afterwards so that no sync brings them back."""

import functools
import os
from collections.abc import Sequence

import cv2
import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.paths import ancestry
from cbir_core.collection.places import Places
from cbir_core.collection.report import Report, Skipped

KEPT_OUT = "it looks like a picture that was removed; `cbir add` brings it in"
_BLUR_SIDE = 6
_SAME_LEVELS = 4
_SAME_CORRELATION = 0.9


def remove(images: Images, targets: Sequence[str], report: Report, dry_run: bool) -> None:
    """Forget files, folders and named vectors. What a scan would find again is remembered as removed."""
    roots, places = images.roots, Places(images.roots)
    names = {target: places.names(target) for target in targets}
    known = images.find({*targets, *(name for each in names.values() for name in each)})
    files = {target: [known[name] for name in (target, *each) if name in known] for target, each in names.items()}
    inside, folders = _below(images, {name for target, rows in files.items() if not rows for name in names[target]})
    report.skipped += [
        Skipped(target, "not in the catalog")
        for target, rows in files.items()
        if not rows and folders.isdisjoint(names[target])
    ]
    rows = np.unique(np.array([row for each in files.values() for row in each] + inside, int))
    report.forgotten = images.paths(rows[np.isin(images.state[rows], (State.PRESENT, State.MISSING))])
    report.removed = len(report.forgotten)
    if dry_run:
        return
    paths, owners = images.paths(rows), images.root[rows]
    for number in [number for number, root in roots.items() if not folders.isdisjoint(ancestry(root.path))]:
        roots.forget(number)
    in_root = functools.cache(lambda folder: roots.above(folder) is not None)
    returning = np.array([in_root(os.path.dirname(path)) for path in paths], bool) & (owners != NO_ROOT)
    orphans = returning & ~np.isin(owners, list(roots))
    images.place(rows[orphans], [path for path, orphan in zip(paths, orphans, strict=True) if orphan])
    images.set(rows, state=np.where(returning, State.REMOVED, State.FORGOTTEN))
    for folder in sorted(folders):
        roots.keep_out(folder)
    images.save_roots()


def _below(images: Images, places: set[str]) -> tuple[list[int], set[str]]:
    """The images under any of these places, and the places that hold an image or a root."""
    holding = functools.cache(lambda folder: places.intersection(ancestry(folder)))
    rows = images.listed() if places else NO_ROWS
    rows = rows[images.root[rows] != NO_ROOT]
    parents = [os.path.dirname(path) for path in images.paths(rows)]
    inside = [row for row, parent in zip(rows.tolist(), parents, strict=True) if holding(parent)]
    return inside, set().union(*map(holding, {*parents, *(root.path for root in images.roots.values())}))


def blur(thumbnail: bytes) -> bytes:
    """All that is kept of a removed picture: 6 × 6 pixels, as a PNG."""
    return cv2.imencode(".png", _cells(thumbnail))[1].tobytes() if thumbnail else b""


def looks_the_same(thumbnail: bytes, other: bytes) -> bool:
    """Whether one may be the other tagged, saved again, brightened or turned. Either may be a `blur`."""
    one, turns = _cells(thumbnail).astype(float), [np.rot90(_cells(other), turn).astype(float) for turn in range(4)]
    return any(np.abs(one - two).mean() < _SAME_LEVELS or _correlation(one, two) > _SAME_CORRELATION for two in turns)


def _cells(thumbnail: bytes) -> Array:
    pixels = np.asarray(cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_COLOR))
    return cv2.resize(pixels, (_BLUR_SIDE, _BLUR_SIDE), interpolation=cv2.INTER_AREA)


def _correlation(one: Array, other: Array) -> float:
    one, other = ((each - each.mean(axis=(0, 1))).ravel() for each in (one, other))
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + one.size))
