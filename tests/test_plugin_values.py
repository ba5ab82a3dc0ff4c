"""Extractors that are ragged, whole-numbered, of their own size, or fitted; and what metrics and spaces are given."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from cbir_core import Catalog, Channel, ColorSpace, Extractor, Metric, Picture
from cbir_core.plugin.registry import load_registry
from conftest import picture, write_images

pytestmark = pytest.mark.usefixtures("own_workers")


class Spots(Extractor):
    name = "spots"
    ragged = True
    stored_as = np.int16

    def extract(self, picture):
        return np.argwhere(picture.rgb[..., 0] > 200) - 5


class Bytes(Extractor):
    name = "bytes"
    metric = "hamming"
    stored_as = np.uint8

    def extract(self, picture):
        return picture.rgb[0, :4].ravel()


class Large(Extractor):
    name = "large"
    stored_as = np.int64

    def extract(self, picture):
        return [2**53 + 1 + int(picture.rgb.sum())]  # no float holds it


class Side(Extractor):
    name = "side"

    def extract(self, picture):
        return [picture.width]


class OwnSide(Side):
    name = "own-side"
    picture_size = 150


class Centered(Extractor):
    """The mean red less the sample's, then how many images the sample had."""

    name = "centered"
    fit_images = 8

    def training_data(self, picture):
        return picture.rgb[..., 0].mean()

    def fit(self, data):
        return {"mean": np.mean(data), "count": len(data)}

    def extract(self, picture):
        return [self.training_data(picture) - self.fitted["mean"][0], self.fitted["count"][0]]


def pixels(path):
    with Image.open(path) as image:
        return Picture(np.asarray(image))


def test_ragged_and_integer_values_follow_their_images():
    kinds = [Spots, Bytes, Large]

    def check(catalog, count):
        ids, values = catalog.vectors()
        assert len(ids) == count
        assert not catalog.verify()
        for at, entry in enumerate(catalog.entries(ids)):
            for kind in kinds:
                stored = values[kind.name][at]
                assert stored.dtype == kind.stored_as
                assert np.array_equal(stored, kind().extract(pixels(entry.path)))

    paths = write_images("photos", range(8))
    Image.new("RGB", (9, 9)).save("photos/no-spots.png")
    with Catalog.create("catalog.h5", "bytes+spots+large:weight=0", plugins=kinds) as catalog:
        catalog.add("photos")
        check(catalog, 9)
        shutil.copy(paths[1], "photos/copy.png")
        picture(50, (70, 60)).save(paths[2])
        catalog.sync()
        check(catalog, 10)
        catalog.remove(paths[:2])
        check(catalog, 8)
        catalog.compact()
        check(catalog, 8)
    with Catalog.open("catalog.h5", plugins=kinds) as catalog:
        check(catalog, 8)
        assert catalog.search(picture(50, (70, 60)))[0].path == paths[2]


@pytest.mark.parametrize("strategy", ["exact", "exhaustive"])
def test_hamming_counts_the_bits_that_differ(strategy):
    paths = write_images("photos", range(20))
    bits = [[int(bit) for byte in Bytes().extract(pixels(path)) for bit in f"{byte:08b}"] for path in paths]
    expected = dict(zip(paths, cdist(bits[:1], bits, "hamming")[0], strict=True))
    with Catalog.create("catalog.h5", "bytes", plugins=[Bytes]) as catalog:
        catalog.add("photos")
        hits = catalog.search(paths[0], 20, strategy=strategy)
    shares = [hit.distance / hits[-1].distance for hit in hits]
    assert shares == pytest.approx([expected[hit.path] / max(expected.values()) for hit in hits], abs=1e-6)


@pytest.mark.parametrize("size", [64, 256])
def test_an_extractor_gets_its_own_picture_size_when_adding_and_searching(size):
    picture(0, (600, 400)).save("large.jpg")
    with Catalog.create("catalog.h5", "side+own-side", size=size, plugins=[Side, OwnSide]) as catalog:
        catalog.add("large.jpg")
        assert {name: each.item() for name, each in catalog.vectors()[1].items()} == {"side": size, "own-side": 150}
        assert catalog.search(picture(1, (900, 700)))[0].distance == 0


def sample_sizes(catalog):
    return catalog.vectors()[1]["centered"][:, 1].tolist()


