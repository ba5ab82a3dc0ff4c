"""The verifier: what it measures, how it weighs that, and that every command gets its verdict from it."""

import itertools
import os

import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks.alterations import VERSIONS
from benchmarks.copies import levels_by_command
from cbir_core import Catalog, Catalogs, Extractor, Picture, Reranker
from cbir_plugins.verify import rule
from cbir_plugins.verify.colors import recoloring
from cbir_plugins.verify.fit import Fit
from cbir_plugins.verify.geometry import hamming_table, project
from cbir_plugins.verify.reference import Reference
from cbir_plugins.verify.scene import Scene
from conftest import artwork

# Measuring


def fit_of(stored, shown, left=0, top=0):
    """The stored picture laid on what is shown, with its top left there, at its own scale."""
    scene = Scene(Picture(np.asarray(shown)))
    zoom = scene.enlarged
    homography = np.array([[zoom, 0, (left + 0.5) * zoom - 0.5], [0, zoom, (top + 0.5) * zoom - 0.5], [0, 0, 1]])
    return Fit.of(scene, Reference(np.asarray(stored), np.empty((0, 36), np.uint8)), homography, 7, rule.FEWEST_PIXELS)


def waves(across, down):
    y, x = np.mgrid[:120, :160]
    return np.uint8(128 + 50 * np.sin(across * x) + 50 * np.sin(down * y))[..., None].repeat(3, axis=2)


THING = artwork(1, (160, 120))


def test_points_are_projected_as_the_matrix_says():
    homography, point = np.array([[2, 0.5, 3], [0.1, 1, -4], [0.01, 0.02, 1]]), np.array([10, 20, 1])
    x, y, w = homography @ point
    assert project(homography, np.array([10 + 20j])) == pytest.approx([x / w + 1j * y / w])


def test_the_evidence_of_a_thing_that_lies_in_a_larger_picture():
    desk = Image.linear_gradient("L").rotate(45, fillcolor=90).resize((400, 300)).convert("RGB")
    desk.paste(THING, (200, 60))
    fit = fit_of(THING, desk, 200, 60)
    assert fit.outline / fit.scene.enlarged == pytest.approx(
        np.array([[200, 60], [360, 60], [360, 180], [200, 180]]), abs=0.1
    )
    assert fit.evidence.inliers == 7
    assert fit.evidence.share > 0.98
    assert fit.evidence.mean > 0.9
    assert fit.evidence.in_view == 1
    assert fit.evidence.coverage == pytest.approx(160 * 120 / (400 * 300), rel=0.01)
    assert fit.evidence.side == pytest.approx((160 * 120) ** 0.5, rel=0.01)
    assert fit.evidence.corner_gap == pytest.approx(np.hypot(200, 120) / 500, rel=0.01)


def test_the_evidence_of_half_a_thing_and_of_another_thing():
    half = fit_of(THING, THING.crop((80, 0, 160, 120)), left=-80).evidence
    assert half.in_view == pytest.approx(0.5, abs=0.02)
    assert half.coverage == pytest.approx(1, abs=0.03)
    other = fit_of(THING, artwork(2, (160, 120))).evidence
    assert other.share < 0.1
    assert other.corner_gap < 1e-6
    assert fit_of(THING, THING, left=155) is None


@pytest.mark.parametrize(
    ("picture", "is_striped", "is_regular"),
    [(waves(0.8, 0), True, True), (waves(0.8, 0.8), False, True), (np.asarray(THING), False, False)],
)
def test_stripes_and_repeats_are_measured_as_such(picture, is_striped, is_regular):
    evidence = fit_of(picture, picture).evidence
    assert (evidence.isotropy < 0.1) == is_striped
    assert (evidence.variety < 30) == is_regular


