"""The `fine` scheme: its visual words, their metric, and a catalog that outgrows its codebook."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist

from cbir_core import Catalog, Picture
from cbir_core.evaluation import evaluate
from cbir_plugins.extractors import VisualWords, dense
from cbir_plugins.extractors.codebook import Codebook
from conftest import REPOSITORY, SWATCHES, artwork, clustered_vectors, picture, vector_catalog, write_images


def words(catalog):
    return catalog.vectors()[1]["words"]


def test_a_codebook_pools_as_the_formula_says():
    rng = np.random.default_rng(0)
    codebook = Codebook.fit(clustered_vectors(2000, 30))
    descriptors, weights = clustered_vectors(150, 30, seed=1), rng.uniform(1, 2, 150).astype(np.float32)
    scores = np.zeros((32, 49))
    for point, weight in zip(descriptors @ codebook.axes, weights / weights.sum(), strict=True):
        word = np.linalg.norm(codebook.words - point, axis=1).argmin()
        residual = point - codebook.words[word]
        standard = residual / np.linalg.norm(residual) / np.sqrt(codebook.variances[word])
        scores[word] += weight * np.r_[1, standard, (standard**2 - 1) / np.sqrt(2)]
    scores[:, :1] -= codebook.shares
    scores = np.sign(scores) * np.abs(scores / np.sqrt(codebook.shares)) ** 0.4
    scores /= np.sqrt(np.linalg.norm(scores, axis=1, keepdims=True))
    assert codebook.encode(descriptors, weights) == pytest.approx(scores.ravel() / np.linalg.norm(scores), abs=2e-3)


@pytest.mark.parametrize("degrees", [0, 30, 45, 100, 180, 250, 315])
def test_a_ramp_is_shared_between_the_two_nearest_directions(degrees):
    y, x = np.mgrid[-128:128, -128:128]
    ramp = 128 + 0.6 * (x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees)))
    coarsest = dense.gradient_windows(Picture(np.dstack([ramp.round().astype(np.uint8)] * 3)))[-1]
    strengths = (coarsest[7, 7] ** 2).reshape(9, 8).sum(axis=0)
    total = strengths @ np.exp(1j * np.radians(45 * np.arange(8)))
    assert abs(total / abs(total) - np.exp(1j * np.radians(degrees))) < 0.02
    assert np.sort(strengths)[-2:].sum() > 0.98 * strengths.sum()


@pytest.mark.parametrize("move", [np.rot90, np.fliplr, lambda rgb: rgb[::-1, ::-1]])
def test_textons_ignore_turns_and_mirrors_and_shapes_do_not(move):
    rgb = np.asarray(picture(3, (256, 192))) // 2 + np.random.default_rng(0).integers(99, size=(192, 256, 3))

    def change(kind):
        ours, theirs = (np.vstack(kind(Picture(each.astype(np.uint8)))) for each in (rgb, move(rgb)))
        return np.abs(np.sort(ours, axis=0) - np.sort(theirs, axis=0)).mean()

    assert change(dense.textons) < 1e-5
    assert change(dense.shapes) > 1e-3


def test_pca_gives_the_distances_of_an_exact_svd():
    vectors = clustered_vectors(200, 300)
    centered = vectors - vectors.mean(axis=0) * 199 / 203
    projected = centered @ np.linalg.svd(vectors - vectors.mean(axis=0))[2][:12].T
    expected = pdist(projected / np.linalg.norm(projected, axis=1, keepdims=True))[:199]
    with vector_catalog(vectors, "pca,components=12") as catalog:
        found = {int(hit.path): hit.distance for hit in catalog.search(vectors[0], 200)}
    distances = np.array([found[at] for at in range(1, 200)])
    assert distances / distances.mean() == pytest.approx(expected / expected.mean(), abs=0.01)


def test_pca_on_few_vectors_sees_what_none_of_them_has():
    vectors = np.eye(5, 300, dtype=np.float32)
    with vector_catalog(vectors, "pca") as catalog:
        assert catalog.search(vectors[0] + np.eye(300)[9])[0].distance > 0.4


def test_a_catalog_that_grows_from_one_blank_image_ends_as_one_made_at_once(monkeypatch):
    monkeypatch.setattr(VisualWords, "fit_images", 16)
    scheme = "color+words:components=10"
    os.mkdir("photos")
    Image.new("RGB", (60, 40), "white").save("photos/blank.png")
    with Catalog.create("grown.h5", scheme) as grown, Catalog.create("whole.h5", scheme) as whole:
        for seeds in ([], [0], [1, 2, 3], [4], range(5, 30)):
            write_images("photos", seeds)
            grown.add("photos", jobs=1)
            for entry in grown.entries()[-3:]:
                best, *others = grown.search(Image.open(entry.path), 2)
                assert (best.id, best.distance) == (entry.id, pytest.approx(0, abs=1e-3))
                assert all(hit.distance > 0.1 for hit in others)
        whole.add("photos", jobs=2)
        assert not grown.verify()
        by_name = [words(each)[np.argsort([entry.name for entry in each.entries()])] for each in (grown, whole)]
        assert np.array_equal(*by_name)
        before = words(grown)
        grown.add(write_images("more", range(30, 70))[0].parent)
        assert np.array_equal(words(grown)[: len(before)], before)


def test_every_kind_of_query_works_with_fine(cli):
    examples = REPOSITORY / "examples"
    cli("add", SWATCHES, examples / "prints", "--scheme", "fine")
    navy = SWATCHES / "plaid" / "navy-2.jpg"
    assert sorted(cli.names(navy, "-k", 3)) == ["navy-1.jpg", "navy-2.jpg", "navy-3.jpg"]
    assert all("navy" in name for name in cli.names("--colors", "navy", "-k", 3))
    assert all("meadow" in name for name in cli.names(examples / "prints/meadow-red.jpg", "--pattern", "-k", 4))
    for options in ([], ["--photo"]):
        best = cli.json("search", examples / "snapshot.jpg", *options)["hits"][0]
        assert "meadow" in best["path"]
        assert best["match"] == "same"
    marks = "--like", SWATCHES / "plaid/red-1.jpg", "--unlike", SWATCHES / "plaid/navy-1.jpg"
    liked = [hit["path"] for hit in cli.json("search", navy, *marks, "--expand", "-k", 4)["hits"]]
    assert all("plaid" in path for path in liked)
    assert not any(path.endswith("navy-1.jpg") for path in liked)


def test_fine_is_added_to_a_catalog_and_answers_without_the_files(cli):
    os.mkdir("art")
    for seed in range(5):
        artwork(seed).save(f"art/{seed}.png")
    cli("add", "art")
    cli("scheme", "add", "fine")
    shutil.rmtree("art")
    artwork(3).rotate(90, expand=True).resize((180, 240)).save("query.jpg")
    assert cli.names("query.jpg", "--scheme", "fine", "--no-confirm")[0] == "3.png"


def test_fine_beats_the_default_on_real_textures(data):
    default, fine = evaluate(data / "vistex128", ["quick", "fine"]).results
    assert fine.measures["map"] > default.measures["map"] + 0.02
