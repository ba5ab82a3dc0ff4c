"""The state of a catalog, and what needs doing."""

from typing import Any

import numpy as np

from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.marks import saved_marks
from cbir_core.collection.scan import has_images
from cbir_core.errors import CbirError, describe
from cbir_core.index.index import Index, Indexes
from cbir_core.index.tree import SIZE
from cbir_core.search.hits import capable
from cbir_core.store.layout import FORMAT_VERSION


def info(indexes: Indexes) -> dict[str, Any]:
    store = indexes.store
    images = Images.of(store)
    states = np.bincount(images.state.whole(), minlength=len(State))
    owners = images.root[images.having(State.PRESENT)]
    counts = np.bincount(owners[owners != NO_ROOT], minlength=max(images.roots, default=0) + 1)
    roots = [
        {"path": root.path, "images": int(counts[number]), "scanned": root.scanned, "exclude": root.exclude}
        | {"online": not counts[number] or has_images(root.path)}
        for number, root in images.roots.items()
        if root.scanned or counts[number]
    ]
    gone = images.having(State.FORGOTTEN, State.REMOVED, State.UNPLACED)
    summary: dict[str, Any] = {
        "path": str(store.path),
        "format": FORMAT_VERSION,
        "bytes": store.path.stat().st_size,
        "size": store.manifest["size"],
        "images": int(states[State.PRESENT]),
        "missing": int(states[State.MISSING]),
        "unreadable": int(states[State.FAILED]),
        "reclaimable": int(np.count_nonzero(images.get("edition", gone))),
        "feedback": len(saved_marks(store)),
        "roots": roots,
        "schemes": [describe_scheme(indexes[name]) for name in store.manifest["schemes"]],
        "features": [],
    }
    for feature in stored_features(store):
        record = {"spec": feature.spec} | {key: feature.record[key] for key in ("revisions", "provider", "width")}
        record["failed"] = int((feature.status[images.having(State.PRESENT)] == Status.FAILED).sum())
        try:
            extractor = feature.extractor(indexes.registry)
            if not extractor.heavy:
                feature.verified(indexes.registry)
        except CbirError as error:
            record["problem"] = describe(error)
        summary["features"].append(record)
    return summary | {"todo": _todo(summary)}


def describe_scheme(index: Index) -> dict[str, Any]:
    tree = None
    if "fit" in index.record:
        sizes = index.store[f"{index.group}/tree/mothers"].whole()[:, SIZE]
        sizes = sizes[sizes > 0]
        tree = {
            "linkage": index.record["clustering"]["linkage"],
            "clusters": len(sizes),
            "smallest": int(sizes.min()),
            "median": int(np.median(sizes)),
            "largest": int(sizes.max()),
            "balance": round(float(sizes.max() / sizes.mean()), 2),
        }
    abilities = {"text": capable(index, "from_text"), "colors": capable(index, "from_palette")}
    return {
        "name": index.name,
        "spec": index.scheme.spec,
        "strategy": index.scheme.strategy,
        "weights": {name: index.scheme.weights.get(name, 0.0) for name in index.features},
        "can": [name for name, able in (abilities | {"pattern": "pattern" in index.features}).items() if able],
        "images": index.count,
        "uncovered": index.uncovered,
        "unclustered": len(index.backlog[1]),
        "tree": tree,
    }


def _todo(summary: dict[str, Any]) -> list[str]:
    todo = [
        f"{root['path']} is offline. Connect it, or run `cbir relink OLD NEW` if it has moved."
        for root in summary["roots"]
        if not root["online"]
    ]
    todo += [feature["problem"] for feature in summary["features"] if "problem" in feature]
    for scheme in summary["schemes"]:
        if scheme["uncovered"]:
            todo.append(f"'{scheme['name']}' does not cover {scheme['uncovered']} images yet. Run `cbir sync`.")
        elif scheme["unclustered"]:
            todo.append(f"{scheme['unclustered']} images are not in the tree of '{scheme['name']}'. Run `cbir sync`.")
    if failed := max((feature["failed"] for feature in summary["features"]), default=0):
        todo.append(f"A plugin failed on {failed} images. `cbir scheme refresh` tries them again.")
    if summary["missing"]:
        todo.append(f"{summary['missing']} files are missing. `cbir sync --prune` forgets them.")
    if summary["reclaimable"]:
        todo.append(f"The file still holds the data of {summary['reclaimable']} removed images. Run `cbir compact`.")
    return todo
