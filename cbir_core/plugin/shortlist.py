"""The candidates of one search, as re-rankers see and change them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.plugin.dataset import Dataset
from cbir_core.plugin.metric import Space
from cbir_core.plugin.view import Query, View

Description = Mapping[str, Array]
"""What is searched for, as a raw vector for each feature. A matrix holds alternatives; the nearest counts."""


class Shortlist:
    """The n candidates of one query, which `Reranker.rerank` gets and changes. `len()` gives n, which may be 0.

    Each image is listed once, as its nearest row. Those that were promoted come first, and the rest follow by distance.
    `Dataset` explains *images* and *rows*. A *description* is a dict of raw vectors by feature.

    Attributes:
        data: The `Dataset` of the scheme that is searched.
        images: The (n,) candidates as images, best first.
        rows: Their (n,) rows.
        distances: Their (n,) distances from the query, as earlier re-rankers have left them.
        evidence: The JSON values that have been attached, as a dict for each image that has any.
        judged: Set this in a re-ranker that attaches `match`, and set its `judges` too. Hits without a `match` then
            count as checked and not confirmed.
        is_scaled: Whether any re-ranker has called `scale`, whose work a later `rank_by` would undo.
        depth: The most candidates that `rank_by` keeps, or None to keep all that are within the search's `within`.
    """

    def __init__(
        self,
        data: Dataset,
        queries: Sequence[Query],
        rows: Array,
        distances: Array,
        search: Callable[[Description, int], Array],
        depth: int | None,
        within: float,
    ) -> None:
        self.data, self.rows, self.distances = data, rows, distances
        self.evidence: dict[int, dict[str, Any]] = {}
        self.judged = False
        self.is_scaled = False
        self.depth = depth
        self._queries, self._search, self._within = queries, search, within
        self._promoted: list[int] = []
        self._ranked_by: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def images(self) -> Array:
        """The (n,) candidates as positions in the `Dataset`, best first."""
        return self.rows if self.data.tiles == 1 else self.rows // self.data.tiles

    def values(self, feature: str) -> list[Array]:
        """Return each candidate's raw values of `feature`, whatever its weight, as `Dataset.values` gives them."""
        return self.data.values(feature, self.images)

    def table(self, count: int) -> Array:
        """Return the square table of distances among the first `count` candidates, under the query's weights."""
        weights = self._queries[0].weights
        space = Space({name: self.data.prepared(name) for name in weights}, weights, self.data.tiles)
        vectors = space.take(self.rows[:count])
        return space.table(vectors, vectors)

    def distances_from(self, descriptions: Sequence[Description]) -> Array:
        """Return the (n,) distances of the candidates from one or more other `descriptions`, under the query's weights.

        Each description needs every feature that counts in this search. For each feature, the nearest of them counts.
        """
        query = self._queries[0]
        raw = {name: np.vstack([each[name] for each in descriptions]) for name in query.weights}
        vectors = {name: self.data.prepared(name).prepare(matrix) for name, matrix in raw.items()}
        return View(self.data, query._replace(vectors=vectors)).distances(self.rows)

    def distances_to(self, rows: Array) -> Array:
        """Return the distance from the query to each of `rows`, candidates or not, without any re-ranker's changes."""
        return np.min([View(self.data, each).distances(rows) for each in self._queries], axis=0)

    def nearest(self, description: Description, count: int) -> Array:
        """Return up to `count` images that are nearest to another `description`, nearest first, by searching again.

        Only the features in the description count, with equal weights. The search's filters still apply, and the
        shortlist is not changed.
        """
        return self._search(description, count)

    def eligible(self) -> Array:
        """Return a mask of the catalog's images that this search may have as hits, and so that may be promoted."""
        query = self._queries[0]
        masks = [self.data.covered, *map(self.data.has, query.weights)]
        return np.logical_and.reduce(masks if query.allowed is None else [*masks, query.allowed])

    def scale(self, factors: Array) -> None:
        """Multiply the distances of the first `len(factors)` candidates by `factors`, and sort the shortlist again."""
        self.distances, self.is_scaled = self.distances.astype(np.float64), True
        self.distances[: len(factors)] *= factors
        self._sort()

    def rank_by(self, distances: Array) -> None:
        """Choose the candidates anew by other distances, keeping the nearest `depth` that are `eligible`.

        Args:
            distances: A distance for every row of the catalog, `len(data.covered) * data.tiles` in all. Infinity means
                that the row was not measured. A candidate that was not measured, or was promoted, keeps its present
                distance, and one that was promoted always stays.
        """
        tiles, self._ranked_by = self.data.tiles, distances
        table = np.where(self.eligible().repeat(tiles), distances, np.inf)
        is_promoted = np.isin(self.images, self._promoted)
        is_kept = is_promoted | np.isinf(table[self.rows])
        table[self.data.rows_of(self.images[is_kept])] = np.inf
        table[self.rows[is_kept]] = self.distances[is_kept]
        rows = np.arange(0, len(table), tiles) + table.reshape(-1, tiles).argmin(axis=1)
        rows = rows[np.isfinite(table[rows]) & (table[rows] <= self._within)]
        rows = rows[np.argsort(table[rows], kind="stable")[: self.depth]]
        self.rows = np.union1d(rows, self.rows[is_promoted])
        self.distances = table[self.rows]
        self._sort()

    def promote(self, images: Sequence[int], by_distance: bool = False) -> None:
        """Put some images first, ahead of any that were promoted before.

        Args:
            images: The images, which need not be candidates yet. Those that are not `eligible` are left out.
            by_distance: Whether to order them by their distances, and not as they are given.
        """
        eligible = self.eligible()
        images = [int(image) for image in images if eligible[image]]
        new = np.setdiff1d(images, self.images).astype(int)
        if len(new):
            distances = self.distances_to(rows := self.data.rows_of(new))
            if self._ranked_by is not None:
                distances = np.where(np.isinf(self._ranked_by[rows]), distances, self._ranked_by[rows])
            tiles = distances.reshape(len(new), -1)
            self.rows = np.concatenate([self.rows, new * self.data.tiles + tiles.argmin(axis=1)])
            self.distances = np.concatenate([self.distances, tiles.min(axis=1)])
        if by_distance:
            images.sort(key=dict(zip(self.images.tolist(), self.distances.tolist(), strict=True)).__getitem__)
        self._promoted = list(dict.fromkeys([*images, *self._promoted]))
        self._sort()

    def attach(self, image: int, **evidence: Any) -> None:
        """Record what was found out about an image. It appears in its hit's `evidence`, and in `--json`.

        Args:
            image: The image, as a position in the `Dataset`.
            **evidence: JSON values, which replace any that it has under the same keys. Four keys have a meaning to the
                core. `match` confirms the image, and is one of `LEVELS`. `outline` is where it lies in the query, and
                `part` is the part of the query that it answers, each as four [x, y] corners in the upright query's
                pixels. `likely` marks a first hit without a `match` as probably right.
        """
        self.evidence.setdefault(int(image), {}).update(evidence)

    def _sort(self) -> None:
        places = {image: place for place, image in enumerate(self._promoted)}
        tiers = [places.get(image, len(places)) for image in self.images.tolist()]
        order = np.lexsort((self.rows, self.distances, np.array(tiers)))
        self.rows, self.distances = self.rows[order], self.distances[order]
