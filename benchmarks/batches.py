"""`Catalog.search_many` beside faiss's batches: 200,000 vectors, 500 queries.

python -m benchmarks.batches
"""

import functools
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import crops
from benchmarks.common import main, medians, table
from benchmarks.search import names, recall
from cbir_core import Catalog

WIDE = (*(f"wide:clusters={count}" for count in (10, 12, 16, 20)), "wide")


def batches(folder):
    vectors, queries = np.vstack([crops.plain(part) for part in crops.parts(200_000)]), crops.plain(crops.queries())
    flat, graph = (faiss.index_factory(386, kind) for kind in ("Flat", "HNSW32"))
    flat.add(vectors)
    graph.add(vectors)

    def theirs(index, parameters=None):
        return index.search(queries, 10, params=parameters)[1]

    def ours(strategy):
        return catalog.search_many(queries, strategy=strategy)

    def ids(found):
        return [[getattr(hit, "id", hit) for hit in hits] for hits in found]

    searchers = {"IndexFlatL2": functools.partial(theirs, flat)}
    searchers |= {each: functools.partial(ours, each) for each in ("exact", *WIDE)}
    for breadth in (32, 48, 64, 96, 128):
        parameters = faiss.SearchParametersHNSW(efSearch=breadth)
        searchers[f"HNSW32 efSearch={breadth}"] = functools.partial(theirs, graph, parameters)
    with Catalog.create(folder / "c.h5", "vector:dim=386,metric=l2") as catalog, threadpool_limits(1):
        catalog.add_vectors(names(len(vectors)), vectors)
        found = {name: ids(search()) for name, search in searchers.items()}
        rows = zip(found, medians(*searchers.values(), repeats=7), strict=True)
        table(
            ["one thread", "ms a query", "recall@10"],
            [(name, 1000 * took / len(queries), recall(found[name], found["IndexFlatL2"])) for name, took in rows],
        )
        table(["", "two threads against one"], [(each, speed_up(ours, each)) for each in ("exact", "wide")])


def speed_up(search, strategy):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:
        works = (lambda pool=pool: [*map(len, pool.map(search, [strategy] * 8))] for pool in (one, two))
        alone, together = medians(*works, repeats=7)
    return alone / together


if __name__ == "__main__":
    main(batches)
