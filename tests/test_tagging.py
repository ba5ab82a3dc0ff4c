"""Suggested values, the field `color`, and words."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from cbir_core import Catalog, Catalogs, UsageError
from conftest import REPOSITORY, SWATCHES, vector_catalog, write_plugin
from plugin_files import WORDS

KINDS, EACH = 8, 40


@pytest.fixture
def kinds():
    """Eight kinds of vector: the id i is of the kind i // 40. The first four kinds have examples."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(KINDS, 48)).repeat(EACH, axis=0) + 0.5 * rng.normal(size=(KINDS * EACH, 48))
    with vector_catalog(vectors.astype(np.float32), path="catalog.h5") as catalog:
        for kind in range(4):
            catalog.set_fields(range(kind * EACH, kind * EACH + 5), {"kind": f"K{kind}"})
        yield catalog


def values(catalog, name):
    return [each.get(name) for each in catalog.fields(catalog.ids(), [name])]


def plain(path, color, size=(64, 64)):
    Path(path).parent.mkdir(exist_ok=True)
    Image.new("RGB", size, color).save(path)
    return path


def test_examples_find_their_kind_and_leave_the_others_alone(kinds):
    before, found = kinds.generation, kinds.suggest("Kind")
    assert {each.id: each.value for each in found if each.id < 4 * EACH} == {
        id: f"K{id // EACH}" for id in range(4 * EACH) if id % EACH >= 5
    }
    strangers = [each for each in found if each.id >= 4 * EACH]
    assert len(strangers) < 0.1 * 4 * EACH
    assert not any(each.sure for each in strangers)
    assert sum(each.sure for each in found) > len(found) / 2
    assert list(found) == sorted(found, key=lambda each: (each.value, -each.confidence))
    assert kinds.generation == before
    assert {each.value for each in kinds.suggest("kind", "k1")} == {"K1"}
    assert {each.id for each in kinds.suggest("kind", where="name=7")} == {7}


def test_accepting_is_one_change_and_overwrites_nothing(kinds, cli):
    before, found = values(kinds, "kind"), cli.json("fields", "suggest", "kind")["suggestions"]
    sure = {each["id"]: each["value"] for each in found if each["sure"]}
    assert cli.json("fields", "suggest", "kind", "--accept")["accepted"] == len(sure) > 0
    assert values(kinds, "kind") == [sure.get(id, old) for id, old in enumerate(before)]
    assert "accepted suggestions: kind" in cli("undo").stdout
    assert values(kinds, "kind") == before
    assert cli.json("fields", "suggest", "kind")["suggestions"] == found
    assert kinds.accept("kind", {"other": [0, 1]}) == 0
    assert values(kinds, "kind") == before


def test_a_refusal_lasts_teaches_and_is_no_field(kinds, cli):
    kinds.set_fields([7 * EACH, 7 * EACH + 1, 7 * EACH + 2], {"kind": "K0"})  # a mistake, which spreads

    def misled():
        return {each.id: each.confidence for each in kinds.suggest("kind") if each.id >= 7 * EACH}

    before = misled()
    refused = list(before)[:3]
    cli("fields", "refuse", *refused, "kind=k0")
    after = misled()
    assert after.keys().isdisjoint(refused)
    assert sum(after.values()) < 0.8 * sum(chance for id, chance in before.items() if id not in refused)
    kinds.compact()
    assert misled() == after
    assert "refused" not in str([kinds.field_names(), kinds.fields(refused), kinds.describe_fields()])
    kinds.undo()
    assert misled() == before
    kinds.redo()
    assert not kinds.remove(str(refused[0])).entered


def test_taking_off_an_accepted_value_refuses_it(kinds):
    first = kinds.suggest("kind")[0]
    kinds.accept("kind", {first.value: [first]})
    kinds.set_fields(first, {"kind": None})
    assert first.id not in [each.id for each in kinds.suggest("kind")]


