"""Catalogs that the release of format 1 wrote: tests/data/make_format_1.py says what happened to each."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import format_1
from benchmarks.durability import crashes, power
from benchmarks.durability.migration import Migration
from benchmarks.durability.workload import FORKS, in_child, status_of
from cbir_core import Catalog, CatalogError, UsageError, system
from conftest import not_on_windows, write_images

WITH_PHOTOS = ["lived_in", "compacted", "portable", "interrupted", "unapplied_log"]
ALL = [*WITH_PHOTOS, "vectors", "empty"]
OFFLINE = {"duplicates": []}  # a copy is claimed only after reading both files
TRIALS = 6 if FORKS else 3


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    format_1.unpack(folder)
    return folder


@pytest.fixture
def before(released, name):
    """The release's answers. The catalog and its photos are put in the working folder."""
    shutil.copytree(released / name, ".", dirs_exist_ok=True)
    return json.loads(Path("answers.json").read_text())


@pytest.fixture
def old(before, watcher):
    with Catalog.open("catalog.h5", observer=watcher) as opened:
        yield opened


def assert_answers(catalog, before):
    now = format_1.answers(catalog)
    assert now.keys() == before.keys()
    for question, answer in before.items():
        if isinstance(answer, dict) and (answer["remembered"] or "like" in question):
            # The release put every liked image at distance 0, so only the marks themselves can be compared.
            assert now[question]["remembered"] == answer["remembered"], question
            continue
        if question == "duplicates":  # the copy that has a title now comes first
            assert [*map(sorted, now[question])] == answer
            continue
        if question == "tiled: clusters":  # and it counted tiles as images
            assert {mother[0][0] for mother in now[question]} <= {mother[0][0] for mother in answer}
            continue
        if isinstance(answer, dict):
            answer = answer | {"distances": pytest.approx(answer["distances"], rel=1e-4, abs=1e-4)}
        assert now[question] == answer, question


def migrate(catalog):
    """Two writes that undo each other, and concern no image."""
    ids = [entry.id for entry in catalog.entries()]
    catalog.search(ids[-1], like=[ids[-2]], remember=True)
    assert catalog.info()["format"] == 2
    assert catalog.clear_feedback(catalog.entries([ids[-1]])[0].path) == 1


def by_name(catalog):
    return {format_1.short(entry.path): entry.id for entry in catalog.entries()}


@pytest.mark.parametrize("name", ALL)
def test_it_answers_as_before_and_is_not_written_to(before, cli):
    content, files = Path("catalog.h5").read_bytes(), os.listdir()
    with Catalog.open("catalog.h5") as catalog:
        assert_answers(catalog, before)
        assert catalog.info()["format"] == 1
        assert not catalog.verify(files=True)
    for command in (["info"], ["list"], ["sync", "--dry-run"], ["duplicates"]):
        cli(*command)
    assert Path("catalog.h5").read_bytes() == content
    assert os.listdir() == files


@not_on_windows("needs POSIX users")
@pytest.mark.parametrize("name", ["unapplied_log"])
def test_on_read_only_media_with_the_images_offline(before):
    def as_nobody():
        if os.geteuid() == 0:
            os.setuid(65534)
        with Catalog.open(path) as catalog:
            with pytest.raises(CatalogError, match="Permission denied"):
                catalog.clear_feedback()
            assert_answers(catalog, before | OFFLINE)
        return 0

    with Catalog.open("catalog.h5") as catalog:
        format_1.answers(catalog)  # imports what it needs while it may
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copy("catalog.h5", folder)
        os.chmod(path, 0o444)
        os.chmod(folder, 0o555)
        assert status_of(in_child(as_nobody)) == 0


@pytest.mark.parametrize("name", [*WITH_PHOTOS, "vectors"])
def test_the_first_write_migrates_it_without_the_images_and_an_open_reader_follows(old, before, watcher):
    shutil.rmtree("photos", ignore_errors=True)
    with Catalog.open("catalog.h5") as reader:
        format_1.answers(reader)
        migrate(old)
        assert reader.info()["format"] == 2
        assert_answers(reader, before | OFFLINE)
    assert not old.verify()
    assert not watcher.extracted


@pytest.mark.parametrize("name", ["unapplied_log"])
def test_the_migration_says_that_it_is_one_way_and_keeps_the_old_file(old, watcher):
    content = Path("catalog.h5").read_bytes()
    Path("catalog.format-1.h5").write_text("someone's own")
    migrate(old)
    (notice,) = watcher.notices
    assert "one-way" in notice
    assert "catalog.format-1-2.h5" in notice
    assert Path("catalog.format-1-2.h5").read_bytes() == content
    assert Path("catalog.format-1.h5").read_text() == "someone's own"


