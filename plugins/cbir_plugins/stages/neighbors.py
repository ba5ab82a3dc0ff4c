"""Re-rankers that go by the distances among the candidates, and to the marked images."""

import numpy as np

from cbir_core import Array, Question, Reranker, Shortlist

_FEEDBACK_DEPTH = 200
"""So many hits beyond those that were asked for are re-ranked too."""
_LEAST_FACTOR = 0.5
_ROUNDING = 1e-5
_EXPANSION_DEPTH = 400
"""The diffusion runs among so many of the nearest hits."""
_NEIGHBORS = 16
_SPREAD = 0.95
_STEPS = 30
_PULL = 0.9


class Feedback(Reranker):
    """Moves up what is nearer to a liked image than to an unliked one: distance × 2 good / (good + bad).

    A distance is at most halved, since 0 means identical. That is left to the query, which so stays its own first hit.
    """

    name = "feedback"
    order = 10

    def volunteers(self, question: Question) -> bool:
        return bool(question.unliked) or len(question.liked) > 1

    def depth(self, wanted: int) -> int:
        return wanted + _FEEDBACK_DEPTH

    def rerank(self, question: Question, shortlist: Shortlist, studied: None) -> None:
        twins = [] if question.given else question.twins()
        shortlist.promote(twins)  # many likes can draw the search far from its query
        if not len(shortlist):
            return
        factors = np.ones(len(shortlist))
        if question.unliked:
            good, bad = map(shortlist.distances_from, (question.liked, question.unliked))
            factors = np.maximum(2 * good / np.maximum(good + bad, 1e-12), _LEAST_FACTOR)
        factors[np.isin(shortlist.images, twins) | (shortlist.distances_from(question.liked[:1]) < _ROUNDING)] = 0
        shortlist.scale(factors)


class Expansion(Reranker):
    """Moves up what resembles the nearest hits too, by diffusion over mutual nearest neighbours."""

    name = "expand"
    label = "Follow neighbours"
    order = 20
    relative = True

    def depth(self, wanted: int) -> int:
        return max(wanted, _EXPANSION_DEPTH)

    def rerank(self, question: Question, shortlist: Shortlist, studied: None) -> None:
        if len(shortlist) >= 3:
            shortlist.scale(_factors(shortlist.table(_EXPANSION_DEPTH), shortlist.distances[:_EXPANSION_DEPTH]))


def _factors(table: Array, distances: Array) -> Array:
    """(n,) from 0.1 to 1, given the distances among n candidates, and their ascending distances from the query."""
    neighbors = min(_NEIGHBORS, len(table) // 3 + 1)
    reach = np.partition(table, neighbors, axis=1)[:, neighbors]
    width = float(np.median(reach)) or 1.0
    near = table <= reach[:, None]
    graph = (near & near.T) * np.exp(-2 * np.square(table / width))
    np.fill_diagonal(graph, 0)
    # The constant keeps a row with no real neighbours from looking central.
    balance = 1 / np.sqrt(graph.sum(axis=1) + 0.05)
    graph *= _SPREAD * balance * balance[:, None]
    source = np.zeros(len(table), graph.dtype)
    source[:neighbors] = np.exp(-2 * (np.square(distances[:neighbors]) - distances[0] ** 2) / width**2)
    heat = source
    for _ in range(_STEPS):
        heat = graph @ heat + source
    heat = heat * balance
    return 1 - _PULL * np.sqrt(heat / heat.max())
