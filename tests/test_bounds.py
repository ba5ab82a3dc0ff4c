"""`exact` against `exhaustive` where the bounds have work to do: rows outside the mothers that it searches first."""

import numpy as np
import pytest

from cbir_core import Catalog, Variant
from cbir_core.writer import Writer
from conftest import clustered_vectors, vector_catalog, write_images

ROWS = 1200


def diffuse(count, width, seed=0):
    """Without clusters, so that neighbours lie in many mothers."""
    return np.random.default_rng(seed).normal(size=(count, width)) / np.sqrt(1 + np.arange(width))


def assert_exact(catalog, queries, **options):
    for query in queries:
        expected = catalog.search(query, 20, strategy="exhaustive", **options)
        assert catalog.search(query, 20, strategy="exact", **options) == expected
        assert catalog.search(query, within=expected[-1].distance, strategy="exact", **options) == expected


@pytest.mark.parametrize("weights", [{"a": 1}, {"b": 1}, {"a": 1, "b": 2}])
def test_features_with_and_without_weight(weights):
    with Catalog.create("c.h5", "vector:dim=60,name=a+vector:dim=60,name=b,weight=0") as catalog:
        catalog.add_vectors(map(str, range(ROWS)), {"a": diffuse(ROWS, 60), "b": diffuse(ROWS, 60, seed=1)})
        assert_exact(catalog, range(20), weights=weights)
        assert catalog.search(0, weights=weights).compared < ROWS / 2


def test_edits_and_removals_leave_no_old_codes():
    vectors = diffuse(ROWS + 300, 12)
    with vector_catalog(vectors[:ROWS]) as catalog:
        catalog.add_vectors(map(str, range(100)), vectors[:100] * 1.2)  # most stay in their mothers
        catalog.remove(map(str, range(100, 200)))
        catalog.add_vectors(map(str, range(ROWS, ROWS + 200)), vectors[ROWS:-100] / 4)
        assert_exact(catalog, vectors[:200:10])
        assert all(catalog.search(vectors[at] * 1.2, within=1e-3) for at in range(0, 100, 5))
        assert len(catalog.search(vectors[0], within=99)) == len(catalog)


@pytest.mark.parametrize("scale", [1, 1e-21])
def test_twins_are_within_a_distance_of_zero(scale):
    vectors = diffuse(300, 60) * scale
    with vector_catalog(vectors) as catalog:
        assert [[hit.id for hit in catalog.search(vectors[at], within=0)] for at in range(60)] == [
            [at] for at in range(60)
        ]


class Mirrored(Variant):
    name = "mirrored"

    def vary(self, question, descriptions):
        return [{name: np.array([vector, -vector]) for name, vector in each.items()} for each in descriptions]


def test_the_nearest_of_several_alternatives_counts():
    vectors = clustered_vectors(ROWS, 60)
    with Catalog.create("c.h5", "vector:dim=60", plugins=[Mirrored]) as catalog:
        catalog.add_vectors(map(str, range(ROWS)), np.r_[vectors[::2], -vectors[1::2]])
        assert_exact(catalog, range(10), mirrored=True)
        catalog.reindex(clusters=250)
        assert_exact(catalog, range(10), mirrored=True)


def test_a_filter_holds_for_images_that_are_in_no_index_yet(catalog, monkeypatch):
    (first, *_), (late,) = write_images("old", range(8)), write_images("new", [9])
    catalog.add(first.parent)
    monkeypatch.setattr(Writer, "update_indexes", lambda self, report: report)
    catalog.add(late)
    for strategy in ("exact", "wide", "narrow"):
        assert catalog.search(late, 1, strategy=strategy)[0].path == late
        assert catalog.search(late, 1, strategy=strategy, under="old")[0].path != late
