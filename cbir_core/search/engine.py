"""The one search path: examples become a query, a strategy answers it, and rows become ranked images."""

import functools
import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.images import Images, State
from cbir_core.collection.marks import Marks, recall, save_marks, saved_marks
from cbir_core.collection.roots import locate
from cbir_core.collection.schemes import require_scheme
from cbir_core.errors import PluginError, UsageError
from cbir_core.extraction.vectors import checked
from cbir_core.index.index import Index, Indexes
from cbir_core.plugin.registry import blame
from cbir_core.search import rerank
from cbir_core.search.examples import Reader, Sample, file_of, known_sample, stored_sample
from cbir_core.search.hits import Hits, Ranking, capable, describe_hits
from cbir_core.search.query import Query
from cbir_core.search.request import DEFAULT_K, Request
from cbir_core.search.syntax import parse_colors
from cbir_core.search.view import View

Answer = TypeVar("Answer")
_BUSY_SEARCHES = 8
"""After this many searches a process is here to stay, and loading everything is cheaper than piecemeal."""
_MOST_PRELOADED_BYTES = 4 << 30


class Engine:
    def __init__(self, indexes: Indexes) -> None:
        self._indexes, self._store, self._registry = indexes, indexes.store, indexes.registry
        self._searches: Counter[str] = Counter()

    def search(self, request: Request) -> Hits:
        def as_hits(index: Index, ranking: Ranking, remembered: int) -> Hits:
            hits = describe_hits(index, ranking)
            hits.remembered = remembered
            return hits

        return self._answer(request, as_hits)

    def rank(self, request: Request) -> Ranking:
        return self._answer(request, lambda index, ranking, remembered: ranking)

    def _answer(self, request: Request, finish: Callable[[Index, Ranking, int], Answer]) -> Answer:
        request.check()
        examples = (
            [*request.like, *request.unlike]
            if request.image is None
            else [request.image, *request.like, *request.unlike]
        )
        as_pixels = request.photo or request.region is not None
        with self._store:
            index = self._indexes[require_scheme(self._store, self._registry, request.scheme)]
            weights = _weights(index, request)
            names = list(weights)
            known = [known_sample(index, each, names, as_pixels and not at) for at, each in enumerate(examples)]
            samples = [sample for sample in known if sample]
            if len(samples) == len(known) and request.text is None and not request.remember:
                return finish(
                    index, *self._ranked(index, request, weights, _described(index, request, weights) + samples)
                )
            reader, examples = Reader.of(index, names), [file_of(index, example) for example in examples]
        # Decoding and models are slow, so they run outside the lock.
        samples = _described(index, request, weights) + [
            sample
            or (
                reader.sample(example) if at or not as_pixels else reader.sample(example, request.region, request.photo)
            )
            for at, (sample, example) in enumerate(zip(known, examples, strict=True))
        ]
        if request.remember:
            with self._store.transaction():
                self._remember(request, samples, examples)
        with self._store:
            index = self._indexes[require_scheme(self._store, self._registry, index.name)]
            return finish(index, *self._ranked(index, request, weights, samples))

    def _ranked(
        self, index: Index, request: Request, weights: dict[str, float], samples: list[Sample]
    ) -> tuple[Ranking, int]:
        strategy = request.strategy or index.scheme.strategy
        self._registry.strategy(strategy)
        if not index.count or not all(index.has(name).any() for name in weights if name not in index.scheme.weights):
            return Ranking(NO_ROWS, NO_ROWS, np.empty(0), 0), 0
        self._warm(index, weights)
        split = len(samples) - len(request.unlike)
        liked, unliked = samples[:split], samples[split:]
        remembered = _recalled(index, liked, unliked, list(weights)) if saved_marks(self._store) else []
        for sample, is_liked in remembered:
            (liked if is_liked else unliked).append(sample)
        k = request.k or (DEFAULT_K if request.within is None else None)
        within = math.inf if request.within is None else request.within
        wanted = k or index.count
        if request.expand:
            wanted = max(wanted, rerank.EXPANSION_SHORTLIST)
        if unliked:
            wanted += rerank.FEEDBACK_SHORTLIST
        rows = min(wanted, index.count) * index.tiles
        vectors = {name: _center(index, name, liked) for name in weights}
        query = Query(vectors, weights, rows, rows if k else 0, within, _allowed(index, request, unliked))
        ranking = self._run(index, strategy, query)
        if unliked:
            marked = (
                query._replace(vectors={name: _stack(index, name, side) for name in weights})
                for side in (liked, unliked)
            )
            ranking = _rescaled(ranking, rerank.feedback_factors(index, ranking.rows, *marked), within)
        if request.expand:
            near = slice(rerank.EXPANSION_SHORTLIST)
            ranking = _rescaled(
                ranking, rerank.expansion_factors(index, query, ranking.rows[near], ranking.distances[near]), within
            )
        if k and len(ranking.rows) > k:
            ranking = Ranking(ranking.rows[:k], ranking.ids[:k], ranking.distances[:k], ranking.compared)
        return ranking, len(remembered)

    def _run(self, index: Index, spec: str, query: Query) -> Ranking:
        """The best `query.k` rows, nearest first with ties by id, and of each image only its best tile."""
        view = View(index, query)
        with blame(spec):
            rows, compared, distances = self._registry.strategy(spec).search(query, view)
            if distances is None:
                rows = np.asarray(rows, np.int64)
                distances = view.distances(rows) if len(rows) else np.empty(0)
        if len(rows) and not math.isfinite(distances.max()):
            raise PluginError(f"A metric of the scheme '{index.name}' gave a distance that is not finite.")
        cutoff = query.within
        if len(rows) > 2 * query.k + 100:
            cutoff = min(cutoff, float(np.partition(distances, query.k - 1)[query.k - 1]))
        if cutoff < math.inf:
            near = distances <= np.float64(cutoff)
            rows, distances = rows[near], distances[near]
        order = np.lexsort((rows, distances))[: query.k]
        if index.tiles > 1:
            order = order[np.sort(np.unique(rows[order] // index.tiles, return_index=True)[1])][
                : query.k // index.tiles
            ]
        rows = rows[order]
        return Ranking(rows, rows if index.tiles == 1 else rows // index.tiles, distances[order], compared)

    def _warm(self, index: Index, weights: dict[str, float]) -> None:
        key = Engine, index.name, *weights
        if key not in self._store.derived:
            self._searches[index.name] += 1
            size = 4 * len(index.covered) * index.tiles * sum(index.features[name].width for name in weights)
            if self._searches[index.name] > _BUSY_SEARCHES and size < _MOST_PRELOADED_BYTES:
                index.load_all(weights)
                self._store.derived[key] = True

    def _remember(self, request: Request, samples: list[Sample], examples: Sequence[object]) -> None:
        marked = [sample.digest or b"" for sample in samples[len(samples) - len(request.like) - len(request.unlike) :]]
        if not all(marked) or len(Images.of(self._store).with_digests(set(marked))) < len(set(marked)):
            raise UsageError("Only images that are in the catalog can be remembered as liked or unliked.")
        query = samples[0].digest if request.image is not None else None
        outside = query and not Images.of(self._store).with_digests({query})
        name = locate(examples[0]) if outside and isinstance(examples[0], str | os.PathLike) else None
        like, unlike = (
            [each.hex() for each in part] for part in (marked[: len(request.like)], marked[len(request.like) :])
        )
        marks = Marks(query.hex() if query else None, name, like, unlike)
        if not marks.alike:
            raise UsageError("Marks are remembered for images: give a query image or --like.")
        save_marks(self._store, [*(old for old in saved_marks(self._store) if old != marks), marks])


def _weights(index: Index, request: Request) -> dict[str, float]:
    scheme = index.scheme
    if request.weights is not None:
        # Naming only what to leave out, as in color=0, keeps the rest.
        return scheme.weigh(({} if any(request.weights.values()) else scheme.weights) | dict(request.weights))
    if request.pattern:
        option, names = "--pattern", {"pattern"} & index.features.keys()
    elif request.colors is not None:
        option, names = "--colors", set(capable(index, "from_palette"))
    elif request.text is not None:
        option, names = "--text", set(capable(index, "from_text"))
    else:
        return scheme.weights
    if not names:
        able = "siglip" if option == "--text" else "default"
        raise UsageError(f"The scheme '{index.name}' has no feature for {option}; the '{able}' scheme has.")
    return scheme.weigh({name: scheme.weights.get(name, 1) for name in names})


def _described(index: Index, request: Request, weights: dict[str, float]) -> list[Sample]:
    """The sample for a palette or for words, if the request has either."""
    if request.colors is None and request.text is None:
        return []
    vectors = {}
    for name in weights:
        feature = index.features[name]
        extractor = feature.extractor(index.registry)
        if request.colors is not None:
            call = functools.partial(extractor.from_palette, parse_colors(request.colors))
        else:
            call = functools.partial(extractor.from_text, request.text or "")
        vectors[name] = checked(extractor, call, 1, feature.width)[0]
    return [Sample(vectors)]


def _recalled(index: Index, liked: list[Sample], unliked: list[Sample], names: list[str]) -> list[tuple[Sample, bool]]:
    """Saved marks on images that this search has not marked itself."""
    verdicts = recall(index.store, [sample.digest for sample in liked if sample.digest])
    for sample in unliked:
        verdicts.pop(sample.digest or b"", None)
    usable = functools.reduce(np.logical_and, map(index.has, names)) if verdicts else NO_ROWS
    holders = Images.of(index.store).with_digests(verdicts)
    ids = {digest: id for digest, twins in holders.items() for id in twins if usable[id]}
    return [(stored_sample(index, id, names), verdicts[digest]) for digest, id in ids.items()]


def _stack(index: Index, name: str, samples: list[Sample]) -> Array:
    return index.prepared(name).prepare(np.vstack([sample.vectors[name] for sample in samples]))


def _center(index: Index, name: str, liked: list[Sample]) -> Array:
    """The metric's centre of the liked samples: one for each alternative of the first."""
    prepared, first = index.prepared(name), liked[0].vectors[name]
    if len(liked) == 1:
        return prepared.prepare(first[None])[0] if first.ndim == 1 else prepared.prepare(first)
    others, shares = _stack(index, name, liked[1:]), np.full(len(liked), 1 / len(liked), np.float32)
    with blame(prepared.metric.name):
        centers = [prepared.metric.center(np.vstack([each, others]), shares) for each in _stack(index, name, liked[:1])]
    return np.array(centers if first.ndim == 2 else centers[0], np.float32)


def _allowed(index: Index, request: Request, unliked: list[Sample]) -> Array | None:
    if request.under is None and not unliked:
        return None
    images = Images.of(index.store)
    allowed = np.full(len(images), request.under is None)
    if request.under is not None:
        allowed[images.under(folder := locate(request.under))] = True
        if not (allowed & (images.state.whole() == State.PRESENT)).any():
            raise UsageError(f"The catalog has no images under {folder}.")
    for twins in images.with_digests({sample.digest for sample in unliked if sample.digest}).values():
        allowed[twins] = False
    return allowed


def _rescaled(ranking: Ranking, factors: Array, within: float) -> Ranking:
    distances = ranking.distances.astype(np.float64)
    distances[: len(factors)] *= factors
    order = np.lexsort((ranking.rows, distances))
    order = order[distances[order] <= within]
    return Ranking(ranking.rows[order], ranking.ids[order], distances[order], ranking.compared)
