"""Walks folders for image files."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from cbir_core.collection.roots import Root, is_junk, is_within
from cbir_core.errors import describe
from cbir_core.extraction.task import Stamp, stamp_of
from cbir_core.images.formats import HEADER_BYTES, OTHER_SUFFIXES, RAW_SUFFIXES, SUFFIXES, format_of, suffix_of


@dataclass
class Scan:
    """One pass over some folders. Each folder is listed once, however many links or roots lead to it."""

    roots: Sequence[Root] = ()
    """Every scanned root, since each has its own exclusions."""
    files: dict[str, Stamp] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    unsupported: list[str] = field(default_factory=list)
    ignored: int = 0
    _listed: set[tuple[int, int]] = field(default_factory=set)

    def run(self, starts: Sequence[tuple[str, Root]]) -> None:
        self.files.update(self.walk(starts))

    def walk(self, starts: Sequence[tuple[str, Root]]) -> Iterator[tuple[str, Stamp]]:
        """The image files below each folder, under the exclusions of the root that goes with it."""
        nested = {root.path: root for root in self.roots}
        waiting = deque(starts)
        while waiting:
            folder, root = waiting.popleft()
            root = nested.get(folder, root)
            excluded = root.excluder()
            folders: list[tuple[str, Root]] = []
            for entry in self._entries(folder):
                if is_junk(entry.name) or (excluded and excluded(entry.path)):
                    continue
                try:
                    if entry.is_symlink() and self._leads_into_root(entry.path):
                        continue
                    if entry.is_file():
                        if self._is_image(entry):
                            yield entry.path, stamp_of(entry.stat())
                    elif entry.is_dir():
                        # Linked folders come last, so that a folder goes by its own name if it can.
                        (waiting if entry.is_symlink() else folders).append((entry.path, root))
                except OSError as error:
                    if not entry.is_symlink():
                        self.unreadable[entry.path] = f"cannot be read: {describe(error)}"
            waiting.extendleft(reversed(folders))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in self._listed:
                return []
            self._listed.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as entries:
                return sorted(entries, key=attrgetter("name"))
        except OSError as error:
            self.unreadable[folder] = f"the folder cannot be read: {describe(error)}"
            return []

    def _leads_into_root(self, link: str) -> bool:
        """Such a link would list something twice. One that leads above its root would list far too much."""
        target = os.path.realpath(link)
        return is_within(link, target) or any(
            is_within(target, root.path) and root.reaches(target) for root in self.roots
        )

    def _is_image(self, entry: os.DirEntry[str]) -> bool:
        suffix = suffix_of(entry.name)
        if suffix in SUFFIXES:
            return True
        if suffix in RAW_SUFFIXES:
            self.unsupported.append(entry.path)
            return False
        if suffix not in OTHER_SUFFIXES:
            with open(entry.path, "rb") as file:
                if format_of(file.read(HEADER_BYTES)):
                    return True
        self.ignored += 1
        return False


def has_images(folder: str) -> bool:
    return any(Scan().walk([(folder, Root(folder, scanned=True))]))
