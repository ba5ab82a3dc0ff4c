"""Restates the tables without what was removed, page by page as the new file is written. Images get new ids."""

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import BLOBS, COLUMNS, Images, State
from cbir_core.collection.marks import save_marks, saved_marks
from cbir_core.collection.paths import forward, with_slash
from cbir_core.collection.removal import blur
from cbir_core.store.blobs import Blobs
from cbir_core.store.store import Store

_HELD_BYTES = 32 << 20


def compact(store: Store) -> None:
    """Inside a transaction that rewrites the file. The caller rebuilds the indexes.

    Of a removed image there stays what keeps it out: its path, stamp and hash, and a blur.
    """
    images = Images.of(store)
    removed = images.having(State.REMOVED)
    thumbnails = images.blobs("thumbnail")
    for block in blocks(len(removed), 1024):
        thumbnails.put(removed[block], [blur(each) for each in thumbnails.get(removed[block])])
    kept = np.flatnonzero(images.state.whole())
    states = images.state[kept]
    has_content = np.isin(states, (State.PRESENT, State.MISSING))

    in_use = set(images.root[kept].tolist())
    for number in [number for number, root in images.roots.items() if not root.scanned and number not in in_use]:
        images.roots.forget(number)
    images.save_roots()

    for feature in stored_features(store):
        _select(store, f"{feature.group}/vectors", kept, has_content & (feature.status[kept] == Status.DONE))
        _select(store, f"{feature.group}/status", kept, has_content)
    blobs = states != State.UNPLACED, has_content | (states == State.REMOVED), states == State.FAILED
    for name, wanted in zip(BLOBS, blobs, strict=True):
        _select_blobs(store, f"images/{name}", kept, wanted)
    for name in COLUMNS:
        _select(store, f"images/{name}", kept, has_content if name in ("size", "edition") else np.ones(len(kept), bool))
    store.derived.clear()


def anonymize(store: Store) -> None:
    """Before compacting a copy to hand over: drop the names of whatever it does not show."""
    images = Images.of(store)
    images.displace(images.having(State.REMOVED, State.FAILED))
    for root in images.roots.values():
        root.removed = []
        root.links = [link for link in root.links if len(images.under(root.join(link)))]
        root.exclude = [glob.removeprefix(forward(with_slash(root.path))) for glob in root.exclude]
    if marks := saved_marks(store):
        save_marks(store, [each._replace(query_name=None) for each in marks])


def _select(store: Store, name: str, kept: Array, wanted: Array) -> None:
    """Keep these rows of a column, as zeros where they are not wanted."""
    old = store[name]

    def rows(run: slice) -> Array:
        values = np.zeros((run.stop - run.start, *old.shape), old.dtype)
        values[wanted[run]] = old[kept[run][wanted[run]]]
        old.release(_HELD_BYTES)
        return values

    store.add(name, old.dtype, old.shape, old.page_rows).stream_from(rows, len(kept))


def _select_blobs(store: Store, name: str, kept: Array, wanted: Array) -> None:
    old, old_bytes = Blobs(store, name), store[f"{name}/bytes"]
    lengths = np.diff(store[f"{name}/spans"][kept]).ravel() * wanted
    stops = np.cumsum(lengths)
    starts, filled = stops - lengths, np.flatnonzero(lengths)
    filled_stops = stops[filled]

    def rows(run: slice) -> Array:
        first, last = np.searchsorted(filled_stops, (run.start, run.stop - 1), side="right")
        joined = np.frombuffer(b"".join(old.get(kept[filled[first : last + 1]])), np.uint8)
        old_bytes.release(_HELD_BYTES)
        return joined[run.start - starts[filled[first]] :][: run.stop - run.start]

    Blobs.create(store, name)
    store[f"{name}/spans"].append(np.column_stack([starts, stops]))
    store[f"{name}/bytes"].stream_from(rows, int(lengths.sum()))
