"""The table of images: where each is, what state it is in, and its thumbnail. An image's id is its row."""

import enum
import functools
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from cbir_core.arrays import Array, sample
from cbir_core.collection.roots import Roots, ancestry, is_within, with_slash
from cbir_core.errors import UsageError
from cbir_core.store.blobs import Blobs
from cbir_core.store.store import Store

NO_ROOT = -1
"""The root of a vector that was added under a name."""

COLUMNS = {
    "state": (np.uint8, ()),
    "root": (np.int32, ()),
    "name_hash": (np.uint32, ()),
    "edition": (np.uint32, ()),
    "stamp": (np.int64, (3,)),
    "sha256": (np.uint8, (32,)),
    "size": (np.int32, (2,)),
}
BLOBS = ("path", "thumbnail", "reason")
_PER_IMAGE = tuple(f"/{name}" for name in (*COLUMNS, "spans", "status"))
_ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()


class State(enum.IntEnum):
    FORGOTTEN = 0
    PRESENT = 1
    MISSING = 2
    FAILED = 3
    """Not an image. Remembered, so that it is not decoded again."""
    REMOVED = 4
    """Still on disk. Remembered, so that a sync does not bring it back."""


class Entry(NamedTuple):
    id: int
    path: str
    name: str
    """The path relative to its root, which can be shown without giving away where the images are."""
    width: int
    height: int


