"""Searching a photo by its parts: rooms, cut-outs, likely hits, and the look-alikes of what was found."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

from cbir_core import Catalog, Catalogs
from cbir_plugins.stages import scoring
from conftest import REPOSITORY, SWATCHES, artwork

WALL = 225, 215, 200
CURTAIN, CUSHION = (40, 30, 300, 330), (480, 250, 760, 530)


def cloth(name, size=(330, 330)):
    return Image.open(SWATCHES / f"{name}.jpg").resize(size)


def room(*things):
    """A shaded wall with these (picture, box) on it."""
    wall = Image.fromarray((np.linspace(0.8, 1, 800)[:, None] * np.full((600, 1, 3), WALL)).astype(np.uint8))
    for picture, (left, top, right, bottom) in things:
        wall.paste(picture.resize((right - left, bottom - top)), (left, top))
    return wall


def furnished():
    return room((cloth("stripes/sage-2"), CURTAIN), (cloth("weave/rust-2"), CUSHION))


def draped():
    """Stripes in folds, which cannot be confirmed."""
    y, x = np.mgrid[:330, :330].astype(np.float32)
    folds = x + 3 * np.sin(y / 23), y + 3 * np.sin(x / 23)
    seen = cv2.remap(np.asarray(cloth("stripes/sage-1")), *folds, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return room((Image.fromarray(seen), CUSHION))


def kind(hit):
    return f"{hit.path.parent.name}/{hit.path.stem.partition('-')[0]}"


def lies_in(part, box):
    x, y = np.mean(part, axis=0)
    return box[0] < x < box[2] and box[1] < y < box[3]


def facts(hits):
    return [(hit.path, pytest.approx(hit.distance, abs=1e-4), hit.part, hit.likely) for hit in hits]


@pytest.fixture
def cloths(catalog):
    """One picture of each cloth, and not the one that the queries show."""
    catalog.add(sorted(SWATCHES.glob("*/*-1.jpg")))
    return catalog


def test_each_fabric_of_a_room_has_its_hits_and_its_part(cloths):
    hits = cloths.search(furnished(), confirm=False)
    parts = {kind(hit): hit.part for hit in hits[:3]}
    assert lies_in(parts["stripes/sage"], CURTAIN)
    assert lies_in(parts["weave/rust"], CUSHION)
    assert hits.to_json()["hits"][0]["part"] == hits[0].part
    whole = cloths.search(furnished(), confirm=False, photo=False)
    assert not any(hit.part or hit.likely for hit in whole)
    assert hits[0].distance < 0.8 * whole[0].distance


@pytest.mark.parametrize("under", [None, SWATCHES / "weave"])
def test_among_many_images_the_codes_choose_those_that_are_measured(swatches, monkeypatch, under):
    monkeypatch.setattr(scoring, "_REFINED", 8)
    swatches.remove(SWATCHES / "stripes/sage-2.jpg")
    of_all = swatches.search(furnished(), 3, confirm=False, under=under)
    monkeypatch.setattr(scoring, "_HOPEFUL", 0)
    monkeypatch.setattr(scoring, "_MANY", 1)
    measured, scores = [], scoring.Scorer.scores
    monkeypatch.setattr(scoring.Scorer, "scores", lambda *given: measured.append(scores(*given)) or measured[-1])
    assert facts(swatches.search(furnished(), 3, confirm=False, under=under)) == facts(of_all)
    assert np.isfinite(measured[0].distances).sum() <= 20


def test_a_part_of_a_region_is_in_the_pixels_of_the_whole_query(cloths):
    first = cloths.search(furnished(), region=(300, 100, 500, 500), confirm=False)[0]
    assert kind(first) == "weave/rust"
    assert lies_in(first.part, CUSHION)


def test_a_floor_is_straightened(cloths):
    flat = np.asarray(cloth("dots/navy-2", (400, 400)))
    corners = np.float32([[235, 335], [565, 335], [750, 570], [50, 570]])
    slant = cv2.getPerspectiveTransform(np.float32([[0, 0], [400, 0], [400, 400], [0, 400]]), corners)
    seen = cv2.warpPerspective(flat, slant, (800, 600), np.array(room()), borderMode=cv2.BORDER_TRANSPARENT)
    first = cloths.search(seen, confirm=False)[0]
    assert kind(first) == "dots/navy"
    (far_left, _), (far_right, _), (near_right, _), (near_left, _) = first.part
    assert near_left < far_left < far_right < near_right


def test_a_flat_swatch_keeps_the_hits_of_the_whole(cloths):
    for name in ("plaid/red-2", "dots/sage-3", "weave/navy-2"):
        usual, whole = (cloths.search(cloth(name), photo=photo, confirm=False) for photo in (None, False))
        assert usual == whole
        assert not any(hit.part for hit in usual)


def test_limits_and_filters_choose_among_the_same_hits(cloths):
    every = cloths.search(furnished(), 16, confirm=False)
    assert len(every) == 16
    assert [hit.distance for hit in every] == sorted(hit.distance for hit in every)
    assert facts(cloths.search(furnished(), 1, confirm=False)) == facts(every[:1])
    reach = (every[2].distance + every[3].distance) / 2
    assert facts(cloths.search(furnished(), within=reach, confirm=False)) == facts(every[:3])
    woven = cloths.search(furnished(), under=SWATCHES / "weave", confirm=False)
    assert [hit.path for hit in woven] == [hit.path for hit in every if hit.path.parent.name == "weave"]


@pytest.mark.parametrize("color", ["white", "black", (120, 140, 200)])
def test_a_plain_surround_counts_for_nothing(catalog, color):
    for source in SWATCHES.glob("*/*-1.jpg"):
        picture = Image.open(source)
        Path(source.parent.name).mkdir(exist_ok=True)
        (ImageOps.expand(picture, 150, color) if "navy" in source.name else picture).save(
            Path(source.parent.name, source.name), quality=95
        )
    catalog.add(["dots", "plaid", "stripes", "weave"])
    for design in ("dots", "plaid", "weave"):
        assert kind(catalog.search(cloth(f"{design}/navy-2"), confirm=False)[0]) == f"{design}/navy"
        cut_out = ImageOps.expand(cloth(f"{design}/red-2"), 300, color)
        assert kind(catalog.search(cut_out, confirm=False)[0]) == f"{design}/red"


def test_an_identical_cut_out_is_at_no_distance(cloths):
    ImageOps.expand(cloth("plaid/red-2"), 90, "white").save("cut-out.png")
    cloths.add("cut-out.png")
    assert [hit.match for hit in cloths.search(shutil.copy("cut-out.png", "query.png"), within=1e-3)] == ["identical"]


def test_the_only_image_of_a_catalog_is_not_likely_for_want_of_rivals(catalog):
    catalog.add(SWATCHES / "weave/rust-1.jpg")
    for name in ("dots/rust-2", "plaid/rust-2", "stripes/rust-2", "plaid/navy-2"):
        assert not catalog.search(room((cloth(name), CUSHION)))[0].likely


def test_another_design_is_not_likely_because_its_only_rivals_are_in_other_colors(catalog):
    catalog.add(SWATCHES.parent / "prints")
    assert [
        path.name for path in sorted(SWATCHES.glob("dots/*")) if catalog.search(path, confirm=False)[0].likely
    ] == []


def test_a_first_hit_that_stands_clear_is_likely_however_many_files_show_it(cloths):
    query = draped()
    for _ in range(2):
        hits = cloths.search(query)
        assert (kind(hits[0]), hits.confirmed) == ("stripes/sage", 0)
        assert [hit.likely for hit in hits] == [True] + [False] * 9
        assert "probably" in hits.verdict
        cloths.add([shutil.copy(SWATCHES / "stripes/sage-1.jpg", Path("stripes").mkdir(exist_ok=True) or "stripes")])
    assert not any(hit.likely for hit in cloths.search(room((artwork(3), CUSHION))))


def test_match_names_a_likely_image_and_does_not_call_it_new(cloths):
    Path("delivery").mkdir()
    draped().save("delivery/held.png")
    artwork(3).save("delivery/other.png")
    held, other = found = cloths.match("delivery")
    assert (held.match, held.likely, held.path) == (None, True, SWATCHES / "stripes/sage-1.jpg")
    assert (other.likely, other.path) == (False, None)
    assert (found.counts["likely"], found.counts["new"]) == (1, 1)


def test_a_likely_hit_must_stand_clear_of_every_catalog(cloths):
    query = draped()
    for name, is_likely in (("dots/red-3", True), ("stripes/sage-1", True), ("stripes/sage-3", False)):
        with Catalog.create(path := Path(name).stem + ".h5") as other:
            cloth(name).save(file := Path(name).stem + ".png")
            other.add([file, *(each for each in SWATCHES.glob("*/*-1.jpg") if each.parent.name != "stripes")])
        with Catalogs([cloths.path, path]) as both:
            hits = both.search(query)
        assert hits[0].path.stem == "sage-1"
        assert [hit.likely for hit in hits] == [is_likely] + [False] * 9


def test_a_blank_tiny_or_blurred_photo_has_look_alikes_and_no_verdict(cloths):
    Image.new("RGB", (300, 300), (60, 90, 160)).save("plain.png")
    cloths.add("plain.png")
    sharp = cloth("plaid/red-2")
    assert cloths.search(sharp, confirm=False)[0].likely
    blank, blurred = Image.new("RGB", (400, 250), (62, 90, 158)), sharp.filter(ImageFilter.GaussianBlur(6))
    for query in (blank, blurred, *(sharp.resize(size) for size in ((40, 40), (1, 1), (3000, 2), (2, 3000)))):
        hits = cloths.search(query)
        assert (len(hits), hits.confirmed, hits[0].likely) == (10, 0, False)


def test_once_a_thing_is_found_the_look_alikes_are_of_that_thing(catalog):
    Path("rooms").mkdir()
    for seed in range(4):
        room((artwork(20 + seed), (300, 150, 560, 410))).save(f"rooms/{seed}.png")
    navy = REPOSITORY / "examples/prints/meadow-navy.jpg"
    for at, source in enumerate(SWATCHES.glob("*/navy-1.jpg")):
        shutil.copy(source, f"navy-{at}.jpg")
    catalog.add(["rooms", navy, *Path().glob("navy-*")])
    query = room((Image.open(navy), (300, 150, 560, 410)))
    found, *alike = catalog.search(query, 3)
    assert found.path == navy
    assert found.match
    assert catalog.search(query).confirmed == 1  # a shaded backdrop is no evidence
    assert [(hit.path.name[:5], hit.part) for hit in alike] == [("navy-", found.outline)] * 2
    assert all(hit.path.parent.name == "rooms" for hit in catalog.search(query, 3, photo=False)[1:])


def test_marks_and_other_stages_keep_their_say_over_the_look_alikes():
    with Catalog.open(shutil.copy(REPOSITORY / "catalog.h5.example", "catalog.h5")) as catalog:
        query = REPOSITORY / "examples/snapshot.jpg"
        usual, expanded = catalog.search(query), catalog.search(query, expand=True)
        marked, unchecked = (catalog.search(query, unlike=[usual[-1]], confirm=each) for each in (None, False))
    assert [hit.distance for hit in expanded[4:]] != [hit.distance for hit in usual[4:]]
    assert facts(marked[:4]) == facts(usual[:4])
    assert facts(marked[4:]) == facts([hit for hit in unchecked if hit.path.parent.name != "prints"][:6])


def test_the_verdict_counts_colourways_and_not_files(catalog):
    prints = REPOSITORY / "examples/prints"
    for name in ("red", "navy"):
        Image.open(prints / f"meadow-{name}.jpg").reduce(2).save(f"small-{name}.jpg")
    catalog.add([prints, *Path().glob("small-*")])
    hits = catalog.search(REPOSITORY / "examples/snapshot.jpg")
    assert (hits.confirmed, hits.designs, hits.other_colorways) == (6, 1, 3)
    assert "3 other colourways" in hits.verdict


def test_the_files_of_a_held_repeat_are_one_design(swatches):
    hits = swatches.search(SWATCHES / "plaid/navy-2.jpg", 20, confirm=True)
    assert hits.confirmed > 3
    assert hits.designs == 1


def test_a_confirmed_hit_has_one_distance_however_many_are_asked_for():
    with Catalog.open(shutil.copy(REPOSITORY / "catalog.h5.example", "catalog.h5")) as catalog:
        few, every = (catalog.search(REPOSITORY / "examples/snapshot.jpg", k) for k in (4, 52))
    assert facts(few) == facts(every[:4])


def test_the_default_says_when_best_would_do_better(cloths):
    assert not cloths.search(cloth("plaid/red-2")).notes
    (note,) = cloths.search(room((cloth("stripes/sage-2"), CURTAIN), (cloth("stripes/rust-2"), CUSHION))).notes
    assert "cbir scheme add best" in note


def test_an_older_catalog_searches_the_whole_until_it_is_refreshed():
    with Catalog.create("catalog.h5", "quick") as catalog:
        catalog.add_scheme("default", "color+texture+pattern:weight=0+palette:weight=0+keypoints")
        catalog.drop_scheme("quick")
        Path("cloths").mkdir()
        for source in SWATCHES.glob("*/*-1.jpg"):
            shutil.copy(source, f"cloths/{source.parent.name}-{source.name}")
        catalog.add("cloths")
        before = catalog.search(furnished())
        assert not any(hit.part for hit in before)
        assert "cbir scheme refresh" in before.notes[0]
        Path("cloths/dots-red-1.jpg").rename("away.jpg")
        catalog.refresh()
        after = catalog.search(furnished(), 16, confirm=False)
        assert {hit.path.stem for hit in after[:2]} == {"stripes-sage-1", "weave-rust-1"}
        assert "dots-red-1" in {hit.path.stem for hit in after}  # it has no swatch, but still answers


@pytest.mark.parametrize("scheme", ["quick", "regions", "color+texture:metric=l1"])
def test_any_scheme_searches_parts_when_asked(scheme):
    with Catalog.create("catalog.h5", scheme) as catalog:
        catalog.add(sorted(SWATCHES.glob("*/*-1.jpg")))
        query = room((cloth("stripes/sage-2"), CURTAIN))
        assert not any(hit.part for hit in catalog.search(query))
        hits = catalog.search(query, photo=True)
        assert hits[0].path.parent.name == "stripes"
        assert lies_in(hits[0].part, CURTAIN)
        assert len({hit.id for hit in hits}) == 10
