"""Stores the codes of every Euclidean feature, mother by mother, so that a cluster's lie together.

The arrays are these, where LEVEL is `long` or `short`. The index's notes hold each level's step.

- `runs`: for each mother, its first slot, its size and its room.
- `rows`: each slot's row.
- `origin/FEATURE` and `axes/LEVEL/FEATURE`: the mean and the rotated components of a `Projection`.
- `codes/LEVEL/FEATURE`: the int8 codes, by slot.
- `centers/LEVEL/FEATURE` and `extents/LEVEL/FEATURE`: each mother's ball, as `Level` describes it.
"""

import functools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from cbir_core import NO_ROWS, Array, Backlog, Bounds, Dataset, Index, Storage, Term, blocks, sample, squared_norms
from cbir_plugins.indexes.bounds.calibration import effort_needed
from cbir_plugins.indexes.bounds.codes import LEVELS, Codes, Level
from cbir_plugins.indexes.bounds.effort import UNCALIBRATED, Effort
from cbir_plugins.indexes.bounds.projection import fit
from cbir_plugins.indexes.bounds.scan import Scan
from cbir_plugins.indexes.runs import reserve
from cbir_plugins.indexes.tree.arrays import Tree

_SAMPLE_ROWS = 8000
_BLOCK = 4096


class CodeBounds(Codes, Bounds):
    def __init__(self, storage: Storage, tree: Tree) -> None:
        super().__init__(storage, tree)
        self._effort = Effort(*storage.notes.get("effort", UNCALIBRATED))

    def of(self, terms: Sequence[Term], count: int) -> Scan | None:
        coded = list(filter(self.can_bound, terms))
        if not coded or (count > 1 and len(coded) < len(terms)):
            return None
        return Scan(self, coded, count, len(coded) == len(terms), self._effort)

    def estimates(self, terms: Sequence[Term]) -> Iterator[tuple[Array, Array]] | None:
        return self._estimates(terms) if all(map(self.can_bound, terms)) else None

    def _estimates(self, terms: Sequence[Term]) -> Iterator[tuple[Array, Array]]:
        levels, is_used = [self.levels(term.name)[0] for term in terms], np.zeros(len(self.runs.rows), bool)
        for slots in self.runs.slots:
            is_used[slots] = True
        parts = [level.from_slots(term.vector, term.factor) for level, term in zip(levels, terms, strict=True)]
        for block in blocks(len(is_used), _BLOCK):
            used = is_used[block]
            yield self.runs.rows[block][used], functools.reduce(operator.iadd, (part(block, used) for part in parts))


class LowerBounds(Index):
    """Principal components of each Euclidean feature in 8 bits, which rule rows out without comparing them."""

    name = "bounds"
    revision = 4
    automatic = True
    follows = ("tree",)
    offers = Bounds

    def suits(self, data: Dataset) -> bool:
        return bool(_euclidean(data))

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        storage.notes.clear()
        storage.notes["features"] = {name: _add_feature(data, storage, name) for name in _euclidean(data)}
        storage.add("runs", np.int64, (3,))
        storage.add("rows", np.int64)
        codes = self.open(data, storage)
        for done, mother in enumerate(codes.tree.numbers.tolist()):
            _write_run(data, codes, mother, NO_ROWS)
            storage.progress(done / len(codes.tree.numbers))
        self._calibrate(data, storage)

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> None:
        if storage.notes["features"].keys() != set(_euclidean(data)):
            return self.build(data, storage, np.flatnonzero(data.covered))
        codes, edited = self.open(data, storage), data.rows_of(np.intersect1d(*change))
        for mother in codes.tree.changed:
            _write_run(data, codes, mother, edited)
        if storage.notes["calibrated_at"] != codes.tree.calibrated_at:
            self._calibrate(data, storage)
        return None

    def open(self, data: Dataset, storage: Storage) -> CodeBounds:
        return CodeBounds(storage, data.index("tree"))

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterator[str]:
        codes = self.open(data, storage)
        for mother, slots in zip(codes.tree.numbers.tolist(), codes.runs.slots, strict=True):
            if not np.array_equal(
                np.sort(codes.runs.rows[slots]), np.sort(codes.tree.members(codes.tree.root(mother)))
            ):
                yield f"does not hold the rows of cluster {mother}"

    def _calibrate(self, data: Dataset, storage: Storage) -> None:
        codes = self.open(data, storage)
        storage.notes |= {"effort": effort_needed(data, codes), "calibrated_at": codes.tree.calibrated_at}