def test_a_change_of_colours_is_measured_as_what_it_is():
    rgb, everywhere = np.asarray(THING), np.ones((120, 160), bool)
    assert recoloring(rgb, rgb, everywhere).gap < 1e-4
    darker = recoloring(rgb, np.uint8((rgb + 32.0) * 0.9 - 28), everywhere)
    assert darker.exposure < -0.05
    assert darker.cast < 0.01
    assert recoloring(rgb, 255 - rgb, everywhere).contrast < 0
    rolled = recoloring(rgb, np.roll(rgb, 1, axis=2), everywhere)
    assert np.degrees(rolled.turn) == pytest.approx(120, abs=1)


# One verdict

TEXTURES = ("wallpaper/wallp_tomatoes.*", "rug/*", "fabric/*flower*")
EXPECTED = {
    "turned": "copy", "mirrored": "same", "cropped": "same", "cropped and mirrored": "same", "darkened": "same",
    "watermarked": "same", "recoloured": "colorway",
}  # fmt: skip


def test_search_match_and_duplicates_give_real_textures_one_level(data, tmp_path):
    sources = [next((data / "sweethome3d").glob(name)) for name in TEXTURES]
    with Catalog.create("held.h5") as catalog:
        catalog.add(sources, jobs=1)
    for kind, level in EXPECTED.items():
        found = levels_by_command("held.h5", sources, VERSIONS[kind], tmp_path / kind)
        assert found == [(level,) * 3] * len(sources), kind


def test_a_mirrored_plain_cloth_is_the_same_to_every_command(tmp_path):
    """It has no keypoints, and its thumbnail is nearly flat."""
    sources = [tmp_path / f"{seed}.png" for seed in range(3)]
    for seed, path in enumerate(sources):
        weave = np.random.default_rng(seed).normal(0, 6, (400, 400, 1))
        Image.fromarray(np.uint8(weave + np.array([150, 120, 90]))).save(path)
    with Catalog.create("held.h5") as catalog:
        catalog.add(sources, jobs=1)
    assert levels_by_command("held.h5", sources, ImageOps.mirror, tmp_path / "versions") == [("same",) * 3] * 3


class Direction(Extractor):
    """How much a picture varies downwards, and across."""

    name = "direction"

    def extract(self, picture):
        return [picture.rgb.std(axis=axis).mean() for axis in (0, 1)]


