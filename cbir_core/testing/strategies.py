"""Checks of a strategy. One that needs an index of its own is also tried by that index's checks."""

import tempfile
from pathlib import Path

import numpy as np

from cbir_core.catalog import Catalog
from cbir_core.plugin.registry import Registry
from cbir_core.plugin.strategy import Strategy
from cbir_core.testing.checks import Checks, expect, speed


def checks(strategy: Strategy, registry: Registry) -> Checks:
    def answers() -> str:
        vectors = np.random.default_rng(0).normal(size=(300, 8))
        with (
            tempfile.TemporaryDirectory() as folder,
            Catalog.create(Path(folder, "check.h5"), "vector:dim=8", plugins=registry.sources) as catalog,
        ):
            catalog.add_vectors(map(str, range(len(vectors))), vectors)
            for k in (1, 10, 300):
                ids = [hit.id for hit in catalog.search(vectors[7], k, strategy=strategy.spec)]
                expect(len(ids) == len(set(ids)) == k, f"k={k} gave {len(set(ids))} distinct hits of {len(ids)}")
            return speed(lambda: catalog.search(vectors[7], strategy=strategy.spec), "a search of 300 rows")

    yield "k distinct hits", answers
