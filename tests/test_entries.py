"""What people enter stays with its picture, and every change to it can be undone."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageEnhance

from cbir_core import Catalog, CbirError
from conftest import artwork


@pytest.fixture
def held(watcher):
    """r/a.jpg has the code A, and r/b.jpg the code B."""
    os.mkdir("r")
    for seed, name in enumerate("abcd"):
        artwork(seed).save(f"r/{name}.jpg")
    with Catalog.create("catalog.h5", "color", observer=watcher) as catalog:
        catalog.add("r")
        Path("codes.csv").write_text("file,code\na.jpg,A\nb.jpg,B\n")
        catalog.import_fields("codes.csv")
        yield catalog


def codes(catalog, missing=False):
    entries = catalog.entries(missing=missing)
    return {
        Path(os.path.relpath(each.path)).as_posix(): each.fields["code"] for each in entries if "code" in each.fields
    }


def retouch(source, target):
    with Image.open(source) as image:
        brighter = ImageEnhance.Brightness(image).enhance(1.15)
    brighter.save(target, "JPEG")


def state(catalog):
    images = [(each, each.fields) for gone in (False, True) for each in catalog.entries(missing=gone)]
    return images, catalog.feedback(), catalog.describe_fields(commonest=0), catalog.field_names(), catalog.roots()


AS_ENTERED = {"r/a.jpg": "A", "r/b.jpg": "B"}


def test_a_picture_with_its_own_code_is_not_taken_for_a_backup_by_its_name(held):
    os.rename("r/b.jpg", "r/a.jpg~")
    held.sync()
    shutil.copy("r/a.jpg~", "r/a.jpg")
    held.sync()
    assert codes(held) == {"r/a.jpg~": "B"}
    assert list(codes(held, missing=True).values()) == ["A"]


@pytest.mark.parametrize("backup", ["a.jpg_original", "a.jpg~", "a.bak", "a (before).jpg"])
def test_an_editor_that_leaves_a_backup(held, backup):
    for _ in range(2):
        os.replace("r/a.jpg", f"r/{backup}")
        retouch(f"r/{backup}", "r/a.jpg")
        held.sync()
        assert codes(held) == AS_ENTERED
        assert len(held) == 5
    os.replace(f"r/{backup}", "r/a.jpg")
    held.sync()
    assert codes(held) == AS_ENTERED


def test_a_new_picture_under_the_name_of_one_that_moved(held):
    os.rename("r/a.jpg", "r/z.jpg")
    artwork(9).save("r/a.jpg")
    report = held.sync()
    assert codes(held) == {"r/z.jpg": "A", "r/b.jpg": "B"}
    assert (report.moved, report.added) == (1, 1)


@pytest.mark.parametrize("put", [os.replace, shutil.copy])
@pytest.mark.parametrize("source", ["b", "c"])
def test_a_known_picture_that_takes_a_name_does_not_take_its_code(held, cli, put, source):
    shutil.copy("r/a.jpg", "elsewhere.jpg")
    put(f"r/{source}.jpg", "r/a.jpg")
    assert "code=A" in cli("sync").stderr
    assert codes(held).get("r/a.jpg") == ("B" if (put, source) == (os.replace, "b") else None)
    assert codes(held, missing=True) == {"r/a (replaced 0).jpg": "A"}
    os.rename("elsewhere.jpg", "r/back.jpg")
    held.sync()
    assert codes(held)["r/back.jpg"] == "A"
    assert held.verify() == []


@pytest.mark.parametrize("is_the_same", [True, False])
def test_a_file_under_a_missing_name(held, is_the_same):
    os.rename("r/a.jpg", "away.jpg")
    held.sync()
    retouch("away.jpg", "r/a.jpg") if is_the_same else artwork(9).save("r/a.jpg")
    held.sync()
    assert codes(held).get("r/a.jpg") == ("A" if is_the_same else None)
    assert list(codes(held, missing=True).values()) == ([] if is_the_same else ["A"])


def test_a_file_that_is_overwritten_is_an_edit_and_is_named_if_it_looks_different(held, cli):
    held.search("r/c.jpg", like=["r/b.jpg"], remember=True)
    artwork(9).save("r/a.jpg")
    retouch("r/b.jpg", "r/b.jpg")
    said = cli("sync").stderr
    assert "a.jpg was overwritten and no longer looks alike" in said
    assert "b.jpg" not in said
    assert codes(held) == AS_ENTERED
    assert held.marks("r/c.jpg")["like"] == held.ids(where="code=B")


def test_a_copied_drive_keeps_the_fields_when_the_old_one_is_removed(held):
    held.add(shutil.copytree("r", "r2"))
    shutil.rmtree("r")
    assert held.sync().offline
    assert held.remove("r").entered == {}
    assert codes(held) == {"r2/a.jpg": "A", "r2/b.jpg": "B"}


def test_relinking_merges_and_refuses_a_conflict(held):
    held.add(shutil.copytree("r", "r2"))
    held.set_fields(["r2/a.jpg", "r2/c.jpg"], {"code": "X", "supplier": "Acme"})
    before = state(held)
    with pytest.raises(CbirError, match="has the code X there"):
        held.relink("r", "r2")
    assert state(held) == before
    held.set_fields("r2/a.jpg", {"code": None})
    held.relink("r", "r2")
    assert codes(held) == {"r2/a.jpg": "A", "r2/b.jpg": "B", "r2/c.jpg": "X"}
    assert len(held.ids(where="supplier=Acme")) == 2
    assert held.entries(missing=True) == held.verify() == []


def test_relinking_onto_another_picture_of_the_same_name(held):
    shutil.copytree("r", "r2")
    artwork(9).save("r2/a.jpg")
    held.add("r2")
    held.relink("r", "r2")
    held.sync()
    assert codes(held) == {"r2/b.jpg": "B"}
    assert list(codes(held, missing=True).values()) == ["A"]


@pytest.mark.parametrize("sync_between", [False, True])
def test_a_file_that_is_renamed_and_saved_again(held, sync_between):
    os.rename("r/a.jpg", "away.jpg")
    if sync_between:
        held.sync()
    Image.open("away.jpg").save("r/z.jpg", quality=70)
    assert held.sync().missing == 0
    assert codes(held) == {"r/z.jpg": "A", "r/b.jpg": "B"}


@pytest.mark.parametrize("first", ["z", "a"])
def test_names_that_are_shifted_while_every_file_is_saved_again(held, first):
    """Each takes the name before its own. With `first` a, the pictures go round."""
    pictures = [Image.open(f"r/{name}.jpg").convert("RGB") for name in "abcd"]
    os.remove("r/d.jpg")
    for name, picture in zip(["d" if first == "a" else "z", "a", "b", "c"], pictures, strict=True):
        picture.save(f"r/{name}.jpg", quality=85)
    held.sync()
    assert codes(held) == {"r/d.jpg" if first == "a" else "r/z.jpg": "A", "r/a.jpg": "B"}
    assert codes(held, missing=True) == {}
    assert held.verify(files=True) == []


@pytest.mark.parametrize("removed", [False, True])
def test_a_backup_of_a_file_that_was_also_renamed_or_removed(held, removed):
    name = "r/a.jpg" if removed else "r/z.jpg"
    if removed:
        held.remove("r")
    os.rename("r/a.jpg", f"{name}_original")
    retouch(f"{name}_original", name)
    held.add("r")
    assert codes(held) == {name: "A", "r/b.jpg": "B"}
    assert len(held) == 5


def test_a_pale_colourway_that_takes_the_name_gets_no_code(held):
    grey = artwork(7).convert("L").convert("RGB")
    grey.save("r/c.jpg")
    held.sync()
    held.set_fields("r/c.jpg", {"code": "C"})
    os.rename("r/c.jpg", "r/c-grey.jpg")
    Image.blend(grey, Image.new("RGB", grey.size, "pink"), 0.25).save("r/c.jpg")
    held.sync()
    assert codes(held) == AS_ENTERED | {"r/c-grey.jpg": "C"}


def test_a_damaged_file_that_is_deleted_is_missing_with_its_code(held):
    good = Path("r/a.jpg").read_bytes()
    for act in (lambda: Path("r/a.jpg").write_text("x"), lambda: os.remove("r/a.jpg")):
        act()
        held.sync()
    assert codes(held, missing=True) == {"r/a.jpg": "A"}
    artwork(9).save("r/a.jpg")
    Path("r/restored.jpg").write_bytes(good)
    held.sync()
    assert codes(held) == {"r/restored.jpg": "A", "r/b.jpg": "B"}


def test_a_swap_of_which_an_add_sees_one_half(held):
    for old, new in (("a", "t"), ("c", "a"), ("t", "c")):
        os.rename(f"r/{old}.jpg", f"r/{new}.jpg")
    held.add("r/c.jpg")
    held.sync()
    assert codes(held) == {"r/c.jpg": "A", "r/b.jpg": "B"}


@pytest.mark.parametrize("removed", [["r"], ["r/a.jpg", "r/b.jpg"]])
def test_files_that_change_while_they_are_removed(held, watcher, removed):
    held.remove(removed)
    assert [each.rpartition(os.sep)[2] for each in watcher.notices] == [
        "a.jpg goes with code=A",
        "b.jpg goes with code=B",
    ]
    held.compact()
    retouch("r/a.jpg", "r/a.jpg")
    artwork(9).save("r/b.jpg")
    held.add("r")
    assert codes(held) == {"r/a.jpg": "A"}


def import_wrongly(catalog):
    Path("wrong.csv").write_text("file,code,colour,keywords\na.jpg,,red,x;y\nc.jpg,C,,\n")
    catalog.import_fields("wrong.csv", clear_blanks=True)
    assert codes(catalog) == {"r/b.jpg": "B", "r/c.jpg": "C"}


def prune(catalog):
    catalog.sync(prune=True, force=True)
    catalog.compact()


CHANGES = {
    "set": lambda catalog: catalog.set_fields(catalog.ids(), {"code": "X", "new": 1}),
    "set, as a list": lambda catalog: catalog.set_fields("r/a.jpg", add={"code": "X"}),
    "import": import_wrongly,
    "mark": lambda catalog: catalog.search("r/b.jpg", unlike=["r/c.jpg"], remember=True),
    "unmark": lambda catalog: catalog.clear_feedback(),
    "unmark, one": lambda catalog: catalog.forget_marks(["r/b.jpg"], "r/a.jpg"),
    "remove": lambda catalog: catalog.remove("r/a.jpg"),
    "remove, a root": lambda catalog: catalog.remove("r"),
    "prune": prune,
}


@pytest.mark.parametrize("change", CHANGES)
def test_undo_restores_exactly_and_can_be_taken_back(held, cli, change):
    held.set_fields("r/d.jpg", {"supplier": "Acme"})
    held.search("r/a.jpg", like=["r/b.jpg"], unlike=["r/c.jpg"], remember=True)
    os.remove("r/d.jpg")
    held.sync()
    before = state(held)
    CHANGES[change](held)
    after = state(held)
    assert after != before
    assert cli.json("history")["history"][0]["action"] == change.partition(",")[0]
    for command, expected in (("undo", before), ("redo", after), ("undo", before)):
        cli(command)
        assert state(held) == expected, command
    assert held.verify() == []


def test_undo_goes_further_back_and_takes_a_number(held, cli):
    held.set_fields("r/a.jpg", {"code": "A2"})
    held.set_fields("r/b.jpg", add={"board": "Smith"})
    held.set_fields("r/b.jpg", add={"board": "Jones"})
    assert cli("history", 2).stdout.split()[4:7] == ["code", "A", "A2"]
    assert "changed again since" in cli.error("undo", 1)
    cli("undo", 3)
    assert held.fields("r/b.jpg")[0]["board"] == ["Jones"]
    assert "undone already" in cli.error("undo", 3)
    assert [held.undo().number for _ in range(3)] == [4, 2, 1]
    assert codes(held) == {}
    assert "nothing to undo" in cli.error("undo")
    assert "imported a table: code of 2 images (undone)" in cli("history").stdout


def test_undoing_a_tidy_gives_the_extra_its_code_back(held):
    shutil.copy("r/c.jpg", "r/e.jpg")
    held.sync()
    held.set_fields("r/e.jpg", {"code": "C"})
    (cleared,) = held.tidy(held.duplicates(), to="bin").cleared
    held.undo()
    assert (codes(held), codes(held, missing=True)) == (AS_ENTERED, {"r/e.jpg": "C"})
    os.rename(cleared.to, cleared.path)
    held.sync()
    assert codes(held) == AS_ENTERED | {"r/e.jpg": "C"}


def test_a_removal_that_is_undone_after_a_compact_is_read_again(held):
    ids = held.ids()
    held.remove("r/c.jpg")
    held.compact()
    held.undo()
    held.sync()
    assert held.ids() == ids
    assert held.search("r/c.jpg")[0].id == ids[2]


def test_a_dry_run_shows_the_values_and_writes_nothing(held, cli):
    content = Path("catalog.h5").read_bytes()
    result = cli("fields", "set", "r/a.jpg", "r/c.jpg", "code=X", "--dry-run")
    assert "code would go from A to X" in result.stderr
    assert "Would change the fields of 2 images" in result.stdout
    assert Path("catalog.h5").read_bytes() == content


def test_an_earlier_list_mends_a_bulk_edit_if_blanks_clear(held, cli):
    cli("list", "--csv", "earlier.csv")
    held.set_fields(held.ids(), {"code": "X"})
    cli("fields", "import", "earlier.csv")
    assert len(codes(held)) == 4
    cli("fields", "import", "earlier.csv", "--clear-blanks")
    assert codes(held) == AS_ENTERED


def test_erasing_the_history_names_what_goes(held, cli):
    held.set_fields("r/a.jpg", {"code": "secret-code"})
    held.remove("r/a.jpg")
    assert "secret-code" in cli("compact", "--erase-history").stderr
    assert b"secret-code" not in Path("catalog.h5").read_bytes()
    assert held.history() == []


def test_marks_never_change_a_verdict(catalog):
    for seed in range(4):
        artwork(seed).save(f"{seed}.png")
    catalog.add(".")
    os.mkdir("in")
    artwork(0).resize((240, 180)).save("in/copy.jpg")
    artwork(0).crop((30, 20, 300, 220)).save("in/crop.jpg")

    def verdicts():
        hits = [catalog.search(f"in/{name}.jpg")[0] for name in ("copy", "crop")]
        return [(each.id, each.match) for each in (*hits, *catalog.match("in"))]

    assert verdicts() == [(0, "copy"), (0, "same")] * 2
    for query in ("in/copy.jpg", "in/crop.jpg"):
        hits = catalog.search(query, like=[3], unlike=[0, 1], remember=True)
        assert [hit.id for hit in hits] == [0, 3, 2]
    assert verdicts() == [(0, "copy"), (0, "same")] * 2


def test_a_dry_run_is_not_saved_by_the_next_change(held):
    held.set_fields("r/a.jpg", {"code": "wrong"}, dry_run=True)
    held.remove("r/b.jpg", dry_run=True)
    held.set_fields("r/c.jpg", {"code": "C"})
    assert codes(held) == AS_ENTERED | {"r/c.jpg": "C"}


def test_a_file_that_always_had_a_backups_name_keeps_its_code_when_its_folder_moves(held):
    os.rename("r/b.jpg", "r/e.jpg~")
    held.sync()
    os.mkdir("r/sub")
    os.rename("r/e.jpg~", "r/sub/e.jpg~")
    artwork(9).save("r/sub/e.jpg")
    held.sync()
    assert codes(held) == {"r/a.jpg": "A", "r/sub/e.jpg~": "B"}
