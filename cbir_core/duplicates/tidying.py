"""Clears away the files that others can replace. Each step leaves the files and the catalog whole if it is the last."""

import contextlib
import errno
import glob
import itertools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbir_core import system
from cbir_core.collection.images import Images, State
from cbir_core.collection.report import Skipped
from cbir_core.duplicates.files import File, Sidecars
from cbir_core.duplicates.keepers import conflict_in_words
from cbir_core.duplicates.members import Duplicate
from cbir_core.errors import CbirError, UsageError, describe
from cbir_core.fields.inheritance import Entered, hand_down
from cbir_core.history import Recording
from cbir_core.images.files import digest_of
from cbir_core.observer import Observer
from cbir_core.paths import forward, locate
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store

Groups = Sequence[Sequence[Duplicate]]
_FILES_PER_COMMIT = 50


class Cleared(NamedTuple):
    """One file that `Catalog.tidy` cleared away.

    Attributes:
        path: Where it was.
        kept: The file that takes its place.
        bytes: Its size.
        to: Where it is now, or None if it is in the trash or this is a dry run.
    """

    path: Path
    kept: Path
    bytes: int
    to: Path | None = None


@dataclass
class Tidying:
    """What `Catalog.tidy` did, or would do. The attributes are also the keys of `cbir tidy --json`.

    Attributes:
        cleared: The files that were cleared away. Each has its old `path`, the file that is `kept` in its place, its
            size in `bytes`, and the path that it was moved `to`, which is None for the trash and in a dry run.
        stayed: The copies that must stay, each a `Skipped` with its `path` and `reason`.
        failed: The files that could go but could not be moved, each a `Skipped`.
        bytes: The total size of the files that were cleared.
    """

    cleared: list[Cleared] = field(default_factory=list)
    stayed: list[Skipped] = field(default_factory=list)
    failed: list[Skipped] = field(default_factory=list)

    @property
    def bytes(self) -> int:
        """The total size of the files that were cleared."""
        return sum(each.bytes for each in self.cleared)

    def to_json(self) -> dict[str, Any]:
        """Return it as the dict that `cbir tidy --json` prints."""
        return {name: [each._asdict() for each in listed] for name, listed in vars(self).items()} | {
            "bytes": self.bytes
        }


def planned(groups: Groups) -> Tidying:
    """What tidying these groups would do, if nothing has changed since they were found."""
    cleared = [Cleared(Path(extra.path), Path(kept.path), extra.bytes) for extra, kept in _pairs(groups)]
    return Tidying(cleared, [Skipped(str(each.path), each.reason) for group in groups for each in group if each.reason])


def extras(store: Store, registry: Registry, groups: Groups, observer: Observer) -> Iterator[Path]:
    """The files that may be deleted, each checked once more just before it is given."""
    checked = _checked(store, registry, groups, [], observer)
    return (Path(extra.path) for extra, _ in checked)


def tidy(store: Store, registry: Registry, groups: Groups, to: str | None, observer: Observer) -> Tidying:
    """For the sole writer. The catalog lets go of a file before it moves, so one that is left behind is only new."""
    done = Tidying(stayed=planned(groups).stayed)
    folder = _prepared(store, to) if to else None
    checked, recording = _checked(store, registry, groups, done.stayed, observer), Recording("tidy")
    while batch := dict(itertools.islice(checked, _FILES_PER_COMMIT)):
        with store.transaction():
            images = Images.of(store)
            rows, heirs = (
                images.rows_with(each.entry.id for each in files).tolist() for files in (batch, batch.values())
            )
            images.set(np.array(rows), state=State.MISSING)  # which is what an undo makes them, until they are back
            with recording.of(store, removals=True):
                hand_down(store, dict(zip(rows, heirs, strict=True)))
                images.set(np.array(rows), state=State.FORGOTTEN)
        unmoved = dict(zip(batch, rows, strict=True))
        try:
            for extra, kept in batch.items():
                try:
                    place = _move(extra, kept, folder)
                except OSError as error:
                    reason = f"it cannot be moved to {to or 'the trash'}: {describe(error)}"
                    done.failed.append(Skipped(extra.path, reason))
                else:
                    del unmoved[extra]
                    done.cleared.append(Cleared(Path(extra.path), Path(kept.path), extra.stamp[0], place))
        finally:
            with store.transaction():
                Images.of(store).set(np.array([*unmoved.values()]), state=State.PRESENT)
    return done


