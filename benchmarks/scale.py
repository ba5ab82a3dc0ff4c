"""What must not grow with the catalog, and how a tree fares that grew instead of being built.

python -m benchmarks.scale [million growth]
"""

import contextlib
import itertools
import resource
from unittest import mock

import numpy as np

from benchmarks import crops
from benchmarks.common import CBIR, fresh_processes, main, medians, run, seconds, table
from cbir_core import Catalog
from cbir_plugins.indexes.tree.regroup import Regrouping

SCHEME = "vector:dim=386,metric=l2"


def build(path, count):
    """Seconds, and the peak memory in GB of a process that also holds the input."""
    vectors = np.empty((count, 386), np.float32)
    for at, part in enumerate(crops.parts(count)):
        vectors[at * crops.PART :][: len(part)] = crops.plain(part)
    with Catalog.create(path, SCHEME) as catalog:
        took = seconds(lambda: catalog.add_vectors(map(str, range(count)), vectors))
    return took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, path.stat().st_size / vectors.nbytes


def million(folder):
    paths, builds = {count: folder / f"{count}.h5" for count in (1000, 20_000, 1_000_000)}, []
    for count, path in paths.items():
        with fresh_processes(1) as fresh:
            builds.append((f"{count:,}", *fresh.submit(build, path, count).result()))
    table(["vectors", "build, s", "peak memory, GB", "file / raw vectors"], builds)

    held_out, numbers = crops.plain(crops.queries()), itertools.count()

    def add_one(catalog):
        number = next(numbers)
        catalog.add_vectors([f"query-{number}"], held_out[number][None])

    def open_and_add(path):
        with Catalog.open(path) as catalog:
            add_one(catalog)

    large, medium, small = paths[1_000_000], paths[20_000], paths[1000]
    with Catalog.open(large) as one, Catalog.open(medium) as other:
        rows = [("add one, against 20,000", *medians(lambda: add_one(one), lambda: add_one(other), repeats=41))]
    rows += [
        (
            "open and add one, against 20,000",
            *medians(lambda: open_and_add(large), lambda: open_and_add(medium), repeats=21),
        )
    ]
    for path in (large, small):
        with Catalog.open(path) as catalog:
            catalog.add_vectors([f"held-out-{at}" for at in range(9)], held_out[-9:])

    def process(path, strategy):
        names = itertools.count()
        return lambda: run(CBIR, "search", f"held-out-{next(names)}", "-c", path, "--strategy", strategy)

    for strategy in ("wide", "exact"):
        rows += [
            (
                f"cbir search, {strategy}, against 1,000",
                *medians(process(large, strategy), process(small, strategy), repeats=9),
            )
        ]
    table(["", "at 1,000,000, s", "small, s", "ratio"], [(*row, row[1] / row[2]) for row in rows])


def recall_at_equal_cost(catalog, queries, shares):
    """Recall@10 when whole clusters are read, nearest first, until a share of the catalog has been compared."""
    clusters = catalog.clusters(images=10**6)[1]
    mother_of = np.empty(len(catalog), int)
    for at, cluster in enumerate(clusters):
        mother_of[cluster.images] = at
    sizes = np.array([cluster.size for cluster in clusters])
    with catalog._store as store:
        centroids = store["schemes/0/tree/centroids"][np.array([int(cluster.id) for cluster in clusters])]
    recalls = []
    for query in queries:
        order = np.linalg.norm(centroids - query, axis=1).argsort()
        hits = np.bincount(mother_of[catalog.rank(query, 10).ids], minlength=len(sizes))[order]
        recalls.append(
            np.interp(
                np.multiply(shares, len(mother_of)), np.r_[0, sizes[order].cumsum()], np.r_[0, hits.cumsum() / 10]
            )
        )
    return np.mean(recalls, axis=0).tolist()


def growth(folder, count=50_000, shares=(0.005, 0.01, 0.02, 0.04)):
    rows = np.vstack([*crops.parts(count)])
    vectors, queries = crops.plain(rows[rows[:, 0].argsort(kind="stable")]), crops.plain(crops.queries())
    batches = [np.arange(count // 100), *np.array_split(np.arange(count // 100, count), 100)]
    results = []
    for title in ("grown without relocation", "grown"):
        with Catalog.create(folder / f"{title}.h5", SCHEME) as catalog:
            with contextlib.nullcontext() if title == "grown" else mock.patch.object(Regrouping, "relocate"):
                relocated = sum(catalog.add_vectors(map(str, batch), vectors[batch]).relocated for batch in batches)
            results.append((title, relocated, *recall_at_equal_cost(catalog, queries, shares)))
            if title == "grown":
                catalog.reindex()
                results.append(("fresh reindex", "", *recall_at_equal_cost(catalog, queries, shares)))
    table([f"{count:,} vectors", "relocated", *(f"recall at {share:.1%}" for share in shares)], results)


if __name__ == "__main__":
    main(million, growth)
