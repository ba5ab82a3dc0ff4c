"""Catalogued files as they are on the disk now."""

import contextlib
import os
from dataclasses import dataclass

from cbir_core.arrays import Array
from cbir_core.collection.images import Entry, Images
from cbir_core.errors import ImageError
from cbir_core.images.copies import Original
from cbir_core.images.files import digest_of, open_file, stamp_of
from cbir_core.plugin.registry import Registry


@dataclass
class File:
    entry: Entry
    root: str
    stamp: tuple[int, ...]
    digest: bytes

    @staticmethod
    def all(images: Images, rows: Array) -> list["File"]:
        roots = [images.roots[number].path for number in images.root[rows].tolist()]
        stamps, digests = map(tuple, images.get("stamp", rows).tolist()), map(bytes, images.get("sha256", rows))
        return list(map(File, images.entries(rows), roots, stamps, digests))

    def original(self, registry: Registry) -> Original:
        return Original.of_file(str(self.entry.path), (self.entry.width, self.entry.height), self.digest, registry)

    def identity(self, rehash: bool = False) -> tuple[int, int] | None:
        """Its device and inode, if it is still there with what was catalogued. Without `rehash` its stamp may vouch."""
        with contextlib.suppress(OSError, ImageError):
            status = os.stat(self.entry.path)
            if not rehash and stamp_of(self.entry.path, status) == self.stamp:
                return status.st_dev, status.st_ino
            with open_file(self.entry.path) as file:
                if digest_of(file) == self.digest:
                    return status.st_dev, status.st_ino
        return None
