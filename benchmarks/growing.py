"""Catalogs that grow by the batch. Ten million vectors need 25 GB of disk.

python -m benchmarks.growing [to_a_million to_ten_million]
"""

import itertools
import os
import resource
import subprocess
import time

import numpy as np

from benchmarks import crops
from benchmarks.common import CBIR, fresh_processes, main, medians, run, table
from benchmarks.search import recall
from cbir_core import Catalog

WIDTH, BATCH = 128, 500_000


def ids(catalog, queries, strategy):
    return [[hit.id for hit in hits] for hits in catalog.search_many(queries, strategy=strategy)]


def to_a_million(folder, count=1_000_000):
    vectors, queries = np.vstack([crops.plain(part) for part in crops.parts(count)]), crops.plain(crops.queries())
    rows = []
    for title, size in (("at once", count), ("by 50,000", 50_000)):
        with Catalog.create(folder / f"{size}.h5", "vector:dim=386,metric=l2") as catalog:
            start = time.perf_counter()
            for first in range(0, count, size):
                catalog.add_vectors(map(str, range(first, first + size)), vectors[first : first + size])
            took, truth = time.perf_counter() - start, ids(catalog, queries, "exact")
            recalls = (recall(ids(catalog, queries, each), truth) for each in ("wide", "wide:clusters=16"))
            rows.append((title, took, len(catalog.clusters(images=1)[1]), *recalls))
    table([f"{count:,} vectors", "seconds", "mothers", "recall@10 of wide", "of wide:clusters=16"], rows)


def write_batches(folder, count):
    """The 64 leading components of a crop's colour, beside those of the texture of another crop of the same photo."""
    rows = np.vstack([*crops.parts(200_000), crops.queries()])
    sources, halves = rows[: -crops.QUERIES, 0], []
    for values in np.hsplit(crops.plain(rows), [crops.COLOR_WIDTH]):
        halves.append(values @ np.linalg.eigh(np.cov(values[::20].T))[1][:, -WIDTH // 2 :].astype(np.float32))
    (colors, textures), rng = halves, np.random.default_rng(0)
    np.save(folder / "queries.npy", np.c_[colors, textures][len(sources) :])
    order, sizes = sources.argsort(), np.bincount(sources := sources.astype(int))
    for first in range(0, count, BATCH):
        photos = sources[ones := rng.integers(len(sources), size=BATCH)]
        partners = order[(sizes.cumsum() - sizes)[photos] + rng.integers(sizes[photos])]
        np.save(folder / f"{first}.npy", np.c_[colors[ones], textures[partners]])


def add_batches(folder, count):
    """Seconds, and the peak memory in GB."""
    start = time.perf_counter()
    with Catalog.create(folder / "large.h5", f"vector:dim={WIDTH},metric=l2") as catalog:
        for first in range(0, count, BATCH):
            catalog.add_vectors(map(str, range(first, first + BATCH)), np.load(folder / f"{first}.npy"))
            (folder / f"{first}.npy").unlink()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def command(*arguments, stdin=None):
    """Seconds, and the peak memory in GB."""
    start = time.perf_counter()
    with subprocess.Popen([CBIR, *map(str, arguments)], stdin=stdin, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def to_ten_million(folder, count=10_000_000):
    with fresh_processes(1) as fresh:
        fresh.submit(write_batches, folder, count).result()
    with Catalog.create(folder / "small.h5", f"vector:dim={WIDTH},metric=l2") as small:
        small.add_vectors(map(str, range(1000)), np.load(folder / "0.npy", "r")[:1000])
    with fresh_processes(1) as fresh:
        table(
            ["", "seconds", "peak, GB"],
            [(f"add_vectors by {BATCH:,}", *fresh.submit(add_batches, folder, count).result())],
        )
    searches(folder, count)
    commands(folder)


def searches(folder, count):
    large, names = folder / "large.h5", itertools.count()
    works = [
        lambda path=path: run(CBIR, "search", next(names), "-c", path, "--strategy", "wide")
        for path in (large, folder / "small.h5")
    ]
    slow, quick = medians(*works, repeats=11)
    with fresh_processes(1) as fresh:
        found = fresh.submit(recall_of_wide, large, np.load(folder / "queries.npy")[:200]).result()
    sizes = large.stat().st_size / (4 * WIDTH * count)
    table(["file / raw vectors", "cbir search, against 1,000", "recall@10 of wide"], [(sizes, slow / quick, found)])


def recall_of_wide(path, queries):
    with Catalog.open(path) as catalog:
        return recall(ids(catalog, queries, "wide"), ids(catalog, queries, "exact"))


def commands(folder):
    (folder / "names").write_text("\n".join(map(str, range(200))))
    searching = "search 7", "search 7 --strategy exhaustive", "search -"
    reading = "info", "list", "clusters", "fields list", "duplicates", "verify", f"export {folder}/out.npz"
    for words in (*searching, *reading, "sync", "remove 7", f"backup {folder}/out.h5", "compact"):
        with (folder / "names").open() as names:
            took, peak = command(*words.split(), "-c", folder / "large.h5", stdin=names)
        print(f"| {words.replace(str(folder), '.')} | {took:.1f} | {peak:.2f} |", flush=True)
        for output in folder.glob("out.*"):
            output.unlink()


if __name__ == "__main__":
    main(to_a_million, to_ten_million)