def _euclidean(data: Dataset) -> list[str]:
    comparable = (name for name, feature in data.features.items() if not feature.ragged and data.has(name).any())
    return [name for name in comparable if data.prepared(name).metric.euclidean]


def _add_feature(data: Dataset, storage: Storage, name: str) -> dict[str, list[float]]:
    """Fit a feature's projections and make its empty arrays. Return the step and the remainder of each level."""
    rows = data.rows_of(np.flatnonzero(data.has(name)))
    projections = dict(
        zip(LEVELS, fit(data.prepared(name).take(sample(rows, _SAMPLE_ROWS), data.tiles), len(rows)), strict=False)
    )
    storage.put(f"origin/{name}", projections["long"].origin)
    for level, projection in projections.items():
        storage.put(f"axes/{level}/{name}", projection.axes)
        storage.add(f"codes/{level}/{name}", np.int8, (projection.width,))
        storage.add(f"centers/{level}/{name}", np.int8, (projection.width,))
        storage.add(f"extents/{level}/{name}", np.float32, (2,))
    return {level: [each.step, each.remainder] for level, each in projections.items()}


def _write_run(data: Dataset, codes: Codes, mother: int, edited: Array) -> None:
    """Write one mother's codes. Those of the rows that stay, and are not `edited`, are kept and come first."""
    runs, members = codes.runs, codes.tree.members(codes.tree.root(mother))
    runs.table.extend_to(mother + 1)
    start, size, _ = runs.table[mother].tolist()
    old = runs.rows[start : start + size]
    stays = np.isin(old, members) & ~np.isin(old, edited)
    new = members[~np.isin(members, old[stays])]
    rows = np.concatenate([old[stays], new])
    columns = [level.codes for name in codes.features for level in codes.levels(name)]
    run = reserve(runs.table.whole(), mother, len(rows), [runs.rows, *columns])
    unchanged = size if run[0] == start and stays.all() else 0
    slots = slice(run[0] + unchanged, run[0] + len(rows))
    for name in codes.features:
        levels = codes.levels(name)
        for level, added in zip(levels, _encoded(data, name, levels, new), strict=True):
            theirs = np.concatenate([level.codes[start : start + size][stays], added])
            level.codes[slots] = theirs[unchanged:]
            _write_ball(level, mother, theirs)
    runs.table[mother], runs.rows[slots] = run, rows[unchanged:]


def _encoded(data: Dataset, name: str, levels: list[Level], rows: Array) -> list[Array]:
    """Return these rows' codes at each level. A row that lacks the feature gets zeros, and is never a candidate."""
    codes = [np.zeros((len(rows), level.projection.width), np.int8) for level in levels]
    having = np.flatnonzero(data.has(name)[rows // data.tiles])
    for some in (having[block] for block in blocks(len(having), _BLOCK)):
        vectors = data.prepared(name).take(rows[some], data.tiles)
        for level, each in zip(levels, codes, strict=True):
            each[some] = level.projection.encode(vectors)[0]
    return codes


def _write_ball(level: Level, mother: int, codes: Array) -> None:
    level.centers.extend_to(mother + 1)
    level.extents.extend_to(mother + 1)
    if len(codes):
        offsets = codes.astype(np.float32)
        level.centers[mother] = center = np.rint(offsets.mean(axis=0))
        squares = squared_norms(np.subtract(offsets, center, out=offsets))
        level.extents[mother] = np.sqrt([squares.max(), squares.mean()])
