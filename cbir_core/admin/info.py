"""The state of a catalog, and what needs doing."""

import contextlib
import os
from typing import Any

import numpy as np

from cbir_core.admin.activity import EVENTS, Activity
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.marks import saved_marks
from cbir_core.collection.scan import has_images
from cbir_core.collection.schemes import describe_gains, preset_gains
from cbir_core.errors import CbirError, describe
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.plugin.index import Clusters, Index
from cbir_core.search.plan import offered_stages


def info(schemes: Schemes) -> dict[str, Any]:
    store = schemes.store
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
    gone, failed, activity = gone[~images.has_entries(gone)], images.having(State.FAILED), Activity(store.path)
    reasons = (reason.decode() for reason in images.blobs("reason").get(failed))
    unreadable = {path: why for path, why in activity.unreadable().items() if os.path.lexists(path)}
    unreadable |= dict(zip(images.labels(failed), reasons, strict=True))
    summary: dict[str, Any] = {
        "path": str(store.path),
        "format": store.format,
        "bytes": store.path.stat().st_size,
        "size": store.manifest["size"],
        "images": int(states[State.PRESENT]),
        "missing": int(states[State.MISSING]),
        "unreadable": int(states[State.FAILED]),
        "unreadable_files": [{"path": path, "reason": unreadable[path]} for path in sorted(unreadable)],
        **{f"last_{event}": activity.last(event) for event in EVENTS},
        "reclaimable": int(np.count_nonzero(images.get("version", gone))),
        "feedback": len(saved_marks(store)),
        "roots": roots,
        "schemes": [describe_scheme(schemes[name]) for name in store.manifest["schemes"]],
        "features": [],
    }
    for feature in stored_features(store):
        record: dict[str, Any] = {
            "spec": feature.spec,
            "revisions": feature.record["revisions"],
            "width": feature.width,
        }
        record["provider"] = feature.record["provider"]
        record["failed"] = int((feature.status[images.having(State.PRESENT)] == Status.FAILED).sum())
        try:
            extractor = feature.extractor(schemes.registry)
            if not extractor.heavy:
                feature.verified(schemes.registry)
        except CbirError as error:
            record["problem"] = describe(error)
        summary["features"].append(record)
    gains = {name: preset_gains(store, schemes.registry, name) for name in store.manifest["schemes"]}
    outdated = [
        f"The {index} index of '{name}' is from another version, so searches are slower. Run `cbir sync`."
        for name, record in store.manifest["schemes"].items()
        for index in record["indexes"]
        if _is_outdated(schemes[name], index)
    ]
    return summary | {
        "todo": _todo(summary) + outdated + [describe_gains(name, each) for name, each in gains.items() if each]
    }


def describe_scheme(data: SchemeData) -> dict[str, Any]:
    abilities = {"text": data.capable("from_text"), "colors": data.capable("from_palette")}
    return {
        "name": data.name,
        "spec": data.scheme.spec,
        "strategy": data.scheme.strategy,
        "weights": {name: data.weights.get(name, 0.0) for name, feature in data.features.items() if not feature.ragged},
        "can": [*(name for name, able in abilities.items() if able), *offered_stages(data)],
        "images": data.count,
        "uncovered": data.uncovered,
        "supplied": any(data.stored[name].is_supplied for name in data.weights),
        "unclustered": len(data.backlog.joining),
        "indexes": [record["spec"] for record in data.record["indexes"].values() if record["revision"] is not None],
        "tree": _describe_clusters(data),
    }


def _is_outdated(data: SchemeData, name: str) -> bool:
    record = data.record["indexes"][name]
    with contextlib.suppress(CbirError):  # its plugin is away
        return record["revision"] not in (None, Index.installed(data.registry, record["spec"]).revision)
    return False


def _describe_clusters(data: SchemeData) -> dict[str, Any] | None:
    with contextlib.suppress(CbirError):  # a plugin is away
        for name in data.record["indexes"]:
            if (index := data.built(name)) and index.offers is Clusters:
                sizes = data.index(name).sizes
                return {key: getattr(index, key) for key in index.settings} | {
                    "clusters": len(sizes),
                    "smallest": int(sizes.min()),
                    "median": int(np.median(sizes)),
                    "largest": int(sizes.max()),
                    "balance": round(float(sizes.max() / sizes.mean()), 2),
                }
    return None


def _todo(summary: dict[str, Any]) -> list[str]:
    todo = [
        f"{root['path']} is offline. Connect it, or run `cbir relink OLD NEW` if it has moved."
        for root in summary["roots"]
        if not root["online"]
    ]
    todo += [feature["problem"] for feature in summary["features"] if "problem" in feature]
    for scheme in summary["schemes"]:
        if scheme["uncovered"]:
            remedy = "Attach their vectors" if scheme["supplied"] else "Run `cbir sync`"
            todo.append(f"The scheme '{scheme['name']}' cannot find {_images(scheme['uncovered'])} yet. {remedy}.")
        elif waiting := scheme["unclustered"]:
            todo.append(f"The scheme '{scheme['name']}' has yet to index {_images(waiting)}. Run `cbir sync`.")
    if failed := max((feature["failed"] for feature in summary["features"]), default=0):
        todo.append(f"A plugin failed on {_images(failed)}. `cbir scheme refresh` tries again.")
    if summary["missing"]:
        todo.append(
            f"The file is missing for {_images(summary['missing'])}. "
            "`cbir list --missing` shows which, and `cbir sync --prune` forgets them."
        )
    if summary["reclaimable"]:
        todo.append(
            f"The catalog still holds data of {_images(summary['reclaimable'])} that you removed. "
            "`cbir compact` erases it."
        )
    return todo


def _images(number: int) -> str:
    return f"{number:,} image{'s' * (number != 1)}"
