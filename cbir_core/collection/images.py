"""The table of images: where each is, what state it is in, and its thumbnail.

Inside, an image goes by its row, which `compact` changes. Outside it goes by its id, which nothing changes.
"""

import bisect
import enum
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
import xxhash

from cbir_core.arrays import Array, blocks, sample
from cbir_core.collection.books import Books
from cbir_core.collection.entries import Entry as Entry, Fields as Fields
from cbir_core.collection.whereabouts import Whereabouts, Witness
from cbir_core.errors import UsageError
from cbir_core.images.files import Page, with_page
from cbir_core.lazy import cached_property
from cbir_core.paths import below, decoded, forward, is_within, native, with_slash
from cbir_core.plugin.picture import from_jpeg
from cbir_core.store.column import Column
from cbir_core.store.ragged import Blobs
from cbir_core.store.store import Store

NO_ROOT = -1
"""The root of a vector that was added under a name."""
NEW = -1
"""Stands for the row of a file that has none yet."""

TABLE = "images"
COLUMNS = {
    "id": (np.int64, ()),
    "state": (np.uint8, ()),
    "root": (np.int32, ()),
    "name_hash": (np.uint32, ()),
    "version": (np.uint32, ()),
    "stamp": (np.int64, (3,)),
    "sha256": (np.uint8, (32,)),
    "size": (np.int32, (2,)),
    "decoder": (np.uint32, (2,)),
    "added": (np.uint32, ()),
    "described": (np.uint32, ()),
}
BLOBS = ("path", "thumbnail", "reason")
_WITNESSES = 12
_FEW_IDS = 200  # more are found sooner by reading all the ids


class State(enum.IntEnum):
    FORGOTTEN = 0
    PRESENT = 1
    MISSING = 2
    FAILED = 3
    """Not an image. Remembered, so that it is not decoded again."""
    REMOVED = 4
    """Still on disk. Remembered, so that a sync does not bring it back."""
    UNPLACED = 5
    """Removed, and no longer at any known path. Remembered by its content alone."""


LIVING = (State.PRESENT, State.MISSING)
"""The states of the images that users see: they have ids, fields and vectors."""


class Locations:
    """The paths of some images, copied out of a snapshot. Each is made into text only when it is asked for."""

    def __init__(self, prefixes: Mapping[int, str], roots: Array, rests: Any, pages: Array) -> None:
        self._prefixes, self._roots, self._rests, self._pages = prefixes, roots, rests, pages

    def page(self, at: int) -> int | None:
        return int(self._pages[at]) or None

    def text(self, at: int) -> str:
        return _joined(self._prefixes[int(self._roots[at])], self._rests[at])

    def is_file(self, at: int) -> bool:
        return bool(self._roots[at] != NO_ROOT)


def _joined(root: str, rest: bytes) -> str:
    """Return a path from its root, which ends in a slash or is empty for a named vector, and the rest as stored."""
    return root + native(decoded(rest)) if root else decoded(rest)


