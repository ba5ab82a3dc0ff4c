"""Runs a strategy, and turns its rows into ranked images."""

import math

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.errors import PluginError
from cbir_core.index.index import Index
from cbir_core.plugin.base import Strategy
from cbir_core.plugin.registry import blame
from cbir_core.search.asking import allowed_images, centered, stacked
from cbir_core.search.examples import Sample
from cbir_core.search.feedback import recalled
from cbir_core.search.hits import Ranking
from cbir_core.search.query import Query
from cbir_core.search.request import DEFAULT_K, Request
from cbir_core.search.rerank import EXPANSION_SHORTLIST, FEEDBACK_SHORTLIST, expansion_factors, feedback_factors
from cbir_core.search.view import View


def rank(index: Index, request: Request, weights: dict[str, float], samples: list[Sample]) -> Ranking:
    """The samples end with those of the request's unlikes."""
    strategy = index.registry.strategy(request.strategy or index.scheme.strategy)
    if not index.can_answer(weights):
        return Ranking(NO_ROWS, NO_ROWS, np.empty(0), 0, 0)
    split = len(samples) - len(request.unlike)
    liked, unliked = samples[:split], samples[split:]
    remembered = recalled(index, liked, unliked, list(weights))
    for sample, is_liked in remembered:
        (liked if is_liked else unliked).append(sample)

    k = request.k or (DEFAULT_K if request.within is None else None)
    shortlist = max(k or index.count, EXPANSION_SHORTLIST * request.expand) + FEEDBACK_SHORTLIST * bool(unliked)
    wanted = min(shortlist, index.count) * index.tiles
    within = math.inf if request.within is None else request.within
    vectors = {name: centered(index, name, liked) for name in weights}
    query = Query(vectors, weights, wanted, wanted if k else 0, within, allowed_images(index, request, unliked))
    rows, distances, compared = _best_rows(index, strategy, query)

    if unliked and len(rows):
        good, bad = ({name: stacked(index, name, side) for name in weights} for side in (liked, unliked))
        factors = feedback_factors(index, rows, query._replace(vectors=good), query._replace(vectors=bad))
        rows, distances = _rescaled(rows, distances, factors, within)
    if request.expand:
        factors = expansion_factors(index, query, rows[:EXPANSION_SHORTLIST], distances[:EXPANSION_SHORTLIST])
        rows, distances = _rescaled(rows, distances, factors, within)
    rows = rows[:k]
    return Ranking(rows, rows if index.tiles == 1 else rows // index.tiles, distances[:k], compared, len(remembered))


def _best_rows(index: Index, strategy: Strategy, query: Query) -> tuple[Array, Array, int]:
    """Nearest first, with ties by id, and of each image only its best tile."""
    view = View(index, query)
    with blame(strategy.name):
        rows, compared, distances = strategy.search(query, view)
        if distances is None:
            rows = np.asarray(rows, np.int64)
            distances = view.distances(rows) if len(rows) else np.empty(0)
    if not math.isfinite(distances.sum()):
        raise PluginError(f"A metric of the scheme '{index.name}' gave a distance that is not finite.")
    cutoff = query.within
    if len(rows) > 2 * query.k + 200:
        cutoff = min(cutoff, float(np.partition(distances, query.k - 1)[query.k - 1]))
    if cutoff < math.inf:
        near = distances <= np.float64(cutoff)
        rows, distances = rows[near], distances[near]
    order = np.lexsort((rows, distances))[: query.k]
    if index.tiles > 1:
        firsts = np.unique(rows[order] // index.tiles, return_index=True)[1]
        order = order[np.sort(firsts)[: query.k // index.tiles]]
    return rows[order], distances[order], compared


def _rescaled(rows: Array, distances: Array, factors: Array, within: float) -> tuple[Array, Array]:
    distances = distances.astype(np.float64)
    distances[: len(factors)] *= factors
    order = np.lexsort((rows, distances))
    order = order[distances[order] <= within]
    return rows[order], distances[order]
