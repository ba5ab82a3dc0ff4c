"""`exact` gives the hits of `exhaustive` at magnitudes whose squares float32 can hardly hold."""

import numpy as np
import pytest

from cbir_core import Catalog
from conftest import clustered_vectors

pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.usefixtures("bounds_at_any_size")]
STORED, QUERIES, WIDTH = 500, 8, 50
SHAPE = (STORED + QUERIES, WIDTH)
IS_QUERY = np.arange(SHAPE[0])[:, None] >= STORED


def anything(rng, shape):
    return 10.0 ** rng.uniform(-12, 9, shape)


MAGNITUDES = {
    "by row": lambda rng: anything(rng, (SHAPE[0], 1)),
    "by dimension": lambda rng: anything(rng, WIDTH),
    "by value": lambda rng: anything(rng, SHAPE),
    "tiny queries": lambda rng: np.where(IS_QUERY, 1e-12, 1e9),
    "huge queries": lambda rng: np.where(IS_QUERY, 1e9, 1e-12),
    "a few huge rows": lambda rng: np.where(rng.random((SHAPE[0], 1)) < 0.01, 1e9, 1e-12),
    "squares underflow": lambda rng: 2e-23,
}


def assert_exact(stored):
    """The last rows are queries, before and after half of them join the catalog without a refit."""
    spec = "+".join(f"vector:dim={WIDTH},metric=l2,name={name}" for name in stored)
    with Catalog.create("catalog.h5", spec) as catalog:
        for rows in (range(STORED), range(STORED, STORED + QUERIES // 2)):
            catalog.add_vectors(map(str, rows), {name: each[rows] for name, each in stored.items()})
            for row in range(STORED - 3, STORED + QUERIES):
                query = {name: each[row] for name, each in stored.items()}
                reach = catalog.search(query, 3, strategy="exhaustive")[-1].distance
                for limits in ({"k": 1}, {"k": 10}, {"within": reach}):
                    expected = catalog.search(query, strategy="exhaustive", **limits)
                    assert catalog.search(query, strategy="exact", **limits) == expected
                    assert catalog.search(query, strategy="wide:clusters=1000", **limits) == expected


def vectors(kind, seed):
    return clustered_vectors(*SHAPE, seed) * MAGNITUDES[kind](np.random.default_rng(seed))


@pytest.mark.parametrize("kind", MAGNITUDES)
def test_one_feature(kind):
    assert_exact({"a": vectors(kind, 0)})


@pytest.mark.parametrize("seed", range(len(MAGNITUDES)))
def test_features_of_different_magnitudes(seed):
    kinds = [list(MAGNITUDES)[seed], *np.random.default_rng(seed).choice(list(MAGNITUDES), 1 + seed % 2)]
    assert_exact({f"f{at}": vectors(kind, 10 * seed + at) for at, kind in enumerate(kinds)})


@pytest.mark.parametrize("weight", [1e-6, 1e-25, 1e-60])
def test_a_tiny_weight_and_a_huge_range(weight):
    stored = {name: clustered_vectors(STORED, WIDTH, seed) for seed, name in enumerate("ab")}
    with Catalog.create("catalog.h5", "+".join(f"vector:dim={WIDTH},name={name}" for name in stored)) as catalog:
        catalog.add_vectors(map(str, range(STORED)), stored)
        for limits in ({"k": 10}, {"within": 1e30}, {"within": 1e300}):
            options = limits | {"weights": {"a": 1, "b": weight}}
            assert catalog.search(3, strategy="exact", **options) == catalog.search(3, strategy="exhaustive", **options)
