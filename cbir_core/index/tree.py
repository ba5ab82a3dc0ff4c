"""The cluster tree as flat arrays. Each mother owns a run of slots, and a run of forks."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.index.heads import SKETCH_WIDTH, Projection
from cbir_core.index.space import Space
from cbir_core.store.column import Column
from cbir_core.store.store import Store

BUCKET = 32
"""Centroids below nodes of this size are computed when needed: stored, they would double the file."""

SHEET = 1024
"""Sketches lie in sheets of this many slots, component by component, which BLAS scans at the speed of memory."""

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
            parts = [np.matmul(probes, sheets[block]).min(axis=1) for block in blocks(len(sheets), 4)]
        return np.concatenate(parts, axis=None)

    def mother_of(self, rows: Array) -> Array:
        return self["mother_of"][rows]

    def forget_forks(self) -> None:
        self._fork_cache.clear()

    def stored_forks(self, mother: int) -> dict[tuple[int, int], tuple[int, int]]:
        """By start and stop: the middle, and where the children's centroids are."""
        if mother not in self._fork_cache:
            first, count = self.mothers[mother][FORK : FORKS + 1].tolist()
            forks = enumerate(self["forks"][first : first + count].tolist(), first)
            self._fork_cache[mother] = {(start, stop): (middle, at) for at, (start, middle, stop) in forks}
        return self._fork_cache[mother]
