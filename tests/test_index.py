"""The cluster tree and the strategies."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

from cbir_core import Catalog, UsageError
from cbir_core.plugin.registry import load_registry
from cbir_core.writer import Writer
from conftest import SWATCHES, clustered_vectors, vector_catalog

pytestmark = pytest.mark.usefixtures("bounds_at_any_size")

LINKAGES = ("single", "complete", "average", "centroid", "median", "ward")
EVERYTHING = 10**6


def mothers(catalog):
    return {frozenset(map(int, cluster.paths)) for cluster in catalog.clusters(images=EVERYTHING)[1]}


def partition(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels)}


def recall(catalog, queries, strategy):
    found, true = (catalog.search_many(queries, strategy=each) for each in (strategy, "exhaustive"))
    return np.mean([len(set(one) & set(other)) / 10 for one, other in zip(found, true, strict=True)])


@pytest.mark.parametrize("metric", sorted(load_registry().entries["metrics"]))
def test_exact_equals_exhaustive(metric):
    vectors = np.abs(clustered_vectors(420, 64)) * 20
    vectors[100:130] = vectors[7]
    with vector_catalog(vectors[:400], metric) as catalog:
        for query in [vectors[7], *vectors[400:410]]:
            for limits in ({"k": 1}, {"k": 12}, {"within": 0.5}, {"k": 5, "within": 0.3}):
                expected = catalog.search(query, strategy="exhaustive", **limits)
                assert catalog.search(query, **limits) == expected
                assert catalog.search(query, strategy=f"wide:clusters={EVERYTHING}", **limits) == expected


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e9, 0), (1, 1e4)])
def test_exact_equals_brute_force_and_prunes(scale, offset):
    vectors = clustered_vectors(3020, 80) * scale + offset
    with vector_catalog(vectors[:3000]) as catalog:
        for query, distances in zip(vectors[3000:], cdist(vectors[3000:], vectors[:3000]), strict=True):
            hits = catalog.search(query)
            assert [hit.id for hit in hits] == distances.argsort()[:10].tolist()
            assert hits.compared < 300


def test_exact_holds_under_any_weights_and_with_mixed_metrics():
    rng = np.random.default_rng(0)
    stored = {name: clustered_vectors(600, width, seed=width) for name, width in zip("abc", (60, 50, 4), strict=True)}
    with Catalog.create(
        "mixed.h5", "vector:dim=60,name=a+vector:dim=50,name=b+vector:dim=4,name=c,metric=l1"
    ) as catalog:
        catalog.add_vectors(map(str, range(600)), stored)
        for id in range(30):
            weights = dict(zip("abc", rng.random(3) * (np.arange(3) != id % 4), strict=True))
            assert catalog.search(id, weights=weights) == catalog.search(id, weights=weights, strategy="exhaustive")


@pytest.mark.parametrize("linkage", LINKAGES)
def test_linkages_match_scipy(linkage):
    vectors = clustered_vectors(120, 6)
    merges = hierarchy.linkage(vectors, linkage)

    def after(steps):
        labels = np.arange(120)
        for step, (left, right, _, _) in enumerate(merges[:steps]):
            labels[np.isin(labels, (left, right))] = 120 + step
        return partition(labels)

    with vector_catalog(vectors) as catalog:
        catalog.reindex(linkage=linkage, clusters=9)
        assert mothers(catalog) == after(120 - 9)
        catalog.reindex(linkage=linkage, threshold=15)
        assert mothers(catalog) == after(np.argmax(merges[:, 2] > 0.15 * pdist(vectors).max()))
        assert not catalog.verify()


@pytest.mark.parametrize("linkage", ["centroid", "median"])
def test_centre_linkages_use_the_schemes_own_distance(linkage):
    vectors = clustered_vectors(50, 5)
    clusters = [([at], vector) for at, vector in enumerate(vectors.astype(float))]
    while len(clusters) > 6:
        table = cdist(*[[center for _, center in clusters]] * 2, "cityblock") + np.diag([np.inf] * len(clusters))
        one, other = (clusters.pop(at) for at in sorted(np.unravel_index(table.argmin(), table.shape), reverse=True))
        members = one[0] + other[0]
        clusters.append((members, vectors[members].mean(axis=0) if linkage == "centroid" else (one[1] + other[1]) / 2))
    with vector_catalog(vectors, "l1") as catalog:
        catalog.reindex(linkage=linkage, clusters=6)
        assert mothers(catalog) == {frozenset(members) for members, _ in clusters}


def test_narrow_descends_to_the_nearer_child():
    vectors = clustered_vectors(400, 6)

    def nearest(clusters, query):
        return min(clusters, key=lambda each: np.linalg.norm(vectors[each.images].mean(axis=0) - query))

    with vector_catalog(vectors) as catalog:
        catalog.reindex(clusters=3)
        for query in clustered_vectors(10, 6, seed=5):
            node = nearest(catalog.clusters(images=EVERYTHING)[1], query)
            while (child := nearest(catalog.clusters(node.id, images=EVERYTHING)[1], query)).size >= 5:
                node = child
            hits = catalog.search(query, 5, strategy="narrow")
            assert hits.compared == node.size
            assert {hit.id for hit in hits} <= set(node.images)
        assert catalog.search(query, 5, strategy="narrow:threshold=9").compared > 50


def test_a_large_catalog_is_partitioned_and_wide_finds_its_own_breadth():
    queries = clustered_vectors(60, seed=1)
    with vector_catalog(clustered_vectors(9000)) as catalog:
        assert not catalog.verify()
        assert catalog.schemes()[0]["tree"]["balance"] <= 3
        assert recall(catalog, queries, "wide") >= 0.95 > recall(catalog, queries, "wide:clusters=1")
        for strategy in ("narrow", "wide", "wide:clusters=1"):
            assert len(catalog.search(queries[0], 700, strategy=strategy)) == 700
            ranged = catalog.search(queries[0], within=0.3, strategy=strategy)
            assert ranged
            assert set(ranged) <= set(catalog.search(queries[0], within=0.3))
        for clusters in (2, 40):
            catalog.reindex(clusters=clusters)
            assert catalog.schemes()[0]["tree"]["clusters"] == clusters
            assert not catalog.verify()


def test_growth_relocates_splits_and_empties():
    rng = np.random.default_rng(0)
    line = np.r_[rng.uniform(0, 1, 50), rng.uniform(2, 6, 50), rng.uniform(50, 90, 500)]
    with vector_catalog(line[:, None]) as catalog:
        catalog.reindex(clusters=12)
        before = mothers(catalog)
        report = catalog.add_vectors(map(str, range(600, 800)), rng.uniform(50, 50.1, (200, 1)))
        assert report.relocated > 0
        assert len(mothers(catalog)) > len(before)
        far = max(mothers(catalog), key=lambda members: line[min(members) % 600] * (min(members) < 600))
        count = len(mothers(catalog))
        catalog.remove(map(str, far))
        assert len(mothers(catalog)) == count - 1
        assert not catalog.verify()


def test_rows_that_are_not_in_the_tree_yet_are_searched(monkeypatch):
    vectors = clustered_vectors(300)
    with vector_catalog(vectors[:280]) as catalog:
        monkeypatch.setattr(Writer, "update_indexes", lambda self, report: report)
        catalog.add_vectors(["new", "3"], vectors[280:282])
        catalog.remove("5")
        assert catalog.schemes()[0]["unclustered"] == 2
        for strategy in ("exact", "wide", "narrow"):
            assert [catalog.search(vectors[at], 1, strategy=strategy)[0].path for at in (280, 281)] == ["new", "3"]
            everything = [hit.path for hit in catalog.search(vectors[5], 999, strategy=strategy)]
            assert len(everything) == len(set(everything)) == 280
            assert "5" not in everything


def test_identical_and_chained_vectors():
    with vector_catalog(np.ones((10_000, 8))) as catalog:
        catalog.add_vectors(map(str, range(10_000, 10_500)), np.ones((500, 8)))
        assert [hit.id for hit in catalog.search(np.ones(8), 3)] == [0, 1, 2]
        assert catalog.schemes()[0]["tree"]["largest"] < 200
        assert not catalog.verify()
    with vector_catalog(np.arange(2500.0)[:, None] ** 2, path="chain.h5") as catalog:
        catalog.reindex(linkage="single", clusters=1)
        assert catalog.search([0.0], 2, strategy="narrow")[0].path == "0"
        assert catalog.clusters("0.2498-2500" if catalog.clusters("0")[1][0].size == 1 else "0.0-2")[0].size == 2


def test_bad_vectors_write_nothing():
    with vector_catalog(clustered_vectors(20, 4)) as catalog:
        before = Path("vectors.h5").read_bytes()
        good = [1, 2, 3, 4]
        for names, rows in [
            (["a", "b"], [good, [1, np.nan, 0, 0]]),
            (["a"], [[1e300, 0, 0, 0]]),
            (["a"], [[1, 2, 3]]),
            (["a", "b"], [good]),
            (["a", "a"], [good, good]),
            (["a"], [["x"] * 4]),
        ]:
            with pytest.raises(UsageError):
                catalog.add_vectors(names, rows)
        assert Path("vectors.h5").read_bytes() == before
        with pytest.raises(UsageError):
            catalog.search(np.array([1, 2, np.inf, 4]))
        catalog.add_vectors(["https://example.org//a/"], [good])
        assert str(catalog.search(good)[0].path) == "https://example.org//a/"
        assert catalog.add_vectors([], np.empty((0, 4))).added == 0


def test_clusters_can_be_walked_down_to_one_image(swatches, cli):
    cli("reindex", "--clusters", 4, "--linkage", "average")
    listed = cli.json("clusters")["clusters"]
    assert len(listed) == 4
    assert sum(each["size"] for each in listed) == 48
    node = listed[0]
    while children := cli.json("clusters", node["id"])["clusters"]:
        assert sum(child["size"] for child in children) == node["size"]
        node = children[1]
    assert node["size"] == 1
    assert Path(node["paths"][0]).is_relative_to(SWATCHES)
    cli("clusters", "--html", "clusters.html")
    assert Path("clusters.html").read_text().count("<h2>") == 4
    for bad in (["clusters", "99"], ["clusters", "0.1-999"], ["reindex", "--clusters", 2, "--threshold", 5]):
        cli.error(*bad, code=2)
    assert "Did you mean 'ward'" in cli.error("reindex", "--linkage", "word", code=2)


class Growth(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        first = clustered_vectors(240, 50)
        self.catalog = vector_catalog(first, path=self.folder / "c.h5")
        self.catalog.reindex(clusters=5)
        self.model = {str(at): vector for at, vector in enumerate(first)}

    def teardown(self):
        self.catalog.close()
        shutil.rmtree(self.folder)

    @rule(names=st.sets(st.integers(0, 500).map(str), min_size=1, max_size=30), seed=st.integers(0, 99))
    def add(self, names, seed):
        added = dict(zip(sorted(names), clustered_vectors(len(names), 50, seed), strict=True))
        self.catalog.add_vectors(added, list(added.values()))
        self.model |= added

    @rule(start=st.integers(0, 200), count=st.integers(1, 30))
    def remove(self, start, count):
        names = list(self.model)[start : start + count]
        assert self.catalog.remove(names).removed == len(names)
        self.model = {name: vector for name, vector in self.model.items() if name not in names}

    @rule(compact=st.booleans())
    def reopen(self, compact):
        if compact:
            self.catalog.compact()
        self.catalog.close()
        self.catalog = Catalog.open(self.folder / "c.h5")

    @invariant()
    def each_row_is_in_one_leaf_and_centroids_are_means(self):
        clusters = self.catalog.clusters(images=EVERYTHING)[1]
        assert sorted(path for cluster in clusters for path in cluster.paths) == sorted(self.model)
        assert sum(cluster.size for cluster in clusters) == len(self.model)
        with self.catalog._store as store:
            for cluster in clusters:
                mean = np.mean([self.model[name] for name in cluster.paths], axis=0)
                np.testing.assert_allclose(store["schemes/0/tree/centroids"][int(cluster.id)], mean, atol=1e-4)
        with Catalog.open(self.catalog.path) as other:
            assert not other.verify()

    @invariant()
    def every_complete_strategy_finds_the_true_neighbours(self):
        query = clustered_vectors(1, 50, seed=len(self.model))[0]
        true = sorted(np.linalg.norm(vector - query) for vector in self.model.values())[:10]
        hits = self.catalog.search(query, strategy="exhaustive")
        assert [np.linalg.norm(self.model[hit.path] - query) for hit in hits] == pytest.approx(true)
        assert hits == self.catalog.search(query) == self.catalog.search(query, strategy=f"wide:clusters={EVERYTHING}")


TestGrowth = Growth.TestCase
TestGrowth.settings = settings(max_examples=8, stateful_step_count=14)