class Images:
    """Valid for one snapshot: get it with `Images.of(store)`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.id, self.state, self.root = store["images/id"], store["images/state"], store["images/root"]
        self._paths, self.books = Blobs(store, "images/path"), Books(store)
        self.whereabouts = Whereabouts(store.manifest["roots"], str(store.path.parent), self._witnesses_of_roots)
        self.roots = self.whereabouts.roots
        self._prefixes = {number: with_slash(root.path) for number, root in self.roots.items()} | {NO_ROOT: ""}

    @classmethod
    def of(cls, store: Store) -> "Images":
        return store.derive(cls)

    @staticmethod
    def create(store: Store) -> None:
        for name, (dtype, shape) in COLUMNS.items():
            store.add(f"images/{name}", dtype, shape, page_rows=256 if shape else 8192, table=TABLE)
        for name in BLOBS:
            Blobs.create(store, f"images/{name}", TABLE)

    def __len__(self) -> int:
        return len(self.state)

    def column(self, name: str) -> Column:
        return self._store[f"images/{name}"]

    def get(self, column: str, rows: Array) -> Array:
        return self._store[f"images/{column}"][rows]

    def set(self, rows: Array, **columns: object) -> None:
        for name, values in columns.items() if len(rows) else ():
            self._store[f"images/{name}"][rows] = values

    def set_digests(self, rows: Array, digests: Sequence[bytes]) -> None:
        """A version is a digest cut short, and never 0: enough to notice that an image has changed."""
        table = np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 32)
        self.set(rows, sha256=table, version=table.view("<u4")[:, 0] | 1)

    def blobs(self, name: str) -> Blobs:
        return Blobs(self._store, f"images/{name}")

    def thumbnails(self, rows: Array) -> list[Array]:
        """(height, width, 3) uint8 sRGB. One black pixel for a named vector."""
        return [
            from_jpeg(jpeg) if jpeg else np.zeros((1, 1, 3), np.uint8) for jpeg in self.blobs("thumbnail").get(rows)
        ]

    def having(self, *states: State) -> Array:
        return np.flatnonzero(np.isin(self.state.whole(), states))

    def rows_with(self, ids: Iterable[SupportsInt]) -> Array:
        """For ids from outside, which must be those of images."""
        wanted = list(map(int, ids))
        if len(wanted) > _FEW_IDS and max(map(abs, wanted)) < 1 << 63 and self.versions(wanted).all():
            return self.id.whole().searchsorted(wanted)
        rows = []
        for id in wanted:
            row = self.row_with(id)
            if row is None or self.state[row] not in LIVING:
                raise UsageError(f"The catalog has no image with the id {id}.")
            rows.append(row)
        return np.array(rows, int)

    def row_with(self, id: int) -> int | None:
        """Ids ascend, and equal their rows until the first `compact`."""
        if 0 <= id < len(self) and self.id[id] == id:
            return id
        row = bisect.bisect_left(range(len(self)), id, key=lambda row: int(self.id[row]))
        return row if row < len(self) and self.id[row] == id else None

    def versions(self, ids: Sequence[int]) -> Array:
        """0 for an id that is not an image's."""
        versions, known = np.zeros(len(ids), np.uint32), self.id.whole()
        if len(known):
            rows = np.searchsorted(known, ids).clip(max=len(known) - 1)
            held = (known[rows] == ids) & np.isin(self.state[rows], LIVING)
            versions[held] = self.get("version", rows[held])
        return versions

    @cached_property
    def by_path(self) -> Array:
        """The rows of the images that are present, in the order of their paths, whatever the letter case."""
        rows = self.having(State.PRESENT)
        rows = rows[self.books.numbers(rows).argsort(kind="stable")]
        paths = [path.lower() for path in self.paths(rows)]
        return rows[sorted(range(len(rows)), key=paths.__getitem__)]

    def listed(self) -> Array:
        """Every row that has a path or a name of its own, which a book's later pages have not."""
        return self.books.files(np.flatnonzero(_is_listed(self.state.whole())))

    def is_removed(self, row: int) -> bool:
        return bool(self.state[row] == State.REMOVED)

    def has_data(self, row: int) -> bool:
        """Whether its thumbnail and vectors are those of its content. `compact` drops those of removed images."""
        return bool(self.column("size")[row][0])

    def has_entries(self, rows: Array) -> Array:
        """A mask of the rows on which people have entered any field. A book has those of all its pages."""
        pages = self.books.later_of(rows)
        books = self.books.first_of(pages[self._are_entered(pages)]) if len(pages) else None
        return self._are_entered(rows) if books is None else self._are_entered(rows) | np.isin(rows, books)

    def _are_entered(self, rows: Array) -> Array:
        return np.any([np.zeros(len(rows), bool), *(codes[rows] > 0 for codes in self.entry_codes())], axis=0)

    def entry_codes(self) -> list[Column]:
        """Return for each field the column that says which value each image was given, or 0 for none."""
        groups = filter(None, (each["groups"].get("entered") for each in self._store.manifest["fields"].values()))
        return [self._store[f"{each}/codes"] for each in groups]

    def is_entered(self, row: int) -> bool:
        return row != NEW and bool(self.has_entries(np.array([row]))[0])

    def relative_paths(self, rows: Array) -> list[str]:
        """With forward slashes."""
        return list(map(decoded, self._paths.get(rows)))

    def locations(self, rows: Array) -> "Locations":
        return Locations(self._prefixes, self.root[rows], self._paths.get_lazily(rows), self.books.numbers(rows))

    def paths(self, rows: Array) -> list[str]:
        roots = map(self._prefixes.__getitem__, self.root[rows].tolist())
        return list(map(_joined, roots, self._paths.get(rows)))

    def last_paths(self, rows: Array) -> list[str]:
        """`paths`, also of forgotten images, whose root may have gone."""
        prefixes = (self._prefixes.get(root, "") for root in self.root[rows].tolist())
        return [prefix + native(decoded(rest)) for prefix, rest in zip(prefixes, self._paths.get(rows), strict=True)]

    def shown_paths(self, rows: Array) -> list[Path | str]:
        """As programs get them: a `Path` for a file, and text for a named vector."""
        are_files = (self.root[rows] != NO_ROOT).tolist()
        return [Path(path) if is_file else path for path, is_file in zip(self.paths(rows), are_files, strict=True)]

    def entries(self, rows: Array) -> list[Entry]:
        widths, heights = self.get("size", rows).T.tolist()
        names = self.shown_paths(rows), self.relative_paths(rows)
        entries = list(map(Entry, self.id[rows].tolist(), *names, widths, heights))
        for entry, page in zip(entries, self.pages(rows), strict=True):
            entry.page = page
        return entries

    def pages(self, rows: Array) -> list[int | None]:
        """Return each image's page number, or None if its file has no other page."""
        return [number or None for number in self.books.numbers(rows).tolist()]

    def later_pages(self, row: int) -> dict[int, int]:
        """Return the rows of a book's later pages by their numbers. Of two with one number, the present one counts."""
        rows = self.books.later_of(np.array([row]))
        rows = np.concatenate([rows[self.state[rows] == state] for state in (State.MISSING, State.PRESENT)])
        return dict(zip(self.books.numbers(rows).tolist(), rows.tolist(), strict=True))

    def sources(self, rows: Array) -> list[str | Page]:
        """Return what to read each image from: its path, or a `Page` if it is not its file's first."""
        pairs = zip(self.paths(rows), self.books.numbers(rows).tolist(), strict=True)
        return [Page(path, number) if number > 1 else path for path, number in pairs]

    def labels(self, rows: Array) -> list[str]:
        """Return `last_paths`, each with its page if it has one."""
        return list(map(with_page, self.last_paths(rows), self.pages(rows)))

    @cached_property
    def folders(self) -> dict[str, str]:
        rows = self.having(State.PRESENT)
        rows = rows[self.root[rows] != NO_ROOT]
        parents = (path.rpartition("/")[0] for path in self.relative_paths(rows))
        found = {}
        for number, folder in set(zip(self.root[rows].tolist(), parents, strict=True)):
            root, parts = self.roots[number].path, folder.split("/") if folder else []
            for depth in range(len(parts) + 1):
                found[os.path.join(root, *parts[:depth])] = "/".join([os.path.basename(root) or root, *parts[:depth]])
        return dict(sorted(found.items()))

    def find(self, paths: Collection[str]) -> dict[str, int]:
        """The rows of those paths that are listed. Only rows with the same file name are read."""
        rows = self.namesakes(paths) if len(paths) < len(self) // 4 else self.listed()
        wanted = paths if isinstance(paths, set | dict) else set(paths)
        return {path: row for path, row in zip(self.paths(rows), rows.tolist(), strict=True) if path in wanted}

    def namesakes(self, paths: Collection[str]) -> Array:
        """The listed rows with the file name of one of these paths, and by chance a few more."""
        stored, wanted = self.column("name_hash").whole(), _name_hashes(paths)
        sieve = np.zeros(1 << min(24, 8 + len(wanted).bit_length()), bool)  # or `isin` would sort the whole column
        sieve[wanted % len(sieve)] = True
        parts = (stored[block] for block in blocks(len(stored), 1 << 18))
        rows = np.flatnonzero(np.concatenate([sieve[:0], *(sieve.take(part & len(sieve) - 1) for part in parts)]))
        rows = rows[np.isin(stored[rows], wanted, kind="sort")]
        return self.books.files(rows[_is_listed(self.state[rows])])

    def under(self, folder: str) -> Array:
        """The listed images below a folder, without their later pages."""
        rows = self.listed()
        roots = self.root.whole()[rows]
        within = [number for number, root in self.roots.items() if is_within(root.path, folder)]
        above = [number for number, root in self.roots.items() if is_within(folder, root.path)]
        inside = np.isin(roots, within)
        doubtful = np.flatnonzero(np.isin(roots, above) & ~inside)
        prefix = with_slash(folder)
        inside[doubtful] = [path.startswith(prefix) for path in self.paths(rows[doubtful])]
        return rows[inside]

    def with_digests(self, digests: Collection[bytes]) -> dict[bytes, list[int]]:
        """For each of these contents that the catalog knows, the images that have it."""
        found: dict[bytes, list[int]] = {}
        if digests:
            stored = self._store["images/sha256"].whole()
            starts = np.frombuffer(b"".join(digest[:8] for digest in digests), np.uint64)
            for row in np.flatnonzero(np.isin(stored.view(np.uint64)[:, 0], starts)).tolist():
                found.setdefault(stored[row].tobytes(), []).append(row)
        return {digest: found[digest] for digest in digests if digest in found}

    def new_rows(self, count: int) -> Array:
        """Add forgotten rows, with new ids."""
        start, first_id = len(self), self._store.manifest["next_id"]
        for column in self._store.table(TABLE) if count else ():
            column.extend_to(start + count)
        self.id[start:] = np.arange(first_id, first_id + count)
        self._store.manifest["next_id"] += count
        self.set(np.arange(start, start + count), added=int(time.time()))
        return np.arange(start, start + count)

    def place(self, rows: Array, paths: Sequence[str]) -> None:
        """Record where these images are, each under the root that covers it or else under its own folder."""
        roots = [self.roots.covering(path) for path in paths]
        numbers = [
            self.roots.at(os.path.dirname(path)) if root is None else root
            for path, root in zip(paths, roots, strict=True)
        ]
        self.save_roots()
        self.name(rows, [below(path, self.roots[n].path) for path, n in zip(paths, numbers, strict=True)], numbers)

    def displace(self, rows: Array) -> None:
        """Give up their paths to other pictures. A removal is still remembered, and so is an image with entries."""
        kept = np.isin(self.state[rows], (State.PRESENT, State.MISSING, State.FAILED)) & self.has_entries(rows)
        self.set_aside(rows[kept])
        rows = rows[~kept]
        removed = rows[(self.state[rows] == State.REMOVED) & self.get("sha256", rows).any(axis=1)]
        self.set(rows, state=State.FORGOTTEN)
        self.set(removed, state=State.UNPLACED)
        self.name(removed, [""] * len(removed))

    def set_aside(self, rows: Array) -> None:
        """List them as missing, each under a name of its own beside the path that another picture has taken.

        They then need no state of their own: listing, pruning and returning work as for any missing image.
        """
        parts = zip(map(os.path.splitext, self.last_paths(rows)), self.id[rows].tolist(), strict=True)
        self.place(rows, [f"{stem} (replaced {id}){suffix}" for (stem, suffix), id in parts])
        self.set(rows, state=State.MISSING)

    def forget_root(self, number: int) -> None:
        """Its images keep their whole paths, by which an undo or a later `add` knows them."""
        rows = np.flatnonzero(self.root.whole() == number)
        self.name(rows, self.paths(rows))
        self.roots.forget(number)

    def name(self, rows: Array, names: Sequence[str], roots: Sequence[int] | int = NO_ROOT) -> None:
        self.set(rows, root=roots, name_hash=_name_hashes(names))
        self._paths.put(rows, [os.fsencode(name) for name in names])

    def save_roots(self) -> None:
        self._store.manifest["roots"] = self.whereabouts.records(str(self._store.path.parent))
        self._prefixes |= {number: with_slash(root.path) for number, root in self.roots.items()}

    def witnesses(self, rows: Array, relative: Callable[[int], str]) -> list[Witness]:
        """A few of these images, each under the path that the function gives for its row."""
        some = sample(rows, _WITNESSES)
        facts = zip(some.tolist(), self.get("stamp", some)[:, 0].tolist(), self.get("sha256", some), strict=True)
        return [Witness(relative(row), size, digest.tobytes()) for row, size, digest in facts]

    def _witnesses_of_roots(self, prefixes: dict[int, str]) -> list[Witness]:
        known = np.isin(self.state.whole(), (State.PRESENT, State.REMOVED)) & (self.column("stamp").whole()[:, 0] > 0)
        rows = self.books.files(np.flatnonzero(np.isin(self.root.whole(), list(prefixes)) & known))
        present = rows[self.state[rows] == State.PRESENT]
        return self.witnesses(
            present if len(present) else rows,
            lambda row: prefixes[int(self.root[row])] + self.relative_paths(np.array([row]))[0],
        )


def _is_listed(states: Array) -> Array:
    return (states != State.FORGOTTEN.value) & (states != State.UNPLACED.value)


def _name_hashes(paths: Collection[str]) -> Array:
    names = (os.fsencode(path[path.rfind("/") + 1 :]) for path in map(forward, paths))
    return np.fromiter(map(xxhash.xxh32_intdigest, names), np.uint32, len(paths))
