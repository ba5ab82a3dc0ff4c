"""Stores the codes of every Euclidean feature, mother by mother, so that a cluster's lie together."""

from collections.abc import Iterator

import numpy as np

from cbir_core import NO_ROWS, Array, Backlog, Bounds, Dataset, Index, Storage, StoredArray, sample
from cbir_plugins.indexes.bounds.codes import BLOCK, Codes
from cbir_plugins.indexes.bounds.projection import SHORT_WIDTH, Projection, shortened
from cbir_plugins.indexes.bounds.scan import CodeBounds
from cbir_plugins.indexes.runs import reserve
from cbir_plugins.indexes.tree.arrays import Tree

_SAMPLE_ROWS = 8000


class LowerBounds(Index):
    """Principal components of each Euclidean feature, which rule rows out without comparing them."""

    name = "bounds"
    automatic = True
    follows = ("tree",)
    offers = Bounds

    def suits(self, data: Dataset) -> bool:
        return bool(_euclidean(data))

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        storage.notes["features"] = _euclidean(data)
        storage.add("runs", np.int64, (3,))
        storage.add("rows", np.int64)
        for name in storage.notes["features"]:
            some = sample(data.rows_of(np.flatnonzero(data.has(name))), _SAMPLE_ROWS)
            projection = Projection.fit(data.prepared(name).take(some, data.tiles))
            storage.put(f"origin/{name}", projection.origin)
            storage.put(f"basis/{name}", projection.basis)
            storage.add(f"codes/{name}", np.float32, (projection.width,))
            storage.add(f"short_codes/{name}", np.float32, (min(SHORT_WIDTH, projection.width), BLOCK))
        codes, tree = self.open(data, storage), data.index("tree")
        for done, mother in enumerate(tree.numbers.tolist()):
            _write_run(data, codes, tree, mother, NO_ROWS)
            storage.progress(done / len(tree.numbers))

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> None:
        if storage.notes["features"] != _euclidean(data):
            return self.build(data, storage, np.flatnonzero(data.covered))
        codes, tree = self.open(data, storage), data.index("tree")
        for mother in tree.changed:
            _write_run(data, codes, tree, mother, edited=data.rows_of(change.leaving))
        return None

    def open(self, data: Dataset, storage: Storage) -> CodeBounds:
        return CodeBounds(storage, data.index("tree"))

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterator[str]:
        codes, tree = self.open(data, storage), data.index("tree")
        for mother, slots in zip(tree.numbers.tolist(), codes.slots, strict=True):
            if not np.array_equal(codes.rows[slots], tree.members(tree.root(mother))):
                yield f"does not hold the rows of cluster {mother}"


def _euclidean(data: Dataset) -> list[str]:
    comparable = (name for name, feature in data.features.items() if not feature.ragged and data.has(name).any())
    return [name for name in comparable if data.prepared(name).metric.euclidean]


def _write_run(data: Dataset, codes: Codes, tree: Tree, mother: int, edited: Array) -> None:
    """Write one mother's codes, computing only those of the rows that are new to it or `edited`."""
    codes.runs.extend_to(mother + 1)
    run, rows = codes.runs[mother].copy(), tree.members(tree.root(mother))
    old_slots = slice(run[0], run[0] + run[1])
    _, kept, origins = np.intersect1d(rows, codes.rows[old_slots], assume_unique=True, return_indices=True)
    unchanged = ~np.isin(rows[kept], edited)
    kept, origins = kept[unchanged], origins[unchanged]
    slots = reserve(run, len(rows), [codes.rows, *codes.long.values()])
    for name, projection in codes.projections.items():
        values = np.zeros((len(rows), projection.width), np.float32)  # a row that lacks the feature has a bound of 0
        new = data.has(name)[rows // data.tiles]
        new[kept], values[kept] = False, codes.long[name][old_slots][origins]
        values[new] = projection.codes(data.prepared(name).take(rows[new], data.tiles))
        codes.long[name][slots] = values
        _write_short(codes.short[name], old_slots, None)
        _write_short(codes.short[name], slots, shortened(values))
    codes.runs[mother], codes.rows[slots] = run, rows


def _write_short(column: StoredArray, slots: slice, values: Array | None) -> None:
    """Write the short codes of these slots, or mark them empty by an infinite norm."""
    empty = np.zeros(column.shape[0], np.float32)
    empty[-2] = np.inf
    touched = slice(slots.start // BLOCK, -(-slots.stop // BLOCK))
    if touched.stop > len(column):
        column.append(np.broadcast_to(empty[:, None], (touched.stop - len(column), *column.shape)))
    if slots.stop > slots.start:
        written = column[touched].copy()
        block, place = np.divmod(np.arange(slots.start, slots.stop) - touched.start * BLOCK, BLOCK)
        written[block, :, place] = empty if values is None else values
        column[touched] = written
