"""Finding the thing inside a photo, and saying whether we have it."""

import json
import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

from cbir_core import Catalog
from conftest import REPOSITORY, SWATCHES, artwork

CORNERS = np.array([[130, 90], [520, 130], [480, 430], [90, 380]])


def photo(*things):
    """A dim, warm photo of a speckled desk, with each (image, corners) lying on it."""
    rng = np.random.default_rng(0)
    desk = cv2.resize(rng.integers(90, 150, (30, 50, 3), np.uint8), (1000, 600))
    for image, corners in things:
        own = np.array([[0, 0], [image.width, 0], image.size, [0, image.height]], "f4")
        warp = cv2.getPerspectiveTransform(own, corners.astype("f4"))
        cv2.warpPerspective(np.asarray(image), warp, (1000, 600), desk, borderMode=cv2.BORDER_TRANSPARENT)
    lit = cv2.GaussianBlur(desk, (0, 0), 0.8) * np.array([0.9, 0.8, 0.65]) + rng.normal(15, 3, desk.shape)
    return Image.fromarray(lit.clip(0, 255).astype(np.uint8))


def found(hits):
    return [(hit.path.stem, hit.match) for hit in hits if hit.match]


def recolored(image):
    return Image.merge("RGB", image.split()[1:] + image.split()[:1])


@pytest.fixture(scope="module")
def gallery_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    for seed in range(30):
        artwork(seed).save(folder / f"{seed}.png")
    recolored(artwork(1)).save(folder / "1-recolored.png")
    with Catalog.create(folder / "catalog.h5") as catalog:
        catalog.add(folder)
    return folder


@pytest.fixture
def gallery(gallery_file):
    with Catalog.open(Path(shutil.copytree(gallery_file, "gallery"), "catalog.h5")) as catalog:
        yield catalog


def test_a_thing_is_confirmed_outlined_and_said_to_be(gallery, cli):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo((artwork(7), CORNERS)).rotate(90, expand=True).save("photo.jpg", exif=exif)
    shutil.move("gallery/catalog.h5", "catalog.h5")
    shutil.rmtree("gallery")
    first, *others = cli.json("search", "photo.jpg", "--html", "sheet.html")["hits"]
    assert (Path(first["path"]).stem, first["match"]) == ("7", "same")
    assert np.abs(first["outline"] - CORNERS).max() < 8
    assert {(hit["match"], hit["outline"]) for hit in others} == {(None, None)}
    assert [hit["distance"] for hit in others] == sorted(hit["distance"] for hit in others)
    assert "Confirmed: the same thing" in cli("search", "photo.jpg").stdout
    assert re.search(r'viewBox="0 0 1000 600".*<polygon points="1[23]\d,[89]\d ', Path("sheet.html").read_text("utf-8"))
    plain = cli.json("search", "photo.jpg", "--no-confirm")
    assert plain["confirmed"] is None
    assert not any(hit["match"] for hit in plain["hits"])
    part = cli.json("search", "photo.jpg", "--region", "80,30,600,450")["hits"][0]
    assert np.abs(part["outline"] - CORNERS).max() < 8


def test_a_stranger_is_said_not_to_be_there(gallery, cli):
    photo((artwork(99), CORNERS)).save("photo.jpg")
    shown = cli("search", "photo.jpg", "-c", gallery.path, "--html", "sheet.html").stdout
    assert "Nothing was confirmed" in shown
    assert "Nothing was confirmed" in Path("sheet.html").read_text("utf-8")


def test_two_things_are_both_found_unless_filtered_out(gallery):
    query = photo((artwork(3), CORNERS), (artwork(4), np.roll(CORNERS, 1, axis=0) + np.array([440, 100])))
    assert sorted(found(gallery.search(query))) == [("3", "same"), ("4", "same")]
    assert found(gallery.search(query, where="name!=3.png")) == [("4", "same")]


def test_a_shared_logo_confirms_nothing(gallery):
    other = artwork(99)
    other.paste(artwork(5).crop((0, 0, 130, 100)))
    assert found(gallery.search(photo((other, CORNERS)))) == []


@pytest.mark.parametrize(
    ("alter", "level"),
    [
        (ImageOps.mirror, "same"),
        (lambda image: image.crop((40, 30, 250, 200)), "same"),
        (lambda image: ImageOps.expand(image, 60, "white"), "same"),
        (lambda image: image.point(lambda level: 0.8 * level), "same"),
        (ImageOps.grayscale, "colorway"),
        (recolored, "colorway"),
        (lambda image: photo((ImageOps.invert(image), CORNERS)), "colorway"),
    ],
)
def test_each_alteration_gets_its_level(gallery, alter, level):
    assert found(gallery.search(alter(artwork(9)))) == [("9", level)]


def test_a_catalogued_image_confirms_only_when_asked_and_an_outside_twin_always(gallery):
    assert gallery.search("gallery/1.png").confirmed is None
    expected = [("1", "identical"), ("1-recolored", "colorway")]
    assert found(gallery.search(shutil.copy("gallery/1.png", "twin.png"))) == expected
    entry = next(entry for entry in gallery.entries() if entry.name == "1.png")
    os.remove("gallery/1.png")
    assert found(gallery.search(entry, confirm=True)) == found(gallery.search(entry, pattern=True)) == expected


def test_a_design_in_given_colours():
    inks = {"sage": "#9caa88", "terracotta": "#c4633f", "navy": "navy"}
    for name, ink in inks.items():
        for seed in (1, 2):
            ImageOps.colorize(artwork(seed).convert("L"), ink, "ivory").save(f"{seed}-{name}.png")
    with Catalog.create("catalog.h5") as catalog:
        catalog.add(".")
        for name in inks:
            hits = catalog.search("1-navy.png", pattern=True, colors=f"{name},cream")
            assert hits[0].path.stem == f"1-{name}"
            assert hits.confirmed == 3


