"""A faiss HNSW graph that is stored in the catalog, and the strategy that walks it.

Its arrays are `graph`, as faiss serialises it, and `rows`: the row of each node, or GONE. HNSW cannot delete a node, so
those of removed images stay as stepping stones until the catalog next rebuilds its indexes.
faiss is imported where it is used, so that worker processes start without it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from cbir_core import Array, Backlog, Dataset, Found, Index, Query, Range, Space, Storage, Strategy, View, blocks

GONE = -1


def points(space: Space, vectors: Array) -> Array:
    """(n, width) float32, each feature scaled by its weight, so that L2 ranks much as the scheme's distance does."""
    factors = [np.full(at.stop - at.start, space.factors[name], np.float32) for name, at in space.columns.items()]
    return np.ascontiguousarray(vectors * np.concatenate(factors), np.float32)


@dataclass(frozen=True)
class Graph:
    nodes: Any
    rows: Array
    space: Space
    weights: Mapping[str, float]

    def nearest(self, query: Query, count: int) -> Array:
        """Up to `count` rows near the query."""
        import faiss

        vector = np.concatenate([query.vectors[name] for name in self.space.columns])
        breadth = faiss.SearchParametersHNSW()
        breadth.efSearch = count
        found = self.nodes.search(points(self.space, vector[None]), count, params=breadth)[1][0]
        rows = self.rows[found[found >= 0]]
        return rows[rows != GONE]

    def serves(self, query: Query) -> bool:
        """Whether the query is one point of the space that the graph was built in."""
        return query.weights == self.weights and all(vector.ndim == 1 for vector in query.vectors.values())


class Hnsw(Index):
    """A hierarchical navigable small-world graph over the scheme's features."""

    name = "hnsw"

    links: Annotated[int, Range(4, 128)] = 16

    def build(self, data: Dataset, storage: Storage, images: Array) -> None:
        import faiss

        storage.add("rows", np.int64)
        _extend(faiss.IndexHNSWFlat(data.space.width, self.links), data, storage, images)

    def update(self, data: Dataset, storage: Storage, change: Backlog) -> None:
        rows = storage["rows"]
        rows.update(np.flatnonzero(np.isin(rows.whole(), data.rows_of(change.leaving))), GONE)
        if len(change.joining):
            _extend(_load(storage), data, storage, change.joining)

    def open(self, data: Dataset, storage: Storage) -> Graph:
        return Graph(_load(storage), storage["rows"].whole(), data.space, data.weights)

    def problems(self, data: Dataset, storage: Storage, images: Array) -> Iterator[str]:
        rows = storage["rows"].whole()
        if _load(storage).ntotal != len(rows):
            yield "has another number of nodes than of rows"
        if not np.array_equal(np.sort(rows[rows != GONE]), data.rows_of(images)):
            yield "does not hold each image once"


class HnswSearch(Strategy):
    """Compares the rows that the `hnsw` index suggests; or every row, where it cannot help."""

    name = "hnsw"

    breadth: Annotated[int, Range(1)] = 64

    def search(self, query: Query, view: View) -> Found:
        graph: Graph | None = view.index(Hnsw.name)
        if graph and graph.serves(query) and query.k < len(graph.rows):
            suggested = view.allowed(graph.nearest(query, max(self.breadth, 2 * query.k)))
            if len(suggested) >= query.k:  # a filter may have left too few
                rows = np.concatenate([suggested, view.unclustered()])
                return Found(rows, len(rows))
        rows = view.rows()
        return Found(rows, len(rows))


def _load(storage: Storage) -> Any:
    import faiss

    return faiss.deserialize_index(storage["graph"].whole())


def _extend(nodes: Any, data: Dataset, storage: Storage, images: Array) -> None:
    import faiss

    rows = data.rows_of(images)
    for block in blocks(len(rows), 8192):
        nodes.add(points(data.space, data.space.take(rows[block])))
        storage.progress(block.start / len(rows))
    storage["rows"].append(rows)
    storage.put("graph", faiss.serialize_index(nodes))
