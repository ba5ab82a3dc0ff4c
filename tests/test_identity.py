"""Content, and a file's true name, decide which file is which."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks import entries, housekeeping
from cbir_core import Catalog, CbirError, UsageError
from cbir_core.extraction import task
from cbir_core.extraction.workers import LocalWorkers
from conftest import listed, needs_symlinks, picture, write_images


def shows(catalog, path, seed):
    return [hit.path for hit in catalog.search(picture(seed), within=1e-6)] == [Path(path).absolute()]


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    monkeypatch.setattr(LocalWorkers, "run", lambda _, task, jobs, alone, timeout: task(jobs, alone))


@pytest.mark.parametrize("seed", range(3))
def test_random_housekeeping_agrees_with_a_plain_model(seed):
    assert len(housekeeping.run(seed, 120)) > 15


@pytest.mark.parametrize("seed", range(2))
def test_no_entry_is_lost_or_on_another_picture_after_random_housekeeping(seed):
    assert len(housekeeping.run(seed, 120, entries.Studio)) > 25


def test_an_empty_path_is_wrong_usage(catalog, cli):
    (image,) = write_images("p", [1])
    catalog.add("p")
    for command in [
        ("remove", ""), ("add", "p", ""), ("relink", "", "p"), ("relink", "p", ""), ("search", ""), ("backup", ""),
        ("search", image, "--under", ""), ("search", image, "--in", ""), ("search", image, "--html", ""),
        ("feedback", "clear", ""), ("export", ""), ("eval", ""), ("info", "-c", ""), ("add", "p", "--exclude", ""),
    ]:  # fmt: skip
        assert "empty" in cli.error(*command, code=2)
    for call in (catalog.remove, catalog.add, catalog.search, catalog.backup, catalog.clear_feedback, Catalog.open):
        with pytest.raises(UsageError, match="empty"):
            call("")
    assert listed(catalog) == ["p/1.png"]
    assert len(catalog.info()["roots"]) == 1


@pytest.mark.parametrize("held_bytes", [0, 1 << 20])
def test_a_file_overwritten_while_it_is_read(catalog, monkeypatch, held_bytes):
    (path,) = write_images("p", [1], "bmp")
    real, later = task.decode, [2]

    def decode(*arguments, **options):
        decoded = real(*arguments, **options)
        for seed in later:
            picture(later.pop()).save(path)
            os.utime(path, (seed, seed))
        return decoded

    monkeypatch.setattr(task, "decode", decode)
    monkeypatch.setattr("cbir_core.images.files._HELD_BYTES", held_bytes)
    catalog.add("p")
    assert shows(catalog, path, 2)
    assert not catalog.verify(files=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_running_out_of_memory_is_not_held_against_the_file(cli):
    os.mkdir("p")
    Image.new("RGB", (9000, 7000), "teal").save("p/large.jpg", progressive=True, subsampling=0)
    cli("add", write_images("p", [1])[0])
    script = 'ulimit -v 700000; exec "$@"'
    limited = subprocess.run(
        ["bash", "-c", script, "-", *cli.command("add", "p", "-j1")],
        capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )  # fmt: skip
    assert "not enough memory" in limited.stderr
    assert cli.json("sync")["added"] == 1


def test_naming_a_file_tries_it_again(catalog, monkeypatch):
    (path,) = write_images("p", [1])
    with monkeypatch.context() as patch:
        patch.setattr("cbir_core.images.decode.render", lambda *_, **__: 1 / 0)
        assert "damaged" in catalog.add("p").skipped[0].reason
    assert catalog.add("p").added == 0
    assert catalog.add(path).added == 1


@pytest.mark.parametrize("online", [True, False])
def test_a_moved_catalog_does_not_adopt_other_pictures_of_the_same_name(online):
    for folder, seed in (("a", 1), ("b", 2)):
        os.mkdir(folder)
        picture(seed).save(f"{folder}/IMG_1.bmp")
    with Catalog.create("a/catalog.h5") as catalog:
        catalog.add("a")
    os.rename("a/catalog.h5", "b/catalog.h5")
    if not online:
        os.rename("a", "away")
    with Catalog.open("b/catalog.h5") as catalog:
        assert catalog.sync().updated == 0
        assert shows(catalog, "a/IMG_1.bmp", 1)
        with pytest.raises(CbirError, match="does not hold"):
            catalog.relink("a", "b")


def test_a_catalog_that_arrives_before_its_images_still_finds_them():
    write_images("old/p", [1])
    with Catalog.create("old/catalog.h5") as catalog:
        catalog.add("old/p")
    os.mkdir("new")
    os.rename("old/catalog.h5", "new/catalog.h5")
    os.rename("old/p", "underway")
    with Catalog.open("new/catalog.h5") as catalog:
        assert catalog.sync().offline
    os.rename("underway", "new/p")
    with Catalog.open("new/catalog.h5") as catalog:
        assert listed(catalog) == ["new/p/1.png"]


@pytest.mark.parametrize("carry", [os.rename, shutil.copytree])
def test_nested_and_empty_roots_move_with_the_rest(carry):
    write_images("old/photos/2020", [1])
    os.mkdir("old/inbox")
    with Catalog.create("old/catalog.h5") as catalog:
        for folder in ("photos/2020", "photos", "inbox"):
            catalog.add(f"old/{folder}")
    carry("old", "new")
    write_images("new/photos/2021", [2])
    write_images("new/inbox", [3])
    with Catalog.open("new/catalog.h5") as catalog:
        assert catalog.sync().added == 2
        assert all(path.startswith("new/") for path in listed(catalog))


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(("target", "told"), [("p/trip2020", True), ("p/trip2020", False), ("elsewhere", True)])
def test_removals_move_with_their_folder(catalog, compact, target, told):
    write_images("p", [0])
    write_images("p/trip", [1, 2])
    write_images("p/trip/private", [3])
    write_images("p/trip/drafts", [4])
    catalog.add("p", exclude=["trip/drafts"] if told else ["drafts"])
    catalog.remove(["p/trip/private", "p/trip/2.png"])
    if compact:
        catalog.compact()
    write_images("p/trip/private", [5])
    os.rename("p/trip", target)
    if told:
        catalog.relink("p/trip", target)
    catalog.sync()
    write_images(f"{target}/private", [6])
    catalog.sync()
    assert listed(catalog) == sorted(["p/0.png", f"{target}/1.png"])
    assert not catalog.verify()


def test_relinking_onto_a_copy_that_was_added_leaves_one_root(catalog):
    write_images("p", [1, 2, 3])
    shutil.copytree("p", "q")
    catalog.add(["p", "q"])
    catalog.remove(["p/1.png", "q/2.png"])
    catalog.relink("p", "q")
    catalog.sync()
    assert listed(catalog) == ["q/3.png"]
    assert len(catalog.info()["roots"]) == 1
    assert not catalog.verify()


@pytest.mark.parametrize("compact", [False, True])
def test_a_removal_holds_the_picture_and_not_its_name(catalog, compact):
    _, scan, tagged = write_images("p", [0, 1, 2])
    catalog.add("p")
    catalog.remove([scan, tagged])
    if compact:
        catalog.compact()
    scan.rename("aside.png")
    picture(9).save(scan)
    picture(2).point(lambda level: level if compact else 0.9 * level).save(tagged, dpi=(300, 300))
    report = catalog.sync()
    assert report.added == 1
    assert shows(catalog, scan, 9)
    assert [Path(each.path) for each in report.skipped] == [tagged]
    os.rename("aside.png", "p/back.png")
    assert catalog.sync().skipped == []
    assert listed(catalog) == ["p/0.png", "p/1.png"]
    assert catalog.add([tagged, "p/back.png"]).added == 2
    assert shows(catalog, "p/back.png", 1)


@pytest.mark.parametrize(("copy", "added"), [(shutil.copy, 1), (shutil.copy2, 0)])
def test_a_copy_does_not_take_over_the_removal_of_an_offline_file(catalog, copy, added):
    _, private = write_images("drive", [1, 2])
    os.utime(private, (10**9, 10**9))
    write_images("local", [3])
    catalog.add(["drive", "local"])
    catalog.remove(private)
    copy(private, "local/copy.png")
    os.rename("drive", "unplugged")
    report = catalog.sync()
    assert (report.added, len(report.skipped)) == (added, 1 - added)
    os.rename("unplugged", "drive")
    assert catalog.sync().added == 0
    assert "drive/2.png" not in listed(catalog)


def test_ids_follow_pictures_that_swap_names(catalog):
    one, other = write_images("p", [1, 2])
    catalog.add("p")
    before = catalog.search(picture(1))[0].id
    for old, new in ((one, "x"), (other, one), ("x", other)):
        os.rename(old, new)
    catalog.sync()
    assert Path(catalog.entries([before])[0].path) == other
    assert shows(catalog, other, 1)


def test_an_output_replaces_only_its_own_kind(catalog, cli):
    image, *_ = write_images("p/a", [1, 2]) + write_images("p/b", [3, 4])
    catalog.add("p")
    commands = {
        "page": ("search", image, "--html"),
        "export": ("export",),
        "backup": ("backup",),
        "table": ("eval", "p", "--csv"),
    }
    Path("notes").write_text("<!doctype html>precious")
    np.savez("arrays", paths=[1])
    for kind, command in commands.items():
        Path(kind).touch()
        cli(*command, kind)
    for kind, command in commands.items():
        for other in {*commands, "notes", "arrays.npz"} - ({kind} - {"backup"}):
            before = Path(other).read_bytes()
            assert "not be overwritten" in cli.error(*command, other)
            assert Path(other).read_bytes() == before
        cli(*command, kind, code=int(kind == "backup"))


def test_a_portable_backup_holds_nothing_of_removed_pictures(catalog, tmp_path):
    kept, _ = write_images("p", [1, 2])
    write_images("p/confidential", [3])
    picture(4).save("p/embargoed.png")
    picture(5).save("outsider.png")
    catalog.add("p", exclude=[str(tmp_path / "p/drafts")])
    catalog.search("outsider.png", like=[kept], remember=True)
    thumbnails = [catalog.thumbnail(catalog.search(picture(seed))[0].id)[-80:] for seed in (3, 4)]
    catalog.remove(["p/confidential", "p/embargoed.png"])
    content = catalog.backup("copy.h5", portable=True).read_bytes()
    for trace in (b"confidential", b"embargoed", b"outsider", os.fsencode(tmp_path.name), *thumbnails):
        assert trace not in content
        assert trace in catalog.path.read_bytes()
    with Catalog.open("copy.h5") as copy:
        assert shows(copy, kept, 1)
        assert not copy.verify()
        assert not copy.info()["todo"]
        assert copy.sync().added == 0
        assert len(copy) == 2


@needs_symlinks
@pytest.mark.parametrize("name", ["p/ext", "other"])
def test_a_linked_folder_answers_to_both_its_names(catalog, name):
    write_images("p", [0])
    write_images("other", [1, 2])
    os.symlink("../other", "p/ext")
    catalog.add("p")
    assert catalog.add(f"{name}/1.png").unchanged == 1
    assert len(catalog) == 3
    assert len(catalog.search(picture(0), under=name)) == 2
    assert [catalog.remove(path).removed for path in (f"{name}/1.png", name)] == [1, 1]
    os.symlink("../other", "p/second")
    write_images("other", [3])
    assert catalog.sync().added == 0
    assert listed(catalog) == ["p/0.png"]


@needs_symlinks
def test_a_root_that_becomes_a_link_is_not_added_twice(catalog):
    write_images("p", [1])
    catalog.add("p")
    os.rename("p", "disk")
    os.symlink("disk", "p")
    assert catalog.add("p").added == 0
    assert listed(catalog) == ["disk/1.png"]
    assert len(catalog.info()["roots"]) == 1


def test_letter_case_that_the_disk_ignores(catalog):
    write_images("Fabrics", [1])
    picture(2).save("Fabrics/Tartan.png")
    if not os.path.exists("fabrics"):
        pytest.skip("this disk tells letter cases apart")
    for path in ("Fabrics", "fabrics", "FABRICS/tartan.PNG", os.path.abspath("Fabrics").lower()):
        catalog.add(path)
    assert listed(catalog) == ["Fabrics/1.png", "Fabrics/Tartan.png"]
    assert catalog.duplicates() == []
    for old, new in (("Fabrics/Tartan.png", "Fabrics/TARTAN.png"), ("Fabrics", "FABRICS")):
        os.rename(old, "aside")
        os.rename("aside", new)
    assert catalog.sync().added == 0
    assert listed(catalog) == ["FABRICS/1.png", "FABRICS/TARTAN.png"]
    assert len(catalog.search(picture(1), under="fabrics")) == 2
    assert catalog.remove("fabrics/tartan.png").removed == 1


def test_folders_with_one_inode_number_are_all_scanned(catalog, monkeypatch):
    write_images("p/a", [1])
    write_images("p/b", [2])
    real, first = os.stat, os.stat("p/a")
    monkeypatch.setattr(os, "stat", lambda path, **kw: first if str(path).endswith(os.sep + "b") else real(path, **kw))
    assert catalog.add("p").added == 2


def test_every_under_is_searched(catalog, cli):
    paths = [write_images(f"p/{seed}", [seed])[0] for seed in range(3)]
    catalog.add("p")
    assert sorted(cli.names(paths[0], "--under", "p/1", "--under", "p/2")) == ["1.png", "2.png"]


def test_feedback_is_cleared_by_content(catalog):
    first, liked = write_images("p", [1, 2])
    catalog.add("p")
    catalog.add(shutil.copy(first, "twin.png"))
    picture(3).save("outside.png")
    for query in ("twin.png", "outside.png"):
        catalog.search(query, like=[liked], remember=True)
    os.rename("outside.png", "renamed.png")
    assert [catalog.clear_feedback(path) for path in ("twin.png", "renamed.png")] == [1, 1]


@pytest.mark.parametrize("option", [("--size", 0), ("--timeout", 0), ("--scheme", "nonesuch")])
def test_a_refused_add_leaves_no_catalog(cli, option):
    write_images("p", [1])
    cli.error("add", "p", *option, code=2)
    assert os.listdir() == ["p"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs paths of 2,400 characters")
def test_a_very_deep_folder_may_vanish(catalog):
    write_images("p", [0])
    deep = Path("p", *"d" * 1200)
    subprocess.run(["mkdir", "-p", deep], check=True)
    write_images(deep, [1])
    assert catalog.add("p").added == 2
    subprocess.run(["rm", "-r", "p/d"], check=True)
    assert catalog.sync().missing == 1


def test_a_catalog_from_another_system_finds_its_images_beside_it():
    write_images("drive/p/sub", [1, 2])
    with Catalog.create("drive/catalog.h5") as catalog:
        catalog.add("drive/p")
        catalog.remove("drive/p/sub/2.png")
        with catalog._store.transaction():
            catalog._store.manifest["roots"]["0"]["path"] = "/media/usb/p" if os.name == "nt" else "E:\\p"
    with Catalog.open("drive/catalog.h5") as catalog:
        assert catalog.sync().unchanged == 1
        assert listed(catalog) == ["drive/p/sub/1.png"]
        assert catalog.entries()[0].name == "sub/1.png"


def test_a_root_whose_only_file_was_edited_after_a_move_follows_the_other_roots():
    with Catalog.create(Path(write_images("old/a", [1, 2])[0].parent.parent, "c.h5"), "quick") as catalog:
        catalog.add(["old/a", write_images("old/b", [3])[0].parent])
    os.rename("old", "new")
    picture(4).save("new/b/3.png")
    with Catalog.open("new/c.h5") as catalog:
        report = catalog.sync()
        assert (report.updated, report.offline) == (1, [])
        assert listed(catalog) == ["new/a/1.png", "new/a/2.png", "new/b/3.png"]


def test_a_picture_that_was_moved_over_another_leaves_no_missing_twin_to_bring_it_back(catalog):
    first, second, _ = write_images("p", range(3))
    catalog.add("p")
    first.replace(second)
    assert catalog.sync().missing == 0
    catalog.remove(second)
    second.rename("p/elsewhere.png")
    catalog.sync()
    assert listed(catalog) == ["p/2.png"]


def test_an_old_removal_does_not_catch_a_picture_that_was_added_again_and_then_moved(catalog):
    (first,) = write_images("card", [0])
    write_images("p", [1])
    catalog.add(["card", "p"])
    catalog.remove(first)
    first.rename("p/moved.png")  # the empty folder may be a drive that is away, so the removal stands there too
    catalog.sync()
    catalog.add("p")
    os.rename("p/moved.png", "p/0.png")
    assert catalog.sync().skipped == []
    assert listed(catalog) == ["p/0.png", "p/1.png"]
