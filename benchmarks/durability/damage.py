"""Catalogs with a flipped byte or a cut tail."""

from collections import Counter

import numpy as np

from benchmarks.durability.workload import guarded
from cbir_core import Catalog, CatalogError

VERDICTS = {0: "right answer", 1: "clear error", 2: "wrong answer", 3: "verify missed it"}


def damaged_catalogs(workload, count, seed=0):
    """How often each verdict fell. Most of a small catalog is padding, so flips aim at bytes that are not 0."""
    rng = np.random.default_rng(seed)

    def answer():
        with Catalog.open(workload.path) as catalog:
            hits = catalog.search(workload.folder / "b/0.png", 30)
            return hits, catalog.search(hits[3].id, 3), [catalog.thumbnail(hit.id) for hit in hits], catalog.entries()

    def judge():
        try:
            return 0 if answer() == expected else 2
        except CatalogError:
            try:
                with Catalog.open(workload.path) as catalog:
                    return 1 if catalog.verify() else 3
            except CatalogError:
                return 1

    workload.reset()
    expected, verdicts = answer(), Counter()
    used = np.flatnonzero(np.frombuffer(workload.start, np.uint8))
    for trial in range(count):
        content = bytearray(workload.start)
        if trial % 5:
            content[rng.choice(used)] ^= int(rng.integers(1, 256))
        else:
            del content[rng.integers(len(content)) :]
        workload.reset(content)
        verdicts[VERDICTS.get(guarded(judge), "crash")] += 1
    return verdicts