def test_the_index_follows_the_catalog_from_one_image_up(catalog):
    for seed in range(14):
        artwork(seed).save(f"{seed}.png")
        catalog.add(f"{seed}.png")
        if seed in (0, 1, 13):
            assert found(catalog.search(photo((artwork(seed), CORNERS)))) == [(str(seed), "same")]
    catalog.remove("2.png")
    artwork(50).save("3.png")
    catalog.sync()
    for _ in range(2):
        levels = [found(catalog.search(photo((artwork(seed), CORNERS)))) for seed in (2, 3, 50)]
        assert levels == [[], [], [("3", "same")]]
        assert not catalog.verify()
        catalog.compact()


def test_poor_queries_get_look_alikes_and_no_confirmation(gallery):
    gallery.add(SWATCHES)
    blank = Image.new("RGB", (400, 300), "white")
    blank.save("blank.png")
    gallery.add("blank.png")
    small = [artwork(6).resize(size) for size in ((1, 1), (24, 18), (900, 2), (2, 900))]
    assert found(gallery.search(blank.resize((200, 150)))) == [("blank", "copy")]
    for query in (blank.resize((200, 120)), artwork(6).filter(ImageFilter.GaussianBlur(12)), *small):
        for options in ({}, {"photo": True}):
            hits = gallery.search(query, **options)
            assert (len(hits), hits.confirmed) == (10, 0)


def test_windows_find_stripes_on_a_plain_ground(swatches):
    room = Image.new("RGB", (800, 600), (225, 215, 200))
    room.paste(Image.open(SWATCHES / "stripes/sage-2.jpg").resize((330, 330)), (380, 120))
    windowed, whole = (swatches.search(room, photo=photo, confirm=False)[0] for photo in (True, False))
    assert windowed.path.match("stripes/sage-*")
    assert windowed.distance < 0.6 * whole.distance


def test_an_older_catalog_says_what_it_lacks_until_refreshed(cli):
    artwork(1).save("1.png")
    photo((artwork(1), CORNERS)).save("photo.png")
    cli("add", "1.png", "--scheme", "quick")
    assert cli("search", "photo.png").stderr == ""
    assert "'default' scheme has" in cli.error("search", "1.png", "--confirm", code=2)
    cli("scheme", "add", "default", "quick")
    cli("scheme", "drop", "quick")
    before = cli("search", "photo.png", "--json")
    assert "scheme refresh" in before.stderr
    assert json.loads(before.stdout)["confirmed"] is None
    assert "keypoints" in cli.json("info")["todo"][0]
    assert cli.json("scheme", "refresh")["filled"] == 1
    assert cli.json("search", "photo.png")["confirmed"] == 1
    assert cli.json("info")["todo"] == []


def test_like_silhouettes_are_not_one_thing(catalog, data):
    catalog.add([data / f"corel1k/dinosaurs/{number}.jpg" for number in (463, 474, 487)])
    assert [catalog.search(data / f"corel1k/dinosaurs/{number}.jpg").confirmed for number in (444, 450, 468)] == [0] * 3


def test_the_readmes_photo_is_found(cli):
    hits = cli.json("search", REPOSITORY / "examples/snapshot.jpg", "-c", REPOSITORY / "catalog.h5.example")["hits"]
    assert hits[0]["match"] == "same"
    assert Path(hits[0]["path"]).match("prints/meadow-sage.jpg")
    assert [hit["match"] for hit in hits[1:5]] == ["colorway"] * 3 + [None]


def test_real_photos_of_covers(data):
    with Catalog.create("catalog.h5") as catalog:
        catalog.add([*sorted((data / "covers/reference").iterdir())[::2], data / "sweethome3d/wallpaper"])
        photos = sorted((data / "covers/nokia").iterdir())[60:80]
        assert not any(catalog.search(each).confirmed for each in photos[1::2])
        assert sum(catalog.search(each)[0].path.name == each.name for each in photos[::2]) >= 9
        for family, size in (("wallp_fleur_de_lis_red_multi", 3), ("pink_with_stars_wallpaper", 4)):
            hits = catalog.search(data / f"sweethome3d/wallpaper/{family}.png", pattern=True)
            assert hits.confirmed == size
            assert [hit.match for hit in hits[2:size]] == ["colorway"] * (size - 2)
            assert hits[1].match in ("design", "colorway")


def test_what_is_confirmed_keeps_to_k_and_within(gallery):
    query = photo((artwork(7), CORNERS))
    confirmed, *others = gallery.search(query, 3, unlike=["gallery/2.png"])
    assert (confirmed.match, len(others)) == ("same", 2)
    assert found(gallery.search(query, within=gallery.search(query)[0].distance * 0.99)) == []


def test_confirmed_hits_come_by_level_and_a_held_query_does_not_make_its_versions_colourways(catalog):
    versions = {"mirrored": ImageOps.mirror, "darker": lambda image: image.point(lambda level: 0.75 * level)}
    for name, alter in (versions | {"recolored": recolored}).items():
        alter(artwork(1)).save(f"{name}.png")
    artwork(1).resize((128, 96), Image.LANCZOS).save("copy.jpg", quality=60)
    artwork(1).save("query.png")
    catalog.add(".")
    assert found(catalog.search("query.png", confirm=True)) == [
        ("query", "identical"), ("copy", "copy"), ("mirrored", "same"), ("darker", "same"), ("recolored", "colorway"),
    ]  # fmt: skip
