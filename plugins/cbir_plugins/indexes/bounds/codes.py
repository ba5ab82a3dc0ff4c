"""The stored codes, and what is derived from them."""

import numpy as np

from cbir_core import Array, Storage, cached_property, squared_norms
from cbir_plugins.indexes.bounds.projection import Projection
from cbir_plugins.indexes.tree.arrays import Tree

BLOCK = 1024
"""Short codes lie in blocks of this many slots, component by component, which BLAS scans at the speed of memory."""


class Codes:
    """Valid for one snapshot. Each mother has a run of slots."""

    def __init__(self, storage: Storage, tree: Tree) -> None:
        self.tree, self.runs, self.rows = tree, storage["runs"], storage["rows"]
        self._storage, self._names = storage, storage.notes["features"]
        self.long = {name: storage[f"codes/{name}"] for name in self._names}
        self.short = {name: storage[f"short_codes/{name}"] for name in self._names}
        self.projections = {
            name: Projection(storage[f"origin/{name}"].whole(), storage[f"basis/{name}"].whole())
            for name in self._names
        }

    @cached_property
    def slots(self) -> list[slice]:
        """In the order of the tree's `numbers`."""
        return [slice(start, start + size) for start, size, _ in self.runs[self.tree.numbers].tolist()]

    @cached_property
    def of_centroids(self) -> dict[str, Array]:
        return {
            name: np.asfortranarray(self.projections[name].codes(self.tree.centroids[:, columns]))
            for name, columns in self.tree.space.columns.items()
            if name in self.projections
        }

    @cached_property
    def radii(self) -> dict[str, Array]:
        """For each mother, how far its members' codes lie from its centroid's."""
        return {
            name: np.sqrt(
                [
                    squared_norms(self.long[name][slots][:, :-2] - center[:-2]).max()
                    for slots, center in zip(self.slots, centers, strict=True)
                ]
            )
            for name, centers in self.of_centroids.items()
        }
