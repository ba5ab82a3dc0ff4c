"""The other ways to ask."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageOps

from benchmarks import alterations
from cbir_core import Catalog, UsageError
from conftest import SWATCHES, picture, write_images

PLAID = SWATCHES / "plaid/navy-2.jpg"


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_photo_sees_through_light_and_angle(swatches):
    sources = sorted(SWATCHES.glob("*/*-2.jpg"))
    photos = [alterations.phone_photo(pixels(path), np.random.default_rng(at)) for at, path in enumerate(sources)]
    plain, retried = (swatches.search_many(photos, photo=photo, confirm=False) for photo in (False, True))
    right = [
        sum(
            hits[0].path.match(f"{path.parent.name}/{path.name[:-6]}-*")
            for hits, path in zip(each, sources, strict=True)
        )
        for each in (plain, retried)
    ]
    assert right[0] < right[1]
    assert right[1] >= 14
    assert retried[0] == swatches.search(photos[0], photo=True, confirm=False, strategy="exhaustive")


@pytest.mark.parametrize(
    "inks", [("gold", "black"), ((200, 80, 80), (40, 150, 140))], ids=["inverted", "equally light"]
)
def test_pattern_ignores_the_colourway(swatches, inks):
    for design in ("plaid", "dots", "stripes", "weave"):
        dyed = ImageOps.colorize(Image.open(SWATCHES / design / "rust-2.jpg").convert("L"), *inks)
        hits, checked = (swatches.search(dyed, 3, pattern=True, confirm=confirm) for confirm in (False, True))
        assert hits[0].path.name == "rust-2.jpg"
        assert {hit.path.parent.name for hit in hits + checked} == {design}


@pytest.mark.parametrize("scheme", ["default", "duaimi-co-ch", "mansoori"])
def test_feedback_with_any_scheme(swatches, scheme):
    swatches.add_scheme(scheme)
    like, unlike = [SWATCHES / "weave/red-1.jpg", SWATCHES / "weave/red-2.jpg"], [SWATCHES / "dots/navy-2.jpg"]

    def rank(name, **marks):
        paths = [hit.path for hit in swatches.search(PLAID, 48, scheme=scheme, **marks)]
        return paths.index(SWATCHES / name)

    assert rank("weave/red-3.jpg", like=like) < rank("weave/red-3.jpg")
    assert rank("dots/navy-3.jpg", unlike=unlike) > rank("dots/navy-3.jpg")
    assert not {hit.path for hit in swatches.search(PLAID, 48, scheme=scheme, unlike=unlike)} & set(unlike)
    assert swatches.search(like=[PLAID], scheme=scheme) == swatches.search(PLAID, scheme=scheme)


@pytest.mark.parametrize("scheme", ["default", "regions", "mansoori"])
def test_under_any_marks_the_query_is_first_and_alone_at_distance_zero(swatches, scheme):
    swatches.add_scheme(scheme)
    rng = np.random.default_rng(0)
    for likes, unlikes in [(1, 1), (1, 0), (0, 1), (6, 3)] * 3:
        query, *others = rng.permutation(48).tolist()
        marks = {"like": others[:likes], "unlike": others[likes:][:unlikes], "scheme": scheme}
        first, *rest = swatches.search(query, 48, **marks)
        assert (first.id, first.distance) == (query, 0)
        assert swatches.search(query, 1, **marks) == [first]
        assert [hit.distance for hit in rest] == sorted(hit.distance for hit in rest)
        assert rest[0].distance > 0.005


def test_remembered_marks_can_be_seen_and_forgotten_one_by_one(swatches):
    swatches.search(0, like=[1, 2], unlike=[3, 4], remember=True)
    assert swatches.marks(0) == swatches.marks(swatches.entries([0])[0].path) == {"like": [1, 2], "unlike": [3, 4]}
    swatches.forget_marks([3], 0)
    assert swatches.search(0) == swatches.search(0, like=[1, 2], unlike=[4])
    assert swatches.search(0).remembered == 3
    assert swatches.marks(1) == {"like": [0, 2], "unlike": [4]}
    swatches.forget_marks([0], 1)
    assert swatches.marks(1) == swatches.marks(0) == {"like": [2], "unlike": [4]}
    for query in (0, 1):
        swatches.forget_marks([2, 4], query)
    assert swatches.feedback() == []


def test_a_liked_image_and_typed_colours_both_count(catalog):
    inks = {"r": (181, 40, 46), "n": (34, 46, 88), "g": (74, 138, 72)}
    for name in ("r", "n", "g", "rn", "rg", "ng", "rng"):
        bands = np.uint8([[inks[ink] for ink in name]] * 60).repeat(60 // len(name), axis=1)
        Image.fromarray(bands).save(f"{name}.png")
    catalog.add(".")
    for liked, mixture in ((["n.png"], "rn"), (["g.png"], "rg"), (["n.png", "g.png"], "rng")):
        assert {hit.path.stem for hit in catalog.search(colors="red", like=liked)[:2]} == {"r", mixture}


def test_marks_are_remembered_for_colours(swatches):
    marked = swatches.search(colors="navy:70,gold:30", like=[5], unlike=[6], remember=True)
    assert swatches.search(colors="#000080:7,#ffd700:3").remembered == 2  # as released catalogs have them saved
    later = swatches.search(colors="gold:3, Navy:7")
    assert later.remembered == 2
    assert [hit.id for hit in later] == [hit.id for hit in marked]
    assert swatches.search(colors="navy").remembered == 0
    assert swatches.feedback()[0]["query"] == "navy:70,gold:30"


@pytest.mark.parametrize("scheme", ["default", "regions"])
@pytest.mark.parametrize("where", [None, "name~navy"])
def test_clusters_count_each_image_once(swatches, scheme, where):
    swatches.add_scheme(scheme)

    def leaves(cluster):
        branches = swatches.clusters(cluster.id, scheme=scheme, where=where)[1]
        found = [id for branch in branches for id in leaves(branch)] or cluster.images
        assert len(found) == cluster.size
        return found

    mothers = swatches.clusters(scheme=scheme, where=where)[1]
    assert sorted(id for mother in mothers for id in leaves(mother)) == swatches.ids(where=where)


def test_remembered_marks_follow_a_moved_file_until_cleared(cli):
    query, liked, unliked, other, *_ = write_images("photos", range(9))
    cli("add", "photos")
    plain = cli.names(query)
    marked = cli.json("search", query, "--like", liked, "--unlike", unliked, "--remember")["hits"]
    later = cli("search", query)
    assert "2 remembered marks" in later.stderr
    assert cli.json("search", query)["hits"] == marked
    assert cli.json("search", liked)["remembered"] == 2
    assert cli.json("search", other)["remembered"] == 0
    moved = unliked.rename("photos/moved.png").absolute()
    cli("sync")
    cli("compact")
    assert "moved.png" not in cli.names(query)
    assert cli.json("feedback", "list")["feedback"] == [
        {"query": str(query), "like": [str(liked)], "unlike": [str(moved)]}
    ]
    assert [cli.json("feedback", "clear", path)["cleared"] for path in (other, query)] == [0, 1]
    assert cli.names(query) == [name.replace("2.png", "moved.png") for name in plain]


def test_expand_follows_a_chain_of_neighbours():
    line = np.column_stack([np.linspace(0, 6, 60), np.zeros(60)])
    with Catalog.create("lines.h5", "vector:dim=2") as catalog:
        catalog.add_vectors(map(str, range(120)), np.vstack([line, line + np.array([0, 2.5])]))
        plain, expanded = (catalog.search(0, 40, expand=expand) for expand in (False, True))
    assert sum(hit.id < 60 for hit in plain) < sum(hit.id < 60 for hit in expanded)
    assert [hit.distance for hit in expanded] == sorted(hit.distance for hit in expanded)


def test_regions_find_a_part_and_say_where(cli):
    quilt = Image.new("RGB", (768, 768))
    for at, name in enumerate(["dots/red-1", "plaid/navy-2", "weave/sage-3", "stripes/rust-2"]):
        quilt.paste(Image.open(SWATCHES / f"{name}.jpg").resize((384, 384)), (at % 2 * 384, at // 2 * 384))
    quilt.save("quilt.png")
    cli("add", "quilt.png", SWATCHES, "--scheme", "regions")
    hits = cli.json("search", PLAID, "-k", 49)["hits"]
    assert len({hit["path"] for hit in hits}) == 49
    assert hits[1]["box"] == [384, 0, 384, 384]
    assert (
        cli.json("search", PLAID, "--strategy", "exhaustive")["hits"] == hits[:10] == cli.json("search", PLAID)["hits"]
    )
    assert cli.names("quilt.png", "--region", "0,384,384,384")[:2] == ["quilt.png", "sage-3.jpg"]
    for strategy in ("wide", "narrow"):
        assert len({hit["id"] for hit in cli.json("search", PLAID, "--strategy", strategy)["hits"]}) == 10


def test_palette_tells_colours_shares_and_accents(catalog, cli):
    inks = ["#222e58", "#c9a227", "crimson", "seagreen", "ivory"]
    palettes = [
        {main: share, other: 100 - share} for main, other in itertools.permutations(inks, 2) for share in (70, 90)
    ]
    palettes += [{ink: 100} for ink in inks]
    for at, palette in enumerate(palettes):
        threads = np.repeat(
            [ImageColor.getrgb(ink) for ink in palette], [share // 10 for share in palette.values()], axis=0
        )
        Image.fromarray(np.tile(threads, (100, 10, 1)).astype(np.uint8)).save(f"{at}.png")
    catalog.add(".")
    for at, palette in enumerate(palettes):
        hit = catalog.search(colors=",".join(f"{ink}:{share}" for ink, share in palette.items()))[0]
        assert hit.path.name == f"{at}.png"
        assert [ImageColor.getrgb(color.hex) for color in hit.colors] == list(map(ImageColor.getrgb, palette))
        assert [100 * color.share for color in hit.colors] == pytest.approx(list(palette.values()), abs=2)
    for spelling in ("midnightblue:70, goldenrod:30", "Navy:70%,C9A227", "navy:0.7,#c9a227", "navy:7,#c9a227:3"):
        assert cli.names("--colors", spelling, "--html", "sheet.html")[0] == "0.png"
    assert "background:#c9a227" in Path("sheet.html").read_text()


@pytest.mark.parametrize("strategy", ["exact", "exhaustive", "wide:clusters=1", "narrow", "reciprocal"])
def test_under_still_returns_k_hits(swatches, strategy):
    hits = swatches.search(PLAID, under=SWATCHES / "dots", strategy=strategy)
    assert len(hits) == 10
    assert {hit.path.parent.name for hit in hits} == {"dots"}
    if strategy == "exact":
        assert hits == [hit for hit in swatches.search(PLAID, 48) if hit.path.parent.name == "dots"][:10]


def test_questions_that_make_no_sense_get_one_line(swatches, cli):
    picture(1).save("outside.png")
    for arguments, cause in [
        ((PLAID, "--region", "100,100,200,50"), "not inside the 192×192"),
        ((PLAID, "--region", "1,2,3"), "X,Y,W,H"),
        (("--colors", "navvy:70"), "Did you mean 'navy'"),
        (("--colors", "navy:-1"), "share"),
        ((PLAID, "--colors", "navy"), "cannot be combined"),
        (("--colors", "navy", "--photo"), "need a query image"),
        ((PLAID, "--pattern", "--weights", "color=1"), "give one of them"),
        (("--unlike", PLAID), "nothing to search for"),
        (("--text", "tartan"), "'best' scheme has"),
        ((PLAID, "--under", SWATCHES / "dot"), "no images under"),
        ((PLAID, "--unlike", "outside.png", "--remember"), "in the catalog"),
        ((PLAID, "--within", "nan"), "0 or more"),
    ]:
        message = cli.error("search", *arguments, code=2)
        assert cause in message
        assert message.count("\n") == 1


def test_an_unliked_image_is_left_out_with_its_twins(catalog):
    paths = write_images("p", range(3))
    shutil.copy(paths[1], "p/twin.png")
    catalog.add("p")
    assert sorted(hit.path.name for hit in catalog.search(paths[0], unlike=[paths[1]])) == ["0.png", "2.png"]


def test_a_folder_or_a_mark_does_not_switch_a_filter_off(swatches):
    assert {hit.path.name for hit in swatches.search(0, under=SWATCHES / "plaid", where="name~red-1")} == {"red-1.jpg"}
    assert {hit.path.name for hit in swatches.search(0, unlike=[1], where="name~red-1")} == {"red-1.jpg"}


def test_marks_cannot_be_changed_inside_a_snapshot(swatches):
    with swatches.snapshot():
        for change in (lambda: swatches.search(0, like=[1], remember=True), lambda: swatches.forget_marks([1], 0)):
            with pytest.raises(UsageError, match="snapshot"):
                change()
