"""`Catalog.search_many` beside faiss's batches: 200,000 vectors, 500 queries, one thread.

python -m benchmarks.batches
"""

import functools

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import crops
from benchmarks.common import main, medians, table
from benchmarks.search import names, recall
from cbir_core import Catalog


def batches(folder):
    vectors, queries = np.vstack([crops.plain(part) for part in crops.parts(200_000)]), crops.plain(crops.queries())
    flat, graph = (faiss.index_factory(386, kind) for kind in ("Flat", "HNSW32"))
    flat.add(vectors)
    graph.add(vectors)

    def theirs(index, parameters=None):
        return index.search(queries, 10, params=parameters)[1].tolist()

    def ours(strategy):
        return [[hit.id for hit in hits] for hits in catalog.search_many(queries, strategy=strategy)]

    searchers = {"IndexFlatL2": functools.partial(theirs, flat)}
    searchers |= {each: functools.partial(ours, each) for each in ("exact", "wide:clusters=12", "wide")}
    for breadth in (48, 64, 96, 128, 192):
        parameters = faiss.SearchParametersHNSW(efSearch=breadth)
        searchers[f"HNSW32 efSearch={breadth}"] = functools.partial(theirs, graph, parameters)
    with Catalog.create(folder / "c.h5", "vector:dim=386,metric=l2") as catalog, threadpool_limits(1):
        catalog.add_vectors(names(len(vectors)), vectors)
        found = {name: search() for name, search in searchers.items()}
        times = medians(*searchers.values())
    rows = zip(found.items(), times, strict=True)
    table(
        ["", "ms a query", "recall@10"],
        [(name, 1000 * took / len(queries), recall(ids, found["IndexFlatL2"])) for (name, ids), took in rows],
    )


if __name__ == "__main__":
    main(batches)
