"""Walks folders for image files."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from operator import attrgetter

from cbir_core.collection.paths import Locator, is_link, is_within
from cbir_core.collection.report import Skipped
from cbir_core.collection.roots import Root, is_junk
from cbir_core.errors import describe
from cbir_core.images.files import Stamp, stamp_of
from cbir_core.images.formats import formats
from cbir_core.plugin.registry import Registry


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