def test_a_list_may_gain_several_values(kinds):
    kinds.set_fields([0, 1, 2, 3, 40, 41, 42, 43], add={"keywords": "soft"})
    kinds.set_fields([0, 1, 2, 3, 80, 81, 82, 83], add={"keywords": "warm"})
    kinds.set_fields(kinds.ids()[100:], add={"keywords": "2024"})
    kinds.set_fields(20, add={"keywords": ["own", "Warm"]})
    found = kinds.suggest("keywords")
    of = {id: {each.value.lower() for each in found if each.id == id} - {"2024"} for id in (10, 20, 50, 110)}
    assert of == {10: {"soft", "warm"}, 20: {"soft"}, 50: {"soft"}, 110: {"warm"}}
    kinds.accept("keywords", {"soft": [10, 20], "warm": [10, 20]})
    assert kinds.fields([10, 20], ["keywords"]) == [
        {"keywords": ["soft", "warm"]},
        {"keywords": ["own", "Warm", "soft"]},
    ]


def test_too_little_to_go_by_gets_one_line(swatches, cli):
    swatches.set_fields(0, {"motif": "dots"})
    for words, advice in (((), "2 or more images"), (("dots",), "motif=dots"), (("floral",), "cbir scheme add best")):
        (line,) = cli.error("fields", "suggest", "motif", *words, code=2).splitlines()
        assert advice in line
    assert "fact of the file" in cli.error("fields", "suggest", "folder", code=2)
    assert "`cbir scheme add best`" in cli.error("search", "--text", "floral", code=2)


def test_no_image_file_is_read_and_the_sheet_shows_text_as_text(catalog, cli):
    catalog.add(shutil.copytree(SWATCHES, "cloths"))
    for kind in ("dots", "plaid"):
        catalog.set_fields(sorted(Path("cloths", kind).glob("*-1.jpg")), {"motif": f"<{kind}>"})
    shutil.rmtree("cloths")
    found = cli.json("fields", "suggest", "motif", "--html", "out.html")["suggestions"]
    assert sum(f"<{Path(each['path']).parent.name}>" == each["value"] for each in found) >= 10
    assert "&lt;dots&gt;" in Path("out.html").read_text(encoding="utf-8")


def test_sure_is_right_on_real_photos_without_a_model(catalog, data):
    classes = sorted((data / "corel1k").iterdir())
    catalog.add([path for folder in classes for path in sorted(folder.iterdir())[:40]])
    for folder in classes[::2]:
        catalog.set_fields(sorted(folder.iterdir())[:5], {"subject": folder.name})
    found = catalog.suggest("subject")
    sure = [each.value == each.path.parent.name for each in found if each.sure]
    assert len(sure) >= 5
    assert np.mean(sure) >= 0.9
    assert sum(each.value == each.path.parent.name for each in found) >= 0.6 * 5 * 35


# Words


