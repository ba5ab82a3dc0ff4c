"""Catalogs that the release of format 2 wrote: tests/data/make_format_2.py says what happened to each."""

import json
import os
import shutil
from pathlib import Path

import pytest

import format_1
import format_2
from cbir_core import Catalog
from conftest import REPOSITORY, need_module

NAMES = ["default_and_fine", "best", "unapplied_log"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    format_1.unpack(folder, format_2.ARCHIVE)
    return folder


@pytest.fixture
def old(released, name, watcher):
    if name == "best":
        need_module("onnxruntime")
    shutil.copytree(released / name, ".", dirs_exist_ok=True)
    with Catalog.open("catalog.h5", observer=watcher) as opened:
        yield opened


@pytest.mark.parametrize("name", NAMES)
def test_it_answers_as_before_and_after_changes_that_are_undone(old, watcher):
    before, content = json.loads(Path("answers.json").read_text()), Path("catalog.h5").read_bytes()
    assert format_2.answers(old) == before
    assert old.history() == old.verify(files=True) == []
    assert Path("catalog.h5").read_bytes() == content
    old.set_fields(old.ids(), {"code": "wrong"}, remove={"board": "Smith"})
    old.clear_feedback()
    old.remove("photos")
    for _ in range(3):
        old.undo()
    assert format_2.answers(old) == before
    assert (old.sync().added, watcher.extracted, old.verify()) == (0, 0, [])


@pytest.mark.parametrize("name", ["default_and_fine", "best"])
def test_its_keypoints_confirm_a_photo_and_a_missing_image_returns_with_its_code(old):
    os.rename("missing.jpg", "photos/back.jpg")
    old.sync()
    assert old.fields("photos/back.jpg", ["code"]) == [{"code": "001"}]
    assert old.search(REPOSITORY / "examples/snapshot.jpg")[0].match == "same"
