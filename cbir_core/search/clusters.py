"""The cluster tree as people browse it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cbir_core.arrays import sample
from cbir_core.collection.images import Images
from cbir_core.errors import UsageError
from cbir_core.index.dataset import SchemeData
from cbir_core.plugin.index import Clusters, Node

_CANDIDATES = 256


@dataclass(frozen=True)
class Cluster:
    id: str
    """A mother's number, or `mother.start-stop` for a node within it. It holds until the catalog changes."""
    size: int
    images: list[int]
    """The ids of representative images, the most central first."""
    paths: list[Path | str]


def list_clusters(data: SchemeData, id: str | None, representatives: int) -> tuple[Cluster | None, list[Cluster]]:
    """A node and its two children; or, without an id, no node and all the mothers, largest first."""
    tree: Clusters | None = data.offering(Clusters)
    if id is None:
        mothers = sorted(map(tree.root, tree.numbers.tolist()), key=lambda node: -node.size) if tree else []
        return None, [_describe(data, mother, representatives) for mother in mothers]
    if tree is None:
        raise _no_such(id)
    node = _find(tree, id)
    children = tree.children(node) if node.size > 1 else ()
    return _describe(data, node, representatives), [_describe(data, child, representatives) for child in children]


def _find(tree: Clusters, id: str) -> Node:
    match = re.fullmatch(r"(\d{1,9})(?:\.(\d{1,9})-(\d{1,9}))?", id)
    if not match or int(match[1]) not in tree.numbers:
        raise _no_such(id)
    node = tree.root(int(match[1]))
    wanted = Node(node.mother, int(match[2]), int(match[3])) if match[2] else node
    while node != wanted and node.size > 1:
        left, right = tree.children(node)
        node = left if wanted.start < left.stop else right
    if node != wanted:
        raise _no_such(id)
    return node


def _no_such(id: str) -> UsageError:
    return UsageError(f"There is no cluster '{id}'.\n`cbir clusters` lists them.")


def _describe(data: SchemeData, node: Node, count: int) -> Cluster:
    tree: Clusters = data.offering(Clusters)
    rows = sample(tree.members(node), max(count, _CANDIDATES) if count > 1 else 32)
    rows = rows[data.present[rows // data.tiles]]
    if len(rows):
        vectors = data.space.take(rows)
        central = data.space.distances(data.space.center(vectors), vectors).argmin()
        # After the central one, an even walk along the leaves shows the whole range of the cluster.
        rows = rows[np.r_[central, np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]]
    images, shown = Images.of(data.store), np.array(list(dict.fromkeys((rows // data.tiles).tolist()))[:count], int)
    name = str(node.mother) if node == tree.root(node.mother) else f"{node.mother}.{node.start}-{node.stop}"
    return Cluster(name, node.size, images.id[shown].tolist(), images.shown_paths(shown))
