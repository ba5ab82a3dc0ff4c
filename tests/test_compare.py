"""Two files, compared without a catalog."""

import base64
import os
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from conftest import WINDOWS, artwork
from rooms import laid, looks_like

UPRIGHT = [[200, 100], [680, 100], [680, 460], [200, 460]]


def test_a_thing_is_found_in_a_photo_in_either_order(cli):
    artwork(1).save("flat.png")
    top_left, top_right, bottom_right, bottom_left = [[600, 520], [600, 60], [260, 60], [260, 520]]
    laid(artwork(1), [top_left, top_right, bottom_right, bottom_left]).save("photo.png")
    for names in (("flat.png", "photo.png"), ("photo.png", "flat.png")):
        found = cli.json("compare", *names)
        assert (found["match"], Path(found["found_in"]).name) == ("same", "photo.png")
        assert (found["mirrored"], found["turned"]) == (True, pytest.approx(90, abs=2))
        assert np.abs(np.subtract(found["outline"][0], top_left)).max() < 10
        assert 0.6 < found["agreement"] <= 1


@pytest.mark.parametrize(
    ("alter", "verdict", "pose", "back"),
    [
        (lambda image: image.rotate(-90, expand=True), "copy", "turned by 90° clockwise", "90° anticlockwise"),
        (ImageOps.mirror, "same", "mirrored", "mirrored"),
        (ImageOps.grayscale, "colorway", "neither mirrored nor turned", "nor turned"),
    ],
)
def test_the_verdict_and_the_pose_are_said_in_words(cli, alter, verdict, pose, back):
    artwork(1).save("a.png")
    alter(artwork(1)).save("b.png")
    lines = cli("compare", "a.png", "b.png").stdout.splitlines()
    assert lines[0].startswith(f"Confirmed as {verdict}. ")
    assert lines[1] == f"Against a.png, b.png is {pose}."
    assert re.fullmatch(r"\d+% of the detail in view agrees\.", lines[2])
    assert cli("compare", "b.png", "a.png").stdout.splitlines()[1].endswith(f"{back}.")


def test_the_page_and_the_palettes_are_of_the_matching_part(cli):
    name = "&lt;b.png" if WINDOWS else "<script>\x1b.png"
    artwork(1).save(name)
    laid(artwork(1), UPRIGHT).save("photo.png")
    assert "\x1b" not in cli("compare", name, "photo.png", "--html", "page.html").stdout
    page = Path("page.html").read_text("utf-8")
    assert not any(text in page for text in (name[:5], os.getcwd()))
    assert re.search(r'<polygon points="(19|20)\d,(9|10)\d ', page)
    _, straightened, flat = map(base64.b64decode, re.findall('base64,([^"]+)', page))
    assert looks_like(straightened, artwork(1))
    assert looks_like(flat, artwork(1))
    palettes = cli.json("compare", name, "photo.png")["palettes"]
    ours, theirs = (sum(each["share"] * np.array([*bytes.fromhex(each["hex"][1:])]) for each in p) for p in palettes)
    assert np.abs(ours - theirs).max() < 8  # though most of the photo is dark


@pytest.mark.parametrize("other", [artwork(2), Image.new("RGB", (1, 1), "red"), Image.new("RGB", (300, 200), "white")])
def test_a_stranger_is_not_confirmed_and_nothing_is_left_behind(cli, other, monkeypatch):
    os.mkdir("scratch")
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("scratch"))
    Path("catalog.h5").write_text("not to be touched")
    artwork(1).save("a.png")
    other.save("b.png")
    found = cli.json("compare", "a.png", "b.png", "--html", "page.html")
    assert (found["match"], found["mirrored"], found["agreement"]) == (None, None, None)
    assert all(found["palettes"])
    assert "Not confirmed" in Path("page.html").read_text("utf-8")
    assert sorted(each.name for each in Path().rglob("*")) == ["a.png", "b.png", "catalog.h5", "page.html", "scratch"]
    assert Path("catalog.h5").read_text() == "not to be touched"


def test_files_with_the_same_bytes_and_files_that_cannot_be_used(cli):
    artwork(1).save("a.png")
    for other in ("a.png", shutil.copy("a.png", "no suffix")):
        assert cli.json("compare", "a.png", other)["match"] == "identical"
    Path("words.png").write_text("words")
    for other in ("words.png", "absent.png", "."):
        assert cli.error("compare", "a.png", other).startswith(f"Cannot read {other}: ")
    assert "not be overwritten" in cli.error("compare", "a.png", "no suffix", "--html", "a.png")
    assert Path("a.png").read_bytes() == Path("no suffix").read_bytes()
