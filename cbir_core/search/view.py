"""All that a strategy may see: one query against one scheme's vectors and tree, read-only."""

import functools

import numpy as np

from cbir_core.arrays import NO_ROWS, Array, blocks, euclidean_table, smallest
from cbir_core.index.heads import sketch_probe
from cbir_core.index.index import Index
from cbir_core.index.prepared import Prepared
from cbir_core.index.tree import SIZE, SLOT, Node, Tree
from cbir_core.search.query import Query

_BLOCK = 512  # rows whose differences still fit in the processor's cache
_FEW_MOTHERS = 256
_FAR = 1e19  # beyond any row, yet short of the empty slots


class Mothers:
    """The living mothers of a tree, laid out for searching. Valid for one snapshot."""

    def __init__(self, index: Index, tree: Tree) -> None:
        self.tree, self.numbers = tree, tree.living()
        records = tree.mothers[self.numbers]
        self.sizes = records[:, SIZE].copy()
        self.slots = [slice(start, start + size) for start, size in records[:, [SLOT, SIZE]].tolist()]
        self.centroids = tree.centroids[self.numbers]
        self.suggested: int = index.record["fit"]["probes"]
        leaving, joining = index.backlog
        self.unclustered = index.rows_of(joining)
        self.current: Array | None = None
        if len(leaving):
            self.current = np.ones(len(index.covered), bool)
            self.current[leaving] = False

    @classmethod
    def of(cls, index: Index) -> "Mothers | None":
        derived = index.store.derived
        if (cls, index.name) not in derived:
            derived[cls, index.name] = cls(index, index.tree) if index.tree else None
        return derived[cls, index.name]

    @functools.cached_property
    def heads(self) -> dict[str, Array]:
        columns = self.tree.space.columns
        return {
            name: np.asfortranarray(each.heads(self.centroids[:, columns[name]]))
            for name, each in self.tree.projections.items()
        }