def _pairs(groups: Groups) -> Iterator[tuple[Duplicate, Duplicate]]:
    for group in groups:
        members = {member.path: member for member in group}
        yield from ((each, members[each.replaced_by]) for each in group if each.replaced_by in members)


def _checked(
    store: Store, registry: Registry, groups: Groups, stayed: list[Skipped], observer: Observer
) -> Iterator[tuple[File, File]]:
    """Each extra with the file kept, if both still have the content that was compared. The others join `stayed`."""
    pairs, sidecars = list(_pairs(groups)), Sidecars(registry)
    held: dict[int, Entered] = {}
    for done, pair in enumerate(pairs, 1):
        try:
            with store:
                rows = Images.of(store).rows_with(each.id for each in pair)
                (extra, kept), (ours, theirs) = File.all(Images.of(store), rows), Entered.all(store, rows)
        except UsageError:
            stayed.append(Skipped(str(pair[0].path), "it, or the file kept, has left the catalog"))
            continue
        is_as_compared = [(str(each.path), each.sha256) for each in pair] == [
            (each.path, each.digest.hex()) for each in (extra, kept)
        ]
        identities = {extra.identity(rehash=True), kept.identity(rehash=True)}
        if not is_as_compared or None in identities or len(identities) == 1:
            stayed.append(Skipped(extra.path, "it, or the file kept, has changed or gone"))
        elif conflicts := held.setdefault(kept.entry.id, theirs).conflicts(ours):
            stayed.append(Skipped(extra.path, conflict_in_words(conflicts)))
        elif own := sidecars.own(extra.path, kept.path):
            stayed.append(Skipped(extra.path, f"only this one has {own[0]}"))
        else:
            held[kept.entry.id].inherit(ours)
            yield extra, kept
        observer.progress("Checking", done, len(pairs))


def check_folder(store: Store, to: str) -> None:
    with store:
        images, folder = Images.of(store), locate(to)
        is_root = any(root.path == folder for root in images.roots.scanned())
        if is_root or (images.state[images.under(folder)] == State.PRESENT).any():
            raise UsageError(f"The catalog has images in {to}.\nChoose another folder for the extras.")


def _prepared(store: Store, to: str) -> Path:
    """Make the folder. Scans leave it out from now on, or the next one would bring the extras back."""
    folder = locate(to)
    with store.transaction():
        images = Images.of(store)
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise CbirError(f"Cannot make the folder {to}: {describe(error)}.") from error
        if (number := images.roots.covering(folder)) is not None:
            root = images.roots[number]
            root.exclude.append(
                forward(root.path).rstrip("/") + glob.escape(forward(folder[len(root.path.rstrip(os.sep)) :]))
            )
            images.save_roots()
    return Path(folder)


def _move(file: File, kept: File, folder: Path | None) -> Path | None:
    """To the trash; or into the folder, under its root's name and its own subfolders, and over no other file."""
    if not (file.identity() and kept.identity()):
        raise OSError(0, "it, or the file kept, has just changed")
    if folder is None:
        if not system.has_trash(file.path):
            raise OSError(0, "its drive has none")
        from send2trash import send2trash

        send2trash(file.path)
        return None
    wanted = folder / os.path.basename(file.root) / file.entry.name
    wanted.parent.mkdir(parents=True, exist_ok=True)
    names = (wanted.with_stem(f"{wanted.stem} ({number})") for number in itertools.count(2))
    target = next(each for each in itertools.chain([wanted], names) if not os.path.lexists(each))
    try:
        os.rename(file.path, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_across_drives(file, target)
    return target


def _move_across_drives(file: File, target: Path) -> None:
    """`shutil.move` would let go of the file before its copy is known to be whole and on the disk."""
    try:
        with open(file.path, "rb") as source, open(target, "x+b") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            system.sync(copy.fileno())
            if digest_of(copy) != file.digest:
                raise OSError(0, "its copy came out different")
        system.sync_name(target)
        with contextlib.suppress(OSError):  # not every drive keeps dates and permissions
            shutil.copystat(file.path, target)
    except BaseException:
        target.unlink(missing_ok=True)
        raise
    os.remove(file.path)
