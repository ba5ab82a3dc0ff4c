"""Finds the breadth and the haste at which each true neighbour of some trial queries would have been found.

Each row is tried as a member and as a stranger, and the harder of the two decides, so real queries usually get more
recall than was asked for. It can fall short for images of a new kind, until the next calibration.
"""

import numpy as np

from cbir_core import Array, Dataset, Pairs, Term, squared_norms
from cbir_plugins.indexes.bounds.codes import Codes
from cbir_plugins.indexes.bounds.effort import FIRST_ROUND, UNCALIBRATED, Effort, breadths_needed
from cbir_plugins.indexes.bounds.gaps import Coded
from cbir_plugins.indexes.bounds.visits import Visits
from cbir_plugins.indexes.tree.trials import NEIGHBORS, can_try, trials

_TRIALS = 500
_VISITS = 12
_FAMILIAR = 1.1


def effort_needed(data: Dataset, codes: Codes) -> Effort:
    tree, space = codes.tree, data.space
    if not (can_try(tree) and space.euclidean):
        return UNCALIBRATED
    tried = trials(tree, data.rows_of(np.flatnonzero(data.covered)), _TRIALS)
    terms = [
        Term(name, feature, feature.take(tried.rows, data.tiles), space.factors[name])
        for name, feature in space.features.items()
    ]
    if not all(map(codes.can_bound, terms)):
        return UNCALIBRATED
    trial = _Trial(codes, terms, tried.rows, data.tiles)
    of_members = trial.needs(tried.of_members)
    trial.leave_out(tried.shunned)
    return Effort.needed(int(tree.sizes.sum()), trial.reach(), of_members, trial.needs(tried.of_strangers))


class _Trial:
    def __init__(self, codes: Codes, terms: list[Term], rows: Array, tiles: int) -> None:
        self._codes, self._terms, self._rows, self._tiles = codes, terms, rows, tiles
        self._coded = Coded(codes.runs, [codes.levels(term.name)[0] for term in terms], terms, len(rows))
        self._squares, self._queries = self._coded.squares(), np.arange(len(rows))

    def leave_out(self, mothers: Array) -> None:
        self._squares[mothers] = np.inf

    def reach(self) -> float:
        return _FAMILIAR * self._coded.unit * float(self._squares.min(axis=1).max()) ** 0.5

    def needs(self, neighbors: Array) -> tuple[Array, Array]:
        """Return the least breadth and the greatest haste that find each of the (q, NEIGHBORS) rows."""
        order = self._squares.argsort()
        ranks = np.take_along_axis(order.argsort(), self._codes.tree.positions_of(neighbors), 1)
        breadths = np.take_along_axis(breadths_needed(np.take_along_axis(self._squares, order, 1)), ranks, 1)
        return breadths, self._hastes(neighbors, order[:, : min(_VISITS, order.shape[1] - 1)])

    def _hastes(self, neighbors: Array, mothers: Array) -> Array:
        """Play the first round of a search of these mothers, and see how far its cutoff could be drawn in."""
        count, visits = len(mothers), Visits(self._coded, self._queries.repeat(mothers.shape[1]), mothers.ravel(), None)
        first = visits.lowest(NEIGHBORS + FIRST_ROUND)
        first = first.where(first.rows != self._rows[first.queries])
        bounds, distances = self._measured(first.queries, first.rows)
        sizes = np.maximum(np.bincount(first.queries, minlength=count), 1)
        excesses = np.bincount(first.queries, distances - bounds, count) / sizes + 1e-30
        cutoffs, highest = Pairs(first.queries, first.rows, distances).kth(NEIGHBORS, count), np.full(count, -np.inf)
        np.maximum.at(highest, first.queries, bounds)
        bounds = self._measured(self._queries.repeat(NEIGHBORS), neighbors.ravel())[0].reshape(neighbors.shape)
        return np.where(bounds <= highest[:, None], 1, (cutoffs[:, None] - bounds) / excesses[:, None]).clip(0, 1)

    def _measured(self, queries: Array, rows: Array) -> tuple[Array, Array]:
        """Return the bounds and the distances of these pairs."""
        bounds, distances = np.zeros((2, len(rows)))
        for name, feature, vectors, factor in self._terms:
            projection, theirs = self._codes.levels(name)[0].projection, feature.take(rows, self._tiles)
            ours, errors = projection.encode(vectors)
            gaps = np.sqrt(squared_norms(projection.encode(theirs)[0].astype(np.float32) - ours[queries]))
            bounds += factor * projection.step * (gaps - errors[queries])
            distances += factor * np.sqrt(squared_norms(theirs - vectors[queries]))
        return bounds, distances
