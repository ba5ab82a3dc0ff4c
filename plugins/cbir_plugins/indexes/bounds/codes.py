"""The stored codes, and what is derived from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbir_core import Array, Storage, StoredArray, Term, cached_property, squared_norms
from cbir_plugins.indexes.bounds.projection import Multipliers, Projection
from cbir_plugins.indexes.tree.arrays import Tree

CELL = 8
"""So many neighbours in the tree share a ball, by which one test rules them all out."""
NO_ROW = -1
FEW_MOTHERS = 256
"""Up to so many centroids are compared in full. Among more, their codes choose the nearest."""
_TAME = 1e15  # float32 must hold the squares of a term's distances


class FeatureCodes(NamedTuple):
    projection: Projection
    long: StoredArray
    """By slot."""
    short: StoredArray
    """By cell, as are the next two."""
    centers: StoredArray
    radii: StoredArray
    """−∞ for a cell that is empty."""


class CodedTerm:
    """One term of a query, or of a batch, as multipliers of its feature's codes."""

    def __init__(self, codes: FeatureCodes, name: str, factor: float, vectors: Array) -> None:
        self.codes, self.name, self.factor = codes, name, factor
        long, self._short = codes.projection.points(vectors)
        self.long = codes.projection.long.multipliers(long, factor)

    @cached_property
    def short(self) -> Multipliers:
        return self.codes.projection.short.multipliers(self._short, self.factor)


class Codes:
    """Valid for one snapshot. Each mother has a run of slots, which begins a cell."""

    def __init__(self, storage: Storage, tree: Tree) -> None:
        self.tree, self.runs, self.rows = tree, storage["runs"], storage["rows"]
        self._storage, self._features = storage, dict[str, FeatureCodes]()
        self.names: list[str] = storage.notes["features"]

    def __getitem__(self, name: str) -> FeatureCodes:
        if name not in self._features:
            projection = Projection(*(self._storage[f"{part}/{name}"].whole() for part in ("origin", "basis", "edges")))
            columns = (self._storage[f"{part}/{name}"] for part in FeatureCodes._fields[1:])
            self._features[name] = FeatureCodes(projection, *columns)
        return self._features[name]

    def coded(self, terms: Sequence[Term]) -> list[CodedTerm]:
        """For those of the terms that it can bound."""
        found = []
        for name, _, vector, factor in terms:
            projection = self[name].projection if name in self.names else None
            if projection and 1 / _TAME < (factor := factor * projection.unit) < _TAME:
                found.append(CodedTerm(self[name], name, factor, vector if vector.ndim == 2 else vector[None]))
        return found

    @cached_property
    def starts(self) -> Array:
        """Each mother's first slot, in the order of the tree's `numbers`."""
        return self.runs[self.tree.numbers][:, 0]

    @cached_property
    def slots(self) -> list[slice]:
        return [*map(slice, self.starts.tolist(), (self.starts + self.tree.sizes).tolist())]

    @cached_property
    def cells(self) -> list[slice]:
        return [*map(cells_of, self.slots)]

    @cached_property
    def of_centroids(self) -> dict[str, Array]:
        """Long codes, as float32."""
        codes = {}
        for name in self.tree.space.columns.keys() & self.names:
            projection = self[name].projection
            points = projection.points(self.tree.centroids[:, self.tree.space.columns[name]])[0]
            codes[name] = np.asfortranarray(projection.long.encode(points), np.float32)
        return codes

    @cached_property
    def balls_of_mothers(self) -> dict[str, tuple[Array, Array]]:
        """Centres, as short codes, and radii."""
        balls = {}
        for name in self.of_centroids:
            grid, runs = self[name].projection.short, self[name].short.runs(self.cells)
            points = (grid.decode(run.reshape(1, -1, grid.width)) for run in runs)
            centers, radii = map(np.concatenate, zip(*map(enclosing_balls, points), strict=True))
            balls[name] = grid.unrounded(centers), radii.astype(np.float32)
        return balls


def cells_of(slots: slice) -> slice:
    return slice(slots.start // CELL, -(-slots.stop // CELL))


def enclosing_balls(points: Array) -> tuple[Array, Array]:
    """Centres (n, width) and radii (n,), for n sets of points (n, members, width)."""
    centers = points.mean(axis=1)
    return centers, np.sqrt(squared_norms(points - centers[:, None]).max(axis=1))
