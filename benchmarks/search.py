"""The strategies under the `default` scheme: one thread, one query at a time, through `Catalog.search`.

python -m benchmarks.search 20000 200000 1000000
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import crops
from benchmarks.common import table
from cbir_core import Catalog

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


def names(count):
    return [f"crop-{number}" for number in range(count)]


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
            with tempfile.TemporaryDirectory() as scratch:
                two_features(size, Path(scratch))
