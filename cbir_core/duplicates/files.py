"""Catalogued files as they are on the disk now."""

import contextlib
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cbir_core.arrays import Array
from cbir_core.collection.images import Entry, Images
from cbir_core.duplicates.comparison import Standing, compare
from cbir_core.duplicates.notebook import Notebook, key_of
from cbir_core.errors import ImageError
from cbir_core.images.copies import ImageFile, find_turn
from cbir_core.images.files import digest_at, stamp_of
from cbir_core.images.formats import formats, suffix_of
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store
from cbir_core.system import file_manager_tags

_DECODED_FILES = 3


@dataclass(frozen=True, eq=False)
class File:
    entry: Entry
    root: str
    stamp: tuple[int, ...]
    digest: bytes
    decoder: tuple[int, ...]
    """Which decoder read it, and that one's revision."""

    @staticmethod
    def all(images: Images, rows: Array) -> list["File"]:
        roots = [images.roots[number].path for number in images.root[rows].tolist()]
        stamps, digests = map(tuple, images.get("stamp", rows).tolist()), map(bytes, images.get("sha256", rows))
        decoders = map(tuple, images.get("decoder", rows).tolist())
        return list(map(File, images.entries(rows), roots, stamps, digests, decoders))

    @property
    def path(self) -> str:
        return str(self.entry.path)

    @property
    def size(self) -> tuple[int, int]:
        return self.entry.width, self.entry.height

    def image(self, registry: Registry) -> ImageFile:
        return ImageFile(self.path, self.size, self.digest, registry)

    def identity(self, rehash: bool = False) -> tuple[int, int] | None:
        """Its device and inode, if it is still there with what was catalogued. Without `rehash` its stamp may vouch."""
        with contextlib.suppress(OSError, ImageError):
            status = os.stat(self.path)
            if (not rehash and stamp_of(self.path, status) == self.stamp) or digest_at(self.path) == self.digest:
                return status.st_dev, status.st_ino
        return None


class Comparer:
    """Compares files, each pair once, and keeps the last few decoded. Use one for one operation.

    With a notebook, it compares no pair that an earlier operation did.
    """

    def __init__(self, store: Store, registry: Registry, notes: Notebook | None = None) -> None:
        self._store = store
        self._notes: Notebook | dict[str, list[Standing]] = {} if notes is None else notes
        self._image = functools.lru_cache(_DECODED_FILES)(lambda file: file.image(registry))
        self._standings: dict[tuple[bytes, bytes], Standing | None] = {}
        self.sidecars = Sidecars(registry)

    def thumbnails(self, ids: Iterable[int]) -> list[Array]:
        with self._store:
            images = Images.of(self._store)
            return images.thumbnails(images.rows_with(ids))

    def standing(self, file: File, other: File) -> Standing | None:
        """How the content of one stands to that of the other. None unless they are copies, and can be read."""
        if file.digest == other.digest:
            return Standing()
        if (file.digest, other.digest) not in self._standings:
            found: Sequence[Standing | None] = None, None
            with contextlib.suppress(ImageError, OSError):
                found = self._compared(other, file) or found
            self._standings[other.digest, file.digest], self._standings[file.digest, other.digest] = found
        return self._standings[file.digest, other.digest]

    def _compared(self, one: File, other: File) -> list[Standing]:
        """Return the standing of each, or nothing if they are no copies. A failure to read is raised, and not noted."""
        if (key := key_of(one.digest, one.decoder, other.digest, other.decoder)) in self._notes:
            return [each._replace(own=tuple(each.own)) for each in map(Standing._make, self._notes[key])]
        images = self._image(one), self._image(other)
        turn = find_turn(*images, self.thumbnails([one.entry.id, other.entry.id]))
        found = [] if turn is None else list(compare(*images, turn))
        if one.identity() and other.identity():  # or the thumbnails may have been those of newer content
            self._notes[key] = found
        return found

    def objection(self, file: File, kept: File) -> str:
        """Why `kept` cannot take the place of a file. Empty if it holds everything that the file does."""
        if (standing := self.standing(file, kept)) is None:
            return "it differs from the file kept"
        return standing._replace(own=(*standing.own, *self.sidecars.own(file.path, kept.path))).objection


class Sidecars:
    """Whatever is no image and is named after one: a.xmp, a.jpg.xmp, a.aae, a.jpg.json, or a live photo's a.mov."""

    def __init__(self, registry: Registry) -> None:
        self._suffixes = formats(registry).suffixes
        self._by_stem = functools.lru_cache(256)(self._list)

    def own(self, path: str, other: str) -> list[str]:
        """In words, the sidecars of one image whose content is in none of the other's, and likewise its file's tags."""
        try:
            theirs = set(self._of(other))
            apart = [each for each in self._of(path) if each not in theirs]
            held = {digest_at(each) for each in theirs} if apart else set()
            own = [f"the sidecar {os.path.basename(each)}" for each in apart if digest_at(each) not in held]
            return own + ["its tags from a file manager"] * bool(file_manager_tags(path) - file_manager_tags(other))
        except (OSError, ImageError):
            return ["sidecars or tags that cannot be read"]

    def _of(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        listing = self._by_stem(folder, os.stat(folder).st_mtime_ns)
        names = {each for stem in (os.path.splitext(name)[0], name) for each in listing.get(stem.lower(), ())}
        return [os.path.join(folder, each) for each in sorted(names - {name})]

    def _list(self, folder: str, _modified: int) -> dict[str, list[str]]:
        found = defaultdict(list)
        with os.scandir(folder) as entries:
            for name in (
                each.name for each in entries if suffix_of(each.name) not in self._suffixes and each.is_file()
            ):
                found[os.path.splitext(name)[0].lower()].append(name)
                # As in a.jpg.out.pp3, a.jpg(1).json, and darktable's a_01.jpg.xmp.
                if parts := re.match(r"(.+?)(_\d\d)?(\.[a-z][a-z\d]{1,3})[.(]", name.lower()):
                    for stem in (parts[1] + parts[3], parts[0][:-1]):
                        found[stem].append(name)
        return found
