"""The verifier: what it measures, how it weighs that, and that every command gets its verdict from it."""

import os

import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks.alterations import VERSIONS
from benchmarks.copies import levels_by_command
from cbir_core import Catalog, Catalogs, Extractor, Picture, Reranker
from cbir_plugins.verify import rule
from cbir_plugins.verify.colors import Recoloring, recoloring
from cbir_plugins.verify.fit import Evidence, Fit
from cbir_plugins.verify.geometry import project
from cbir_plugins.verify.scene import Scene
from conftest import artwork

# Measuring


def fit_of(stored, shown, left=0, top=0):
    """The stored picture laid on what is shown, with its top left there, at its own scale."""
    scene = Scene(Picture(np.asarray(shown)))
    zoom = scene.enlarged
    homography = np.array([[zoom, 0, (left + 0.5) * zoom - 0.5], [0, zoom, (top + 0.5) * zoom - 0.5], [0, 0, 1]])
    return Fit.of(scene, np.asarray(stored), homography, 7, rule.FEWEST_PIXELS)


def waves(across, down):
    y, x = np.mgrid[:120, :160]
    return np.uint8(128 + 50 * np.sin(across * x) + 50 * np.sin(down * y))[..., None].repeat(3, axis=2)


THING = artwork(1, (160, 120))


def test_points_are_projected_as_the_matrix_says():
    homography, point = np.array([[2, 0.5, 3], [0.1, 1, -4], [0.01, 0.02, 1]]), np.array([10, 20, 1])
    x, y, w = homography @ point
    assert project(homography, np.array([10 + 20j])) == pytest.approx([x / w + 1j * y / w])


def test_the_evidence_of_a_thing_that_lies_in_a_larger_picture():
    desk = Image.new("RGB", (400, 300), "grey")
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
    assert fit.evidence.corner_gap == pytest.approx(np.hypot(200, 120) / 400, rel=0.01)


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
    assert (evidence.regularity > 0.8) == is_regular


def test_a_change_of_colours_is_measured_as_what_it_is():
    rgb, everywhere = np.asarray(THING), np.ones((120, 160), bool)
    assert recoloring(rgb, rgb, everywhere).gap < 1e-4
    darker = recoloring(rgb, np.uint8((rgb + 32.0) * 0.9 - 28), everywhere)
    assert darker.exposure < -0.05
    assert darker.cast < 0.01
    assert recoloring(rgb, 255 - rgb, everywhere).contrast < 0
    rolled = recoloring(rgb, np.roll(rgb, 1, axis=2), everywhere)
    assert abs(np.degrees(np.angle(rolled.hues))) == pytest.approx(120, abs=1)


# Weighing

CLEAR = Evidence(
    inliers=60, telling=150, blocks=140, mean=0.9, closeness=0.98, isotropy=0.8, regularity=0.2, in_view=1,
    coverage=0.3, side=200, corner_gap=0.4,
)  # fmt: skip
UNCHANGED = Recoloring(cast=0, exposure=0, contrast=1, spread=0, accent=0, richness=0.2, hues=1, saturation=1)
SQUARE = np.array([[0, 0], [9, 0], [9, 9], [0, 9]], np.float32)


