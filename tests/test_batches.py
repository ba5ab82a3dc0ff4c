import inspect
import json
import pickle
import shutil

import numpy as np
import pytest

from cbir_core import Catalog, Catalogs, ImageError, UsageError
from cbir_plugins.strategies.complete import Exact
from conftest import SWATCHES, clustered_vectors, vector_catalog

pytestmark = pytest.mark.usefixtures("bounds_at_any_size")


@pytest.fixture
def singles(monkeypatch):
    """Counts the queries that `exact` answered one at a time."""
    calls, search = [], Exact.search
    monkeypatch.setattr(Exact, "search", lambda *arguments: calls.append(1) or search(*arguments))
    return calls


@pytest.mark.parametrize(("metric", "scale"), [("l2", 1), ("l2", 1e-12), ("l2", 1e9), ("cosine", 1), ("l1", 1)])
def test_exact_batches_equal_exhaustive_searches(metric, scale, singles):
    vectors = clustered_vectors(3000, 60) * np.float32(scale)
    vectors[100:140] = vectors[100]  # ties
    queries = np.vstack([clustered_vectors(50, 60, seed=1) * np.float32(scale), vectors[95:105]])
    with vector_catalog(vectors, metric) as catalog:
        catalog.set_fields(range(0, 3000, 3), {"third": "yes"})
        catalog.remove(list(map(str, range(200, 300))))
        for k, where in ((1, None), (10, None), (50, "third=yes")):
            expected = [catalog.search(query, k, where=where, strategy="exhaustive") for query in queries]
            assert catalog.search_many(queries, k, where=where) == expected
        assert len(singles) < 60 or metric == "l1"


def test_ids_and_several_features(singles):
    with Catalog.create("two.h5", "vector:dim=20,metric=l2+vector:dim=70,metric=cosine") as catalog:
        features = {"vector": clustered_vectors(2000, 20), "vector-2": clustered_vectors(2000, 70)}
        catalog.add_vectors(map(str, range(2000)), features)
        ids = list(range(0, 2000, 40))
        assert catalog.search_many(ids) == [catalog.search(id, strategy="exhaustive") for id in ids]
        assert not singles


def test_wide_batches_have_the_hits_of_single_searches_and_keep_their_recall():
    vectors, queries = clustered_vectors(6000, 40), clustered_vectors(100, 40, seed=1)
    truth = np.linalg.norm(queries[:, None] - vectors, axis=2).argsort(axis=1)[:, :10].tolist()
    with vector_catalog(vectors) as catalog:
        for strategy in ("wide:clusters=1", "wide:clusters=12", "wide"):
            found = catalog.search_many(queries, strategy=strategy)
            assert found == [catalog.search(query, strategy=strategy) for query in queries], strategy
    assert np.mean([len({hit.id for hit in hits} & {*best}) for hits, best in zip(found, truth, strict=True)]) >= 9.5
    assert all(10 <= hits.compared < 1000 for hits in found)


def test_a_small_cache_gives_the_same_hits():
    vectors, queries = clustered_vectors(3000, 60), clustered_vectors(30, 60, seed=1)
    with vector_catalog(vectors) as catalog, Catalog.open(catalog.path, cache=100_000) as cramped:
        for strategy in ("exact", "wide"):
            expected = catalog.search_many(queries, strategy=strategy)
            assert cramped.search_many(queries, strategy=strategy) == expected
            assert [cramped.search(query, strategy=strategy) for query in queries] == expected


def test_the_hits_of_a_large_batch_keep_their_names_when_the_catalog_changes():
    names = [f"é{'x' * (at % 40)}{at}" for at in range(300)]
    with Catalog.create("c.h5", "vector:dim=8") as catalog:
        catalog.add_vectors(names, clustered_vectors(300, 8))
        found = catalog.search_many(list(range(300)), 2)
        catalog.remove(names[:200])
        catalog.compact()
    assert [hits[0].path for hits in pickle.loads(pickle.dumps(found))] == names


def test_a_batch_is_checked_as_single_queries_are():
    queries = clustered_vectors(40, 8, seed=1)
    with vector_catalog(clustered_vectors(20, 8)) as catalog:
        assert catalog.search_many(queries, 15) == [catalog.search(query, 15) for query in queries]
        queries[30, 2] = np.nan
        with pytest.raises(UsageError, match="NaN"):
            catalog.search_many(queries)


def test_vectors_that_codes_cannot_tell_apart(singles):
    vectors = np.random.default_rng(0).normal(size=(3100, 300)).astype(np.float32)
    with vector_catalog(vectors[:3000]) as catalog:
        found = catalog.search_many(vectors[3000:])
    truth = [np.linalg.norm(vectors[:3000] - query, axis=1).argsort()[:10].tolist() for query in vectors[3000:]]
    assert [[hit.id for hit in hits] for hits in found] == truth
    assert not singles
    assert np.mean([hits.compared for hits in found]) < 1000


