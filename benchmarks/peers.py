"""Searches beside the fastest peers, on 200,000 vectors of each of two kinds, in one thread.

python -m benchmarks.peers [tokens histograms threads]

Every approximate searcher is tried at many settings, and the quickest that reaches a recall is timed.
"""

import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
from rabitqlib import SymqgIndex
from threadpoolctl import threadpool_limits

from benchmarks import crops, tokens as neural
from benchmarks.common import main, medians, seconds, table
from benchmarks.search import names, recall
from cbir_core import Catalog

COUNT = 200_000
RECALLS = 0.95, 0.98
SINGLES = 200


class Ours:
    """Its times include making the `Hit`s."""

    def __init__(self, catalog, strategy):
        self.name = f"`{strategy}`"
        self.many = functools.partial(catalog.search_many, strategy=strategy)
        self.one = functools.partial(catalog.search, strategy=strategy)

    def ids(self, queries):
        return [[hit.id for hit in hits] for hits in self.many(queries)]


class Theirs:
    def __init__(self, name, many):
        self.name, self.many = name, many

    def one(self, query):
        return self.many(query[None])

    def ids(self, queries):
        return self.many(queries).tolist()


def wide(catalog):
    return [Ours(catalog, f"wide:recall={share / 100}") for share in range(78, 96)]


def fast_scan(vectors):
    index = faiss.index_factory(vectors.shape[1], f"IVF1024,PQ{vectors.shape[1] // 2}x4fs,RFlat")
    index.train(vectors[::3])
    index.add(vectors)

    def searcher(probes, factor):
        inner = faiss.SearchParametersIVF(nprobe=probes)
        outer = faiss.IndexRefineSearchParameters(k_factor=factor, base_index_params=inner)
        name = f"faiss FastScan, nprobe={probes}, k_factor={factor}"
        return Theirs(name, lambda queries, _=inner: index.search(queries, 10, params=outer)[1])

    return [*itertools.starmap(searcher, itertools.product((7, 8, 10, 12, 14, 16, 20, 24), (3, 4, 5, 6, 8, 10)))]


def symphony(vectors):
    index = SymqgIndex(vectors.shape[1], seed=0)
    index.add(vectors, num_threads=1)
    return [
        Theirs(
            f"SymphonyQG, ef={ef}", lambda queries, ef=ef: index.search(queries, k=10, ef_search=ef, num_threads=1)[0]
        )
        for ef in (12, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128)
    ]


def quickest(searchers, queries, truth):
    """One for each of RECALLS."""
    reached = [(recall(each.ids(queries), truth), each) for each in searchers]
    timed = [
        (min(seconds(lambda each=each: each.many(queries)) for _ in range(3)), share, at)
        for at, (share, each) in enumerate(reached)
        if share >= min(RECALLS)
    ]
    return [searchers[min(each for each in timed if each[1] >= least)[2]] for least in RECALLS]


def compare(folder, vectors, queries):
    flat = faiss.IndexFlatL2(vectors.shape[1])
    flat.add(vectors)
    brute_force = Theirs("faiss IndexFlatL2", lambda queries: flat.search(queries, 10)[1])
    with Catalog.create(folder / "c.h5", f"vector:dim={vectors.shape[1]},metric=l2") as catalog:
        catalog.add_vectors(names(len(vectors)), vectors)
        families, truth = [wide(catalog), fast_scan(vectors), symphony(vectors)], brute_force.ids(queries)
        with threadpool_limits(1):
            best = zip(*(quickest(family, queries, truth) for family in families), strict=True)
            groups = [(Ours(catalog, "exact"), brute_force), *best, (Ours(catalog, "wide"),)]
            rows = [row for group in groups for row in timed(group, queries, truth)]
    table([f"{len(queries)} queries", "in a batch, ms a query", "one at a time", "recall@10"], rows)


def timed(searchers, queries, truth):
    recalls = [recall(each.ids(queries), truth) for each in searchers]
    repeats = 3 if min(recalls) > 0.999 else 15
    batches = medians(*(functools.partial(each.many, queries) for each in searchers), repeats=repeats)
    singles = medians(*(lambda each=each: [*map(each.one, queries[:SINGLES])] for each in searchers), repeats=repeats)
    for each, batch, single, share in zip(searchers, batches, singles, recalls, strict=True):
        yield each.name, 1000 * batch / len(queries), 1000 * single / SINGLES, share


def tokens(folder):
    compare(folder, neural.vectors(COUNT), neural.queries()[1000:])


def histograms(folder):
    compare(folder, np.vstack([crops.plain(part) for part in crops.parts(COUNT)]), crops.plain(crops.queries(seed=1)))


def threads(folder):
    def speed_up(strategy):
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:
            work = Ours(catalog, strategy).many
            alone, together = medians(
                *(lambda p=p: [*map(len, p.map(work, [queries] * 4))] for p in (one, two)), repeats=3
            )
        return alone / together

    queries = neural.queries()[:500]
    with Catalog.create(folder / "c.h5", "vector:dim=384,metric=l2") as catalog, threadpool_limits(1):
        catalog.add_vectors(names(COUNT), neural.vectors(COUNT))
        table(["", "two threads against one"], [(each, speed_up(each)) for each in ("exact", "wide")])


if __name__ == "__main__":
    main(tokens, histograms, threads)
