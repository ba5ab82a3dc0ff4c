"""Finds the files that `add` and `sync` are to look at, and keeps the roots in step with what it meets."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

import numpy as np

from cbir_core.collection.images import Images
from cbir_core.collection.relinking import merge_roots, move_folder
from cbir_core.collection.report import Report, Skipped
from cbir_core.collection.roots import Places, Root, Roots, is_junk
from cbir_core.errors import describe
from cbir_core.images.files import Stamp, stamp_of
from cbir_core.images.formats import formats
from cbir_core.paths import Locator, ancestry, below, forward, is_link, is_within
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store


class Scan:
    """One pass over some folders. Each is listed once, however many links or roots lead to it.

    Folders are told apart by their true names: inode numbers repeat on some file systems.
    """

    def __init__(self, roots: Sequence[Root] = (), registry: Registry | None = None) -> None:
        """Give every scanned root, since each has its own exclusions."""
        self.roots = roots
        self.files: dict[str, Stamp] = {}
        self.unreadable: dict[str, str] = {}
        self.links: list[str] = []
        """The linked folders that were followed."""
        self.ignored: list[str] = []
        self.named: list[str] = []
        """The files that were looked at one by one, and not as part of a folder."""
        self._formats = formats(registry)
        self._locate = Locator()
        self._removed = [self._locate.resolve(root.join(folder)) for root in roots for folder in root.removed]
        self._listed: set[str] = set()

    def run(self, starts: Sequence[tuple[str, Root]]) -> None:
        self.files.update(self.walk(starts))

    def skipped(self) -> list[Skipped]:
        return [Skipped(*each) for each in self.unreadable.items()]

    def walk(self, starts: Sequence[tuple[str, Root]]) -> Iterator[tuple[str, Stamp]]:
        """The image files below each folder, under the exclusions of the root that goes with it."""
        nested = {root.path: root for root in self.roots}
        waiting = deque((folder, self._locate.resolve(folder), root, False) for folder, root in starts)
        while waiting:
            folder, true, root, by_link = waiting.popleft()
            if true in self._listed:
                continue
            self._listed.add(true)
            self.links += [folder] * by_link
            root = nested.get(folder, root)
            excluded = root.excluder()
            subfolders = []
            for entry in self._entries(folder):
                if is_junk(folder, entry.name) or (excluded and excluded(entry.path)):
                    continue
                try:
                    target = self._locate.resolve(entry.path) if is_link(entry) else None
                    if target and (is_within(folder, target) or is_within(true, target) or self._is_taken(target)):
                        continue  # it would list far too much, or something twice
                    if entry.is_file():
                        if self._formats.is_image(entry.path):
                            yield entry.path, stamp_of(entry.path, entry.stat())
                        else:
                            self.ignored.append(entry.path)
                    elif entry.is_dir() and target:
                        # Linked folders come last, so that a folder goes by its own name if it can.
                        waiting.append((entry.path, target, root, True))
                    elif entry.is_dir():
                        inner = os.path.join(true, entry.name)
                        if true == folder or not self._is_taken(inner):
                            subfolders.append((entry.path, inner, root, False))
                except OSError as error:
                    if not entry.is_symlink():
                        self.unreadable[entry.path] = f"cannot be read: {describe(error)}"
            waiting.extendleft(reversed(subfolders))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=attrgetter("name"))
        except OSError as error:
            self.unreadable[folder] = f"the folder cannot be read: {describe(error)}"
            return []

    def _is_taken(self, true: str) -> bool:
        """Whether a place that a link leads to is scanned under its own name, or was removed."""
        return any(is_within(true, folder) for folder in self._removed) or any(
            is_within(true, root.path) and root.reaches(true) for root in self.roots
        )


def has_images(folder: str) -> bool:
    return any(Scan().walk([(folder, Root(folder, scanned=True))]))


def scan_paths(store: Store, registry: Registry, paths: Sequence[str], exclude: Sequence[str]) -> tuple[Scan, set[str]]:
    """Make roots of the folders that need one, and find the files at these paths. Also returns the named files."""
    locate = Locator()
    folders = {locate(path) for path in paths if os.path.isdir(path)}

    def is_given(path: str) -> bool:
        return not folders.isdisjoint(ancestry(path))

    with store.transaction():
        images = Images.of(store)
        _respell_roots(images)
        roots, starts = images.roots, []
        roots.let_in(lambda folder: is_given(folder) or is_given(locate.resolve(folder)))
        for folder in sorted(folders):
            number = roots.covering(folder)
            if number is None or exclude:
                inherited = [] if number is None else roots[number].exclude
                number = roots.at(folder)
                roots[number].scanned = True
                roots[number].exclude = list(dict.fromkeys([*inherited, *map(forward, exclude)]))
            starts.append((folder, roots[number]))
        images.save_roots()
        scan = Scan(roots.scanned(), registry)
    scan.run([*starts, *((root.path, root) for root in scan.roots if is_given(root.path))])
    with store.transaction():
        images = Images.of(store)
        _note_links(images.roots, scan.links, is_given)
        images.save_roots()
        places = Places(images.roots)
    named = {places.scanned_name(path): None for path in paths if not os.path.isdir(path)}
    _look_at(scan, named, missing_is_trouble=True)
    return scan, set(named)


def scan_everything(store: Store, registry: Registry, dry_run: bool) -> Scan:
    with store if dry_run else store.transaction():
        images = Images.of(store)
        if not dry_run:
            _respell_roots(images)
        scan = Scan(images.roots.scanned(), registry)
        rows = images.listed()
        loose = [number for number, root in images.roots.items() if not root.scanned]
        single_files = images.paths(rows[np.isin(images.root[rows], loose)])
    scan.run([(root.path, root) for root in scan.roots if os.path.isdir(root.path)])
    with store if dry_run else store.transaction():
        images = Images.of(store)
        if not dry_run:
            _note_links(images.roots, scan.links, os.path.exists)
            images.save_roots()
        places = Places(images.roots)
    _look_at(scan, map(places.scanned_name, single_files), missing_is_trouble=False)
    return scan


def scan_outside(paths: Sequence[str], registry: Registry) -> Scan:
    """The files at these paths, in their order, whatever the catalog thinks of them."""
    scan, locate = Scan((), registry), Locator()
    for path in map(locate, paths):
        if os.path.isdir(path):
            scan.run([(path, Root(path, scanned=True))])
        else:
            _look_at(scan, [path], missing_is_trouble=True)
    return scan


def report_scan(scan: Scan, report: Report) -> None:
    report.skipped += scan.skipped()
    report.ignored_paths = scan.ignored


def _respell_roots(images: Images) -> None:
    """A root may have become a link, or changed its letter case. Under two names it would be listed twice."""
    merge_roots(images)
    locate = Locator()
    for root in images.roots.scanned():
        if os.path.isdir(root.path) and (true := locate(root.path)) != root.path:
            move_folder(images, root.path, true)


def _note_links(roots: Roots, followed: Iterable[str], was_looked_at: Callable[[str], bool]) -> None:
    for root in roots.values():
        root.links = [link for link in root.links if not was_looked_at(root.join(link))]
    for link in followed:
        if (number := roots.above(link)) is not None:
            root = roots[number]
            root.links = sorted({*root.links, below(link, root.path)})


def _look_at(scan: Scan, files: Iterable[str], missing_is_trouble: bool) -> None:
    for path in files:
        try:
            scan.files[path] = stamp_of(path)
            scan.named.append(path)
        except OSError as error:
            if missing_is_trouble or not isinstance(error, FileNotFoundError | NotADirectoryError):
                scan.unreadable[path] = f"cannot be read: {describe(error)}"
