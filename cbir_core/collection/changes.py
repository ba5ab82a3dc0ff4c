"""Compares the files that a scan found with the catalog, without decoding any of them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cbir_core.arrays import blocks
from cbir_core.collection.features import stored_features
from cbir_core.collection.fill import NEW
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.report import Report, Skipped
from cbir_core.errors import ImageError
from cbir_core.extraction.task import Stamp, digest_of
from cbir_core.images.decode import open_file
from cbir_core.observer import Observer
from cbir_core.store.store import Store

_COPIES_PER_COMMIT = 10_000


@dataclass
class Changes:
    found: Mapping[str, Stamp]
    seen: list[int] = field(default_factory=list)
    """The ids of all the images whose files were found, wherever."""
    confirmed: dict[str, int] = field(default_factory=dict)
    """Touched, or back after being missing."""
    moved: dict[str, int] = field(default_factory=dict)
    moved_aside: dict[str, int] = field(default_factory=dict)
    """Removed by the user, and since moved."""
    copied: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Source and target. The target is NEW, or the image whose file now has the source's content."""
    unknown: dict[str, int] = field(default_factory=dict)
    """To be extracted."""

    def apply(self, store: Store) -> None:
        """Save all that needs no extraction."""
        with store.transaction():
            images = Images.of(store)
            relocated = self.moved | self.moved_aside
            images.place(np.array([*relocated.values()], int), list(relocated))
            self._mark_present(images, self.confirmed | self.moved)
        fresh = [path for path, (_, target) in self.copied.items() if target == NEW]
        # Overwriting comes last and all at once, since what it overwrites may be another's source.
        overwriting = [path for path, (_, target) in self.copied.items() if target != NEW]
        for paths in [*(fresh[block] for block in blocks(len(fresh), _COPIES_PER_COMMIT)), overwriting]:
            if paths:
                with store.transaction():
                    self._copy(store, paths)

    def _mark_present(self, images: Images, files: dict[str, int]) -> None:
        images.set(np.array([*files.values()], int), state=State.PRESENT, stamp=[self.found[path] for path in files])

    def _copy(self, store: Store, paths: list[str]) -> None:
        images = Images.of(store)
        sources, targets = np.array([self.copied[path] for path in paths]).T
        new = targets == NEW
        targets[new] = images.new_ids(int(new.sum()))
        images.place(targets[new], [path for path, is_new in zip(paths, new, strict=True) if is_new])
        images.set(targets, **{name: images.get(name, sources) for name in ("sha256", "edition", "size")})
        images.blobs("thumbnail").copy(sources, targets)
        for feature in stored_features(store):
            feature.copy(sources, targets)
        self._mark_present(images, dict(zip(paths, targets.tolist(), strict=True)))


def compare(store: Store, found: Mapping[str, Stamp], revive: bool, report: Report, observer: Observer) -> Changes:
    """`revive` brings back files that the user removed."""
    changes = Changes(found)
    with store:
        doubtful = _by_stamp(Images.of(store), changes, revive, report)
        sizes = set(store["images/stamp"].whole()[:, 0].tolist()) if doubtful else set()
    # Only a file of a known size can have known content.
    digests = _digests([path for path in doubtful if found[path][0] in sizes], observer)
    with store:
        _by_content(Images.of(store), changes, doubtful, digests, revive, report)
    return changes


def _by_stamp(images: Images, changes: Changes, revive: bool, report: Report) -> dict[str, int]:
    """Settle the files that look as they did. Returns the others, with their ids or NEW."""
    known = images.find(changes.found)
    paths, ids = list(known), np.fromiter(known.values(), int, len(known))
    changes.seen = ids.tolist()
    stamps = np.array([changes.found[path] for path in paths], np.int64).reshape(-1, 3)
    same, states = (images.get("stamp", ids) == stamps).all(axis=1), images.state[ids]

    report.unchanged += int((same & np.isin(states, (State.PRESENT, State.MISSING))).sum())
    changes.confirmed = {paths[at]: int(ids[at]) for at in np.flatnonzero(same & (states == State.MISSING))}
    failed = np.flatnonzero(same & (states == State.FAILED))
    reasons = images.blobs("reason").get(ids[failed])
    report.skipped += [Skipped(paths[at], reason.decode()) for at, reason in zip(failed, reasons, strict=True)]

    unsettled = {paths[at] for at in np.flatnonzero(np.where(states == State.REMOVED, revive, ~same))}
    if not unsettled and len(known) == len(changes.found):
        return {}
    return {path: known.get(path, NEW) for path in changes.found if path in unsettled or path not in known}


def _digests(paths: list[str], observer: Observer) -> dict[str, bytes]:
    digests = {}
    for done, path in enumerate(paths, 1):
        try:
            with open_file(path) as file:
                digests[path] = digest_of(file)
        except (OSError, ImageError):
            pass  # extraction will meet the same trouble, and report it
        observer.progress("Recognising", done, len(paths))
    return digests


def _by_content(
    images: Images, changes: Changes, doubtful: dict[str, int], digests: dict[str, bytes], revive: bool, report: Report
) -> None:
    holders = images.with_digests(set(digests.values()))
    vacated = _vacated(images, holders, set(changes.seen), changes.found)
    for path, id in doubtful.items():
        digest = digests.get(path, b"")
        was_image = id != NEW and images.state[id] in (State.PRESENT, State.MISSING)
        if digest not in holders:
            changes.unknown[path] = id
        elif id in holders[digest]:
            changes.confirmed[path] = id
            report.unchanged += was_image
            report.added += not was_image
        elif id == NEW and vacated.get(digest):
            source = _likeliest(vacated[digest], path)
            changes.seen.append(source)
            state = int(images.state[source])
            (changes.moved_aside if state == State.REMOVED and not revive else changes.moved)[path] = source
            report.moved += state in (State.PRESENT, State.MISSING)
            report.added += state == State.FORGOTTEN or (state == State.REMOVED and revive)
        else:
            changes.copied[path] = holders[digest][0], id
            report.updated += was_image
            report.added += not was_image


def _vacated(
    images: Images, holders: dict[bytes, list[int]], seen: set[int], found: Mapping[str, Stamp]
) -> dict[bytes, dict[str, list[int]]]:
    """By content and then by file name, the images that are no longer where the catalog has them."""
    vacated: dict[bytes, dict[str, list[int]]] = {}
    for digest, ids in holders.items():
        for id in (id for id in ids if id not in seen and images.root[id] != NO_ROOT):
            listed = images.state[id] != State.FORGOTTEN
            old = images.paths(np.array([id]))[0] if listed else ""
            if not listed or not os.path.exists(old) or os.path.realpath(old) in found:
                vacated.setdefault(digest, {}).setdefault(os.path.basename(old), []).append(id)
    return vacated


def _likeliest(candidates: dict[str, list[int]], path: str) -> int:
    """Take one of several vanished twins: that of the same name, if there is one."""
    name = os.path.basename(path) if os.path.basename(path) in candidates else next(reversed(candidates))
    id = candidates[name].pop(0)
    if not candidates[name]:
        del candidates[name]
    return id
