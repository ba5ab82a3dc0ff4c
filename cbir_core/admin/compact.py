"""Rewrites the tables without what was removed. Images get new ids."""

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import BLOBS, COLUMNS, Images, State
from cbir_core.store.blobs import Blobs
from cbir_core.store.store import Store

_BLOCK = 4096


def compact(store: Store) -> None:
    """Inside a transaction that rewrites the file. The caller rebuilds the indexes."""
    images = Images.of(store)
    kept = images.listed()
    states = images.state[kept]
    has_content = np.isin(states, (State.PRESENT, State.MISSING))
    wanted = {"path": states > 0, "thumbnail": has_content, "reason": states == State.FAILED}

    for feature in stored_features(store):
        status = np.where(has_content, feature.status[kept], Status.ABSENT)
        _select(store, f"{feature.group}/vectors", kept, status == Status.DONE)
        _select(store, f"{feature.group}/status", kept, has_content)
    for name in BLOBS:
        _select_blobs(store, f"images/{name}", kept, wanted[name])
    for name in COLUMNS:
        is_identity = name in ("state", "root", "name_hash")
        _select(store, f"images/{name}", kept, wanted["path"] if is_identity else states != State.REMOVED)

    in_use = set(store["images/root"].whole().tolist())
    for number in [number for number, root in images.roots.items() if not root.scanned and number not in in_use]:
        images.roots.forget(number)
    images.save_roots()
    store.derived.clear()


def _select(store: Store, name: str, kept: Array, wanted: Array) -> None:
    """Keep these rows of a column, as zeros where they are not wanted."""
    old = store[name]
    new = store.add(f"{name}~", old.dtype, old.shape, old.page_rows)
    new.extend_to(len(kept))
    for block in blocks(len(kept), _BLOCK):
        at = block.start + np.flatnonzero(wanted[block])
        new[at] = old[kept[at]]
        old.release(0)
    store.rename(f"{name}~", name)


def _select_blobs(store: Store, name: str, kept: Array, wanted: Array) -> None:
    old, new = Blobs(store, name), Blobs.create(store, f"{name}~")
    store[f"{name}~/spans"].extend_to(len(kept))
    for block in blocks(len(kept), _BLOCK):
        at = block.start + np.flatnonzero(wanted[block])
        new.put(at, old.get(kept[at]))
        store.release(f"{name}/bytes")
    for part in ("spans", "bytes"):
        store.rename(f"{name}~/{part}", f"{name}/{part}")
