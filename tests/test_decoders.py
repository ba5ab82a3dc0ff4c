"""The decoder hook: a third party's format, revisions, and what scans take and leave."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

import format_1
from cbir_core import Catalog, Decoder, Raster
from cbir_core.images.decode import decode
from cbir_core.plugin.registry import load_registry
from cbir_core.testing import run_checks
from conftest import artwork, listed, picture, write_images, write_plugin

RGB = np.asarray(picture(3, (96, 64)))


def npy(pixels="pixels", revision=1, more="", admit="wanted.admit(*pixels.shape[:2])"):
    body = f"""
        class Npy(Decoder):
            name = "npy"
            revision = {revision}
            suffixes = ("npy",)
            signature = b".NUMPY"

            def read(self, file, wanted):
                pixels = np.load(file)
                {admit}
                return Raster({pixels})
            {more}
    """
    return write_plugin(f"npy{len(list(Path().glob('*.py')))}", body, "Npy", "decoders")


def shown(raster, size=384, region=None):
    class Given(Decoder):
        name, signature = "given", b"given"

        def read(self, file, wanted):
            return raster

    return decode(io.BytesIO(b"given"), size, region, registry=load_registry([Given]))


def test_a_format_in_one_file_is_scanned_searched_and_never_a_copy(cli):
    os.mkdir("p")
    artwork(1).save("p/art.png")
    np.save("p/art.npy", artwork(1))
    assert cli.json("add", "p")["ignored_kinds"] == {".npy": 1}
    plugin = ("--plugin", npy())
    assert cli.json("sync", *plugin)["added"] == 1
    assert [hit["distance"] for hit in cli.json("search", "p/art.npy", *plugin)["hits"]] == [0, 0]
    assert cli.json("duplicates", *plugin)["groups"] == []
    stating = ("--plugin", npy(more="facts = lambda self, file: Facts(loss=0)"))
    assert len(cli.json("duplicates", *stating)["groups"]) == 1
    assert cli.json("sync")["skipped"] == []


def test_a_revision_concerns_only_the_files_of_its_decoder(watcher):
    write_images("p", range(4))
    np.save("p/dark.npy", RGB // 8)
    np.save("p/other.npy", RGB[:9])
    shutil.copy("p/dark.npy", "p/twin.npy")
    Image.fromarray(255 - RGB // 8).save("light.png")
    with Catalog.create("catalog.h5", "color+vector:dim=2,weight=0", plugins=[npy()]) as catalog:
        catalog.add("p")
        catalog.add_vectors(["p/dark.npy"], np.array([[3.0, 4]]))
        entries = catalog.entries()
    newer = npy("255 - pixels", 2, "changed_since = lambda self, file, revision: len(np.load(file)) > 9")
    with Catalog.open("catalog.h5", plugins=[newer], observer=watcher) as catalog:
        assert catalog.search("light.png")[0].distance > 0.01
        assert catalog.sync(dry_run=True).updated == 2
        assert watcher.extracted == 0
        report = catalog.sync()
        assert (report.updated, report.unchanged, report.filled, watcher.extracted) == (2, 5, 0, 2)
        assert {hit.path.name for hit in catalog.search("light.png", within=1e-4)} == {"dark.npy", "twin.npy"}
        assert catalog.entries() == entries
        assert not catalog.verify()
        assert catalog.search({"vector": [3.0, 4]}, weights={"vector": 1})[0].path.name == "dark.npy"
        assert catalog.sync().unchanged == 7
        assert watcher.extracted == 2


def test_a_refused_file_is_tried_again_only_when_the_decoders_change(watcher):
    os.mkdir("p")
    np.save("p/a.npy", RGB)
    refusing = npy(admit="raise NotImplementedError('three channels')")
    with Catalog.create("catalog.h5", plugins=[refusing], observer=watcher) as catalog:
        assert catalog.add("p").unsupported == catalog.sync().unsupported == watcher.extracted == 1
        assert "damaged" not in catalog.sync().skipped[0].reason
    with Catalog.open("catalog.h5", plugins=[npy(revision=2)]) as catalog:
        assert catalog.sync().added == 1


def test_a_format_1_catalog_does_not_read_its_ordinary_files_again(watcher, monkeypatch):
    format_1.unpack("all")
    shutil.copytree("all/compacted", "again")
    with Catalog.open("all/compacted/catalog.h5", observer=watcher) as catalog:
        count = len(catalog.entries())
        report = catalog.sync()
        assert (report.unchanged, watcher.extracted) == (count, 3)  # a refused file, and two removed ones
    monkeypatch.setattr("cbir_plugins.decoders.pillow.PillowDecoder.changed_since", lambda *_: True)
    with Catalog.open("all/compacted/catalog.h5") as catalog:
        assert catalog.sync().updated == 0
    with Catalog.open("again/catalog.h5") as catalog:
        entries = catalog.entries()
        assert catalog.sync().updated == count
        assert catalog.entries() == entries
        assert not catalog.verify()


def lab(rgb):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    return np.dstack(ImageCms.profileToProfile(Image.fromarray(rgb), *profiles, outputMode="LAB").split())


HALF = np.full((64, 96, 1), 0.5)
INKS = np.dstack([1 - RGB / 255, 0 * HALF])
ON_WHITE = RGB / 2 + 127.5
RASTERS = {
    "uint16": (Raster(RGB.astype(">u2") * 257), RGB),
    "12 bits": (Raster(RGB.astype(np.uint16) * 16, white=4080), RGB),
    "float": (Raster((RGB / 255).astype(np.float16)), RGB),
    "bool": (Raster(RGB[..., 0] > 99), (RGB[..., :1] > 99) * 255),
    "premultiplied": (Raster(np.dstack([RGB / 510, HALF]), premultiplied=True), ON_WHITE),
    "cmyk": (Raster(INKS, model="cmyk"), RGB),
    "cmyk and alpha": (Raster(np.dstack([INKS, HALF]), model="cmyk"), ON_WHITE),
    "lab": (Raster(lab(RGB).astype(np.uint16) * 257, model="lab"), RGB),
    "turned": (Raster(np.rot90(RGB), orientation=6), RGB),
}


@pytest.mark.parametrize("name", RASTERS)
def test_the_core_makes_srgb_of_any_raster(name):
    raster, expected = RASTERS[name]
    assert np.abs(shown(raster).rgb.astype(int) - expected).mean() < (2 if name == "lab" else 0.6)


def test_a_region_is_in_the_pixels_of_the_original_and_not_of_its_preview():
    part = shown(Raster(RGB, size=(960, 640)), region=(100, 200, 300, 400))
    assert (part.width, part.height) == (960, 640)
    assert np.array_equal(part.rgb, RGB[20:60, 10:40])


def test_scans_leave_caches_and_name_what_they_ignore(catalog, cli):
    caches = ["A Previews.lrdata/0", "System Volume Information", "A.photoslibrary/resources", "A.photoslibrary"]
    for seed, folder in enumerate(["A.photoslibrary/originals/0", *caches]):
        write_images(f"p/{folder}", [seed])
    others = ["a.docx", "b.DOCX", "c.eps", "notes"]
    for name in others:
        Path("p", name).write_text("words")
    assert "Ignored 4 other files: 2 .docx, 1 .eps, 1 without a suffix." in cli("add", "p").stdout
    assert listed(catalog) == ["p/A.photoslibrary/originals/0/0.png"]
    report = cli.json("sync")
    assert report["ignored"] == 4
    assert [Path(path).name for path in report["ignored_paths"]] == others


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        (None, {}),
        ("suffixes", {"more": "suffixes = ('.npy',)"}),
        ("leaves other files alone", {"more": "signature = b'.'"}),
        ("deterministic", {"pixels": "pixels ^ np.random.randint(2, size=pixels.shape, dtype='u1')"}),
        ("the same at any size", {"pixels": "pixels[:: 1 + (wanted.side < 99)]"}),
        ("asks before it holds pixels", {"admit": ""}),
        ("facts", {"more": "facts = lambda self, file: Facts(frames=2)"}),
    ],
)
def test_checks_find_a_faulty_decoder(fault, options):
    np.save("a.npy", RGB)
    failed = [each.check.partition(":")[0] for each in run_checks("npy", [npy(**options)], ["a.npy"]) if not each.ok]
    assert failed == [fault] * bool(fault)


@pytest.mark.parametrize("name", ["jpeg", "png", "gif", "webp", "avif", "bmp"])
def test_built_ins_conform_on_their_own_files(name, cli):
    artwork(1).save(f"a.{name}")
    assert len(cli.json("plugins", "check", name, f"a.{name}")["checks"]) > 6
