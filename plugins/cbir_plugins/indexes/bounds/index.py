"""Stores the codes of every Euclidean feature, mother by mother, so that a cluster's lie together."""

from collections.abc import Iterator

import numpy as np

from cbir_core import NO_ROWS, Array, Backlog, Bounds, Dataset, Index, Storage, blocks, sample
from cbir_plugins.indexes.bounds.codes import CELL, NO_ROW, Codes, FeatureCodes, cells_of, enclosing_balls
from cbir_plugins.indexes.bounds.projection import Projection
from cbir_plugins.indexes.bounds.scan import CodeBounds
from cbir_plugins.indexes.runs import reserve

_SAMPLE_ROWS = 8000
_BLOCK = 4096


class LowerBounds(Index):
    """Principal components of each Euclidean feature in 8 bits, which rule rows out without comparing them."""

    name = "bounds"
    revision = 2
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
            for part in ("origin", "basis", "edges"):
                storage.put(f"{part}/{name}", getattr(projection, part))
            storage.add(f"long/{name}", np.int8, (projection.long.width,))
            storage.add(f"short/{name}", np.int8, (CELL, projection.short.width))
            storage.add(f"centers/{name}", np.float32, (projection.short.width,))
            storage.add(f"radii/{name}", np.float32)
        codes = self.open(data, storage)
        for done, mother in enumerate(codes.tree.numbers.tolist()):
            _write_run(data, codes, mother, NO_ROWS)
            storage.progress(done / len(codes.tree.numbers))

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> None:
        if storage.notes["features"] != _euclidean(data):
            return self.build(data, storage, np.flatnonzero(data.covered))
        codes, edited = self.open(data, storage), data.rows_of(np.intersect1d(*change))
        for mother in codes.tree.changed:
            _write_run(data, codes, mother, edited)
        return None

    def open(self, data: Dataset, storage: Storage) -> CodeBounds:
        return CodeBounds(storage, data.index("tree"))

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterator[str]:
        codes = self.open(data, storage)
        for mother, slots in zip(codes.tree.numbers.tolist(), codes.slots, strict=True):
            if not np.array_equal(np.sort(codes.rows[slots]), np.sort(codes.tree.members(codes.tree.root(mother)))):
                yield f"does not hold the rows of cluster {mother}"


def _euclidean(data: Dataset) -> list[str]:
    comparable = (name for name, feature in data.features.items() if not feature.ragged and data.has(name).any())
    return [name for name in comparable if data.prepared(name).metric.euclidean]


def _write_run(data: Dataset, codes: Codes, mother: int, edited: Array) -> None:
    """Write one mother's codes, computing only those of the rows that are new to it or `edited`.

    Rows that only join go at the end, which leaves the rest unwritten. Any other change restores the tree's order.
    """
    codes.runs.extend_to(mother + 1)
    start, size, room = codes.runs[mother].tolist()
    rows, old = codes.tree.members(codes.tree.root(mother)), codes.rows[start : start + size]
    origins = _places(rows, old)
    origins[np.isin(rows, edited) if len(edited) else NO_ROWS] = NO_ROW
    if np.count_nonzero(origins != NO_ROW) == size and len(rows) <= room:
        run, unwritten = np.array([start, len(rows), room]), size // CELL * CELL
        origins, rows = np.r_[np.arange(size), origins[origins == NO_ROW]], np.r_[old, rows[origins == NO_ROW]]
    else:
        columns = [codes.rows, *(codes[name].long for name in codes.names)]
        run, unwritten = reserve(codes.runs.whole(), mother, len(rows), columns, CELL), 0
    rows, origins = rows[unwritten:], origins[unwritten:]
    source, slots = slice(start + unwritten, start + size), slice(run[0] + unwritten, run[0] + run[1])
    for name in codes.names:
        feature = codes[name]
        long, short = _encoded(data, name, feature, rows, origins - unwritten, source)
        _write_cells(feature, source, slots, short, len(codes.rows) // CELL)
        feature.long[slots] = long
    codes.runs[mother] = run
    codes.rows[slots.start : cells_of(slots).stop * CELL] = np.r_[rows, np.full(-len(rows) % CELL, NO_ROW)]


def _places(rows: Array, among: Array) -> Array:
    if not len(among):
        return np.full(len(rows), NO_ROW)
    order = among.argsort()
    places = order[np.minimum(among[order].searchsorted(rows), len(among) - 1)]
    return np.where(among[places] == rows, places, NO_ROW)


def _encoded(
    data: Dataset, name: str, feature: FeatureCodes, rows: Array, origins: Array, source: slice
) -> tuple[Array, Array]:
    """Long and short codes: copied from the `source` slots where a row has an origin there."""
    projection, kept = feature.projection, origins >= 0
    long, short = (np.zeros((len(rows), grid.width), np.int8) for grid in (projection.long, projection.short))
    long[kept] = feature.long[source][origins[kept]]
    short[kept] = feature.short[cells_of(source)].reshape(-1, short.shape[1])[origins[kept]]
    new = np.flatnonzero(~kept & data.has(name)[rows // data.tiles])  # a row that lacks it is never a candidate
    for some in (new[block] for block in blocks(len(new), _BLOCK)):
        points = projection.points(data.prepared(name).take(rows[some], data.tiles))
        long[some], short[some] = projection.long.encode(points[0]), projection.short.encode(points[1])
    return long, short


def _write_cells(feature: FeatureCodes, source: slice, slots: slice, short: Array, count: int) -> None:
    """The last row's code fills up its cell."""
    grid, cells = feature.projection.short, cells_of(slots)
    feature.short.extend_to(count)
    feature.centers.extend_to(count)
    feature.radii.append(np.full(count - len(feature.radii), -np.inf))
    feature.radii[cells_of(source)] = -np.inf
    filled = np.concatenate([short, short[-1:].repeat(-len(short) % CELL, axis=0)]).reshape(-1, CELL, grid.width)
    centers, radii = enclosing_balls(grid.decode(filled))
    feature.short[cells], feature.centers[cells], feature.radii[cells] = filled, grid.unrounded(centers), radii
