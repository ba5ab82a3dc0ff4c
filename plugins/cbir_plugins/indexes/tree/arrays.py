"""The cluster tree as flat arrays. Each mother owns a run of slots, and a run of forks.

A binary tree is an order of rows with a split between each two neighbours. It needs no pointers and no recursion, so
grafting and pruning are array operations.

- `mothers`: for each mother, its first slot, size and room; its first fork, forks and room; and two counts of changes.
  A size of 0 marks an unused number.
- `centroids`: each mother's centroid. That is the prepared vectors of the features with weight, side by side.
- `mother_of`: each row's mother. A row is the image's position × tiles + the tile.
- `rows` and `splits`: by slot. A node is a run of its mother's slots. It forks after the slot with its highest split,
  or the first of several, not counting its last slot.
- `forks` and `fork_centroids`: the start, middle and stop of each node larger than `BUCKET`, and its two children's
  centroids.
"""

import numpy as np

from cbir_core import Array, Clusters, Node, Space, Storage, StoredArray, cached_property

BUCKET = 64
"""Centroids below nodes of this size are computed when needed: stored, they would double the file."""

SLOT, SIZE, SLOT_ROOM, FORK, FORKS, FORK_ROOM, GRAFTS, DRIFT = range(8)
"""The fields of `mothers`. Grafts count changes since its tree was built, drift since it was relocated."""


class Tree(Clusters):
    """Valid for one snapshot. `numbers`, `sizes` and `centroids` are those of when it was opened."""

    def __init__(self, storage: Storage, space: Space) -> None:
        self.space, self._storage = space, storage
        self.mothers, self.rows = self["mothers"], self["rows"]
        sizes = self.mothers.whole()[:, SIZE]
        self.numbers = np.flatnonzero(sizes)  # an emptied mother leaves its number to the next that is made
        self.sizes = sizes[self.numbers]
        # Among many near-duplicates, a catalog's own rows say too little about a stranger's neighbours.
        self.suggested = max(storage.notes.get("breadth", 0), round(len(self.numbers) ** 0.5 / 3))
        self.calibrated_at: int | None = storage.notes.get("calibrated_at")
        self.changed: list[int] = storage.notes.get("changed", [])
        """The mothers whose members the last update changed."""
        self._fork_cache: dict[int, dict[tuple[int, int], tuple[int, int]]] = {}

    def __getitem__(self, name: str) -> StoredArray:
        return self._storage[name]

    @cached_property
    def centroids(self) -> Array:  # type: ignore[override]
        return self["centroids"][self.numbers]

    @classmethod
    def create(cls, storage: Storage, space: Space) -> "Tree":
        storage.add("mothers", np.int64, (8,), page_rows=64)
        storage.add("centroids", np.float32, (space.width,))
        storage.add("rows", np.int64)
        storage.add("splits", np.int32)
        storage.add("mother_of", np.int32)
        storage.add("forks", np.int32, (3,), page_rows=512)
        storage.add("fork_centroids", np.float32, (2, space.width))
        return cls(storage, space)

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

    def fork_centroids(self, mother: int) -> Array:
        """(2 × forks, width): both children of each of its `stored_forks` in turn."""
        first, count = self.mothers[mother][FORK : FORKS + 1].tolist()
        return self["fork_centroids"][first : first + count].reshape(-1, self.space.width)

    def mother_of(self, rows: Array) -> Array:
        return self["mother_of"][rows]

    def positions_of(self, rows: Array) -> Array:
        """Return for each row the position of its mother in `numbers`."""
        return self.numbers.searchsorted(self.mother_of(rows))

    def forget_forks(self) -> None:
        self._fork_cache.clear()

    def stored_forks(self, mother: int) -> dict[tuple[int, int], tuple[int, int]]:
        """By start and stop: the middle, and where the children's centroids are."""
        if mother not in self._fork_cache:
            first, count = self.mothers[mother][FORK : FORKS + 1].tolist()
            forks = enumerate(self["forks"][first : first + count].tolist(), first)
            self._fork_cache[mother] = {(start, stop): (middle, at) for at, (start, middle, stop) in forks}
        return self._fork_cache[mother]
