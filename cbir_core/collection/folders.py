"""Following the folders: what `add`, `sync`, `remove` and `relink` do to roots and states."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.report import Report, Skipped
from cbir_core.collection.roots import Root, ancestry, is_within, locate, with_slash
from cbir_core.collection.scan import Scan, has_images
from cbir_core.errors import CbirError, describe
from cbir_core.extraction.task import stamp_of
from cbir_core.images.decode import RAW_REASON
from cbir_core.images.formats import RAW_SUFFIXES, suffix_of
from cbir_core.store.store import Store


def scan_paths(store: Store, paths: Sequence[str], exclude: Sequence[str]) -> Scan:
    """Make roots of the folders that need one, and find the files at these paths."""
    folders = {path for path in paths if os.path.isdir(path)}

    def is_given(path: str) -> bool:
        return not folders.isdisjoint(ancestry(path))

    with store.transaction():
        images = Images.of(store)
        roots, starts = images.roots, []
        for root in roots.values():
            root.removed = [each for each in root.removed if not is_given(with_slash(root.path) + each)]
        for folder in sorted(folders):
            number = roots.covering(folder)
            if number is None or exclude:
                inherited = [] if number is None else roots[number].exclude
                number = roots.at(folder)
                roots[number].scanned = True
                roots[number].exclude = list(dict.fromkeys([*inherited, *exclude]))
            starts.append((folder, roots[number]))
        images.save_roots()
        scan = Scan(roots.scanned())
    scan.run([*starts, *((root.path, root) for root in scan.roots if is_given(root.path))])
    _look_at(scan, [path for path in paths if path not in folders], missing_is_trouble=True)
    return scan


def scan_everything(store: Store) -> Scan:
    with store:
        images = Images.of(store)
        scan = Scan(images.roots.scanned())
        ids = images.listed()
        loose = [number for number, root in images.roots.items() if not root.scanned]
        single_files = images.paths(ids[np.isin(images.root[ids], loose)])
    scan.run([(root.path, root) for root in scan.roots if os.path.isdir(root.path)])
    _look_at(scan, single_files, missing_is_trouble=False)
    return scan


def report_scan(scan: Scan, report: Report) -> None:
    report.skipped += [Skipped(*trouble) for trouble in scan.unreadable.items()]
    unsupported = [Skipped(path, RAW_REASON) for path in dict.fromkeys(scan.unsupported)]
    report.skipped += unsupported
    report.unsupported, report.ignored = len(unsupported), scan.ignored


def _look_at(scan: Scan, files: Sequence[str], missing_is_trouble: bool) -> None:
    for path in files:
        try:
            stamp = stamp_of(os.stat(path))
        except OSError as error:
            if missing_is_trouble or not isinstance(error, FileNotFoundError | NotADirectoryError):
                scan.unreadable[path] = f"cannot be read: {describe(error)}"
            continue
        if suffix_of(path) not in RAW_SUFFIXES:
            scan.files[path] = stamp
        else:
            scan.unsupported.append(path)


@dataclass
class Absences:
    """The images whose files a full scan did not find."""

    vanished: Array
    broken: Array
    """Files that were never images, and are gone."""
    offline: list[str]


def find_absences(images: Images, seen: Sequence[int], scan: Scan) -> Absences:
    unseen = np.isin(images.state.whole(), (State.PRESENT, State.MISSING, State.FAILED))
    unseen[np.array(seen, int)] = False
    ids = np.flatnonzero(unseen & (images.root.whole() != NO_ROOT))
    has_any = functools.cache(has_images)
    tops = {root.path for root in images.roots.values() if root.scanned}

    @functools.cache
    def offline_above(folder: str, root: str) -> str | None:
        if not os.path.lexists(folder) and folder != root and folder not in tops:
            return offline_above(os.path.dirname(folder), root)
        return None if has_any(folder) else folder

    gone, offline = [], set()
    for id, path, root in zip(ids.tolist(), images.paths(ids), images.root[ids].tolist(), strict=True):
        where = next((step for step in ancestry(path) if step in scan.unreadable), None)
        if where is None and not os.path.exists(path):  # one that exists has been excluded
            where = offline_above(os.path.dirname(path), images.roots[root].path)
        if where is None:
            gone.append(id)
        elif images.state[id] != State.FAILED:
            offline.add(where)
    lost = np.array(gone, int)
    broken = images.state[lost] == State.FAILED
    outermost = [path for path in offline if not any(step in offline for step in ancestry(path) if step != path)]
    return Absences(lost[~broken], lost[broken], sorted(outermost))


def remove(images: Images, targets: Sequence[str], report: Report, dry_run: bool) -> None:
    """Forget files, folders and named vectors. What a scan would find again is remembered as removed."""
    roots = images.roots
    places = {target: locate(target) for target in targets}
    known = images.find({*targets, *places.values()})
    files = {target: known.get(target, known.get(place)) for target, place in places.items()}
    others = {places[target] for target, id in files.items() if id is None}
    below, folders = _below(images, others)
    report.skipped += [
        Skipped(target, "not in the catalog")
        for target, id in files.items()
        if id is None and places[target] not in folders
    ]
    ids = np.unique(np.array([id for id in files.values() if id is not None] + below, int))
    report.forgotten = images.paths(ids[np.isin(images.state[ids], (State.PRESENT, State.MISSING))])
    report.removed = len(report.forgotten)
    if dry_run:
        return
    for number in [number for number, root in roots.items() if not folders.isdisjoint(ancestry(root.path))]:
        roots.forget(number)
    for folder in sorted(folders):
        if (above := roots.covering(folder)) is not None:
            roots[above].removed.append(folder[len(with_slash(roots[above].path)) :])
    covered = np.array([roots.covering(path) is not None for path in images.paths(ids)], bool)
    returning = covered & (images.root[ids] != NO_ROOT)
    images.set(ids, state=np.where(returning, State.REMOVED, State.FORGOTTEN))
    images.save_roots()


def _below(images: Images, places: set[str]) -> tuple[list[int], set[str]]:
    """The images under any of these places, and the places that hold an image or a root."""
    holding = functools.cache(lambda folder: places.intersection(ancestry(folder)))
    ids = images.listed() if places else NO_ROWS
    ids = ids[images.root[ids] != NO_ROOT]
    parents = [os.path.dirname(path) for path in images.paths(ids)]
    inside = [id for id, parent in zip(ids.tolist(), parents, strict=True) if holding(parent)]
    return inside, set().union(*map(holding, {*parents, *(root.path for root in images.roots.values())}))


def relink(images: Images, old: str, new: str) -> int:
    """Point what lay under one folder at another. Returns how many images that concerns."""
    ids = images.under(old)
    moving = [root for root in images.roots.values() if is_within(root.path, old)]
    if not len(ids) and not moving:
        raise CbirError(f"The catalog has nothing under {old}.\n`cbir info` lists its roots.")
    paths = [new + path[len(old) :] for path in images.paths(ids)]
    present = images.state[ids] == State.PRESENT
    if not os.path.isdir(new) or (present.any() and not any(map(os.path.exists, paths))):
        raise CbirError(f"None of the images of {old} is in {new}.\nNothing was changed.")
    # Files that were added again at their new place would be listed twice.
    twins = np.setdiff1d([*images.find(set(paths)).values()], ids).astype(int)
    images.set(twins, state=State.FORGOTTEN)
    above = images.roots.covering(old)
    strays = ~np.isin(images.root[ids], [n for n, root in images.roots.items() if is_within(root.path, old)])
    for root in moving:
        root.path = new + root.path[len(old) :]
    images.save_roots()
    if strays.any() and images.roots.covering(new) is None and above is not None:
        images.roots[images.roots.at(new)] = Root(new, True, list(images.roots[above].exclude))
    images.place(ids[strays], [path for path, stray in zip(paths, strays, strict=True) if stray])
    return int(present.sum())
