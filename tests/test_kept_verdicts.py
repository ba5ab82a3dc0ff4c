"""`duplicates` judges only what is new, and what it keeps never changes its answer."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from benchmarks.alterations import DELIVERED
from cbir_core import Catalog, Observer
from cbir_core.duplicates import files, notebook, versions
from conftest import artwork

GROUPS = [{"0.png": None, "0-small.jpg": "copy"}, {"1.png": None, "1-trimmed.jpg": "same"}]


class Screening(Observer):
    """Counts the images that are screened, and may do something after each."""

    count, then = 0, None

    def progress(self, label, done, total):
        if label == "Matching":
            self.count += 1
            if self.then:
                self.then(done)


@pytest.fixture
def screening():
    return Screening()


@pytest.fixture
def archive(screening, tmp_path, monkeypatch):
    monkeypatch.setattr(notebook, "user_state_path", lambda *_, **__: tmp_path / "state")
    os.mkdir("a")
    for seed in range(3):
        artwork(seed).save(f"a/{seed}.png")
    DELIVERED["resized"](artwork(0)).save("a/0-small.jpg", quality=90)
    trimmed(1)
    with Catalog.create("catalog.h5", observer=screening) as catalog:
        catalog.add("a")
        yield catalog


def trimmed(seed, name=None):
    DELIVERED["trimmed"](artwork(seed)).save(f"a/{name or seed}-trimmed.jpg", quality=90)


def groups(catalog, **options):
    found = [{each.path.name: each.match for each in group} for group in catalog.duplicates(match="same", **options)]
    return sorted(found, key=min)


def test_only_new_images_are_judged(archive, screening, monkeypatch):
    before = Path("catalog.h5").read_bytes()
    first = archive.duplicates(match="same")
    assert (groups(archive), screening.count) == (GROUPS, 4)
    assert Path("catalog.h5").read_bytes() == before
    with monkeypatch.context() as patch:
        patch.delattr(files, "find_turn")
        patch.delattr(versions, "or_raise")
        assert archive.duplicates(match="same") == first
    trimmed(2)
    os.rename("a/1.png", "a/1-moved.png")
    archive.sync()
    archive.compact()
    moved = {"1-moved.png": None, "1-trimmed.jpg": "same"}
    assert groups(archive) == [GROUPS[0], moved, {"2.png": None, "2-trimmed.jpg": "same"}]
    assert screening.count == 5


def test_the_answer_follows_edits_removals_and_filters(archive):
    assert groups(archive, where="name!~trimmed") == GROUPS[:1]
    assert groups(archive) == GROUPS
    assert groups(archive, threshold=0) == [{"0.png": None, "0-small.jpg": "same"}, GROUPS[1]]
    archive.remove("a/1.png")
    trimmed(2, name=1)
    archive.sync()
    assert groups(archive) == [GROUPS[0], {"2.png": None, "1-trimmed.jpg": "same"}]
    trimmed(1)
    archive.sync()
    assert groups(archive) == GROUPS[:1]
    archive.undo()
    assert groups(archive) == GROUPS


def test_images_that_never_passed_a_filter_together_are_still_paired(archive):
    for name in ("a/1.png", "a/1-trimmed.jpg"):
        archive.set_fields(archive.ids(), {"season": None})
        archive.set_fields([name, "a/2.png"], {"season": "spring"})
        assert groups(archive, where="season=spring") == []
    archive.set_fields("a/1.png", {"season": "spring"})
    assert groups(archive, where="season=spring") == GROUPS[1:]


def test_a_file_that_is_away_is_no_copy_until_it_is_back(archive):
    for _ in range(2):
        os.rename("a/0-small.jpg", "away")
        assert archive.duplicates() == []
        os.rename("away", "a/0-small.jpg")
        assert len(archive.duplicates()) == 1


def test_a_level_that_was_judged_while_a_file_failed_to_open_is_judged_again(archive, monkeypatch):
    def failing(path, *arguments, usual=open, **options):
        if str(path).endswith("1-trimmed.jpg"):
            raise OSError(errno.EIO, "Input/output error")
        return usual(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr("builtins.open", failing)
        groups(archive)
    searches = []
    monkeypatch.setattr(versions, "or_raise", lambda hits: searches.append(1) or hits)
    assert (groups(archive), len(searches)) == (GROUPS, 1)


def test_a_failure_to_read_is_not_kept(archive, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files.ImageFile, "opened", lambda _: open("nowhere"))  # noqa: SIM115
        assert archive.duplicates() == []
    assert len(archive.duplicates()) == 1


def test_another_plugin_revision_or_scheme_judges_anew(archive, screening, monkeypatch):
    groups(archive)
    monkeypatch.setattr(archive.registry.entry("rerankers", "confirm").plugin, "revision", 99)
    assert (groups(archive), screening.count) == (GROUPS, 8)
    archive.add_scheme("other", "color+keypoints")
    archive.drop_scheme("default")
    assert (groups(archive), screening.count) == (GROUPS, 12)


def test_an_interrupted_run_is_resumed(archive, screening):
    screening.then = lambda done: 1 / (done - 2)
    with pytest.raises(ZeroDivisionError):
        groups(archive)
    screening.then = None
    assert (groups(archive), screening.count) == (GROUPS, 4)


def test_nothing_is_kept_of_a_run_that_a_removal_overtook(archive, screening):
    screening.then = lambda done: done == 1 and archive.remove("a/2.png")
    groups(archive)
    screening.then, screening.count = None, 0
    assert (groups(archive), screening.count) == (GROUPS, 3)


def test_notes_that_cannot_be_read_or_written_do_no_harm(archive):
    groups(archive)
    for path in Path("state/verdicts").iterdir():
        path.write_bytes(path.read_bytes()[:-3])
    assert groups(archive) == GROUPS
    shutil.rmtree("state")
    Path("state").touch()
    assert groups(archive) == GROUPS


def test_workers_screen_as_the_caller_does(archive, monkeypatch):
    monkeypatch.setattr(versions, "_WORTH_WORKERS", 0)
    assert groups(archive, jobs=2, where="name!~small") == GROUPS[1:]
