"""Search and build speed beside faiss: one thread, one query at a time, through `Catalog.search`.

python -m benchmarks.search 20000 200000 1000000
"""

import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import crops
from benchmarks.common import seconds, table
from cbir_core import Catalog

HNSW_SIZE = 200_000
WARM_UP = 20


def measure(searchers, queries, truth):
    """Mean milliseconds and recall@10 of each. They take turns, so that all meet the same machine."""
    times, found = {name: [] for name in searchers}, {name: [] for name in searchers}
    for name, search in searchers.items():
        for query in queries[name][-WARM_UP:]:
            search(query)
    for start in range(0, len(truth), 100):
        for name, search in searchers.items():
            for query in queries[name][start : min(start + 100, len(truth))]:
                begin = time.perf_counter()
                ids = search(query)
                times[name].append(time.perf_counter() - begin)
                found[name].append(ids)
    return {name: (1000 * np.mean(times[name]), recall(found[name], truth)) for name in searchers}


def recall(found, truth):
    return float(np.mean([len({*ours} & {*theirs}) / 10 for ours, theirs in zip(found, truth, strict=True)]))


def ours(catalog, strategy, **options):
    return lambda query: [hit.id for hit in catalog.search(query, 10, strategy=strategy, **options)]


def theirs(index, parameters=None):
    return lambda query: index.search(query[None], 10, params=parameters)[1][0].tolist()


def names(count):
    return [f"crop-{number}" for number in range(count)]


def against_faiss(count, folder):
    vectors = np.vstack([crops.plain(part) for part in crops.parts(count)])
    queries, width = crops.plain(crops.queries()), vectors.shape[1]
    catalog = Catalog.create(folder / "plain.h5", f"vector:dim={width},metric=l2")
    builds = {"cbir": seconds(lambda: catalog.add_vectors(names(count), vectors))}

    flat = faiss.IndexFlatL2(width)
    flat.add(vectors)
    truth = [theirs(flat)(query) for query in queries[: -WARM_UP if count < 500_000 else 200]]
    searchers = {name: ours(catalog, name) for name in ("exact", "wide", "narrow")} | {"IndexFlatL2": theirs(flat)}
    for clusters in (8, 12, 16):
        searchers[f"wide:clusters={clusters}"] = ours(catalog, f"wide:clusters={clusters}")

    lists = 2 ** round(np.log2(2.3 * count**0.5))
    inverted = faiss.index_factory(width, f"IVF{lists},Flat")
    builds["IVFFlat"] = seconds(lambda: (inverted.train(vectors[: 64 * lists]), inverted.add(vectors)))
    for probes in (6, 8, 12, 16, 24, 32):
        searchers[f"IVF{lists},Flat nprobe={probes}"] = theirs(inverted, faiss.SearchParametersIVF(nprobe=probes))
    if count == HNSW_SIZE:
        graph = faiss.index_factory(width, "HNSW32")
        builds["HNSW32"] = seconds(lambda: graph.add(vectors))
        for breadth in (16, 32):
            searchers[f"HNSW32 efSearch={breadth}"] = theirs(graph, faiss.SearchParametersHNSW(efSearch=breadth))

    results = measure(searchers, dict.fromkeys(searchers, queries), truth)
    table([f"{count:,} vectors", "ms", "recall@10"], [(name, *row) for name, row in results.items()])
    table(["build", "seconds"], builds.items())
    catalog.close()


def two_features(count, folder):
    def split(rows):
        return {"color": rows[..., 1 : 1 + crops.COLOR_WIDTH], "texture": rows[..., 1 + crops.COLOR_WIDTH :]}

    queries = [split(row) for row in crops.queries()]
    with Catalog.create(folder / "default.h5") as catalog:
        catalog.add_vectors(names(count), split(np.vstack([*crops.parts(count)])))
        truth = [ours(catalog, "exact")(query) for query in queries[:-WARM_UP]]
        assert all(ours(catalog, "exhaustive")(query) == hits for query, hits in zip(queries[:10], truth, strict=False))
        searchers = {name: ours(catalog, name) for name in ("exact", "wide", "narrow")}
        searchers["exact, expand"] = ours(catalog, "exact", expand=True)
        results = measure(searchers, dict.fromkeys(searchers, queries), truth)
    table([f"{count:,}, `default` scheme", "ms", "recall@10"], [(name, *row) for name, row in results.items()])


if __name__ == "__main__":
    with threadpool_limits(1):
        for size in map(int, sys.argv[1:]):
            for benchmark in (against_faiss, two_features):
                with tempfile.TemporaryDirectory() as scratch:
                    benchmark(size, Path(scratch))
