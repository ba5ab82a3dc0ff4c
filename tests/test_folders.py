"""Following the folders over the years."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from cbir_core import Catalog, CbirError
from conftest import listed, needs_symlinks, picture, write_images


def counts(report):
    names = ("added", "updated", "moved", "missing", "removed")
    return {name: getattr(report, name) for name in names if getattr(report, name)}


def finds_itself(catalog, *paths):
    return all(Path(path).absolute() in [hit.path for hit in catalog.search(path, within=0)] for path in paths)


@pytest.fixture
def photos(catalog, watcher):
    write_images("photos", range(10))
    write_images("photos/trip", [10, 11])
    catalog.add("photos")
    watcher.extracted = 0
    return Path("photos").absolute()


def test_only_new_content_is_extracted(catalog, watcher, photos):
    os.rename(photos / "0.png", photos / "trip/renamed.png")
    shutil.copy(photos / "1.png", photos / "copy.png")
    os.utime(photos / "2.png", (1, 1))
    for old, new in (("3", "x"), ("4", "3"), ("x", "4")):
        os.rename(photos / f"{old}.png", photos / f"{new}.png")
    picture(50).save(photos / "5.png")
    write_images(photos, [60])
    before = Path("catalog.h5").read_bytes()
    expected = {"added": 2, "updated": 3, "moved": 1}
    assert counts(catalog.sync(dry_run=True)) == expected
    assert Path("catalog.h5").read_bytes() == before
    assert counts(catalog.sync()) == expected
    assert watcher.extracted == 2
    assert finds_itself(catalog, *photos.rglob("*.png"))
    assert not catalog.verify(files=True)
    settled = Path("catalog.h5").read_bytes()
    assert catalog.sync().unchanged == 14
    assert Path("catalog.h5").read_bytes() == settled


def test_an_edit_that_keeps_size_and_date_is_noticed(catalog):
    (path,) = write_images("photos", [1], "bmp")
    catalog.add("photos")
    status = path.stat()
    picture(2).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "differs" in catalog.verify(files=True)[0]
    assert counts(catalog.sync()) == {"updated": 1}
    assert finds_itself(catalog, path)


def test_vanished_files_are_missing_until_pruned(catalog, watcher, photos, cli):
    os.rename(photos / "0.png", "aside")
    assert counts(catalog.sync()) == {"missing": 1}
    assert len(catalog.search(picture(0), 99)) == 11
    assert cli("list", "--missing").stdout == f"{photos / '0.png'}\n"
    os.rename("aside", photos / "0.png")
    assert counts(catalog.sync()) == {}
    assert finds_itself(catalog, photos / "0.png")
    assert watcher.extracted == 0
    shutil.rmtree(photos / "trip")
    with pytest.raises(CbirError, match="--force"):
        catalog.sync(prune=True)
    assert len(catalog) == 12
    assert "Would forget" in cli("sync", "--prune", "--dry-run").stdout
    assert counts(catalog.sync(prune=True, force=True)) == {"removed": 2}
    assert counts(catalog.sync()) == {}


def test_a_file_that_breaks_leaves_the_results_and_returns_when_mended(catalog, photos):
    (photos / "0.png").write_bytes(b"ruined")
    assert len(catalog.sync().skipped) == 1
    assert len(catalog) == 11
    write_images(photos, [0])
    assert counts(catalog.sync()) == {"added": 1}
    assert finds_itself(catalog, photos / "0.png")


@pytest.mark.parametrize(
    "how",
    ["absent root", "empty root", "empty subfolder", pytest.param("dangling link", marks=needs_symlinks), "unreadable"],
)
def test_offline_folders_stay_as_they_are(catalog, watcher, photos, cli, monkeypatch, how):
    folder = photos if "root" in how else photos / "trip"
    if how == "unreadable":
        real = os.scandir
        monkeypatch.setattr(os, "scandir", lambda path: real(path if path != str(folder) else "/nonexistent"))
    else:
        os.rename(folder, "unplugged")
    if "empty" in how:
        folder.mkdir()
    elif how == "dangling link":
        folder.symlink_to("/nonexistent")
    report = cli.json("sync", "--prune", "--force", code=3)
    assert (report["offline"], report["missing"], report["removed"]) == ([str(folder)], 0, 0)
    assert catalog.search(photos / "trip/10.png")[0].path == photos / "trip/10.png"
    assert len(catalog) == 12
    if how != "unreadable":
        moved = catalog.add("unplugged").moved
        assert moved == (12 if "root" in how else 2)
        assert watcher.extracted == 0
        assert cli.json("sync")["offline"] == []


def test_what_was_removed_stays_removed_until_it_is_added(catalog, watcher, photos, cli):
    assert cli.json("remove", "photos/0.png", "photos/trip", "--dry-run")["removed"] == 3
    assert len(catalog) == 12
    assert catalog.remove(["photos/0.png", "photos/trip"]).removed == 3
    write_images("photos/trip", [12])
    os.rename("photos/0.png", "photos/renamed.png")
    assert counts(catalog.sync()) == {}
    assert len(catalog) == 9
    assert "not in the catalog" in cli.error("remove", "photos/typo.png")
    assert catalog.add(["photos/trip", "photos/renamed.png"]).added == 4
    assert watcher.extracted == 1
    assert catalog.sync().unchanged == 13
    assert catalog.remove("photos").removed == 13
    assert catalog.sync().unchanged == 0 == len(catalog.info()["roots"])
    assert len(list(photos.rglob("*.png"))) == 13
    assert not catalog.verify()


def test_one_file_does_not_make_its_folder_a_root(catalog):
    first, _ = write_images("photos", [1, 2])
    catalog.add(first)
    picture(3).save(first)
    assert counts(catalog.sync()) == {"updated": 1}
    assert listed(catalog) == ["photos/1.png"]
    first.unlink()
    assert counts(catalog.sync()) == {"missing": 1}


@needs_symlinks
def test_overlapping_roots_and_links_list_a_file_once(catalog):
    write_images("photos/a", [1])
    write_images("photos/b", [2])
    write_images("elsewhere", [3])
    for target, link in [
        ("..", "a/up"),
        ("../..", "a/top"),
        ("a", "alias"),
        ("../elsewhere", "out"),
        ("gone", "x.png"),
        ("loop", "loop"),
    ]:
        os.symlink(target, f"photos/{link}")
    os.symlink("photos", "shortcut")
    if hasattr(os, "mkfifo"):
        os.mkfifo("photos/pipe.jpg")
    for path in ("photos/a", "photos/b/2.png", "shortcut", "photos/b", "photos/../photos"):
        assert not catalog.add(path).skipped
    assert counts(catalog.sync()) == {}
    assert listed(catalog) == ["photos/a/1.png", "photos/b/2.png", "photos/out/3.png"]
    catalog.add("elsewhere")
    assert counts(catalog.sync()) == {}
    assert listed(catalog) == ["elsewhere/3.png", "photos/a/1.png", "photos/b/2.png"]


def test_scans_skip_junk_and_remember_exclusions(catalog, cli):
    for seed, folder in enumerate(["", ".hidden", "@eaDir", "#recycle", "$RECYCLE.BIN", "x/drafts"]):
        write_images(f"photos/{folder}", [seed])
    for name in ("._0.png", ".secret.png", "a.thumb.png", "UPPER.JPG", "no-suffix"):
        picture(len(name)).save(f"photos/{name}", "TIFF")
    Path("photos/notes.txt").write_text("notes")
    report = cli.json("add", "photos", "--exclude", "drafts", "--exclude", "*.thumb.*")
    assert (report["skipped"], report["ignored"]) == ([], 1)
    write_images("photos/drafts", [7])
    catalog.add("photos")
    catalog.sync()
    assert listed(catalog) == ["photos/0.png", "photos/UPPER.JPG", "photos/no-suffix"]
    catalog.add("photos", exclude=["*.JPG"])
    write_images("photos/drafts", [8])
    assert counts(catalog.sync()) == {"missing": 1}


@pytest.mark.parametrize(
    "glob", ["drafts/", "./drafts", "drafts/*", "*/drafts/*", "photos/drafts", "{}/drafts", "*RAFT*"]
)
def test_an_exclusion_may_be_written_in_many_ways(catalog, watcher, glob):
    root = write_images("drafting/photos", [1])[0].parent
    write_images(root / "drafts", [2])
    assert catalog.add(root, exclude=[glob.format(root)]).added == 1
    catalog.remove(root)
    assert catalog.add(root).added == 2 == watcher.extracted


def test_relink_follows_a_moved_root(catalog, watcher, photos, cli):
    os.rename("photos", "pictures")
    os.mkdir("wrong")
    assert "relink" in cli.json("info")["todo"][0]
    assert "Nothing was changed" in cli.error("relink", "photos", "wrong")
    assert "nothing under" in cli.error("relink", "wrong", "pictures")
    assert cli.json("relink", "photos", "pictures")["moved"] == 12
    os.rename("pictures/trip", "trip")
    assert cli.json("relink", "pictures/trip", "trip")["moved"] == 2
    assert catalog.sync().unchanged == 12
    assert watcher.extracted == 0
    assert finds_itself(catalog, "trip/10.png", "pictures/1.png")


def test_a_catalog_moves_with_its_images_or_without_them():
    write_images("old", [1, 2])
    with Catalog.create("old/catalog.h5") as catalog:
        catalog.add("old")
    shutil.copytree("old", "both")
    os.mkdir("alone")
    shutil.copy("old/catalog.h5", "alone")
    for folder, home in (("both", "both"), ("alone", "old")):
        with Catalog.open(f"{folder}/catalog.h5") as catalog:
            assert listed(catalog) == [f"{home}/1.png", f"{home}/2.png"]
            assert counts(catalog.sync()) == {}


def test_pipes_and_cron(cli, catalog):
    paths = write_images("photos", range(4))
    lines = "\r\n".join(map(str, paths)) + "\r\n\r\n"
    quiet = cli("add", "-", "--quiet", input=lines)
    assert quiet.stdout == quiet.stderr == ""
    assert len(catalog) == 4
    answers = [
        json.loads(line)
        for line in cli("search", "-", "-k", 1, input=f"{lines}nothing.png", code=1).stdout.splitlines()
    ]
    assert [answer["hits"][0]["path"] for answer in answers[:4]] == list(map(str, paths))
    assert "error" in answers[4]
    assert cli("search", "-k", 1, "--paths", input=lines).stdout.split() == list(map(str, paths))
    assert "nothing to search for" in cli.error("search", code=2)
    assert cli("search", paths[1], "-k", 1, "--paths").stdout == f"{paths[1]}\n"
    assert cli.json("remove", input=cli("search", paths[1], "-k", 2, "-0").stdout)["removed"] == 2
    assert cli.json("search", "nothing.png", code=1)["code"] == 1
    assert json.loads(cli.process("search", "--no-such-option", "--json").stdout)["code"] == 2
    closed = subprocess.Popen(cli.command("list"), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    closed.stdout.close()
    assert closed.stderr.read() == b""
    assert closed.wait() == 141
