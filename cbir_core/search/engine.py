"""The one search path: examples become samples, samples a query, and its answer hits."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from cbir_core.collection.schemes import require_scheme
from cbir_core.index.index import Index, Indexes
from cbir_core.search.asking import described, weights_for
from cbir_core.search.examples import Reader, Sample, file_of, known_sample
from cbir_core.search.feedback import remember
from cbir_core.search.hits import Hits, Ranking, describe_hits
from cbir_core.search.ranking import rank
from cbir_core.search.request import Request

Answer = TypeVar("Answer")
_BUSY_SEARCHES = 8
"""After this many searches a process is here to stay, and loading everything is cheaper than piecemeal."""
_MOST_PRELOADED_BYTES = 4 << 30


class Engine:
    def __init__(self, indexes: Indexes) -> None:
        self._indexes, self._store = indexes, indexes.store
        self._searches: Counter[str] = Counter()

    def search(self, request: Request) -> Hits:
        return self._answer(request, describe_hits)

    def rank(self, request: Request) -> Ranking:
        return self._answer(request, lambda _, ranking: ranking)

    def _answer(self, request: Request, finish: Callable[[Index, Ranking], Answer]) -> Answer:
        request.check()
        examples, altered = request.examples(), request.photo or request.region is not None
        with self._store:
            index = self._index(request.scheme)
            weights = weights_for(index, request)
            names = list(weights)
            known = [known_sample(index, example, names, altered and not at) for at, example in enumerate(examples)]
            samples = [sample for sample in known if sample]
            if len(samples) == len(known) and request.image is not None and not request.remember:
                return finish(index, self._rank(index, request, weights, samples))
            reader, examples = Reader.of(index, names), [file_of(index, example) for example in examples]
        # Decoding and models are slow, so they run outside the lock.
        samples = described(index, request, weights)
        for at, (sample, example) in enumerate(zip(known, examples, strict=True)):
            alterations = () if at else (request.region, request.photo)
            samples.append(sample or reader.sample(example, *alterations))
        with self._store:
            index = self._index(index.name)
            answer = finish(index, self._rank(index, request, weights, samples))
        if request.remember:
            with self._store.transaction():
                remember(self._store, request, samples)
        return answer

    def _index(self, scheme: str | None) -> Index:
        return self._indexes[require_scheme(self._store, self._indexes.registry, scheme)]

    def _rank(self, index: Index, request: Request, weights: dict[str, float], samples: list[Sample]) -> Ranking:
        key = Engine, index.name, *weights
        if key not in self._store.derived and index.can_answer(weights):
            self._searches[index.name] += 1
            size = 4 * len(index.covered) * index.tiles * sum(index.features[name].width for name in weights)
            if self._searches[index.name] > _BUSY_SEARCHES and size < _MOST_PRELOADED_BYTES:
                index.load_all(weights)
                self._store.derived[key] = True
        return rank(index, request, weights, samples)
