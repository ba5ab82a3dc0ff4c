"""Confirming a design as it is really seen, and saying no more about its colours than the pictures show."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from benchmarks.verdict_trials import as_a_shirt, between_bars, on_a_sheet
from cbir_core import Catalog
from conftest import artwork

FLOOR = np.array([[270, 400], [640, 400], [850, 590], [60, 590]])
LEFT_WALL = np.array([[90, 40], [230, 130], [230, 450], [90, 540]])
RIGHT_WALL = np.array([[670, 130], [810, 40], [810, 540], [670, 450]])
HEAD_ON = np.array([[250, 100], [650, 110], [640, 420], [240, 400]])


def in_a_room(image, corners, light=(0.9, 0.86, 0.8)):
    room = cv2.resize(np.random.default_rng(0).integers(90, 170, (12, 18, 3), np.uint8), (1800, 1200))
    own = np.array([[0, 0], [image.width, 0], image.size, [0, image.height]], "f4")
    warp = cv2.getPerspectiveTransform(own, 2 * corners.astype("f4"))
    cv2.warpPerspective(np.asarray(image), warp, (1800, 1200), room, borderMode=cv2.BORDER_TRANSPARENT)
    return Image.fromarray(np.uint8(cv2.resize(room, (900, 600), interpolation=cv2.INTER_AREA) * np.array(light)))


def printed(seed, *inks):
    """Shapes in the given inks, on the first of them. The seed decides the design."""
    rng, image = np.random.default_rng(seed), Image.new("RGB", (640, 640), inks[0])
    for at in range(150):
        corners = rng.uniform(0, 640, 2) + rng.normal(0, 32, (4, 2))
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), inks[1 + at % (len(inks) - 1)])
    return image.reduce(2)


def holding(catalog, **pictures):
    for name, image in pictures.items():
        image.save(f"{name}.png")
    catalog.add([f"{name}.png" for name in pictures], jobs=1)
    return catalog


def found(hits):
    return {hit.path.stem: hit.match for hit in hits if hit.match}


def mapped(hit, *points):
    projected = np.column_stack([points, np.ones(len(points))]) @ np.array(hit.evidence["homography"]).T
    return projected[:, :2] / projected[:, 2:]


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    for seed in range(12):
        artwork(seed, (320, 320)).save(folder / f"{seed}.png")
    with Catalog.create(folder / "catalog.h5") as catalog:
        catalog.add(folder, jobs=1)
        yield catalog


@pytest.mark.parametrize("corners", [FLOOR, LEFT_WALL, RIGHT_WALL], ids=["floor", "left", "right"])
def test_a_design_is_confirmed_at_a_slant_unless_the_photo_search_is_off(gallery, corners):
    query = in_a_room(artwork(5, (320, 320)), corners)
    hits = gallery.search(query)
    assert found(hits) == {"5": "same"}
    assert np.abs(mapped(hits[0], (0, 0), (1, 0), (1, 1), (0, 1)) - corners).max() < 12
    assert hits[0].evidence["agreement"] > 0.8
    assert found(gallery.search(query, photo=False)) == {}


def test_a_room_with_another_design_confirms_nothing(gallery):
    assert found(gallery.search(in_a_room(artwork(99, (320, 320)), FLOOR))) == {}


def test_the_homography_maps_the_whole_cut_out_into_the_whole_query_and_says_if_it_is_mirrored(catalog):
    holding(catalog, rug=ImageOps.expand(artwork(1), (80, 40, 80, 120), "white"))
    for alter, corners, sign in ((Image.Image.copy, HEAD_ON, 1), (ImageOps.mirror, HEAD_ON[[1, 0, 3, 2]], -1)):
        (hit,) = catalog.search(in_a_room(alter(artwork(1)), HEAD_ON), region=(150, 50, 600, 450))
        assert np.abs(mapped(hit, (1 / 6, 0.1), (5 / 6, 0.1), (5 / 6, 0.7), (1 / 6, 0.7)) - corners).max() < 6
        assert np.abs(hit.outline - corners).max() < 12
        assert np.sign(np.linalg.det(hit.evidence["homography"])) == sign


def test_siblings_with_other_margins_are_found_on_the_floor_and_the_nearest_comes_first(catalog):
    inks = {"red": ("#b33", "#edc", "#622"), "blue": ("#dde", "#238", "#69c"), "green": ("#374", "#ab6", "#eed")}
    margins = dict(zip(inks, (12, 40, 70), strict=True))
    holding(catalog, **{name: ImageOps.expand(printed(1, *inks[name]), margins[name], "white") for name in inks})
    for name in inks:
        hits = catalog.search(in_a_room(printed(1, *inks[name]), FLOOR))
        assert found(hits) == dict.fromkeys(inks, "colorway") | {name: "same"}
        assert hits[0].path.stem == name


def on_white(image, _):
    return ImageOps.expand(image.point(lambda level: 0.15 * level), 50, "white")


@pytest.mark.parametrize("frame", [on_white, between_bars, as_a_shirt, on_a_sheet])
def test_a_shared_outline_or_layout_confirms_nothing_and_its_content_does(catalog, frame):
    def weave(seed):
        return printed(seed, "#888", "#aaa", "#666")

    holding(catalog, **{str(seed): frame(weave(seed), None) for seed in range(4)})
    assert found(catalog.search(frame(weave(9), None))) == {}
    assert list(found(catalog.search(ImageEnhance.Brightness(frame(weave(2), None)).enhance(0.93)))) == ["2"]


def test_lettering_on_its_own_plain_ground_is_confirmed(catalog):
    def cover(words):
        page = Image.new("RGB", (400, 300), "ivory")
        ImageDraw.Draw(page).multiline_text((35, 40), words, "maroon", font_size=58)
        return page

    holding(catalog, one=cover("The Joy of\nWeaving\nby A. Loom"), other=cover("A History\nof Quilts\nand Rugs"))
    assert found(catalog.search(in_a_room(cover("The Joy of\nWeaving\nby A. Loom"), HEAD_ON))) == {"one": "same"}


def test_a_solid_logo_is_confirmed_by_its_outline(catalog):
    def logo(seed):
        reach = np.random.default_rng(seed).uniform(70, 145, 28) * np.exp(2j * np.pi * np.arange(28) / 28)
        page = Image.new("RGB", (400, 300), "white")
        ImageDraw.Draw(page).polygon([(200 + each.real, 150 + each.imag) for each in reach], "navy")
        return page

    assert found(holding(catalog, one=logo(1), other=logo(2)).search(in_a_room(logo(1), HEAD_ON))) == {"one": "same"}


def test_inks_that_change_their_order_of_light_and_dark_are_a_colourway(catalog):
    greys = [f"#{level:02x}{level:02x}{level:02x}" for level in (120, 20, 70, 170, 210, 250)]
    shuffled = [greys[at] for at in (0, 4, 1, 5, 2, 3)]
    holding(catalog, sibling=printed(1, *shuffled), other=printed(2, *greys))
    assert found(catalog.search(printed(1, *greys))) == {"sibling": "colorway"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: ImageOps.autocontrast(image, 1),
        lambda image: Image.fromarray(np.uint8(np.asarray(image) * np.array([1.12, 1, 0.85]))),
        lambda image: ImageEnhance.Brightness(image).enhance(1.4),
        lambda image: ImageEnhance.Color(image).enhance(1.3),
    ],
    ids=["enhanced", "warmer", "brighter", "more vivid"],
)
def test_an_everyday_edit_is_the_same(catalog, edit):
    dull = artwork(1).point(lambda level: 30 + 0.5 * level)
    assert found(holding(catalog, dull=dull).search(edit(dull))) == {"dull": "same"}


def test_a_photo_cannot_settle_which_of_two_pale_colourways_it_shows(catalog):
    inks = {"stone": ("#c8c2b8", "#8c8780"), "silver": ("#c0c1c4", "#858689"), "navy": ("#225", "#c93")}
    holding(catalog, **{name: printed(1, *each) for name, each in inks.items()})
    hits = catalog.search(in_a_room(printed(1, *inks["silver"]), HEAD_ON, light=(0.86, 0.84, 0.81)))
    assert found(hits) == {"stone": "design", "silver": "design", "navy": "colorway"}


def test_finds_are_grouped_by_design_and_by_colourway(catalog):
    red, blue = printed(1, "#b33", "#edc", "#622"), printed(1, "#dde", "#238", "#69c")
    holding(catalog, red=red, small_red=red.resize((250, 250)), blue=blue, dim_blue=blue.point(lambda v: 0.9 * v))
    holding(catalog, other=artwork(1))
    query = Image.new("RGB", (800, 400))
    query.paste(in_a_room(red, HEAD_ON).crop((210, 60, 690, 460)))
    query.paste(artwork(1), (480, 80))
    evidence = {hit.path.stem: hit.evidence for hit in catalog.search(query)}

    def groups(key):
        return {frozenset(name for name in evidence if evidence[name][key] == each[key]) for each in evidence.values()}

    assert groups("design_group") == {frozenset(["red", "small_red", "blue", "dim_blue"]), frozenset(["other"])}
    assert groups("colorway_group") == set(map(frozenset, [["red", "small_red"], ["blue", "dim_blue"], ["other"]]))


def test_a_blurred_query_gets_no_verdict(gallery):
    assert found(gallery.search(artwork(5, (320, 320)).filter(ImageFilter.GaussianBlur(6)))) == {}


def test_duplicates_reach_a_design_only_when_asked_to(catalog):
    holding(catalog, flat=printed(1, "#c0c1c4", "#858689"))
    holding(catalog, photo=in_a_room(printed(1, "#c0c1c4", "#858689"), HEAD_ON, light=(1, 0.85, 0.95)))
    assert catalog.duplicates(match="same") == []
    assert [[each.match for each in group] for group in catalog.duplicates(match="design")] == [[None, "design"]]
