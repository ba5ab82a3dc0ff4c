"""Second thoughts about a shortlist. Each returns a factor for every distance."""

import numpy as np

from cbir_core.arrays import Array
from cbir_core.index.index import Index
from cbir_core.index.space import Space
from cbir_core.search.query import Query
from cbir_core.search.view import View

FEEDBACK_SHORTLIST = 200
EXPANSION_SHORTLIST = 400
_NEIGHBORS = 16
_SPREAD = 0.95
_STEPS = 30
_PULL = 0.9


def feedback_factors(index: Index, rows: Array, liked: Query, unliked: Query) -> Array:
    """Under 1 where the nearest marked image is a liked one, up to 2 where it is an unliked one."""
    good, bad = (View(index, query).distances(rows) for query in (liked, unliked))
    return 2 * good / np.maximum(good + bad, 1e-12)


def expansion_factors(index: Index, query: Query, rows: Array, distances: Array) -> Array:
    """Diffusion from the query over the mutual nearest neighbours among rows sorted by distance."""
    if len(rows) < 3:
        return np.ones(len(rows))
    space = Space({name: index.prepared(name) for name in query.weights}, query.weights, index.tiles)
    vectors = space.take(rows)
    table = space.table(vectors, vectors)
    neighbors = min(_NEIGHBORS, len(rows) // 3 + 1)
    reach = np.partition(table, neighbors, axis=1)[:, neighbors]
    width = float(np.median(reach)) or 1.0
    near = table <= reach[:, None]
    graph = (near & near.T) * np.exp(-2 * np.square(table / width))
    np.fill_diagonal(graph, 0)
    # The constant keeps a row with no real neighbours from looking central.
    balance = 1 / np.sqrt(graph.sum(axis=1) + 0.05)
    graph *= _SPREAD * balance * balance[:, None]
    source = np.zeros(len(rows), graph.dtype)
    source[:neighbors] = np.exp(-2 * (np.square(distances[:neighbors]) - distances[0] ** 2) / width**2)
    heat = source
    for _ in range(_STEPS):
        heat = graph @ heat + source
    heat = heat * balance
    return 1 - _PULL * np.sqrt(heat / heat.max())