def test_pictures_go_through_the_indexes_together_unless_they_are_verified(swatches, cli, singles):
    queries = [shutil.copy(path, f"{at}.jpg") for at, path in enumerate(sorted(SWATCHES.rglob("*-1.jpg"))[:7])]
    swatches.reindex(clusters=3)
    expected = [swatches.search(query, 3).to_json()["hits"] for query in queries]
    assert all(hits[0]["match"] == "identical" for hits in expected)
    piped = "\n".join([*queries[:4], "gone.jpg", *queries[4:]]) + "\n"
    lines = list(map(json.loads, cli("search", "-", "-k", 3, input=piped, code=1).stdout.splitlines()))
    assert "gone.jpg" in lines.pop(4)["error"]
    assert [line["hits"] for line in lines] == expected
    singles.clear()
    swatches.search_many(queries, confirm=False, photo=False)
    assert not singles
    with pytest.raises(ImageError, match=r"gone\.jpg"):
        swatches.search_many(["gone.jpg", *queries])


def test_a_commit_between_the_queries_of_a_generator_is_seen():
    with vector_catalog(clustered_vectors(500)) as catalog:
        found = catalog.search_each(iter(range(20)), 3)
        next(found)
        catalog.remove(str(catalog.search(1)[1].path))
        assert next(found) == catalog.search(1, 3)


def answers(found):
    """All but how many vectors were compared."""
    return [{key: value for key, value in hits.to_json().items() if key != "compared"} for hits in found]


@pytest.fixture(scope="module")
def vector_files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("batches") / f"{count}.h5" for count in (1500, 600)]
    for seed, path in enumerate(paths):
        with vector_catalog(clustered_vectors(int(path.stem), seed=seed), path=path) as catalog:
            catalog.set_fields(range(0, 600, 2), {"even": "yes"})
    return paths


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"within": 0.26},
        {"k": 10, "within": 0.26},
        {"k": 450},
        {"where": "even=yes"},
        {"strategy": "narrow"},
        {"like": [clustered_vectors(1, seed=7)[0]], "unlike": [clustered_vectors(1, seed=8)[0]]},
        {"expand": True, "within": 0.2, "k": 10},
    ],
    ids=lambda options: " ".join(options),
)
def test_every_option_gives_a_batch_what_it_gives_single_searches(vector_files, count, options):
    queries = clustered_vectors(12, seed=5)
    with Catalogs(vector_files) if count > 1 else Catalog.open(vector_files[0]) as source:
        singles = [source.search(query, **options) for query in queries]
        assert answers(source.search_many(queries, **options)) == answers(singles)
    assert any(singles)
    if "within" in options:
        assert min(map(len, singles)) < 10
        assert max(hit.distance for hits in singles for hit in hits) <= options["within"]


def test_each_query_of_a_mixed_batch_has_its_own_stages_marks_and_notes(swatches):
    plaid = SWATCHES / "plaid/navy-2.jpg"
    swatches.search(3, like=[30], unlike=[4], remember=True)
    vectors = {name: matrix[0] for name, matrix in swatches.vectors([5])[1].items() if name in ("color", "texture")}
    queries = [*range(8), plaid, shutil.copy(plaid, "outside.jpg"), vectors, swatches.search(9)[0]]
    found = swatches.search_many(queries, 5)
    assert answers(found) == answers(swatches.search(query, 5) for query in queries)
    assert [at for at, hits in enumerate(found) if hits.remembered] == [3]
    assert [at for at, hits in enumerate(found) if hits.confirmed is not None] == [9]


def test_a_search_by_likes_alone_can_be_part_of_a_batch(swatches):
    assert swatches.search_many([1, None, 2], like=[3]) == [swatches.search(each, like=[3]) for each in (1, None, 2)]


def test_a_query_that_cannot_be_read_does_not_stop_the_others_in_several_catalogs(swatches):
    plaid = SWATCHES / "plaid/navy-2.jpg"
    with Catalogs([swatches.path, swatches.backup("second.h5")]) as several:
        gone, found = several.search_each(["gone.jpg", plaid], 1)
    assert isinstance(gone, ImageError)
    assert [hit.path for hit in found] == [plaid]


def test_the_search_methods_name_the_same_options():
    def options(method):
        return list(inspect.signature(method, eval_str=True).parameters.values())[2:]

    assert options(Catalog.search) == options(Catalog.search_many) == options(Catalog.search_each)
    assert options(Catalog.search) == options(Catalog.rank) == options(Catalogs.search)


def test_marks_that_one_query_remembers_do_not_move_the_others_of_its_batch():
    with vector_catalog(clustered_vectors(300)) as catalog:
        catalog.search(0, like=[50], remember=True)
        catalog.search(1, like=[60], unlike=[2], remember=True)
        assert catalog.search_many([0, 1]) == [catalog.search(0), catalog.search(1)]
