"""What programs do with a catalog: ids, their own embeddings, arrays, threads and memory."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, CbirError, UsageError
from cbir_core.evaluation import evaluate
from conftest import SWATCHES, clustered_vectors, picture, vector_catalog, write_images

PLAID = SWATCHES / "plaid/navy-2.jpg"


def by_design(paths):
    """An embedding that knows each swatch's design, and nothing else."""
    return np.array(
        [[Path(path).parent.name == name for name in ("dots", "plaid", "stripes", "weave")] for path in paths]
    )


def test_ids_outlast_compact_and_are_never_reused(swatches):
    *_, bookmark, last = entries = swatches.entries()
    before = [hit.path for hit in swatches.search(bookmark.id, 3)]
    swatches.remove([*(entry.path for entry in entries[:20]), last.path])
    swatches.compact()
    assert swatches.entries([bookmark.id]) == [bookmark]
    assert swatches.search(bookmark.id)[0].path == before[0]
    swatches.add(write_images("new", [1]))
    assert swatches.entries(latest=1)[0].id > last.id
    with pytest.raises(UsageError, match="no image with the id"):
        swatches.thumbnail(entries[0].id)


def test_entries_and_hits_agree_and_are_queries(swatches):
    hits = swatches.search(PLAID)
    (entry,) = swatches.entries([hits[0].id])
    assert {entry.path} == {hits[0].path}
    assert swatches.search(entry) == swatches.search(hits[0]) == hits
    with Catalog.create("other.h5") as other:
        other.add(SWATCHES / "plaid")
        assert other.search(entry)[0].path == other.search(like=[hits[0]])[0].path == PLAID


@pytest.mark.parametrize(
    "key", [lambda entry: entry, lambda entry: entry.id, lambda entry: os.path.relpath(entry.path)]
)
def test_embeddings_attach_to_images_and_fuse_with_their_features(swatches, key):
    entries = swatches.entries()
    swatches.add_scheme("fused", "color+vector:dim=4,weight=3")
    assert swatches.search(entries[0].id)
    assert "Attach" in swatches.info()["todo"][0]
    report = swatches.add_vectors(map(key, entries), by_design(entry.path for entry in entries), scheme="fused")
    assert (report.added, report.updated, len(swatches)) == (0, 48, 48)
    assert not swatches.verify()
    hits = swatches.search(PLAID, 12, scheme="fused")
    assert {hit.path.parent.name for hit in hits} == {"plaid"}
    assert {hit.path.name[:4] for hit in hits[:3]} == {"navy"}
    for names in ([999], [entries[0], "typo.jpg"], [entries[0], entries[0].id]):
        with pytest.raises(UsageError):
            swatches.add_vectors(names, np.zeros((len(names), 4)), scheme="fused")


def test_an_embedding_follows_its_image_until_that_is_edited():
    first, second = write_images("p", [1, 2])
    with Catalog.create("catalog.h5", "vector:dim=2") as catalog:
        catalog.add("p")
        catalog.add_vectors([first, second], [[1, 0], [0, 1]])
        first.rename("p/moved.png")
        picture(3).save(second)
        catalog.sync()
        catalog.refresh(force=True)
        assert [hit.path.name for hit in catalog.search([0, 1])] == ["moved.png"]
        with pytest.raises(CbirError, match="add_vectors"):
            catalog.search(second)


def test_eval_scores_embeddings(cli):
    paths = sorted(path.relative_to(SWATCHES).as_posix() for path in SWATCHES.rglob("*.jpg"))
    np.savez("mine", paths=paths, vector=by_design(paths))
    schemes = ("--scheme", "vector:dim=4", "--scheme", "color", "--scheme", "color+vector:dim=4,weight=9")
    alone, color, fused = (
        each["map"] for each in cli.json("eval", SWATCHES, *schemes, "--vectors", "mine.npz")["results"]
    )
    assert alone == fused == 1 > color
    with pytest.raises(UsageError, match="not in the catalog"):
        evaluate(SWATCHES, ["vector:dim=4"], vectors={"paths": ["typo.jpg"], "vector": [[0] * 4]})


def test_vectors_come_out_as_arrays(swatches):
    swatches.export("all.npz")
    ids, features = swatches.vectors()
    with np.load("all.npz") as exported:
        assert np.array_equal(exported["ids"], ids)
        assert np.array_equal(exported["color"], features["color"])
    (id,), own = swatches.vectors([PLAID])
    assert swatches.search({name: own[name][0] for name in ("color", "texture")})[0].id == id


def test_the_host_program_keeps_its_globals(swatches):
    before = sys.stdout, list(warnings.filters)
    with ThreadPoolExecutor(6) as threads:
        assert all(hits[0].distance == 0 for hits in threads.map(swatches.search, sorted(SWATCHES.rglob("*.jpg"))))
    assert (sys.stdout, warnings.filters) == before
    script = (
        "from PIL import Image as I; n = I.MAX_IMAGE_PIXELS; from cbir_core import *; assert I.MAX_IMAGE_PIXELS == n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_the_hosts_limit_on_pixels_is_not_ours(swatches, monkeypatch, suffix):
    (path,) = write_images("p", [1], suffix)
    expected = swatches.search(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert swatches.search(path) == expected


@pytest.mark.parametrize("metric", ["l2", "whitened"])
def test_a_small_cache_gives_the_same_answers_within_its_budget(metric):
    vectors, budget = clustered_vectors(3020, 200), 1 << 20
    with vector_catalog(vectors[:3000], metric) as roomy, Catalog.open("vectors.h5", cache=budget) as tight:
        for at, query in enumerate(vectors[3000:]):
            strategy = ("exact", "exhaustive", "wide")[at % 3]
            assert tight.search(query, strategy=strategy) == roomy.search(query, strategy=strategy)
            assert tight._store.cache.held_bytes < 1.5 * budget
        assert roomy._store.cache.held_bytes > 2 * budget
        tight.add_vectors(map(str, range(3000, 3020)), vectors[3000:])
        tight.compact()
        assert tight.search(vectors[-1])[0].path == "3019"
        assert not tight.verify()
