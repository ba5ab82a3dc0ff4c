"""Many searches with the same options. Those that need no picture and no stage are ranked together."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import Images
from cbir_core.collection.supplied import by_feature
from cbir_core.index.dataset import Schemes
from cbir_core.search.engine import Engine
from cbir_core.search.hits import Hits, Ranking, describe_hits
from cbir_core.search.inquiry import Inquiry
from cbir_core.search.request import DEFAULT_K, Example, Request

_MOST = 2048
"""In one snapshot, which holds writers up."""
_FEWEST = 32
_LARGEST_K = 200


def search_many(schemes: Schemes, engine: Engine, examples: Iterable[Example], request: Request) -> list[Hits]:
    if not isinstance(examples, list | tuple | np.ndarray):  # a generator may close or reuse what it last gave
        return [engine.search(request._replace(image=each)) for each in examples]
    found: list[Hits] = []
    for some in (examples[block] for block in blocks(len(examples), _MOST)):
        with schemes.store:
            ranked = _together(schemes, engine, some, request) if _suits(request, len(some)) else {}
        found += [ranked.get(at) or engine.search(request._replace(image=each)) for at, each in enumerate(some)]
    return found


def _suits(request: Request, count: int) -> bool:
    plain = not (len(request.like) or len(request.unlike)) and request.within is None and request.region is None
    return plain and count >= _FEWEST


def _together(schemes: Schemes, engine: Engine, examples: Any, request: Request) -> dict[int, Hits]:
    """By place, for as many of them as can be."""
    first = Inquiry(schemes, request._replace(image=examples[0]))
    data, k = first.data, request.k or DEFAULT_K
    if data.tiles > 1 or k > min(_LARGEST_K, data.count) or not data.can_answer(first.weights) or not _is_plain(first):
        return {}
    if all(type(each) is np.ndarray and each.shape == np.shape(examples[0]) and each.ndim == 1 for each in examples):
        places, vectors = list(range(len(examples))), by_feature(np.array(examples), data.stored, list(first.weights))
    else:
        inquiries = (Inquiry(schemes, request._replace(image=each)) for each in examples)
        known = {at: each.query.vectors for at, each in enumerate(inquiries) if _is_plain(each)}
        places, vectors = (
            list(known),
            {name: np.array([each[name] for each in known.values()]) for name in first.weights},
        )
    if not data.loaded.issuperset(first.weights):
        engine.load_if_busy(data, first.weights, len(places))
    rows, distances, compared = first.searcher(data).many(vectors, k)
    answered: Array = np.flatnonzero(compared)
    rows, ids = rows[answered].ravel(), Images.of(data.store).id[rows[answered].ravel()]
    every = describe_hits(data, Ranking(rows, ids, distances[answered].ravel(), 0, 0, {}, False, []))
    found = {}
    for start, at, count in zip(itertools.count(0, k), answered.tolist(), compared[answered].tolist()):
        hits = found[places[at]] = Hits(every[start : start + k])
        hits.compared, hits.uncovered, hits.notes = count, every.uncovered, first.notes
    return found


def _is_plain(inquiry: Inquiry) -> bool:
    if not inquiry.is_described:
        return False
    inquiry.recall_marks()
    return not (inquiry.remembered or inquiry.plan.variants or inquiry.plan.rerankers(inquiry))
