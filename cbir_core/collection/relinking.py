"""Follows a folder that has moved."""

import os

import numpy as np

from cbir_core.collection.images import LIVING, Images, State
from cbir_core.collection.roots import Places
from cbir_core.collection.whereabouts import testimony
from cbir_core.errors import CbirError
from cbir_core.images.likeness import looks_like_an_edit
from cbir_core.paths import StrPath, below, is_within, rebased


def relink(images: Images, old: StrPath, new: StrPath) -> tuple[int, dict[int, int]]:
    """Point what lay under one folder at another, if its content is there.

    Returns:
        How many images that concerns, and what `move_folder` returns.

    Raises:
        CbirError: The catalog has nothing under `old`, or `new` does not hold those images.
    """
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
    return len(present), move_folder(images, source, target)


def move_folder(images: Images, old: str, new: str) -> dict[int, int]:
    """What was already listed at the new place gives way, but a removal at either place stands.

    An image with entries that gives way is set aside as missing.

    Returns:
        For each image that was set aside, the row that took its place.
    """
    roots, rows = images.roots, images.under(old)
    paths = [rebased(path, old, new) for path in images.paths(rows)]
    moving = set(rows.tolist())
    twins = {path: row for path, row in images.find(set(paths)).items() if row not in moving}
    removed = [row for row, path in zip(rows, paths, strict=True) if path in twins and images.is_removed(twins[path])]
    images.set(np.array(removed, int), state=State.REMOVED)
    pairs = {twins[path]: row for row, path in zip(rows.tolist(), paths, strict=True) if path in twins}
    living = {twin: row for twin, row in pairs.items() if all(images.state[each] in LIVING for each in (twin, row))}
    entered = {twin: row for twin, row in living.items() if images.has_entries(np.array([twin, row])).any()}
    # Where the new place has another picture under the name, that picture keeps it.
    strangers = {twin: row for twin, row in entered.items() if not _is_one_picture(images, twin, row)}
    giving_way = np.array([twin for twin in pairs if twin not in strangers], int)
    images.set(giving_way[~np.isin(images.state[giving_way], LIVING)], state=State.FORGOTTEN)
    images.displace(giving_way)

    strays = ~np.isin(images.root[rows], [number for number, root in roots.items() if is_within(root.path, old)])
    roots.carry(old, new)
    merge_roots(images)
    images.place(rows[strays], [path for path, stray in zip(paths, strays, strict=True) if stray])
    for folder in roots.removed_folders():
        if is_within(folder, new):
            images.set(images.under(folder), state=State.REMOVED)
    images.displace(np.array([*strangers.values()], int))
    return {twin: row for twin, row in living.items() if twin not in strangers and images.state[twin] == State.MISSING}


def _is_one_picture(images: Images, row: int, other: int) -> bool:
    rows = np.array([row, other])
    return np.array_equal(*images.get("sha256", rows)) or looks_like_an_edit(*images.thumbnails(rows))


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
