"""Duplicates that are safe to act on, and checking a delivery."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.alterations import DELIVERED
from cbir_core import Catalog
from conftest import artwork, picture


@pytest.fixture
def quick():
    with Catalog.create("catalog.h5", "color") as catalog:
        yield catalog


def grouped(catalog, **options):
    catalog.add(".")
    return [[(member.path.name, member.match) for member in group] for group in catalog.duplicates(**options)]


def with_text(size, text, ground="white", ink="black", font_size=14):
    image = Image.new("RGB", size, ground)
    draw = ImageDraw.Draw(image)
    for line in range(8):
        draw.text((40, 40 + line * size[1] // 10), f"Field {line}: ______", ink, font_size=font_size)
    draw.text((size[0] // 2, size[1] // 2), text, ink, font_size=font_size)
    return image


def test_the_best_file_is_first_by_pixels_then_loss_then_age(quick, cli):
    image = artwork(1)
    image.save("a-poor.jpg", quality=15)
    image.resize((160, 120)).save("b-small.png")
    image.rotate(90, expand=True).save("c-turned.jpg", quality=80)
    image.save("d-later.jpg", quality=95)
    os.utime(shutil.copy("d-later.jpg", "e-original.jpg"), (10**9, 10**9))
    ImageOps.mirror(image).save("mirrored.png")
    image.resize((320, 120)).save("squashed.png")
    copies = [(name, "copy") for name in ("c-turned.jpg", "a-poor.jpg", "b-small.png")]
    assert grouped(quick) == [[("e-original.jpg", None), ("d-later.jpg", "identical"), *copies]]
    assert len(grouped(quick, match="identical")[0]) == len(grouped(quick, threshold=0)[0]) == 2
    document = cli.json("duplicates", "--html", "sheet.html")
    first = document["details"][0][0]
    assert document["groups"][0][0] == first["path"]
    assert first["modified"].startswith("2001-09-0")
    assert (first["bytes"], first["width"], first["root"]) == (os.path.getsize("d-later.jpg"), 320, os.getcwd())
    assert "2001-09-0" in cli("duplicates").stdout
    assert Path("sheet.html").read_text("utf-8").count("<img") == 5


LOOK_ALIKES = {
    "screenshots": lambda n: with_text((1920, 1080), f"Total: 1{n}8.00", "#eef1f5"),
    "forms": lambda n: with_text((1240, 1754), "x" if n else "", font_size=20),
    "dark": lambda n: with_text((800, 600), f"no. {n}", "#101014", "#303038", 24),
    "letterboxed": lambda n: ImageOps.expand(picture(n, (40, 30)), 300),
    "accents": lambda n: with_text((400, 400), "", ink=("#2030a0", "#a02030")[n], font_size=20),
    "shades": lambda n: Image.new("RGB", (64, 64), (200 - 4 * n, 0, 50 + 4 * n)),
}


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_look_alikes_are_not_copies(quick, suffix):
    for kind, make in LOOK_ALIKES.items():
        for number in range(2):
            make(number).save(f"{kind}-{number}.{suffix}", quality=85)
    LOOK_ALIKES["screenshots"](1).resize((1280, 720)).save("smaller.jpg")
    assert grouped(quick) == [[(f"screenshots-1.{suffix}", None), ("smaller.jpg", "copy")]]


def test_real_look_alikes_are_not_copies(quick, data):
    quick.add(data / "not-copies")
    assert len(quick) > 25
    assert quick.duplicates() == []


def test_many_copies_at_two_sizes_are_one_group(quick):
    for quality in range(60, 96, 2):
        artwork(1).save(f"large-{quality}.jpg", quality=quality)
        artwork(1).resize((100, 75)).save(f"small-{quality}.jpg", quality=quality)
    (group,) = grouped(quick)
    assert len(group) == 36
    assert group[0] == ("large-94.jpg", None)


def test_frames_and_transparency_count(quick):
    start = picture(7)
    for name, seed in (("a.png", 1), ("b.png", 2), ("a-again.tif", 1)):
        start.save(name, save_all=True, append_images=[picture(seed), picture(3)])
    start.save("still.png")
    cutout = picture(5).convert("RGBA")
    cutout.paste((255, 255, 255, 0), (0, 0, 20, 20))
    cutout.save("cutout.png")
    cutout.convert("RGB").resize((96, 80), Image.NEAREST).save("flattened.png")
    assert [sorted(dict(group)) for group in grouped(quick)] == [
        ["a-again.tif", "a.png"],
        ["cutout.png", "flattened.png"],
    ]


def test_only_what_is_safe_to_delete_is_extra(quick, cli):
    for seed in range(4):
        artwork(seed).save(f"{seed}.png")
        os.utime(f"{seed}.png", (10**9, 10**9))
        artwork(seed).save(f"{seed}.jpg")
    os.link("0.png", "0-link.png")
    for name in ("1-twin.png", "1-other-twin.png"):
        shutil.copy("1.png", name)
    quick.add(".")
    os.remove("1.png")
    os.remove("2.png")
    artwork(9).save("3.png")
    linked, orphaned = quick.duplicates()
    assert [bool(member.same_file_as) for member in linked] == [False, True, False]
    assert [(each.path.name, each.reachable) for each in orphaned][::2] == [("1-twin.png", True), ("1.png", False)]
    extra = cli("duplicates", "--extra", "-0", "--match", "same").stdout.split("\0")[:-1]
    assert sorted(Path(path).name for path in extra) == ["0.jpg", "1-other-twin.png", "1.jpg"]
    artwork(8).save("1-twin.png")
    assert [path.name for path in quick.extras([linked, orphaned])] == ["0.jpg"]


def test_versions_and_colourways(catalog):
    image = artwork(1)
    image.resize((640, 480)).save("original.png")
    for kind in ("trimmed", "mirrored", "framed", "watermarked"):
        DELIVERED[kind](image).save(f"{kind}.jpg", quality=90)
    Image.merge("RGB", image.split()[::-1]).save("other-inks.png")
    artwork(2).save("stranger.png")
    versions = {f"{kind}.jpg": "same" for kind in ("trimmed", "mirrored", "framed", "watermarked")}
    assert grouped(catalog) == []
    assert [*map(dict, grouped(catalog, match="same"))] == [{"original.png": None, **versions}]
    assert [*map(dict, grouped(catalog, match="colorway"))] == [
        {"original.png": None, **versions, "other-inks.png": "colorway"}
    ]


def test_a_delivery(catalog, cli):
    for folder in ("archive", "in"):
        os.mkdir(folder)
    for seed, kind in enumerate(["exact", *DELIVERED]):
        artwork(seed).save(f"archive/{kind}.png")
        DELIVERED.get(kind, lambda image: image)(artwork(seed)).save(f"in/{kind}.png")
    artwork(50).save("in/=new.png")
    Path("in/broken.jpg").write_bytes(b"\xff\xd8\xff" + bytes(99))
    catalog.add("archive")
    before = Path("catalog.h5").read_bytes()
    document = cli.json("match", "in", "--csv", "table.csv", "--html", "sheet.html")
    levels = {"exact": "identical", "resized": "copy", "=new": None}
    assert {Path(each["query"]).stem: (each["match"], each["path"]) for each in document["results"]} == {
        kind: (levels.get(kind, "same"), None if kind == "=new" else os.path.abspath(f"archive/{kind}.png"))
        for kind in ("exact", "=new", *DELIVERED)
    }
    assert [Path(each["path"]).name for each in document["skipped"]] == ["broken.jpg"]
    assert document["counts"]["new"] == 1
    with open("table.csv", encoding="utf-8-sig", newline="") as file:
        assert sorted(row["match"] for row in csv.DictReader(file)) == ["", "copy", "identical", "new", *["same"] * 4]
    page = Path("sheet.html").read_text("utf-8")
    assert page.count("<img") == 13
    assert "broken.jpg" in page
    assert os.getcwd() not in page
    assert "1 copy, 1 skipped." in cli("match", "in/resized.png", "in/broken.jpg", "--csv", "table.csv").stdout
    assert Path("catalog.h5").read_bytes() == before


def test_a_plain_texture_is_known_in_a_mirror(catalog):
    grains = [Image.fromarray(np.random.default_rng(seed).integers(90, 160, (400, 400), np.uint8)) for seed in (1, 2)]
    grains[0].save("held.png")
    for name, grain in zip(("mirrored.png", "other.png"), grains, strict=True):
        grain.transpose(Image.FLIP_LEFT_RIGHT).save(name)
    catalog.add("held.png")
    assert [each.match for each in catalog.match(["mirrored.png", "other.png"], jobs=1)] == ["same", None]


def test_search_and_match_call_a_copy_a_copy_only_while_they_can_read_it(catalog, watcher):
    artwork(1).save("held.png")
    artwork(1).resize((200, 150)).save("query.jpg")
    catalog.add("held.png")
    catalog.add_scheme("quick")
    assert catalog.search("query.jpg")[0].match == catalog.search(np.asarray(artwork(1)))[0].match == "copy"
    assert catalog.match("query.jpg", scheme="quick")[0].match == "copy"
    assert "cannot confirm" in watcher.notices[0]
    os.remove("held.png")
    assert catalog.search("query.jpg")[0].match == "same"
