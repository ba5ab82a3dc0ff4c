"""Restates the tables without what was removed, page by page as the new file is written. Ids stay."""

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import COLUMNS, LIVING, TABLE, Images, State
from cbir_core.collection.paging import follow_files
from cbir_core.collection.removal import erased
from cbir_core.collection.schemes import discard_derived
from cbir_core.fields.table import FieldTable
from cbir_core.store.column import Column
from cbir_core.store.ragged import Ragged
from cbir_core.store.store import Store


def compact(store: Store, keep_entries: bool = True) -> None:
    """Inside a transaction that rewrites the file. The caller rebuilds the indexes.

    A removed image keeps only its path, stamp and checksums, which keep it out. But one on which people
    have entered fields stays whole, so that the removal can be undone, unless `keep_entries` is false.
    """
    follow_files(store)
    images = Images.of(store)
    entered = images.has_entries(np.arange(len(images))) & keep_entries
    removed = np.flatnonzero((images.state.whole() == State.REMOVED) & ~entered)
    thumbnails = images.blobs("thumbnail")
    for block in blocks(len(removed), 1024):
        thumbnails.put(removed[block], list(map(erased, thumbnails.get(removed[block]))))
    kept = np.flatnonzero(images.state.whole() | entered)
    states = images.state[kept]
    has_content = np.isin(states, LIVING) | entered[kept]

    in_use = set(images.root[kept].tolist())
    for number in [number for number, root in images.roots.items() if not root.scanned and number not in in_use]:
        images.roots.forget(number)
    images.save_roots()

    wanted = dict.fromkeys((*COLUMNS, "paging"), np.ones(len(kept), bool)) | dict.fromkeys(
        ("size", "version", "described"), has_content
    )
    wanted["version"] = has_content | (states == State.FAILED) & (images.books.numbers(kept) > 1)
    wanted |= {"path/spans": states != State.UNPLACED, "reason/spans": states == State.FAILED}
    wanted["thumbnail/spans"] = has_content | (states == State.REMOVED)
    masks = {f"images/{name}": mask for name, mask in wanted.items()}
    for feature in stored_features(store):
        done = has_content & (feature.status[kept] == Status.DONE)
        if feature.ragged:
            masks[f"{feature.group}/spans"] = done
        else:
            _select(store, store[f"{feature.group}/vectors"], kept, done)
    fields = FieldTable.of(store)
    for layer in filter(None, (fields.layer(name, "entered") for name in fields.names())):
        masks[layer.codes.name] = has_content | (states == State.FAILED)  # the file may be repaired
    for column in store.table(TABLE):
        select = _select_ragged if column.name.endswith("/spans") else _select
        select(store, column, kept, masks.get(column.name, has_content))
    fields.compact()
    discard_derived(store)  # centroids and statistics are made of the removed vectors too


def _select(store: Store, old: Column, kept: Array, wanted: Array) -> None:
    """Keep these rows of a column, as zeros where they are not wanted."""

    def rows(run: slice) -> Array:
        values = np.zeros((run.stop - run.start, *old.shape), old.dtype)
        values[wanted[run]] = old[kept[run][wanted[run]]]
        return values

    store.restate(old.name, old, rows, len(kept))


def _select_ragged(store: Store, spans: Column, kept: Array, wanted: Array) -> None:
    old = Ragged(store, spans.name.removesuffix("/spans"))
    lengths = np.diff(spans[kept]).ravel() * wanted
    stops = np.cumsum(lengths)
    starts, filled = stops - lengths, np.flatnonzero(lengths)
    filled_stops = stops[filled]

    def rows(run: slice) -> Array:
        first, last = np.searchsorted(filled_stops, (run.start, run.stop - 1), side="right")
        joined = np.concatenate(old.arrays(kept[filled[first : last + 1]]))
        return joined[run.start - starts[filled[first]] :][: run.stop - run.start]

    store.restate(spans.name, spans, lambda run: np.column_stack([starts[run], stops[run]]), len(kept))
    store.restate(old.values.name, old.values, rows, int(lengths.sum()))