class Images:
    """Valid for one snapshot: get it with `Images.of(store)`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.state, self.root = store["images/state"], store["images/root"]
        self._paths = Blobs(store, "images/path")
        self.roots = Roots(store, self._sample_paths)
        self._prefixes = {number: with_slash(root.path) for number, root in self.roots.items()} | {NO_ROOT: ""}

    @classmethod
    def of(cls, store: Store) -> "Images":
        if cls not in store.derived:
            store.derived[cls] = cls(store)
        return store.derived[cls]

    @staticmethod
    def create(store: Store) -> None:
        for name, (dtype, shape) in COLUMNS.items():
            store.add(f"images/{name}", dtype, shape, page_rows=256 if shape else 8192)
        for name in BLOBS:
            Blobs.create(store, f"images/{name}")

    def __len__(self) -> int:
        return len(self.state)

    def get(self, column: str, ids: Array) -> Array:
        return self._store[f"images/{column}"][ids]

    def set(self, ids: Array, **columns: object) -> None:
        for name, values in columns.items() if len(ids) else ():
            self._store[f"images/{name}"][ids] = values

    def set_digests(self, ids: Array, digests: Sequence[bytes]) -> None:
        """An edition is a digest cut short, and never 0: enough to notice that an image has changed."""
        table = np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 32)
        self.set(ids, sha256=table, edition=table.view("<u4")[:, 0] | 1)

    def blobs(self, name: str) -> Blobs:
        return Blobs(self._store, f"images/{name}")

    def having(self, *states: State) -> Array:
        return np.flatnonzero(np.isin(self.state.whole(), states))

    def checked(self, ids: Iterable[int]) -> Array:
        """Ids from outside, which must be those of images."""
        wanted = list(ids)
        for id in wanted:
            if not 0 <= id < len(self) or self.state[int(id)] not in (State.PRESENT, State.MISSING):
                raise UsageError(f"The catalog has no image with the id {id}.")
        return np.array(wanted, int)

    def listed(self) -> Array:
        """Every image that is not forgotten."""
        return np.flatnonzero(self.state.whole())

    def relative_paths(self, ids: Array) -> list[str]:
        return [path.decode(*_ENCODING) for path in self._paths.get(ids)]

    def locations(self, ids: Array) -> tuple[list[str], list[bytes]]:
        """Each image's root, which ends in a slash or is empty for a named vector; and the rest of its path."""
        return [self._prefixes[root] for root in self.root[ids].tolist()], self._paths.get(ids)

    def paths(self, ids: Array) -> list[str]:
        return [root + rest.decode(*_ENCODING) for root, rest in zip(*self.locations(ids), strict=True)]

    def entries(self, ids: Array) -> list[Entry]:
        widths, heights = self.get("size", ids).T.tolist()
        return list(map(Entry, ids.tolist(), self.paths(ids), self.relative_paths(ids), widths, heights))

    @functools.cached_property
    def folders(self) -> dict[str, str]:
        ids = self.having(State.PRESENT)
        ids = ids[self.root[ids] != NO_ROOT]
        parents = (path.rpartition("/")[0] for path in self.relative_paths(ids))
        found = {}
        for number, folder in set(zip(self.root[ids].tolist(), parents, strict=True)):
            root = self.roots[number].path
            for step in ancestry(folder):
                found[os.path.normpath(os.path.join(root, step))] = os.path.normpath(
                    os.path.join(os.path.basename(root), step)
                )
        return dict(sorted(found.items()))

    def find(self, paths: Collection[str]) -> dict[str, int]:
        """The ids of those paths that are listed. Only rows with the same file name are read."""
        if len(paths) < len(self) // 4:
            ids = np.flatnonzero(np.isin(self._store["images/name_hash"].whole(), _name_hashes(paths), kind="sort"))
            ids = ids[self.state[ids] != State.FORGOTTEN]
        else:
            ids = self.listed()
        wanted = paths if isinstance(paths, set | dict) else set(paths)
        return {path: id for path, id in zip(self.paths(ids), ids.tolist(), strict=True) if path in wanted}

    def under(self, folder: str) -> Array:
        """The listed images below a folder."""
        ids = self.listed()
        roots = self.root.whole()[ids]
        below = [number for number, root in self.roots.items() if is_within(root.path, folder)]
        above = [number for number, root in self.roots.items() if is_within(folder, root.path)]
        inside = np.isin(roots, below)
        doubtful = np.flatnonzero(np.isin(roots, above) & ~inside)
        prefix = with_slash(folder)
        inside[doubtful] = [path.startswith(prefix) for path in self.paths(ids[doubtful])]
        return ids[inside]

    def with_digests(self, digests: Collection[bytes]) -> dict[bytes, list[int]]:
        """For each of these contents that the catalog knows, the images that have it."""
        found: dict[bytes, list[int]] = {}
        if digests:
            stored = self._store["images/sha256"].whole()
            starts = np.frombuffer(b"".join(digest[:8] for digest in digests), np.uint64)
            for id in np.flatnonzero(np.isin(stored.view(np.uint64)[:, 0], starts)).tolist():
                found.setdefault(stored[id].tobytes(), []).append(id)
        return {digest: found[digest] for digest in digests if digest in found}

    def new_ids(self, count: int) -> Array:
        """Add forgotten rows, to every column that has one for each image."""
        start = len(self)
        for name in self._store.names():
            if name.endswith(_PER_IMAGE) and name.startswith(("images/", "features/")):
                self._store[name].extend_to(start + count)
        return np.arange(start, start + count)

    def place(self, ids: Array, paths: Sequence[str]) -> None:
        """Record where these images are, each under the root that covers it or else under its own folder."""
        roots = [self.roots.covering(path) for path in paths]
        numbers = [
            self.roots.at(os.path.dirname(path)) if root is None else root
            for path, root in zip(paths, roots, strict=True)
        ]
        self.save_roots()
        starts = (len(self._prefixes[number]) for number in numbers)
        self.name(ids, [path[start:] for path, start in zip(paths, starts, strict=True)], numbers)

    def name(self, ids: Array, names: Sequence[str], roots: Sequence[int] | int = NO_ROOT) -> None:
        self.set(ids, root=roots, name_hash=_name_hashes(names))
        self._paths.put(ids, [os.fsencode(name) for name in names])

    def save_roots(self) -> None:
        self.roots.save()
        self._prefixes |= {number: with_slash(root.path) for number, root in self.roots.items()}

    def _sample_paths(self, root: int) -> list[str]:
        here = (self.root.whole() == root) & (self.state.whole() == State.PRESENT)
        return self.relative_paths(sample(np.flatnonzero(here), 20))


def _name_hashes(paths: Collection[str]) -> Array:
    names = (os.fsencode(path[path.rfind("/") + 1 :]) for path in paths)
    return np.fromiter(map(xxhash.xxh32_intdigest, names), np.uint32, len(paths))
