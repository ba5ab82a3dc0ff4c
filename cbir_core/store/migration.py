"""Reads a format 1 catalog as the current format. Nothing is decoded, and nothing written until the next commit.

An old catalog therefore answers from read-only media, and its first commit writes it anew in one atomic step.
"""

import os
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from cbir_core.arrays import Array
from cbir_core.store.column import Column
from cbir_core.store.manifest import Manifest

_PROBE_SIZE = 256
_FORGOTTEN, _REMOVED = 0, 4


class _Store(Protocol):
    manifest: Manifest

    def __getitem__(self, name: str) -> Column: ...
    def names(self, prefix: str = "") -> list[str]: ...
    def add(self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (), page_rows: int = 0) -> Column: ...
    def restate(self, name: str, like: Column, rows: Callable[[slice], Array], length: int) -> None: ...
    def drop(self, prefix: str) -> None: ...


def migrate(store: _Store) -> None:
    old: Any = store.manifest
    old["columns"] = {name: "images" if _is_per_image(name) else None for name in old["columns"]}
    count = old["next_id"] = len(store["images/state"])
    store.restate("images/id", store.add("images/id", np.int64), lambda run: np.arange(run.start, run.stop), count)
    old["columns"]["images/id"] = "images"
    for name, shape in (("decoder", (2,)), ("added", ()), ("described", ())):
        _add_zeros(store, f"images/{name}", shape, count)
    old["fields"] = {}
    _remember_removed_folders(store, old["roots"])
    _rename(store, "images/edition", "images/version")
    for blob in ("path", "thumbnail", "reason"):
        _rename(store, f"images/{blob}/bytes", f"images/{blob}/values")
    for root in old["roots"].values():
        root.setdefault("links", [])
    for feature in old["features"].values():
        revisions = {":".join(part.split(":")[:2]): revision for part, revision in feature["revisions"].items()}
        supplied = revisions.pop("decoder", None) is None
        feature |= {"revisions": revisions, "probe_size": _PROBE_SIZE, "ragged": False, "supplied": supplied}
    old["schemes"] = {name: _scheme(store, record) for name, record in old["schemes"].items()}


def _is_per_image(name: str) -> bool:
    return (name.startswith("images/") and not name.endswith("/bytes")) or (
        name.startswith("features/") and name.endswith("/status")
    )


def _remember_removed_folders(store: _Store, roots: dict[str, Any]) -> None:
    """Format 1 kept such a folder out by name alone. Its pictures now stay out wherever they go, like any other."""
    folders = {int(key): tuple(os.fsencode(f"{each}/") for each in root["removed"]) for key, root in roots.items()}
    if not any(folders.values()):
        return
    state, owners, names = store["images/state"], store["images/root"].whole(), store["images/name_hash"].whole()
    listed = state.whole() != _FORGOTTEN
    rows = np.flatnonzero(~listed & ~np.isin(names, names[listed]))  # a path must not come to have two rows
    latest = {
        (int(owners[row]), store["images/path/bytes"][start:stop].tobytes()): row
        for row, (start, stop) in zip(rows.tolist(), store["images/path/spans"][rows].tolist(), strict=True)
    }
    inside = [row for (root, path), row in latest.items() if path.startswith(folders.get(root, ()))]
    state.update(np.array(inside, np.int64), _REMOVED)


def _scheme(store: _Store, old: dict[str, Any]) -> dict[str, Any]:
    group, options = old["group"], old.get("clustering", {})
    definition = {"features": old["features"], "strategy": old["strategy"], "indexes": [], "stages": []}
    settings = ",".join(f"{key}={options[key]}".lower() for key in sorted(options.keys() - {"images"}))
    tree: dict[str, Any] = {
        "spec": f"tree:{settings}",
        "revision": None,
        "notes": {"asked_at": options.get("images", 0)},
    }
    record = {"definition": definition, "group": group, "indexes": {"tree": tree}}
    if fit := old.get("fit"):
        record["fit"] = {key: fit[key] for key in ("id", "metrics", "images", "changes")}
        tree["revision"] = 1
        tree["notes"] |= {"limit": fit["limit"], "breadth": fit["probes"]}
        _rename(store, f"{group}/edition", f"{group}/version")
        if store.names(f"{group}/tree/heads/"):  # the next change builds them anew
            record["indexes"]["bounds"] = {"spec": "bounds", "revision": 1, "notes": {}}
        for part in ("origin", "basis", "heads", "sketches"):
            store.drop(f"{group}/tree/{part}/")
    return record


def _rename(store: _Store, old: str, new: str) -> None:
    column = store[old]
    length = len(column)

    def rows(run: slice) -> Array:
        return column.page(run.start // column.page_rows)[: max(min(run.stop, length) - run.start, 0)]

    store.restate(new, column, rows, length)
    store.drop(old)


def _add_zeros(store: _Store, name: str, shape: tuple[int, ...], count: int) -> None:
    like = store.add(name, np.uint32, shape, page_rows=256 if shape else 8192)
    store.restate(name, like, lambda run: np.zeros((run.stop - run.start, *shape), np.uint32), count)
    store.manifest["columns"][name] = "images"