def test_a_model_is_stored_and_is_refitted_as_a_small_catalog_doubles():
    with Catalog.create("catalog.h5", "centered", plugins=[Centered]) as catalog:
        for count, fitted_on in ((2, 2), (3, 2), (4, 4), (7, 4), (9, 8), (20, 8)):
            paths = write_images("photos", range(len(catalog), count))
            catalog.add("photos")
            assert sample_sizes(catalog) == [fitted_on] * count
            if count == fitted_on:
                assert catalog.vectors()[1]["centered"][:, 0].sum() == pytest.approx(0, abs=1e-3)
    shutil.rmtree("photos")
    with Catalog.open("catalog.h5", plugins=[Centered]) as catalog:
        best = catalog.search(picture(19))[0]
        assert (best.path, best.distance) == (paths[-1], 0)
        assert not catalog.verify()


def test_a_model_is_not_refitted_while_files_are_offline():
    with Catalog.create("catalog.h5", "centered", plugins=[Centered]) as catalog:
        catalog.add(write_images("away", range(2))[0].parent)
        os.rename("away", "unmounted")
        catalog.add(write_images("here", range(2, 6))[0].parent)
        assert sample_sizes(catalog) == [2] * 6
        os.rename("unmounted", "away")
        catalog.sync()
        assert sample_sizes(catalog) == [6] * 6


def test_a_forced_refresh_fits_again():
    with Catalog.create("catalog.h5", "centered", plugins=[Centered]) as catalog:
        for count in (4, 5):
            catalog.add(write_images("photos", range(len(catalog), count))[0].parent)
        assert catalog.refresh().filled == 0
        assert sample_sizes(catalog) == [4] * 5
        assert catalog.refresh(force=True).filled == 5
        assert sample_sizes(catalog) == [5] * 5


NOTEBOOK = """
import os
from cbir_core import Catalog, Extractor

OFFSET = 7

class Where(Extractor):
    name = "where"
    gain: int = 1

    def extract(self, picture):
        in_worker = picture.width == 48 and os.getpid() != MAIN
        return [self.gain * OFFSET, in_worker]

MAIN = os.getpid()
with Catalog.create("catalog.h5", "where:gain=2", plugins=[Where]) as catalog:
    catalog.add("photos", jobs=2)
    print(catalog.vectors()[1]["where"].tolist())
"""


@pytest.mark.parametrize("arguments", [["-c", NOTEBOOK], ["script.py"]], ids=["no file", "unguarded script"])
def test_a_class_defined_in_main_runs_in_workers(arguments):
    write_images("photos", range(6))
    Path("script.py").write_text(NOTEBOOK)
    assert subprocess.check_output([sys.executable, *arguments], text=True, timeout=120) == f"{[[14.0, 1.0]] * 6}\n"


class Scaled(Metric):
    name = "scaled"
    euclidean = True

    def fit(self, vectors):
        return {"scale": vectors.std(axis=0) + 1e-9}

    def prepare(self, vectors, statistics):
        return vectors / statistics["scale"]


def test_a_metric_may_call_what_it_fits_scale():
    vectors = np.random.default_rng(0).normal(size=(100, 3)) * [1, 30, 1000]
    expected = cdist(vectors[:1], vectors, "seuclidean", V=vectors.var(axis=0))[0].argsort()[:10].tolist()
    with Catalog.create("catalog.h5", "vector:dim=3,metric=scaled", plugins=[Scaled]) as catalog:
        catalog.add_vectors(map(str, range(100)), vectors)
    with Catalog.open("catalog.h5", plugins=[Scaled]) as catalog:
        assert [int(hit.path) for hit in catalog.search(vectors[0])] == expected


class OnePlane(ColorSpace):
    name = "one-plane"
    channels = (Channel("light", 0, 255, "intensity"),)
    plane: int = 0

    def convert(self, picture):
        return picture.rgb[..., self.plane]


def test_a_color_spaces_parameters_reach_its_intensity():
    flat = Picture(np.full((2, 2, 3), (10, 20, 30), np.uint8), load_registry([OnePlane]))
    assert [flat.space(spec).intensity(flat)[0].max() for spec in ("one-plane", "one-plane:plane=2")] == [10, 30]
