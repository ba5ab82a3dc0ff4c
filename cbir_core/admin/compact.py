"""Restates the tables without what was removed, page by page as the new file is written. Images get new ids."""

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import BLOBS, COLUMNS, Images, State
from cbir_core.store.blobs import Blobs
from cbir_core.store.store import Store

_HELD_BYTES = 32 << 20


def compact(store: Store) -> None:
    """Inside a transaction that rewrites the file. The caller rebuilds the indexes."""
    images = Images.of(store)
    kept = images.listed()
    states = images.state[kept]
    everything, has_content = states != State.FORGOTTEN, np.isin(states, (State.PRESENT, State.MISSING))

    in_use = set(images.root[kept].tolist())
    for number in [number for number, root in images.roots.items() if not root.scanned and number not in in_use]:
        images.roots.forget(number)
    images.save_roots()

    for feature in stored_features(store):
        _select(store, f"{feature.group}/vectors", kept, has_content & (feature.status[kept] == Status.DONE))
        _select(store, f"{feature.group}/status", kept, has_content)
    for name, wanted in zip(BLOBS, (everything, has_content, states == State.FAILED), strict=True):
        _select_blobs(store, f"images/{name}", kept, wanted)
    for name in COLUMNS:
        is_identity = name in ("state", "root", "name_hash")
        _select(store, f"images/{name}", kept, everything if is_identity else states != State.REMOVED)
    store.derived.clear()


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