@pytest.mark.parametrize("name", ["lived_in"])
def test_an_extractor_that_gained_parameters_keeps_its_vectors(old, before, watcher):
    """The release's `mansoori` had no grid, levels or regions."""
    stored = old.info()["features"]
    assert "tree-color:tiles=1" in [feature["spec"] for feature in stored]
    old.add_schemes({"mansoori": "mansoori", "same": "tree-color:grid=8,levels=4+wavelet-mean"})
    assert old.info()["features"] == stored
    assert not watcher.extracted
    query = "photos/kept/6.png"
    assert old.search(query, scheme="tree-color+wavelet-mean") == old.search(query, scheme="same")
    old.add_scheme("other", "tree-color:levels=3")
    assert len(old.info()["features"]) == len(stored) + 1
    assert watcher.extracted


@pytest.mark.parametrize("name", ["compacted"])
def test_a_write_that_fails_loses_nothing(old, before):
    with pytest.raises(UsageError):
        old.drop_scheme("unheard-of")
    assert_answers(old, before)
    migrate(old)
    assert_answers(old, before)


@pytest.mark.parametrize(
    ("name", "decoded"), [("unapplied_log", 0), ("lived_in", 1), ("compacted", 2), ("portable", 2)]
)
def test_a_sync_brings_back_only_what_was_missing(old, before, watcher, decoded):
    """It decodes a picture that was away when a scheme came, and removed ones of which a compact left only the name."""
    ids = by_name(old)
    os.remove("photos/kept/broken.png")
    os.rename("missing.png", "photos/kept/3.png")
    assert old.sync().added == 0
    assert old.info()["format"] == 2
    assert watcher.extracted == decoded
    assert by_name(old) == ids | {path: id for id, path in before["missing"]}
    assert old.search("photos/kept/9.png").remembered == 2
    assert not old.verify(files=True)


@pytest.mark.parametrize("name", ["unapplied_log"])
def test_a_removed_folder_stays_out_when_it_is_renamed(old):
    os.rename("photos/unwanted", "photos/renamed")
    assert old.sync().added == 0
    assert old.add("photos/renamed").added == 3
    assert not old.verify(files=True)


@pytest.mark.parametrize("name", ["interrupted"])
def test_unfinished_work_is_finished(old):
    ids = by_name(old)
    old.sync()
    assert by_name(old) == ids
    assert not old.verify(files=True)
    for scheme in old.schemes():
        assert scheme["tree"]
        assert (scheme["images"], scheme["uncovered"], scheme["unclustered"]) == (len(ids), 0, 0)
        assert old.search("photos/kept/10.png", scheme=scheme["name"], strategy="narrow")[0].id == ids["kept/10.png"]


@pytest.mark.parametrize("name", WITH_PHOTOS)
def test_ids_marks_and_removals_outlast_a_compact_as_the_first_write(old, before):
    ids = by_name(old)
    old.compact()
    assert by_name(old) == ids
    assert format_1.holdings(old)["marks"] == before["marks"]
    assert old.sync().added == 0
    assert by_name(old) == ids
    assert not old.verify(files=True)
    assert old.add("photos/kept/1.png").added == 1
    (new,) = write_images("photos/kept", [99])
    old.add(new)
    assert by_name(old)["kept/99.png"] > max(ids.values())


@pytest.mark.parametrize("name", ["vectors"])
def test_the_highest_id_is_not_used_again_though_it_was_removed_in_format_1(old):
    for id in (680, 681):
        old.compact()
        old.add_vectors(["new"], {"a": np.ones((1, 40)), "b": np.ones((1, 4))})
        assert by_name(old)["new"] == id
        old.remove("new")
    for id in (1, 679, 680, 681):
        with pytest.raises(UsageError):
            old.search(id)


@pytest.mark.parametrize("name", ["empty"])
def test_an_empty_one_takes_images(old):
    old.add(write_images("photos", range(3)))
    assert sorted(by_name(old).values()) == [0, 1, 2]
    assert old.info()["format"] == 2
    assert not old.verify()


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("name", ["unapplied_log"])
def test_a_backup_keeps_the_ids_and_leaves_the_original(old, before, portable):
    content = Path("catalog.h5").read_bytes()
    with Catalog.open(old.backup("backup.h5", portable=portable)) as backup:
        assert backup.sync().added == 0
        assert not backup.verify()
        held = format_1.holdings(backup)
        for key in held.keys() - ({"missing", "marks"} if portable else set()):
            assert held[key] == before[key], key
    assert Path("catalog.h5").read_bytes() == content
    assert_answers(old, before)


@pytest.fixture(scope="module")
def migration(tmp_path_factory):
    workload = Migration(tmp_path_factory.mktemp("migration"))
    assert (workload.states[0][0], workload.states[-1][0]) == (1, 2)
    return workload


def test_kills_during_the_migration(migration):
    assert crashes.kills(migration, TRIALS) == (TRIALS, 0)


@pytest.mark.parametrize("renames", sorted({False, system.REPLACES_OPEN_FILES}))
def test_power_cuts_during_the_migration(migration, monkeypatch, renames):
    monkeypatch.setattr(system, "REPLACES_OPEN_FILES", renames)
    assert power.power_cuts(migration, power.record(migration), 8) == (8, 0)
