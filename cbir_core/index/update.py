"""Keeps a scheme's statistics and tree in step with its vectors: a little at a time, or all anew."""

import math
import os
from dataclasses import asdict, dataclass

import numpy as np

from cbir_core.arrays import Array, sample
from cbir_core.errors import UsageError, unknown
from cbir_core.index.agglomerate import DIRECT_ROWS, LINKAGES, Linkage, agglomerate
from cbir_core.index.calibrate import clusters_to_search
from cbir_core.index.heads import Projection
from cbir_core.index.index import Index, Indexes
from cbir_core.index.regroup import Regrouping
from cbir_core.index.space import Space
from cbir_core.index.statistics import fit_statistics
from cbir_core.index.tree import Tree
from cbir_core.observer import Observer

_REFIT_SHARE = 0.5
"""Refit once this share of the fitted rows has changed, so that a refit costs a constant for each change."""
_OVERSIZE = 3
_SAMPLE_ROWS = 8000


@dataclass(frozen=True)
class Clustering:
    linkage: Linkage = "ward"
    clusters: int | None = None
    threshold: float | None = None
    """A percentage of the largest distance."""

    def __post_init__(self) -> None:
        if self.linkage not in LINKAGES:
            raise unknown("linkage", self.linkage, LINKAGES)
        if self.clusters is not None and self.threshold is not None:
            raise UsageError("Give a number of clusters or a threshold, not both.")
        if self.clusters is not None and self.clusters < 1:
            raise UsageError("The number of clusters must be at least 1.")
        if self.threshold is not None and not 0 <= self.threshold <= 100:
            raise UsageError("The threshold is a percentage, from 0 to 100.")


def update(indexes: Indexes, name: str, observer: Observer) -> int:
    """Inside a transaction, catch up with the vectors. Returns how many images were relocated."""
    index = indexes[name]
    leaving, joining = index.backlog
    fit = index.record.get("fit")
    unfitted = any(not index.is_fitted(feature) and index.has(feature).any() for feature in index.features)
    if not (unfitted or len(leaving) or len(joining)):
        return 0
    if fit is None or unfitted or fit["changes"] + len(leaving) + len(joining) > _REFIT_SHARE * fit["images"]:
        refit(indexes, name, observer)
        return 0
    assert index.tree
    regrouping = Regrouping(index.tree, index.record["clustering"]["linkage"])
    regrouping.leave(index.rows_of(leaving))
    if len(joining):
        regrouping.join(index.rows_of(joining))
    regrouping.relocate(rounds=2)
    regrouping.split(fit["limit"])
    for _ in regrouping.save():
        pass
    fit["changes"] += len(leaving) + len(joining)
    _note_held(index, leaving, joining)
    return len({row // index.tiles for row in regrouping.relocated})


def refit(indexes: Indexes, name: str, observer: Observer, clustering: Clustering | None = None) -> None:
    """Inside a transaction, fit statistics and build the tree from the stored vectors."""
    old = indexes[name]
    if clustering:
        old.record["clustering"] = asdict(clustering) | {"images": old.count}
    old.record.setdefault("clustering", asdict(Clustering()) | {"images": old.count})
    old.discard()
    if not old.count:
        return

    def progress(share: float) -> None:
        observer.progress(f"Clustering '{name}'", round(share * old.count), old.count)

    progress(0)
    _fit_statistics(indexes[name])
    index = indexes[name]
    for feature in index.space.features.values():
        feature.load_all()
    images = np.flatnonzero(index.covered)
    rows = index.rows_of(images)
    tree = Tree.create(index.store, f"{index.group}/tree", index.space, _projections(index.space, rows))
    regrouping = Regrouping(tree, index.record["clustering"]["linkage"])
    progress(0.05)
    clusters, limit = _clusters(index, rows)
    regrouping.found(clusters)
    progress(0.45)
    if len(rows) > DIRECT_ROWS:
        regrouping.relocate(rounds=4)  # mends the seams between the parts
    regrouping.split(limit)
    regrouping.settle()
    for share in regrouping.save():
        progress(0.65 + 0.3 * share)
    index.record["fit"] |= {
        "images": len(images),
        "changes": 0,
        "limit": limit,
        "probes": clusters_to_search(tree, rows),
    }
    index.store.add(f"{index.group}/edition", np.uint32, page_rows=8192)
    _note_held(index, images[:0], images)
    progress(1)


def _fit_statistics(index: Index) -> None:
    revisions = {}
    for name, feature in index.features.items():
        if len(images := np.flatnonzero(index.has(name))):
            for key, values in fit_statistics(feature, index.metric(name), images).items():
                index.store.put(f"{index.group}/statistics/{name}/{key}", values)
            revisions[name] = index.metric(name).revision
    index.record["fit"] = {"id": os.urandom(8).hex(), "metrics": revisions}


def _projections(space: Space, rows: Array) -> dict[str, Projection]:
    some = sample(rows, _SAMPLE_ROWS)
    euclidean = {name: feature for name, feature in space.features.items() if feature.metric.euclidean}
    return {name: Projection.fit(feature.take(some, space.tiles)) for name, feature in euclidean.items()}


def _clusters(index: Index, rows: Array) -> tuple[list[Array], int]:
    """The mothers, and the size at which one will be split."""
    options = index.record["clustering"]
    dendrogram = agglomerate(index.space, rows, options["linkage"])
    if options["threshold"] is not None:
        some = index.space.take(sample(rows, DIRECT_ROWS // 2))
        largest = index.space.table(some, some).max()
        count = 1 + int(np.count_nonzero(dendrogram.heights > largest * options["threshold"] / 100))
    elif options["clusters"] is not None:
        count = round(options["clusters"] * math.sqrt(index.count / (options["images"] or index.count)))
    else:
        count = round(min(len(rows) / 6, 2.5 * math.sqrt(len(rows))))
    clusters = dendrogram.cut(max(count, 1))
    limit = max(32, _OVERSIZE * len(rows) // len(clusters))
    if (options["linkage"], options["clusters"], options["threshold"]) != ("ward", None, None):
        limit = max(limit, 2 * max(map(len, clusters)))  # what was asked for is not oversized
    return clusters, limit


def _note_held(index: Index, left: Array, joined: Array) -> None:
    held = index.store[f"{index.group}/edition"]
    held.extend_to(len(index.covered))
    held[left] = 0
    held[joined] = index.store["images/edition"][joined]
