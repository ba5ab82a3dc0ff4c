"""The lower bounds: `exact` against `exhaustive` where they have work to do, and the recall of `wide`."""

import os

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cbir_core import Catalog, Found, Strategy, Variant
from cbir_core.writer import Writer
from conftest import clustered_vectors, vector_catalog, write_images

pytestmark = pytest.mark.usefixtures("bounds_at_any_size")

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


@pytest.mark.parametrize("kind", ["diffuse", "outliers", "near-duplicates", "wide"])
def test_no_bound_exceeds_its_distance(kind):
    class Audit(Strategy):
        name = "audit"

        def search(self, query, view):
            rows, bounds = view.candidates(np.arange(len(view.mother_sizes)))
            distances = view.distances(rows)
            assert sorted(rows) == list(range(view.count))
            assert (bounds <= distances).all()
            assert set(rows[distances <= np.median(distances)]) <= set(view.survivors(np.median(distances))[0])
            tightness.append(np.median(bounds / (distances + 1e-30)))
            assert np.sort(view.promising(20)[1]) == pytest.approx(np.sort(bounds)[:20])
            return Found(rows, len(rows))

    rng, tightness = np.random.default_rng(0), []
    vectors = diffuse(640, 1100 if kind == "wide" else 70)
    if kind == "outliers":
        vectors[::40] *= 10.0 ** rng.integers(1, 9, (16, 1))
    elif kind == "near-duplicates":
        vectors = vectors[:32].repeat(20, axis=0) + 1e-4 * vectors
    with Catalog.create("c.h5", f"vector:dim={vectors.shape[1]},metric=l2", plugins=[Audit]) as catalog:
        catalog.add_vectors(map(str, range(500)), vectors[:500])
        catalog.add_vectors(map(str, range(500, 600)), vectors[500:600] * 3)  # beyond the codes' range
        for query in [*vectors[::40], *vectors[501::20] * 3.001]:
            catalog.search(query, strategy="audit")
    assert kind == "outliers" or np.median(tightness) > 0.6


def near_duplicates(rng, groups, copies, width=100):
    """Vectors in tight groups, and strangers that are like none of them."""
    originals = rng.normal(size=(groups + 300, width)) / (1 + np.arange(width)) ** 0.25
    vectors = originals[rng.integers(groups, size=groups * copies)]
    return vectors + 0.003 * rng.normal(size=vectors.shape), originals[groups:]


@pytest.mark.parametrize("kind", ["flat spectrum", "few copies", "many copies", "clusters"])
def test_wide_delivers_the_recall_that_it_is_asked_for(kind):
    rng = np.random.default_rng(1)
    vectors, strangers = {
        "flat spectrum": lambda: np.split(rng.normal(size=(4300, 150)), [4000]),
        "few copies": lambda: near_duplicates(rng, 1000, 4),
        "many copies": lambda: near_duplicates(rng, 200, 20),
        "clusters": lambda: np.split(clustered_vectors(4300, 40), [4000]),
    }[kind]()

    def recall(queries, k, strategy, among=slice(None), **options):
        reach = np.sort(cdist(queries, vectors[among]))[:, k - 1] * 1.00001
        found = catalog.search_many(queries, k, strategy=strategy, **options)
        distances = [
            np.linalg.norm(vectors[[hit.id for hit in hits]] - query, axis=1)
            for hits, query in zip(found, queries, strict=True)
        ]
        return np.mean(distances <= reach[:, None])

    with vector_catalog(vectors) as catalog:
        catalog.set_fields(range(0, 4000, 20), {"rare": "yes"})
        for queries in (strangers, vectors[:300] + 0.003 * rng.normal(size=vectors[:300].shape)):
            assert min(recall(queries, k, "wide") for k in (1, 10, 50)) >= 0.95
            assert recall(queries, 10, "wide", slice(0, None, 20), where="rare=yes") >= 0.95
            assert recall(queries, 10, "wide:recall=0.99") >= 0.98  # 300 queries cannot show more
        assert 0.5 <= recall(strangers, 10, "wide:recall=0.5") < recall(strangers, 10, "wide")


def test_wide_keeps_its_recall_for_other_weights_other_classes_and_filters_that_follow_the_classes():
    rng = np.random.default_rng(0)
    classes, centers = rng.integers(30, size=4100), {name: diffuse(40, 48, seed) for seed, name in enumerate("ab")}

    def drawn(classes):
        return {name: each[classes] + 0.6 * diffuse(len(classes), 48, rng) for name, each in centers.items()}

    def recall(classes, **options):
        queries = [dict(zip("ab", pair, strict=True)) for pair in zip(*drawn(classes).values(), strict=True)]
        found, true = (catalog.search_many(queries, strategy=each, **options) for each in ("wide", "exhaustive"))
        assert found[:20] == [catalog.search(query, strategy="wide", **options) for query in queries[:20]]
        return np.mean([len({*one} & {*other}) / 10 for one, other in zip(found, true, strict=True)])

    with Catalog.create("c.h5", "vector:dim=48,metric=l2,name=a+vector:dim=48,metric=l2,name=b") as catalog:
        catalog.add_vectors(map(str, range(4000)), drawn(classes[:4000]))
        catalog.set_fields(np.flatnonzero(classes[:4000] < 9).tolist(), {"early": "yes"})
        assert recall(classes[4000:], weights={"a": 1}) >= 0.95
        assert recall(classes[4000:], where="early=yes") >= 0.95
        assert recall(rng.integers(30, 40, 100)) >= 0.95


def test_codes_are_as_wide_as_the_spectrum_calls_for():
    def compared(vectors, path):
        with vector_catalog(vectors[:3000], path=path) as catalog:
            return np.mean([hits.compared for hits in catalog.search_many(vectors[3000:])]), os.path.getsize(path)

    flat = np.random.default_rng(0).normal(size=(3020, 300))
    (of_flat, large), (of_steep, small) = compared(flat, "flat.h5"), compared(flat * 0.7 ** np.arange(300), "steep.h5")
    assert max(of_flat, of_steep) < 1000
    assert large - small > 3000 * 200
