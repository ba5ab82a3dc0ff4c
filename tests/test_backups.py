"""Backups, restoring them, and what cron and `info` are told."""

import json
import os
import shutil
from pathlib import Path

import h5py
import pytest

from cbir_core import Catalog, CbirError
from conftest import listed, write_images


@pytest.fixture
def held():
    write_images("home/anna/client/photos", range(4))
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add("home/anna/client/photos")
        catalog.set_fields(0, {"code": "A"})
        yield catalog


def test_a_folder_of_backups_rotates_only_this_catalogs(held, cli):
    os.mkdir("other")
    Catalog.create("other/catalog.h5", "color").close()
    others = [
        cli.json("backup", "safe", "--keep", 1, "-c", "other/catalog.h5")["path"],
        os.path.abspath("safe/catalog-mine.h5"),
    ]
    Path(others[1]).write_text("mine")
    made = [cli.json("backup", "safe", "--keep", 2)["path"] for _ in range(4)]
    assert sorted(map(str, Path("safe").absolute().iterdir())) == sorted(others + made[2:])
    assert "name a folder" in cli.error("backup", "copy.h5", "--keep", 2, code=2)


@pytest.mark.parametrize("fate", ["changed", "damaged", "deleted"])
def test_restoring_keeps_what_it_replaces(held, cli, fate):
    paths, backup = listed(held), held.backup("safe", keep=1)
    held.set_fields(0, {"code": "wrong"})
    held.close()
    if fate == "damaged":
        os.truncate("catalog.h5", 9000)
    content = Path("catalog.h5").read_bytes()
    if fate == "deleted":
        os.remove("catalog.h5")
    kept = cli.json("restore", backup)["kept"]
    assert kept is None if fate == "deleted" else Path(kept).read_bytes() == content
    with Catalog.open("catalog.h5") as restored:
        assert restored.fields(0, ["code"]) == [{"code": "A"}]
        assert listed(restored) == paths
        assert restored.verify() == []


def test_an_id_is_not_used_again_after_a_restore(held):
    backup = held.backup("copy.h5")
    held.add(write_images("later", [8]))
    Catalog.restore("catalog.h5", backup)
    held.add(write_images("later", [9]))
    assert held.ids() == [0, 1, 2, 3, 5]


def test_a_damaged_backup_is_not_restored(held, cli):
    with h5py.File(held.backup("copy.h5")) as h5:
        offset = h5["images/sha256"].id.get_chunk_info(0).byte_offset + h5.userblock_size
    with open("copy.h5", "r+b") as file:
        file.seek(offset)
        file.write(b"rot")
    content = Path("catalog.h5").read_bytes()
    assert "nothing was changed" in cli.error("restore", "copy.h5")
    assert "the catalog itself" in cli.error("restore", "catalog.h5", code=2)
    assert Path("catalog.h5").read_bytes() == content


def test_a_portable_backup_holds_nothing_of_deleted_files_or_of_folders_above_the_roots(held):
    photos = Path("home/anna/client/photos")
    for number in (1, 2):
        os.rename(photos / f"{number}.png", photos / f"private-{number}.png")
    held.sync()
    held.set_fields([1, 2], {"code": "private-code"})
    thumbnails = [held.thumbnail(id) for id in (1, 2)]
    os.remove(photos / "private-1.png")
    held.sync()
    os.remove(photos / "private-2.png")
    os.mkdir("out")
    content = held.backup("out/copy.h5", portable=True).read_bytes()
    for secret in (b"private", b"anna", b"client", *thumbnails):
        assert secret not in content
    shutil.copytree(photos, "out/photos")
    with Catalog.open("out/copy.h5") as copy:
        assert listed(copy) == ["out/photos/0.png", "out/photos/3.png"]
        assert (copy.history(), copy.sync().unchanged) == ([], 2)


def test_info_shows_the_last_sync_backup_and_verify(held, cli):
    assert cli("info").stdout.count("none known") == 3
    content = Path("catalog.h5").read_bytes()
    for command in (["sync"], ["backup", "copy.h5"], ["verify"]):
        cli(*command)
    info = json.loads(cli("info", "--json").stdout)
    assert info["last_sync"]["time"] <= info["last_backup"]["time"] <= info["last_verify"]["time"]
    assert f"to {os.path.abspath('copy.h5')}" in cli("info").stdout
    assert Path("catalog.h5").read_bytes() == content


def test_a_quiet_sync_tells_of_an_unreadable_file_once(held, cli):
    Path("home/anna/client/photos/bad.png").write_text("no image")
    assert "bad.png" in cli("sync", "--quiet").stderr
    assert cli("sync", "--quiet").output == ""
    assert "bad.png: not an image" in cli("info").stdout


def test_restoring_a_backup_that_is_not_there_says_so(swatches):
    with pytest.raises(CbirError, match=r"There is no backup at gone\.h5"):
        Catalog.restore(swatches.path, "gone.h5")
