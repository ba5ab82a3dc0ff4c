"""Follows a folder that has moved."""

import os

import numpy as np

from cbir_core.collection.images import Images, State
from cbir_core.collection.paths import StrPath, below, is_within, rebased
from cbir_core.collection.places import Places
from cbir_core.collection.whereabouts import testimony
from cbir_core.errors import CbirError


def relink(images: Images, old: StrPath, new: StrPath) -> int:
    """Point what lay under one folder at another, if its content is there. Returns how many images that concerns."""
    places = Places(images.roots)
    target, names = places.locate(new), places.names(old)
    # A root from another system is named as it was there, and the old place may by now be a link to the new one.
    names = [os.fspath(old), os.path.abspath(old), *names]
    source = next((name for name in names if _holds(images, name)), None)
    if source is None:
        raise CbirError(f"The catalog has nothing under {names[2]}.\n`cbir info` lists its roots.")
    rows = images.under(source)
    present = rows[images.state[rows] == State.PRESENT]
    paths = dict(zip(present.tolist(), images.paths(present), strict=True))
    there = np.array([row for row, path in paths.items() if os.path.exists(rebased(path, source, target))], int)
    witnesses = images.witnesses(there, lambda row: below(paths[row], source))
    if not os.path.isdir(target) or (paths and not testimony(target, witnesses).convincing):
        raise CbirError(f"{target} does not hold the images of {source}.\nNothing was changed.")
    move_folder(images, source, target)
    return len(present)


def move_folder(images: Images, old: str, new: str) -> None:
    """What was already listed at the new place gives way, but a removal at either place stands."""
    roots, rows = images.roots, images.under(old)
    paths = [rebased(path, old, new) for path in images.paths(rows)]
    moving = set(rows.tolist())
    twins = {path: row for path, row in images.find(set(paths)).items() if row not in moving}
    removed = [row for row, path in zip(rows, paths, strict=True) if path in twins and images.is_removed(twins[path])]
    images.set(np.array(removed, int), state=State.REMOVED)
    images.set(np.array([*twins.values()], int), state=State.FORGOTTEN)

    strays = ~np.isin(images.root[rows], [number for number, root in roots.items() if is_within(root.path, old)])
    roots.carry(old, new)
    merge_roots(images)
    images.place(rows[strays], [path for path, stray in zip(paths, strays, strict=True) if stray])
    for folder in roots.removed_folders():
        if is_within(folder, new):
            images.set(images.under(folder), state=State.REMOVED)


def _holds(images: Images, folder: str) -> bool:
    return any(is_within(root.path, folder) for root in images.roots.values()) or len(images.under(folder)) > 0


def merge_roots(images: Images) -> None:
    """Where two have come to one folder, whatever either left out stays out."""
    roots = images.roots
    for number, root in list(roots.items()):
        if (kept := roots.numbers[root.path]) != number:
            for rule in ("exclude", "removed", "links"):
                setattr(roots[kept], rule, list(dict.fromkeys(getattr(roots[kept], rule) + getattr(root, rule))))
            images.set(np.flatnonzero(images.root.whole() == number), root=kept)
            roots.forget(number)
    images.save_roots()