def test_a_turned_cloth_is_found_though_many_others_have_its_direction():
    def cloth(seed, red):
        grain = np.random.default_rng(seed).normal(0, 25, (1, 96, 1)).repeat(96, axis=0)
        return Image.fromarray(np.uint8((grain + np.array([red, 120, 120])).clip(0, 255)))

    for seed in range(1, 25):
        cloth(seed, 128 + seed // 4).save(f"{seed}.png")
    cloth(0, 120).rotate(90).save("held.png")
    with Catalog.create("catalog.h5", "color+direction:weight=50", plugins=[Direction]) as catalog:
        catalog.add(".")
        cloth(0, 120).save("delivered.png")
        assert "held.png" not in [hit.path.name for hit in catalog.search("delivered.png", 12)]
        assert [(each.match, each.path.name) for each in catalog.match("delivered.png", jobs=1)] == [
            ("copy", "held.png")
        ]


def test_catalogued_images_are_verified_though_an_extractor_is_no_longer_installed():
    artwork(1).save("1.png")
    ImageOps.mirror(artwork(1)).save("mirrored.png")
    with Catalog.create("catalog.h5", "color+direction+keypoints", plugins=[Direction]) as catalog:
        catalog.add(["1.png", "mirrored.png"], jobs=1)
    with Catalog.open("catalog.h5") as catalog:
        assert [hit.match for hit in catalog.search(0, confirm=True)] == ["identical", "same"]


def test_a_crop_has_one_level_however_far_duplicates_goes(catalog):
    artwork(1, (640, 480)).save("whole.png")
    artwork(1, (640, 480)).crop((100, 80, 400, 330)).save("crop.png")
    catalog.add(["crop.png", "whole.png"], jobs=1)
    for match in ("same", "colorway"):
        assert [[each.match for each in group] for group in catalog.duplicates(match=match)] == [[None, "same"]]


def test_a_turned_copy_is_outlined_from_the_stored_pictures_top_left(catalog):
    artwork(1).save("held.png")
    catalog.add("held.png", jobs=1)
    (turned,), (mirrored,) = catalog.search_many([artwork(1).rotate(90, expand=True), ImageOps.mirror(artwork(1))])
    assert (turned.match, turned.outline) == ("copy", [[0, 320], [0, 0], [240, 0], [240, 320]])
    assert (mirrored.match, mirrored.outline) == ("same", [[320, 0], [0, 0], [0, 240], [320, 240]])


@pytest.mark.parametrize("scheme", ["default", "color"])
def test_a_copy_of_a_picture_that_is_offline_is_the_same(scheme):
    os.mkdir("drive")
    stripes = Image.fromarray(np.uint8(waves(0.15, 0) * np.array([1, 0.6, 0.3])))
    stripes.save("drive/stripes.png")
    stripes.rotate(180).save("delivered.jpg", quality=90)
    with Catalog.create("catalog.h5", scheme) as catalog:
        catalog.add("drive", jobs=1)
        os.rename("drive", "away")
        assert [(each.match, each.offline) for each in catalog.match("delivered.jpg", jobs=1)] == [("same", True)]


def test_several_catalogs_say_that_nothing_is_held_only_if_all_have_checked():
    artwork(1).save("1.png")
    for scheme in ("default", "quick"):
        with Catalog.create(f"{scheme}.h5", scheme) as catalog:
            catalog.add("1.png", jobs=1)
    with Catalogs(["default.h5", "quick.h5"]) as several:
        assert [several.search(artwork(seed)).confirmed for seed in (1, 2)] == [1, None]


class Credulous(Reranker):
    """Calls every candidate a colourway."""

    name = "credulous"
    judges = True

    def rerank(self, question, shortlist, studied):
        shortlist.judged = True
        for image in shortlist.images:
            shortlist.attach(image, match="colorway")


def test_a_plugins_judge_serves_every_command_and_cannot_overrule_a_copy():
    for seed in (1, 2):
        artwork(seed).save(f"{seed}.png")
    artwork(2).save("copy.jpg", quality=90)
    artwork(3).save("stranger.png")
    with Catalog.create("catalog.h5", "color", plugins=[Credulous]) as catalog:
        catalog.add(["1.png", "2.png"], jobs=1)
        hits = catalog.search("copy.jpg", credulous=True)
        assert [(hit.path.name, hit.match) for hit in hits] == [("2.png", "copy"), ("1.png", "colorway")]
        assert [each.match for each in catalog.match(["copy.jpg", "stranger.png"], jobs=1)] == ["copy", "colorway"]
        assert [each.match for each in catalog.duplicates(match="colorway")[0]] == [None, "colorway"]


class Contrary(Reranker):
    """Calls the nearest candidate a colourway, and the next one the same."""

    name = "contrary"
    judges = True

    def rerank(self, question, shortlist, studied):
        for image, level in zip(shortlist.images, ("colorway", "same"), strict=False):
            shortlist.attach(image, match=level)


def test_hits_come_by_level_whatever_order_the_judge_leaves(swatch_file):
    with Catalog.open(swatch_file, plugins=[Contrary]) as catalog:
        assert [hit.match for hit in catalog.search(artwork(1), 3, confirm=False, contrary=True)] == [
            "same",
            "colorway",
            None,
        ]


def test_hamming_distances_are_exact_for_any_number_of_points():
    rng = np.random.default_rng(0)
    for counts in itertools.product((0, 1, 7, 33, 390), repeat=2):
        left, right = (rng.integers(0, 256, (2 * count, 32), np.uint8)[::2] for count in counts)
        assert np.array_equal(hamming_table(left, right), np.bitwise_count(left[:, None] ^ right).sum(axis=2))
