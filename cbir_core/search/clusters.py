"""The cluster tree as people browse it: each image once, and no branch that is empty."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Images
from cbir_core.errors import UsageError
from cbir_core.fields.conditions import Where, select
from cbir_core.index.dataset import SchemeData
from cbir_core.plugin.index import Clusters, Node

_CANDIDATES, _FEWEST_CANDIDATES, _ALL_CANDIDATES = 256, 8, 8000
"""The central image is chosen among so many of a cluster's, and among fewer if that would read too many in all."""


@dataclass(frozen=True)
class Cluster:
    """A group of look-alikes in the cluster tree, as `Catalog.clusters` returns it.

    The attributes are also keys of each cluster in `cbir clusters --json`.

    Attributes:
        id: A mother cluster's number, such as "3", or for a node within it a text such as "3.0-17". It is valid until
            the catalog changes.
        size: The number of its images. A tiled image belongs to the cluster of its whole picture.
        images: The ids of a few representative images, the most central first.
        paths: For each of those, its absolute `Path`, or the text that a vector was added under.
    """

    id: str
    size: int
    images: list[int]
    paths: list[Path | str]


def list_clusters(
    data: SchemeData, id: str | None, representatives: int, where: Where = None
) -> tuple[Cluster | None, list[Cluster]]:
    """Return a node and its two children. Without an id, return None and all the mothers, largest first."""
    tree = _Tree(data, where)
    if id is None:
        roots = tree.mothers()
        candidates = int(np.clip(_ALL_CANDIDATES // max(len(roots), 1), _FEWEST_CANDIDATES, _CANDIDATES))
        mothers = (tree.describe(root, representatives, candidates) for root in roots)
        return None, sorted((each for each in mothers if each.size), key=lambda each: -each.size)
    node = tree.find(id)
    return tree.describe(node, representatives), [tree.describe(child, representatives) for child in tree.fork(node)]


class _Tree:
    """Walks the cluster tree within one snapshot, leaving out the images that fail a filter."""

    def __init__(self, data: SchemeData, where: Where) -> None:
        self._data, self._selection = data, select(data.store, where)
        self._tree: Clusters = data.offering(Clusters)

    def mothers(self) -> list[Node]:
        return list(map(self._tree.root, self._tree.numbers.tolist())) if self._tree else []

    def find(self, id: str) -> Node:
        no_such = UsageError(f"There is no cluster '{id}'.\n`cbir clusters` lists them.")
        match = re.fullmatch(r"(\d{1,9})(?:\.(\d{1,9})-(\d{1,9}))?", id)
        if not self._tree or not match or int(match[1]) not in self._tree.numbers:
            raise no_such
        node = self._tree.root(int(match[1]))
        wanted = Node(node.mother, int(match[2]), int(match[3])) if match[2] else node
        while node != wanted and node.size > 1:
            left, right = self._tree.children(node)
            node = left if wanted.start < left.stop else right
        if node != wanted:
            raise no_such
        return node

    def fork(self, node: Node) -> list[Node]:
        """Return the first two branches below a node that both have images, or none if it has only one image."""
        while len(self._rows(node)) > 1:
            branches = [child for child in self._tree.children(node) if len(self._rows(child))]
            if len(branches) == 2:
                return branches
            (node,) = branches
        return []

    def describe(self, node: Node, count: int, candidates: int = _CANDIDATES) -> Cluster:
        data, members = self._data, self._rows(node)
        rows = members[data.present[members // data.tiles]]
        if len(rows):
            vectors = data.space.take(some := _spaced(rows, candidates))
            central = some[data.space.distances(data.space.center(vectors), vectors).argmin()]
            # After the central one, an even walk along the leaves shows the whole range of the cluster.
            rows = np.append(central, _spaced(rows, count))
        images, shown = Images.of(data.store), np.array(list(dict.fromkeys((rows // data.tiles).tolist()))[:count], int)
        name = str(node.mother) if node == self._tree.root(node.mother) else f"{node.mother}.{node.start}-{node.stop}"
        return Cluster(name, len(members), images.id[shown].tolist(), images.shown_paths(shown))

    def _rows(self, node: Node) -> Array:
        rows = self._tree.members(node)
        rows = rows[rows % self._data.tiles == 0]
        return rows[self._selection.mask[rows // self._data.tiles]] if self._selection else rows


def _spaced(rows: Array, count: int) -> Array:
    """Return at most `count` of the rows, evenly spaced from the first to the last."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]
