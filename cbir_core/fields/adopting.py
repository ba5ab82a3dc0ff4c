"""Enters what an export has left in sidecars, without overwriting what people have entered since.

The catalog notes a digest of each entry that it last saw in an image's sidecar. When the sidecar's entry changes, the
catalog's follows if it is still the one that was seen. So a cleared field does not come back from an older export.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import xxhash

from cbir_core.arrays import NO_ROWS
from cbir_core.collection.images import LIVING, Images
from cbir_core.errors import UsageError
from cbir_core.fields.names import EXPORTED, settable_name
from cbir_core.fields.table import FieldTable, Value
from cbir_core.images.likeness import looks_like_an_edit
from cbir_core.metadata.sidecar import Entered, Export
from cbir_core.store.store import Store

_CLEARED = Entered((), False)
_HAS_EXPORT = "sidecar"
"""Begins every note, so that an image has one even if its sidecar's export is empty."""


class Adoption:
    """Make it before the files' keywords are merged into the entered ones, and apply it afterwards."""

    def __init__(self, store: Store, exports: Mapping[int, Export]) -> None:
        """`exports` are by row."""
        images = Images.of(store)
        exports, strays = _rehomed(images, exports)
        strays = set(images.books.with_later(np.array([*strays], int)).tolist())
        exports = dict(page for row, export in exports.items() for page in _by_page(images, row, export))
        self._table, self._rows = FieldTable.of(store), np.array(list(exports), int)
        self._notes = self._table.read(EXPORTED, "file", self._rows)
        # By field and row: the sidecar's new entry, and the digest of the one that it replaces.
        offers: dict[str, dict[int, tuple[Entered, str]]] = defaultdict(dict)
        for at, (row, export) in enumerate(exports.items()):
            seen = dict(each.split(" ") for each in self._notes[at][1:])
            entries = _valid(export.entries)
            now = seen if row in strays else {name: _digest(entered.texts) for name, entered in entries.items()}
            for name in sorted(seen | now):
                if seen.get(name) != now.get(name):
                    offers[name][row] = entries.get(name, _CLEARED), seen.get(name, "")
            self._notes[at] = (_HAS_EXPORT, *map(" ".join, sorted(now.items())))
        self._changes: dict[str, dict[int, Entered]] = {}
        for name, offered in offers.items():
            held = zip(offered.items(), self._table.entered(name, np.array(list(offered))), strict=True)
            self._changes[name] = {row: new for (row, (new, old)), own in held if _digest(own) == old}

    def apply(self) -> list[int]:
        """Inside a transaction, enter the changes. Return the rows that got any."""
        self._table.record(EXPORTED, self._rows, self._notes)
        changed: list[int] = []
        for name, entries in self._changes.items():
            rows, values = np.array(list(entries), int), [each.texts for each in entries.values()]
            with contextlib.suppress(UsageError):  # a catalog with all the fields that it can hold must still sync
                is_list = any(each.is_list for each in entries.values())
                changed += rows[self._table.enter(name, rows, values, is_list)].tolist()
        return changed


def _by_page(images: Images, row: int, export: Export) -> Iterator[tuple[int, Export]]:
    """Yield the row of each page of a file, with its own part of the export.

    Once a book has been edited, the export's page numbers may mean other pictures, so its later pages are left alone.
    """
    parts: dict[str, dict[str, Entered]] = defaultdict(dict)
    for label, entered in export.entries.items():
        name, _, number = label.partition("#page=")
        parts[number][name] = entered
    later = images.later_pages(row) if export.picture == images.column("sha256")[row].tobytes().hex() else {}
    for number, page in {"": row, **{str(key): each for key, each in later.items()}}.items():
        yield page, export._replace(entries=parts[number])


def _rehomed(images: Images, exports: Mapping[int, Export]) -> tuple[dict[int, Export], set[int]]:
    """Give each sidecar that a renamed picture left behind to that picture, unless it has taken its entries along.

    Returns:
        The exports by row, and the rows whose exports were written for other pictures.
    """
    digests = images.get("sha256", np.array(list(exports), int))
    doubtful = {}
    for (row, export), digest in zip(exports.items(), digests, strict=True):
        with contextlib.suppress(ValueError):
            if len(written_for := bytes.fromhex(export.picture)) == len(digest) and written_for != bytes(digest):
                doubtful[row] = written_for
    holders = {digest: np.array(rows, int) for digest, rows in images.with_digests({*doubtful.values()}).items()}
    strays, moved = set(), {}
    for row, digest in doubtful.items():
        rows = holders.get(digest, NO_ROWS)
        rows = rows[np.isin(images.state[rows], LIVING)]
        if images.has_entries(rows).any():
            strays.add(row)
        # If the two look alike, the file was edited, and what has its old bytes is only a backup.
        elif len(rows) and not looks_like_an_edit(*images.thumbnails(np.array([rows[0], row]))):
            strays.add(row)
            moved[int(rows[0])] = exports[row]
    moved = {row: export for row, export in moved.items() if row in strays or row not in exports}
    return {**exports, **moved}, strays - moved.keys()


def _valid(entries: Mapping[str, Entered]) -> dict[str, Entered]:
    """Anyone may have edited the sidecar, so its names are checked as typed ones are."""
    found = {}
    for name, entered in entries.items():
        with contextlib.suppress(UsageError):
            found[settable_name(name)] = entered
    return found


def _digest(value: Value) -> str:
    return xxhash.xxh64_hexdigest("\0".join(value).encode(errors="surrogatepass")) if value else ""
