"""The cluster tree as flat arrays. Each mother owns a run of slots, and a run of forks."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cbir_core.arrays import NO_ROWS, Array, blocks
from cbir_core.index.heads import SKETCH_WIDTH, Projection, sketches
from cbir_core.index.space import Space
from cbir_core.store.column import Column
from cbir_core.store.store import Store

BUCKET = 32
"""Centroids below nodes of this size are computed when needed: stored, they would double the file."""

SHEET = 64
"""Sketches lie in sheets of this many slots, component by component, which BLAS scans four times as fast."""

SLOT, SIZE, SLOT_ROOM, FORK, FORKS, FORK_ROOM, GRAFTS, DRIFT = range(8)
"""The fields of `mothers`. Grafts count changes since its tree was built, drift since it was relocated."""


class Node(NamedTuple):
    """A run of a mother's rows."""

    mother: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class Tree:
    """Valid for one snapshot."""

    def __init__(self, store: Store, group: str, space: Space) -> None:
        self.space, self._store, self._group = space, store, group
        self.mothers, self.centroids, self.rows = self["mothers"], self["centroids"], self["rows"]
        bounded = [name for name in space.features if f"{group}/heads/{name}" in store]
        self.heads = {name: self[f"heads/{name}"] for name in bounded}
        self.projections = {
            name: Projection(self[f"origin/{name}"].whole(), self[f"basis/{name}"].whole()) for name in bounded
        }
        self._fork_cache: dict[int, dict[tuple[int, int], tuple[int, int]]] = {}

    def __getitem__(self, name: str) -> Column:
        return self._store[f"{self._group}/{name}"]

    @classmethod
    def create(cls, store: Store, group: str, space: Space, projections: Mapping[str, Projection]) -> "Tree":
        store.add(f"{group}/mothers", np.int64, (8,), page_rows=64)
        store.add(f"{group}/centroids", np.float32, (space.width,))
        store.add(f"{group}/rows", np.int64)
        store.add(f"{group}/splits", np.int32)
        store.add(f"{group}/mother_of", np.int32)
        store.add(f"{group}/forks", np.int32, (3,), page_rows=512)
        store.add(f"{group}/fork_centroids", np.float32, (2, space.width))
        for name, projection in projections.items():
            store.put(f"{group}/origin/{name}", projection.origin)
            store.put(f"{group}/basis/{name}", projection.basis)
            store.add(f"{group}/heads/{name}", np.float32, (projection.width,))
            store.add(f"{group}/sketches/{name}", np.float32, (min(SKETCH_WIDTH, projection.width), SHEET))
        return cls(store, group, space)

    def living(self) -> Array:
        """The mothers that have members. An emptied one leaves its number to the next that is made."""
        return np.flatnonzero(self.mothers.whole()[:, SIZE])

    def root(self, mother: int) -> Node:
        return Node(mother, 0, int(self.mothers[mother][SIZE]))

    def members(self, node: Node) -> Array:
        first = int(self.mothers[node.mother][SLOT])
        return self.rows[first + node.start : first + node.stop]

    def splits(self, node: Node) -> Array:
        first = int(self.mothers[node.mother][SLOT])
        return self["splits"][first + node.start : first + max(node.stop - 1, 0)]

    def children(self, node: Node) -> tuple[Node, Node]:
        """Of a node with two or more rows."""
        mother, start, stop = node
        stored = self.stored_forks(mother).get((start, stop))
        middle = stored[0] if stored else start + int(self.splits(node).argmax()) + 1
        return Node(mother, start, middle), Node(mother, middle, stop)

    def child_centroids(self, left: Node, right: Node) -> Array:
        stored = self.stored_forks(left.mother).get((left.start, right.stop))
        if stored:
            return self["fork_centroids"][stored[1]]
        vectors = self.space.take(self.members(Node(left.mother, left.start, right.stop)))
        return np.array([self.space.center(vectors[: left.size]), self.space.center(vectors[left.size :])])

    def scan(self, feature: str, probes: Array) -> Array:
        """For every slot, the squared bound from its sketch to the nearest of the probes."""
        sheets = self[f"sketches/{feature}"].whole()
        with np.errstate(invalid="ignore"):  # BLAS multiplies the empty slots' infinity by its padding
            if len(probes) == 1:
                return np.matmul(probes[0], sheets).ravel()
            parts = [np.matmul(probes, sheets[block]).min(axis=1) for block in blocks(len(sheets), 64)]
        return np.concatenate(parts, axis=None)

    def mother_of(self, rows: Array) -> Array:
        return self["mother_of"][rows]

    def write(self, mother: int, rows: Array, splits: Array, grafts: int = 0, drift: int = 0) -> None:
        """Store a mother's rows in tree order, with everything that follows from them."""
        self.mothers.extend_to(mother + 1)
        self.centroids.extend_to(mother + 1)
        record = self.mothers[mother].copy()
        for name in self.heads:
            _draw(self[f"sketches/{name}"], slice(record[SLOT], record[SLOT] + record[SIZE]), None)
        vectors = self.space.take(rows) if len(rows) else NO_ROWS
        forks, fork_centroids = _forks(self.space, vectors, splits)
        slots = _reserve(record, SLOT, len(rows), [self.rows, self["splits"], *self.heads.values()])
        fork_slots = _reserve(record, FORK, len(forks), [self["forks"], self["fork_centroids"]])
        record[GRAFTS], record[DRIFT] = grafts, drift
        self.mothers[mother] = record
        self._fork_cache.pop(mother, None)
        if not len(rows):
            return
        self.rows[slots], self["splits"][slots] = rows, np.append(splits, 0)
        self["forks"][fork_slots], self["fork_centroids"][fork_slots] = forks, fork_centroids
        self.centroids[mother] = self.space.center(vectors)
        self["mother_of"].extend_to(int(rows.max()) + 1)
        self["mother_of"].update(rows, mother)
        for name, projection in self.projections.items():
            self.heads[name][slots] = heads = projection.heads(vectors[:, self.space.columns[name]])
            _draw(self[f"sketches/{name}"], slots, sketches(heads))

    def stored_forks(self, mother: int) -> dict[tuple[int, int], tuple[int, int]]:
        if mother not in self._fork_cache:
            first, count = self.mothers[mother][FORK : FORKS + 1].tolist()
            forks = enumerate(self["forks"][first : first + count].tolist(), first)
            self._fork_cache[mother] = {(start, stop): (middle, at) for at, (start, middle, stop) in forks}
        return self._fork_cache[mother]


