"""Add a folder, and find the look-alikes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, CatalogError, __version__
from cbir_core.collection import fill
from cbir_core.evaluation import evaluate
from conftest import REPOSITORY, SWATCHES, SYMLINKS, WINDOWS, Watcher, not_on_windows, picture, write_images

PLAID = SWATCHES / "plaid/navy-2.jpg"


@pytest.mark.usefixtures("own_workers")
def test_add_then_search(cli):
    assert cli.json("add", SWATCHES)["added"] == 48
    hits = cli.json("search", PLAID, "-k", 3)["hits"]
    assert hits[0]["path"] == str(PLAID)
    assert hits[0]["distance"] == 0
    assert {Path(hit["path"]) for hit in hits} == set(SWATCHES.glob("plaid/navy-*"))
    assert cli.json("info")["images"] == 48
    assert __version__ in cli("--version").stdout


def test_a_query_may_be_a_path_an_image_an_array_a_file_or_an_id(swatches):
    expected = swatches.search(PLAID)
    with Image.open(PLAID) as image, PLAID.open("rb") as file:
        for query in (str(PLAID), image, np.asarray(image), file, expected[0].id):
            assert swatches.search(query, confirm=False) == expected


def test_weights_within_and_k(swatches, cli):
    def hits(*options):
        return [Path(hit["path"]) for hit in cli.json("search", PLAID, *options)["hits"]]

    assert {path.parent.name for path in hits("--weights", "texture=1", "-k", 5)} == {"plaid"}
    assert {path.name[:4] for path in hits("--weights", "color=1", "-k", 5)} == {"navy"}
    assert hits("--weights", "color=0") == hits("--weights", "texture=7")
    everything = swatches.search(PLAID, 1000)
    assert len(everything) == 48
    assert 0.8 < np.mean([hit.distance for hit in everything]) < 1.1
    assert hits("--within", everything[19].distance) == [hit.path for hit in everything[:20]]
    assert len(hits("--within", 5, "-k", 4)) == 4
    assert "Did you mean 'color'" in cli.error("search", PLAID, "--weights", "colour=1", code=2)
    for bad in ("color=-1", "color=nan", "color", "color=0,texture=0"):
        cli.error("search", PLAID, "--weights", bad, code=2)


@pytest.mark.parametrize("count", [0, 1, 2, 20])
def test_small_catalogs_rank_sensibly(catalog, count):
    paths = write_images("photos", range(count))
    catalog.add("photos")
    assert len(catalog.search(picture(99))) == min(count, 10)
    for path in paths[:3]:
        near = catalog.search(picture(int(path.stem), (60, 50)))
        assert near[0].path == path
        assert 0 < near[0].distance < 0.7
        assert catalog.search(Image.new("RGB", (9, 9), "lime"))[0].distance > near[0].distance


def test_plain_and_odd_pictures(catalog):
    shades = ["red", "crimson", "pink", "maroon", "navy", "black", "white", "gray"]
    for shade in shades:
        Image.new("RGB", (30, 30), shade).save(f"{shade}.png")
    picture(1, (1, 1)).save("dot.png")
    picture(2, (5000, 3)).save("thread.png")
    assert catalog.add(".").added == 10
    for name in [*shades, "dot", "thread"]:
        first, second = catalog.search(f"{name}.png", 2)
        assert first.path.stem == name
        assert first.distance == 0
        assert second.distance > 0.02
    assert catalog.search("red.png", 2)[1].path.stem == "crimson"


@pytest.mark.usefixtures("own_workers")
def test_an_interrupted_add_resumes_and_an_unchanged_folder_decodes_nothing(monkeypatch):
    class Impatient(Watcher):
        def progress(self, label, done, total):
            if done == 8:
                raise KeyboardInterrupt

    paths = write_images("photos", range(12))
    monkeypatch.setattr(fill, "COMMIT_SECONDS", -1)
    with Catalog.create("catalog.h5", observer=Impatient()) as catalog, pytest.raises(KeyboardInterrupt):
        catalog.add("photos")
    watcher = Watcher()
    with Catalog.open("catalog.h5", observer=watcher) as catalog:
        assert len(catalog) == 7
        assert catalog.search(paths[0])[0].path == paths[0]
        assert (catalog.add("photos").added, watcher.extracted) == (5, 5)
        assert (catalog.add("photos").unchanged, watcher.extracted) == (12, 5)


def test_statistics_refit_as_the_catalog_grows(catalog, swatch_file):
    for path in sorted(SWATCHES.rglob("*.jpg"), key=lambda path: path.name[-5]):
        catalog.add(path)
    with Catalog.open(swatch_file) as at_once:
        grown, fresh = ({hit.path: hit.distance for hit in each.search(PLAID, 48)} for each in (catalog, at_once))
    assert max(abs(grown[path] - fresh[path]) for path in fresh) < 0.12


def test_search_in_a_folder_leaves_the_catalog_alone(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    first, second = write_images("photos", [1, 2])
    (lonely,) = write_images("photos/sub", [3])
    assert len(cli.names(first, "--in", "photos")) == 3
    second.unlink()
    lonely.unlink()
    write_images("photos", [4])
    assert cli.names(first, "--in", "photos") == ["1.png", "4.png"]
    assert sorted(os.listdir()) == ["cache", "photos"]
    assert len(os.listdir("cache")) == 1


def test_no_command_creates_or_overwrites_what_it_should_not(cli):
    (image,) = write_images("photos", [1])
    for command in (["search", image], ["info"], ["list"], ["sync"], ["verify"], ["compact"], ["remove", image]):
        assert "no catalog" in cli.error(*command)
    assert "no file or folder" in cli.error("add", "typo")
    cli.error("add", "photos", "--scheme", "typo", code=2)
    assert os.listdir() == ["photos"]
    for content in (b"", b"precious", image.read_bytes()):
        Path("other.h5").write_bytes(content)
        for command in (["add", "photos"], ["info"], ["reindex"]):
            assert "not a cbir catalog" in cli.error(*command, "-c", "other.h5")
        assert Path("other.h5").read_bytes() == content
    cli("add", "photos")
    with pytest.raises(CatalogError, match="exists"):
        Catalog.create("catalog.h5")
    (os.symlink if SYMLINKS else os.link)("catalog.h5", "link.html")
    for target in ("catalog.h5", "link.html", image):
        before = Path(target).read_bytes()
        for command in (
            ["search", image, "--html"],
            ["clusters", "--html"],
            ["duplicates", "--html"],
            ["export"],
            ["backup"],
        ):
            assert "not be overwritten" in cli.error(*command, target)
        assert Path(target).read_bytes() == before


def test_file_names_stay_text(cli, tmp_path):
    names = ["<script>alert(1)<.png", "[red]x[red].png", "\x1b[31mesc\n.png", "cafe\u0301.png", '"quote".png']
    names += [os.fsdecode(b"caf\xe9.png")] if sys.platform == "linux" else []
    if WINDOWS:  # which allows no control character, <, > or " in a name
        names = ["&lt;script.png", "[red]x[red].png", "\u202eesc.png", "cafe\u0301.png", "'quote'.png"]
    control, escaped = ("\u202e", "&amp;lt;script") if WINDOWS else ("\x1b", "&lt;script&gt;")
    os.mkdir("photos")
    for seed, name in enumerate(names):
        picture(seed).save(Path("photos", name))
    Path(f"photos/{control}[2Jbad.png").touch()
    assert control not in cli("add", "photos").stderr
    query = Path("photos", names[0])
    assert sorted(cli.names(query)) == sorted(names)
    shown = cli("search", query, "--html", "sheet.html").stdout
    assert control not in shown
    assert "[red]x[red]" in shown
    assert len(shown.splitlines()) == len(names)
    page = Path("sheet.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert escaped in page
    assert str(tmp_path) not in page
    assert len(re.findall('src="data:image/jpeg', page)) == page.count("src=") == len(names) + 1
    for name in names:
        assert cli.process("search", f"photos/{name}", "-k1", "-0").stdout == os.fsencode(tmp_path / f"photos/{name}\0")
    listed = cli.process("list", "-0").stdout
    assert sorted(listed.split(b"\0")[:-1]) == sorted(os.fsencode(tmp_path / "photos" / name) for name in names)
    assert json.loads(cli.process("add", "-", "--json", input=listed).stdout)["unchanged"] == len(names)


def test_a_script_needs_no_main_guard():
    write_images("photos", range(20))
    Path("script.py").write_text(
        "import cbir_core\nprint(cbir_core.Catalog.create('c.h5').add('photos', jobs=2).added)"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "20\n"


@not_on_windows("it completes for bash")
def test_shell_completion(cli):
    shell = {"_CBIR_COMPLETE": "complete_bash", "COMP_WORDS": "cbir se", "COMP_CWORD": "1"}
    offered = subprocess.check_output([Path(sys.executable).with_name("cbir")], env=os.environ | shell)
    assert offered.split() == [b"search", b"serve"]


def test_the_example_catalog_is_in_step_with_the_code(swatches):
    """If this fails, run examples/make_examples.py."""
    shutil.copytree(REPOSITORY / "examples", "clone/examples")
    swatches.add(REPOSITORY / "examples/prints")
    swatches.reindex()
    path = shutil.copy(REPOSITORY / "catalog.h5.example", "clone")
    assert str(REPOSITORY).encode() not in Path(path).read_bytes()
    with Catalog.open(path) as example:
        assert example.verify(files=True) == [] == example.info()["todo"]
        assert example.schemes()[0]["spec"] == swatches.schemes()[0]["spec"]
        ours, theirs = (each.search(PLAID, 48, confirm=False) for each in (swatches, example))
        assert theirs[0].path == Path("clone/examples/swatches/plaid/navy-2.jpg").absolute()
        np.testing.assert_allclose([hit.distance for hit in theirs], [hit.distance for hit in ours], atol=0.02)


def test_default_scheme_on_real_photos(data):
    assert evaluate(data / "corel1k").results[0].measures["map"] >= 0.60