@pytest.fixture
def told():
    """Its first scheme takes no words, and its second does."""
    for level in range(150, 250, 10):
        for at, name in enumerate(("red", "green", "blue")):
            plain(f"{name}/{level}.png", tuple(level if at == each else level // 8 for each in range(3)))
    with Catalog.create("catalog.h5", "moments", plugins=[write_plugin("told", WORDS, "Told")]) as catalog:
        catalog.add(["red", "green", "blue"], scheme="told")
        yield catalog


def folders(hits):
    return {hit.path.parent.name for hit in hits}


def test_words_tag_without_examples(told):
    found = told.suggest("tint", "red, blue")
    assert {(each.value, each.path.parent.name) for each in found if each.sure} == {("red", "red"), ("blue", "blue")}
    assert "green" not in folders(found)
    assert len(found) == 20


def test_words_pick_their_scheme_and_vary_an_image(told):
    assert folders(told.search(text="green")) == {"green"}
    with Catalogs([told.path, shutil.copy(told.path, "other.h5")], plugins=["told.py"]) as both:
        assert folders(both.search(text="blue")) == {"blue"}
    with pytest.raises(UsageError, match="no feature for --text"):
        told.search(text="green", scheme="moments")
    for image, expected in (("red/200.png", "red"), (plain("other/blue.png", "blue"), "blue")):
        assert folders(told.search(image, 5, text="red or blue")) == {expected}
        assert folders(told.search(image, text="green")) == {"green"}


# Colours


def test_a_search_by_a_colours_name_finds_what_has_that_name(catalog):
    inks = {"red": "#a2232a", "brown": "#5e4230", "plum": "#583850", "lilac": "#d0a8d8", "rust": "#b9602f"}
    inks |= {"orange": "#e88a3a", "cream": "#f5f0dc", "beige": "#cdbb9f", "sky": "#a5c8e6", "tan": "#ae8762"}
    catalog.add([plain(f"plains/{name}.png", color) for name, color in inks.items()])
    for name in inks:
        first = catalog.search(colors=name)[0]
        assert (first.path.stem, first.fields["color"][0]) == (name, name)


def test_colours_are_named_and_filtered_by(catalog, cli):
    colors = {"sage": "#9caa88", "navy": "#000080", "red": "#ff0000", "mustard": "#d4a72c", "cream": "#f7f0d8"}
    colors |= {"white": "#ffffff", "black": "#000000", "grey": "#808080", "burgundy": "#741b32", "teal": "#008080"}
    catalog.add([plain(f"plains/{name}.png", color) for name, color in colors.items()])
    assert {each.path.stem: each.fields["color"][0] for each in catalog.entries()} == {name: name for name in colors}
    for typed, name in (("sage", "sage"), ("green", "sage"), ("Blue", "navy"), ("gray", "grey"), ("wine", "burgundy")):
        assert [Path(each).stem for each in cli("list", "--where", f"color={typed}").stdout.splitlines()] == [name]
    assert not any(catalog.ids(where=f"color={each}") for each in ("pink", "801020", "navy,cream"))
    plain("plains/sage.png", "#ae4a22", (60, 60))
    catalog.sync()
    assert catalog.fields("plains/sage.png", ["color"]) == [{"color": ["rust", "orange"]}]


@pytest.mark.parametrize("scheme", ["quick", "moments"])
def test_a_cut_out_has_no_ground_but_a_motif_has(scheme):
    for name, boxes in (("rug", [(60, 30, 140, 170)]), ("motif", [(10, 10, 90, 90), (110, 110, 190, 190)])):
        image = Image.new("RGB", (200, 200), "white")
        for box in boxes:
            ImageDraw.Draw(image).rectangle(box, "#1f2f56")
        image.save(f"{name}.png")
    with Catalog.create("catalog.h5", scheme) as catalog:
        catalog.add(["rug.png", "motif.png"])
        assert [each["color"] for each in catalog.fields(["rug.png", "motif.png"])] == [
            ["navy", "blue"],
            ["white", "navy", "blue"],
        ]


def test_peoples_own_colours_stay_as_they_were_entered(swatches):
    first, second = SWATCHES / "plaid/navy-1.jpg", SWATCHES / "plaid/navy-2.jpg"
    Path("t.csv").write_text(f'file,Color\n{first},"Midnight, 42"\n', encoding="utf-8")
    swatches.import_fields("t.csv")
    swatches.sync()
    own, named = swatches.fields([first, second], ["color"])
    assert own == {"color": "Midnight, 42"}
    assert "navy" in named["color"]
    assert first not in [each.path for each in swatches.entries(where="color=navy")]
    swatches.set_fields(second, add={"color": "cream"})
    Path("t.csv").write_text(f'file,Color\n{first},"Terracotta, dark"\n{second},navy; sage\n', encoding="utf-8")
    swatches.import_fields("t.csv")
    assert swatches.fields([first, second], ["color"]) == [{"color": ["Terracotta, dark"]}, {"color": ["navy", "sage"]}]


def test_a_photo_gives_its_colours_to_a_search(swatches, cli):
    mood = REPOSITORY / "examples/prints/meadow-navy.jpg"
    assert all(name.startswith("navy") for name in cli.names("--colors", mood, "-k", 3))
    assert "nowhere.jpg" in cli.error("search", "--colors", "nowhere.jpg")


def test_groups_are_named_by_colours_and_values(swatches, cli):
    swatches.set_fields(swatches.ids(where="folder=plaid"), {"motif": "tartan", "price": 12})
    swatches.set_fields(swatches.ids(), {"supplier": "Acme"})
    lines = cli("clusters").stdout.splitlines()[1:]
    assert any("tartan" in line for line in lines)
    assert all("plaid" in line.rpartition("  ")[2] for line in lines if "tartan" in line)
    assert any("navy" in line.lower().rpartition("  ")[0] for line in lines)
    assert not any("Acme" in line for line in lines)
