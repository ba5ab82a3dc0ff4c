"""Many searches with the same options. Each is described and re-ranked alone, and the indexes see them together."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import blocks
from cbir_core.collection.images import Images
from cbir_core.collection.supplied import by_feature
from cbir_core.errors import ImageError
from cbir_core.search.engine import Engine
from cbir_core.search.hits import Hits, Ranking, describe_hits
from cbir_core.search.inquiry import Ahead, Inquiry
from cbir_core.search.request import Example, Request

_MOST_PICTURES = 32
"""Each waits in memory for the others."""


def search_each(engine: Engine, examples: Iterable[Example], request: Request) -> Iterator[Hits | ImageError]:
    """In order, with the error in place of the hits for a query that cannot be read."""
    if not isinstance(examples, list | tuple | np.ndarray):  # a generator may close or reuse what it last gave
        for example in examples:
            yield from _in_turn(engine, [example], request)
        return
    with engine.store:
        count = len(Images.of(engine.store))
    # A batch holds a snapshot, and some √count bounds for each query.
    for block in blocks(len(examples), int(np.clip(500_000 / math.sqrt(count + 1), 64, 2048))):
        some: Any = examples[block]
        found = _of_vectors(engine, some, request)
        rest = _in_turn(engine, [some[at] for at in range(len(some)) if at not in found], request)
        yield from (found[at] if at in found else next(rest) for at in range(len(some)))


def rank_ahead(engine: Engine, inquiries: Iterable[Inquiry]) -> None:
    """Give those that it can their shortlists. They differ only in their queries."""
    by_depth = defaultdict(list)
    for inquiry in inquiries:
        if inquiry.is_batchable:
            by_depth[inquiry.depth].append(inquiry)
    for depth, alike in by_depth.items():
        vectors = {name: np.array([each.query.vectors[name] for each in alike]) for name in alike[0].weights}
        with engine.store:
            data = alike[0].data
            engine.load_if_busy(data, vectors, len(alike))
            rows, distances, compared = alike[0].searcher(data).many(vectors, depth or 0)
        for at in np.flatnonzero(compared).tolist():
            alike[at].ahead = Ahead(data, rows[at], distances[at], int(compared[at]))


def _in_turn(engine: Engine, examples: Sequence[Example], request: Request) -> Iterator[Hits | ImageError]:
    waiting: list[Inquiry | ImageError] = []
    pictures = 0
    for at, example in enumerate(examples, 1):
        try:
            waiting.append(inquiry := engine.prepare(request._replace(image=example)))
            pictures += inquiry.has_picture and inquiry.query.id is None
        except ImageError as error:
            waiting.append(error)
        if pictures == _MOST_PICTURES or at == len(examples):
            if len(waiting) > 1:
                rank_ahead(engine, (each for each in waiting if isinstance(each, Inquiry)))
            waiting, pictures = waiting[::-1], 0
            while waiting:
                yield _answered(engine, waiting.pop())


def _answered(engine: Engine, inquiry: Inquiry | ImageError) -> Hits | ImageError:
    try:
        return inquiry if isinstance(inquiry, ImageError) else engine.answer(inquiry, describe_hits)
    except ImageError as error:
        return error


def _of_vectors(engine: Engine, examples: Any, request: Request) -> dict[int, Hits]:
    """By place. For bare vectors, an `Inquiry` each would cost more than the search."""
    is_matrix = isinstance(examples, np.ndarray) and examples.ndim == 2
    if not is_matrix and not all(type(each) is np.ndarray and each.shape == (len(examples[0]),) for each in examples):
        return {}
    first = engine.prepare(request._replace(image=examples[0]))
    if not first.is_batchable or first.rerankers:
        return {}
    with engine.store:
        data, k = first.data, first.depth or 0
        vectors = by_feature(np.asarray(examples), data.stored, list(first.weights))
        engine.load_if_busy(data, vectors, len(examples))
        rows, distances, compared = first.searcher(data).many(vectors, k)
        answered = np.flatnonzero(compared)
        rows = rows[answered].ravel()
        ids = Images.of(data.store).id[rows]
        every = describe_hits(data, Ranking(rows, ids, distances[answered].ravel(), 0, 0, {}, False, []))
    found = {}
    for start, at, count in zip(itertools.count(0, k), answered.tolist(), compared[answered].tolist()):
        hits = found[at] = Hits(every[start : start + k])
        hits.compared, hits.uncovered, hits.notes = count, every.uncovered, first.notes
    return found