@pytest.mark.parametrize(
    ("changes", "is_convincing"),
    [
        pytest.param({}, True, id="clear"),
        pytest.param({"side": 40}, False, id="tiny"),
        pytest.param({"telling": 7, "blocks": 7}, False, id="hardly any detail"),
        pytest.param({"blocks": 60}, True, id="glare"),
        pytest.param({"blocks": 60, "in_view": 0.5}, False, id="glare on a part"),
        pytest.param({"blocks": 50, "closeness": 0.8}, False, id="a silhouette"),
        pytest.param({"blocks": 40}, False, id="a shared logo"),
        pytest.param({"inliers": 10, "blocks": 100}, True, id="fair support"),
        pytest.param({"inliers": 10, "blocks": 100, "in_view": 0.5}, False, id="fair support of a part"),
        pytest.param({"inliers": 0, "mean": 0.75}, True, id="no keypoints"),
        pytest.param({"inliers": 0, "mean": 0.75, "in_view": 0.5}, False, id="no keypoints on a part"),
        pytest.param({"inliers": 0, "blocks": 120}, False, id="no keypoints, and gaps"),
        pytest.param({"regularity": 0.9, "closeness": 0.94}, True, id="a repeat"),
        pytest.param({"regularity": 0.9, "closeness": 0.94, "inliers": 6}, False, id="a repeat with few keypoints"),
        pytest.param({"regularity": 0.9, "closeness": 0.9}, False, id="another grid"),
        pytest.param({"isotropy": 0.02}, False, id="stripes anywhere"),
        pytest.param({"isotropy": 0.02, "corner_gap": 0}, True, id="stripes in one frame"),
        pytest.param({"isotropy": 0.02, "corner_gap": 0, "mean": 0.8}, False, id="other stripes in one frame"),
        pytest.param({"isotropy": 0.02, "coverage": 1, "mean": 0.97}, True, id="trimmed stripes"),
        pytest.param({"isotropy": 0.15}, True, id="wood grain"),
    ],
)
def test_what_convinces(changes, is_convincing):
    assert rule.is_convincing(CLEAR._replace(**changes)) == is_convincing


@pytest.mark.parametrize(
    ("changes", "in_a_photo", "in_one_frame"),
    [
        pytest.param({}, "same", "same", id="unchanged"),
        pytest.param({"contrast": -1}, "colorway", "colorway", id="a negative"),
        pytest.param({"cast": 0.2, "richness": 0}, "same", "colorway", id="two inks, a little warmer"),
        pytest.param({"cast": 0.5, "richness": 0}, "colorway", "colorway", id="two inks, far warmer"),
        pytest.param({"cast": 0.5}, "same", "colorway", id="many inks, far warmer"),
        pytest.param({"spread": 0.3, "hues": 1j}, "colorway", "colorway", id="turned hues"),
        pytest.param({"spread": 0.3, "saturation": 0}, "colorway", "colorway", id="grey"),
        pytest.param({"accent": 0.5}, "same", "colorway", id="one small ink changed"),
    ],
)
def test_what_light_explains(changes, in_a_photo, in_one_frame):
    change = UNCHANGED._replace(**changes)
    assert rule.levels({1: rule.Find(CLEAR, change, SQUARE)}) == {1: in_a_photo}
    assert rule.levels({1: rule.Find(CLEAR, change, SQUARE)}, is_held=True) == {1: in_one_frame}
    assert rule.levels({1: rule.Find(CLEAR._replace(corner_gap=0), change, SQUARE)}) == {1: in_one_frame}


def test_a_pale_sibling_is_a_colourway_of_a_picture_that_is_held():
    sibling = {1: rule.Find(CLEAR._replace(corner_gap=0), UNCHANGED._replace(cast=0.06, richness=0), SQUARE)}
    assert rule.levels(sibling) == {1: "same"}
    assert rule.levels(sibling, is_held=True) == {1: "colorway"}


def test_finds_in_one_place_are_held_against_each_other():
    best, warmer = rule.Find(CLEAR, UNCHANGED, SQUARE), rule.Find(CLEAR, UNCHANGED._replace(cast=0.2), SQUARE)
    logo = rule.Find(CLEAR._replace(blocks=60), UNCHANGED, SQUARE)
    assert list(rule.levels({1: warmer, 2: logo, 3: best}).items()) == [(3, "same"), (1, "colorway")]
    apart = {1: warmer._replace(outline=SQUARE + 20), 2: logo._replace(outline=SQUARE + 40), 3: best}
    assert rule.levels(apart) == dict.fromkeys([1, 2, 3], "same")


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