class View:
    """Rows stand for images, or for their tiles. Mothers are numbered from 0 to `len(mother_sizes)`."""

    def __init__(self, index: Index, query: Query) -> None:
        self._index, self._query = index, query
        self._terms: list[tuple[str, Prepared, Array, float]] = []
        for name, weight in query.weights.items():
            prepared = index.prepared(name)
            self._terms.append((name, prepared, query.vectors[name], weight / prepared.scale))
        mothers = Mothers.of(index) if query.weights.keys() <= index.scheme.weights.keys() else None
        self.clustered = mothers is not None
        """False if the query uses a feature that the tree does not. Only `rows` and the distances work then."""
        self.bounded = False
        """Whether lower bounds say anything: some feature of the query is Euclidean."""
        if mothers:
            self._mothers, self._tree = mothers, mothers.tree
            projections = self._tree.projections
            self._probes = [
                (name, projections[name].probe(vector, factor))
                for name, _, vector, factor in self._terms
                if name in projections
            ]
            self.bounded = bool(self._probes)
            self._estimates = len(mothers.sizes) > _FEW_MOTHERS and len(self._probes) == len(self._terms)
            self.mother_sizes = mothers.sizes
            self.suggested_mothers = mothers.suggested
            """How many mothers hold about 95% of a typical query's ten nearest."""

    def rows(self) -> Array:
        """Every row that the query may return."""
        masks = [self._index.covered, *map(self._index.has, self._query.weights.keys() - self._index.scheme.weights)]
        if self._query.allowed is not None:
            masks.append(self._query.allowed)
        return self._index.rows_of(np.flatnonzero(functools.reduce(np.logical_and, masks)))

    def distances(self, rows: Array) -> Array:
        """The scheme's distance from the query to each row."""
        if len(rows) > _BLOCK:
            return np.concatenate([self.distances(rows[block]) for block in blocks(len(rows), _BLOCK)])
        tiles = self._index.tiles
        return _total([_from(vector, each, each.take(rows, tiles)) * factor for _, each, vector, factor in self._terms])

    def feature_distances(self, rows: Array) -> dict[str, Array]:
        """Each feature's own distance, neither scaled nor weighted."""
        parts = [rows[block] for block in blocks(len(rows), _BLOCK)] or [rows]
        return {
            name: np.concatenate([_from(vector, each, each.take(part, self._index.tiles)) for part in parts])
            for name, each, vector, _ in self._terms
        }

    def unclustered(self) -> Array:
        """The allowed rows that are not in the tree yet. Every search must compare them."""
        rows, allowed = self._mothers.unclustered, self._query.allowed
        return rows if allowed is None else rows[allowed[rows // self._index.tiles]]

    def mother_distances(self) -> Array:
        """To each mother's centroid. Among many mothers, estimated from the leading components."""
        if not self._estimates:
            return self._to_centroids(self._mothers.centroids)
        heads = self._mothers.heads
        return _total([_bound(heads[name].dot(probe)) for name, probe in self._probes])

    def nearest_mothers(self, count: int) -> Array:
        """In no order."""
        if len(self._terms) == 1 and self._estimates and self._probes[0][1].ndim == 1:
            name, probe = self._probes[0]
            return smallest(self._mothers.heads[name].dot(probe), count)  # the squares rank alike
        return smallest(self.mother_distances(), count)

    def survivors(self, cutoff: float, searched: Array) -> tuple[Array, Array]:
        """Like `candidates`, for every other mother than those searched, without the rows that are too far."""
        parts = [self._tree.scan(name, sketch_probe(probe)) for name, probe in self._probes]
        if len(parts) == 1:
            possible = parts[0] <= min(cutoff, _FAR) ** 2
        else:
            with np.errstate(invalid="ignore"):  # a bound just under 0 becomes NaN, which is not too far
                possible = ~(_total([np.sqrt(part, out=part) for part in parts]) > min(cutoff, _FAR))
        for mother in searched.tolist():
            possible[self._mothers.slots[mother]] = False
        slots = possible.nonzero()[0]
        bounds = [_bound(self._tree.heads[name][slots].dot(probe)) for name, probe in self._probes]
        return self._only_allowed(self._tree.rows[slots], _total(bounds))

    def candidates(self, mothers: Array) -> tuple[Array, Array]:
        """The allowed rows of these mothers, and a lower bound on the distance of each."""
        if not len(mothers):
            return NO_ROWS, np.empty(0, np.float32)
        slots = [self._mothers.slots[mother] for mother in mothers.tolist()]
        rows = np.concatenate(self._tree.rows.runs(slots))
        parts = [
            _bound(np.concatenate([run.dot(probe) for run in self._tree.heads[name].runs(slots)]))
            for name, probe in self._probes
        ]
        return self._only_allowed(rows, _total(parts) if parts else np.zeros(len(rows), np.float32))

    def root(self, mother: int) -> Node:
        return Node(int(self._mothers.numbers[mother]), 0, int(self.mother_sizes[mother]))

    def children(self, node: Node) -> tuple[Node, Node]:
        """Of a node with two or more rows."""
        return self._tree.children(node)

    def child_distances(self, left: Node, right: Node) -> Array:
        """From the query to the centroids of two siblings."""
        return self._to_centroids(self._tree.child_centroids(left, right))

    def members(self, node: Node) -> Array:
        """The allowed rows of a node."""
        rows = self._tree.members(node)
        allowed = self._allowed(rows)
        return rows if allowed is None else rows[allowed]

    def _only_allowed(self, rows: Array, bounds: Array) -> tuple[Array, Array]:
        allowed = self._allowed(rows)
        return (rows, bounds) if allowed is None else (rows[allowed], bounds[allowed])

    def _allowed(self, rows: Array) -> Array | None:
        allowed = None
        for mask in (self._mothers.current, self._query.allowed):
            if mask is not None:
                here = mask[rows // self._index.tiles]
                allowed = here if allowed is None else allowed & here
        return allowed

    def _to_centroids(self, centroids: Array) -> Array:
        columns = self._tree.space.columns
        return _total([_from(vector, each, centroids[:, columns[name]]) * by for name, each, vector, by in self._terms])


def _total(parts: list[Array]) -> Array:
    return sum(parts[1:], parts[0])


def _from(vector: Array, feature: Prepared, rows: Array) -> Array:
    if vector.ndim == 1:
        return feature.metric.distances(vector, rows)
    if feature.metric.euclidean and len(rows):
        # One product finds each row's nearest alternative; the distance itself comes by subtraction.
        return np.linalg.norm(rows - vector[euclidean_table(rows, vector).argmin(axis=1)], axis=1)
    return np.min([feature.metric.distances(each, rows) for each in vector], axis=0)


def _bound(squared: Array) -> Array:
    if squared.ndim == 2:
        squared = squared.min(axis=1)
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)
