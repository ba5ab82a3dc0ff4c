"""Slips in the tree and the bounds that leave every answer plausible, and cost only recall or speed."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cbir_core import Catalog
from conftest import clustered_vectors, vector_catalog

EVERYTHING = 10**6


def mothers(catalog, scheme=None):
    return [cluster.images for cluster in catalog.clusters(images=EVERYTHING, scheme=scheme)[1]]


def stray_share(catalog, vectors):
    """Of the rows, those that are nearer to another mother's centroid than to their own."""
    members = mothers(catalog)
    nearest = cdist(vectors, [vectors[each].mean(axis=0) for each in members]).argmin(axis=1)
    return np.concatenate([nearest[each] != mother for mother, each in enumerate(members)]).mean()


def recall(catalog, queries, strategy):
    found, true = (catalog.search_many(queries, strategy=each) for each in (strategy, "exhaustive"))
    return np.mean([len(set(one) & set(other)) / 10 for one, other in zip(found, true, strict=True)])


@pytest.mark.parametrize("names", ["a", "ab"])
def test_among_hundreds_of_mothers_the_nearest_are_searched(names):
    vectors = clustered_vectors(1520)
    parts = dict(zip(names, np.hsplit(vectors, len(names)), strict=True))
    with Catalog.create("c.h5", "+".join(f"vector:dim={24 // len(names)},name={name}" for name in names)) as catalog:
        catalog.add_vectors(map(str, range(1500)), {name: part[:1500] for name, part in parts.items()})
        catalog.reindex(clusters=300)
        queries = [{name: part[at] for name, part in parts.items()} for at in range(1500, 1520)]
        assert recall(catalog, queries, "wide:clusters=15") > 0.95
        assert recall(catalog, queries, "narrow") > 0.3
        assert max(hits.compared for hits in catalog.search_many(queries)) < 150


def test_the_seams_between_the_parts_of_a_large_catalog_are_mended():
    vectors = np.random.default_rng(0).random((4500, 6))
    with vector_catalog(vectors) as catalog:
        assert stray_share(catalog, vectors) < 0.03


def test_additions_join_the_nearest_mother_and_draw_their_neighbours():
    rng = np.random.default_rng(0)
    vectors = np.r_[rng.random((1000, 3)), rng.random((400, 3)) ** 2]
    with vector_catalog(vectors[:1000]) as catalog:
        catalog.reindex(clusters=20)
        catalog.add_vectors(["1000"], vectors[1000:1001])
        assert catalog.search(vectors[1000], 1, strategy="wide:clusters=1")[0].id == 1000
        for start in range(1001, 1400, 133):
            catalog.add_vectors(map(str, range(start, start + 133)), vectors[start : start + 133])
        assert stray_share(catalog, vectors) < 0.03


def test_an_addition_becomes_the_sibling_of_its_twin():
    vectors = clustered_vectors(400, 6)
    with vector_catalog(vectors) as catalog:
        catalog.reindex(clusters=2)
        reached = [at for at in range(0, 400, 20) if catalog.search(vectors[at], 1, strategy="narrow")[0].id == at]
        catalog.add_vectors([f"twin {at}" for at in reached], vectors[reached] + 1e-3)
        pairs = [catalog.search(vectors[at], 2, strategy="narrow") for at in reached]
        assert len(reached) >= 10
        assert np.mean([hits[1].distance < 0.01 for hits in pairs]) > 0.8


@pytest.mark.parametrize("metric", ["cosine", "whitened", "l2"])
def test_an_edit_reaches_the_prepared_vectors_and_the_bounds_of_writer_and_reader(metric):
    vectors = np.abs(clustered_vectors(301))
    with vector_catalog(vectors[:300], metric) as writer, Catalog.open("vectors.h5") as reader:
        for catalog in (writer, reader):
            catalog.search(vectors[7], strategy="exhaustive")
        writer.add_vectors(["7"], vectors[300:])
        for catalog in (writer, reader):
            for strategy in ("exact", "exhaustive"):
                (hit,) = catalog.search(vectors[300], within=1e-3, strategy=strategy)
                assert hit.path == "7"
                assert not catalog.search(vectors[7], within=1e-3, strategy=strategy)


def test_statistics_are_refitted_once_half_as_many_have_changed():
    vectors = clustered_vectors(320) * np.repeat([1, 10], [200, 120])[:, None]
    with vector_catalog(vectors[:200]) as catalog, Catalog.open("vectors.h5") as reader:
        gaps = []
        for start in (200, 260, 320):
            gaps.append(reader.search(vectors[0], 2)[1].distance)
            catalog.add_vectors(map(str, range(320)[start : start + 60]), vectors[start : start + 60])
        assert gaps[0] == gaps[1] > 2 * gaps[2]


def test_wide_leaves_most_mothers_alone():
    """Without bounds, what it compares is what it visits."""
    vectors = clustered_vectors(1510)
    with vector_catalog(vectors[:1500], "l1") as catalog:
        assert max(hits.compared for hits in catalog.search_many(vectors[1500:], strategy="wide")) < 500