def _reserve(record: Array, field: int, count: int, columns: list[Column]) -> slice:
    """Room for `count` entries: where they were if they fit, else at the end, with some to spare."""
    start, _, room = record[field : field + 3].tolist()
    if count > room:
        start, room = len(columns[0]), count + (count // 2 if room else count // 8)
        for column in columns:
            column.extend_to(start + room)
    record[field : field + 3] = start, count, room
    return slice(start, start + count)


def _draw(sheets: Column, slots: slice, values: Array | None) -> None:
    """Write the sketches of these slots, or mark them empty by an infinite norm."""
    empty = np.zeros(sheets.shape[0], np.float32)
    empty[-2] = np.inf
    touched = slice(slots.start // SHEET, -(-slots.stop // SHEET))
    if touched.stop > len(sheets):
        sheets.append(np.broadcast_to(empty[:, None], (touched.stop - len(sheets), *sheets.shape)))
    by_slot = sheets[touched].transpose(0, 2, 1).copy().reshape(-1, len(empty))
    by_slot[slots.start % SHEET :][: slots.stop - slots.start] = empty if values is None else values
    sheets[touched] = by_slot.reshape(-1, SHEET, len(empty)).transpose(0, 2, 1)


def _forks(space: Space, vectors: Array, splits: Array) -> tuple[Array, Array]:
    """Start, middle and stop of each node larger than a bucket, and the centroids of its two children."""
    forks, waiting = [], [(0, len(vectors))]
    while waiting:
        start, stop = waiting.pop()
        if stop - start > BUCKET:
            middle = start + int(splits[start : stop - 1].argmax()) + 1
            forks.append((start, middle, stop))
            waiting += [(middle, stop), (start, middle)]
    centroids = np.empty((len(forks), 2, space.width), np.float32)
    known: dict[tuple[int, int], Array] = {}
    for at, (start, middle, stop) in reversed(list(enumerate(forks))):
        for side, (low, high) in enumerate(((start, middle), (middle, stop))):
            centroids[at, side] = known[low, high] if high - low > BUCKET else space.center(vectors[low:high])
        known[start, stop] = space.center(centroids[at], np.array([middle - start, stop - middle]))
    return np.array(forks, np.int32).reshape(-1, 3), centroids
