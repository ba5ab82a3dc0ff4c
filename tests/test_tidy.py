"""Clearing copies away, by `tidy` or by hand, and what `match` then says."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks import exports
from cbir_core import Catalog, system
from conftest import grainy, listed, not_on_windows


def save(path, seed, size=None, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (grainy(seed).resize(size, Image.LANCZOS) if size else grainy(seed)).save(path, **options)


def on_disk(folder="r"):
    return sorted(path.as_posix() for path in Path(folder).rglob("*") if path.is_file())


def entered(catalog, name):
    return {
        Path(os.path.relpath(each.path)).as_posix(): each.fields[name] for each in catalog.entries(where=f"{name}!=")
    }


@pytest.fixture
def archive():
    """Three originals, of which 1 has a smaller copy and 2 an identical one."""
    for seed in (1, 2, 3):
        save(f"r/{seed}.png", seed)
        os.utime(f"r/{seed}.png", (10**9, 10**9))
    save("r/web/1.jpg", 1, (200, 150))
    shutil.copy("r/2.png", "r/web/2.png")
    with Catalog.create("catalog.h5", "quick") as catalog:
        catalog.add("r")
        yield catalog


ORIGINALS, COPIES = ["r/1.png", "r/2.png", "r/3.png"], ["r/web/1.jpg", "r/web/2.png"]


def test_it_shows_and_asks_first(archive, cli):
    room = sum(map(os.path.getsize, COPIES))
    assert cli.json("tidy", "--dry-run")["bytes"] == room
    asked = cli("tidy", "--to", "bin", input="n\n")
    assert os.path.abspath(COPIES[0]) in asked.stdout
    assert f"Move 2 files ({room / 1000:.1f} kB) to bin?" in asked.stderr
    assert "--yes" in cli("tidy", "--to", "bin", input="", code=2).stderr
    assert on_disk() == ORIGINALS + COPIES
    assert "Moved 2 files" in cli("tidy", "--to", "bin", input="y\n").stdout
    assert on_disk() == listed(archive) == ORIGINALS
    assert on_disk("bin") == [f"bin/{path}" for path in COPIES]
    assert archive.entries(missing=True) == archive.verify() == []
    assert "nothing to clear" in cli("tidy").stdout


def test_fields_shortlists_and_marks_go_to_the_file_kept(archive):
    archive.set_fields("r/1.png", add={"board": "Jones"})
    archive.set_fields(COPIES[0], {"code": "A1"}, add={"board": "Smith"})
    archive.search(COPIES[0], like=["r/3.png"], remember=True)
    archive.search("r/2.png", unlike=[COPIES[0]], remember=True)
    archive.tidy(archive.duplicates(), to="bin")
    assert entered(archive, "code") == {"r/1.png": "A1"}
    assert entered(archive, "board") == {"r/1.png": ["Jones", "Smith"]}
    one, _, three = archive.ids(by_path=True)
    assert archive.marks("r/1.png") == {"like": [three], "unlike": []}
    assert archive.marks("r/2.png") == {"like": [], "unlike": [one]}


def test_a_file_whose_fields_conflict_stays(archive, cli):
    save("r/web/1-small.jpg", 1, (160, 120))
    archive.sync()
    for path, code in {COPIES[0]: "A", "r/web/1-small.jpg": "B", "r/2.png": "C", COPIES[1]: "D"}.items():
        archive.set_fields(path, {"code": code})
    document = cli.json("tidy", "--to", "bin", "--yes")
    assert entered(archive, "code") == {"r/1.png": "A", "r/web/1-small.jpg": "B", "r/2.png": "C", COPIES[1]: "D"}
    assert [each["reason"] for each in document["stayed"]] == ["another code was entered for it"] * 2


def test_a_folder_to_keep_is_protected_and_preferred(archive, cli):
    assert cli("duplicates", "--extra", "--keep", "r/web").stdout.split() == [os.path.abspath("r/2.png")]
    assert "not a folder" in cli.error("tidy", "--keep", "r/wbe", "--yes", code=2)
    cli("tidy", "--keep", "r/web", "--to", "bin", "--yes")
    assert on_disk() == ["r/1.png", "r/3.png", *COPIES]


CHANGES = {
    "the kept one is overwritten": lambda catalog: save("r/1.png", 9),
    "the kept one is overwritten, and synced": lambda catalog: (save("r/1.png", 9), catalog.sync()),
    "the kept one is deleted": lambda catalog: os.remove("r/1.png"),
    "the kept one is removed": lambda catalog: catalog.remove("r/1.png"),
    "the extra is edited, and synced": lambda catalog: (save(COPIES[0], 9), catalog.sync()),
    "the extra gets a sidecar": lambda catalog: Path("r/web/1.xmp").write_text("new"),
    "each gets a code": lambda catalog: [catalog.set_fields(path, {"code": path}) for path in ("r/1.png", COPIES[0])],
}


@pytest.mark.parametrize("change", CHANGES)
def test_both_files_are_checked_once_more(archive, change):
    groups = archive.duplicates()
    CHANGES[change](archive)
    assert [path.name for path in archive.extras(groups)] == ["2.png"]
    done = archive.tidy(groups, to="bin")
    assert [Path(each.path).name for each in done.stayed] == ["1.jpg"]
    assert os.path.exists(COPIES[0])


def test_versions_are_never_extras(catalog):
    save("whole.png", 1, (640, 480))
    Image.open("whole.png").crop((40, 30, 600, 450)).save("crop.jpg")
    save("small.jpg", 1, (200, 150))
    catalog.add(".")
    (group,) = catalog.duplicates(match="same")
    assert {each.name: each.match for each in group} == {"whole.png": None, "small.jpg": "copy", "crop.jpg": "same"}
    assert [path.name for path in catalog.extras([group])] == ["small.jpg"]


def test_the_folder_for_extras_overwrites_nothing_and_is_not_scanned(archive, cli):
    assert "has images in" in cli.error("tidy", "--to", "r/web", "--yes", code=2)
    Path("r/[bin]/r/web").mkdir(parents=True)
    Path("r/[bin]/r/web/2.png").write_text("earlier")
    cli("tidy", "--to", "r/[bin]", "--yes")
    assert Path("r/[bin]/r/web/2.png").read_text() == "earlier"
    assert Path("r/[bin]/r/web/2 (2).png").read_bytes() == Path("r/2.png").read_bytes()
    archive.add("r")
    assert listed(archive) == ORIGINALS


def test_moving_to_another_drive(archive, monkeypatch):
    def rename(old, new):
        raise OSError(errno.EXDEV, "another drive")

    before = Path(COPIES[0]).read_bytes(), os.stat(COPIES[0]).st_mtime_ns
    monkeypatch.setattr(os, "rename", rename)
    moved = archive.tidy(archive.duplicates(), to="bin").cleared[0].to
    assert (moved.read_bytes(), moved.stat().st_mtime_ns) == before
    assert on_disk() == ORIGINALS


@pytest.mark.skipif(sys.platform != "linux", reason="only there can the trash be put in a test's folder")
def test_the_trash_and_back(archive, cli):
    archive.set_fields(COPIES[0], {"code": "A1"})
    home = os.environ | {"HOME": os.getcwd(), "XDG_DATA_HOME": os.getcwd()}
    assert cli.process("tidy", "--yes", env=home).returncode == 0
    assert on_disk("Trash/files") == ["Trash/files/1.jpg", "Trash/files/2.png"]
    os.rename("Trash/files/1.jpg", COPIES[0])
    archive.sync()
    assert entered(archive, "code") == {"r/1.png": "A1", COPIES[0]: "A1"}


def test_without_a_trash_nothing_is_deleted(archive, cli, monkeypatch):
    monkeypatch.setattr(system, "has_trash", lambda path: False)
    said = cli("tidy", "--yes", code=1).stderr
    assert "its drive has none" in said
    assert "--to" in said
    assert on_disk() == listed(archive) == ORIGINALS + COPIES


_KILLED = """
import os, sys
from cbir_core import Catalog, system
left = int(sys.argv[1])
def counted(function):
    def step(*arguments):
        global left
        if (left := left - 2) == -2:
            os._exit(9)
        function(*arguments)
        if left == -1:
            os._exit(9)
    return step
with Catalog.open("catalog.h5") as catalog:
    groups = catalog.duplicates()
    os.rename, system.sync = counted(os.rename), counted(system.sync)
    catalog.tidy(groups, to="bin")
"""


@not_on_windows("it starts some dozens of processes, which is slow under Wine")
def test_a_kill_at_any_step_loses_nothing(archive):
    archive.set_fields(COPIES[0], {"code": "A1"})
    archive.close()
    start = Path.cwd()
    before = shutil.copytree(start, start.with_name(f"{start.name}-before"))
    shutil.rmtree("r")  # or each copy of the catalog might take this folder for its own
    for steps in itertools.count(0, 3):
        os.chdir(shutil.copytree(before, start / str(steps)))
        code = subprocess.run([sys.executable, "-c", _KILLED, str(steps)], check=False).returncode
        assert sorted(Path(path).name for path in on_disk() + on_disk("bin")) == [
            "1.jpg",
            "1.png",
            "2.png",
            "2.png",
            "3.png",
        ]
        with Catalog.open("catalog.h5") as catalog:
            assert catalog.verify() == []
            assert "A1" in entered(catalog, "code").values()
            catalog.compact()
            catalog.sync(prune=True, force=True)
            catalog.tidy(catalog.duplicates(), to="bin")
            assert on_disk() == listed(catalog) == ORIGINALS
            assert entered(catalog, "code") == {"r/1.png": "A1"}
        if code != 9:
            break
    assert (code, steps > 20) == (0, True)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_exports_edits_and_tags_every_source_and_value_is_left(seed):
    rng, sources, values = np.random.default_rng(seed), [], set()
    os.mkdir("r")
    for design in range(3):
        suffix, source = exports.saved(grainy(10 * seed + design), rng, worst=70)
        sources.append(source)
        files = [
            (suffix, source),
            *exports.chain(source, rng),
            *exports.chain(source, rng, 2),
            exports.ordinary(source, rng),
        ]
        for at, (suffix, data) in enumerate(files):
            Path(f"r/{design}-{at}.{suffix}").write_bytes(data)
            os.utime(f"r/{design}-{at}.{suffix}", (10**9 + rng.integers(1000),) * 2)
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add("r")
        for at, entry in enumerate(catalog.entries()):
            name = rng.choice(["code", "supplier", "board", "", ""])
            if name:
                catalog.set_fields(entry, **{"add" if name == "board" else "values": {name: f"v{at}"}})
                values.add((entry.name[0], name, f"v{at}"))
        assert catalog.tidy(catalog.duplicates(), to="bin").cleared
        left = {
            (each.name[0], name, text)
            for each in catalog.entries()
            for name, value in each.fields.items()
            for text in np.ravel(value)
        }
    assert values <= left
    # A lossless file with a lossless source's very pixels is its equal.
    kept = [Path(path).read_bytes() for path in on_disk()]
    for source in sources:
        turns = [np.rot90(exports.opened(source), turn) for turn in range(4) if source.startswith(b"\x89PNG")]
        assert source in kept or any(np.array_equal(exports.opened(each), turn) for each in kept for turn in turns)


@pytest.mark.parametrize("prune", [False, True])
def test_a_copy_that_is_deleted_by_hand_leaves_its_fields_to_the_one_that_remains(archive, cli, prune):
    archive.set_fields(COPIES[0], {"code": "A1"})
    archive.search("r/3.png", like=[COPIES[0]], remember=True)
    os.remove(COPIES[0])
    assert f"now also on {os.path.abspath('r/1.png')}" in cli("sync", *["--prune", "--force"] * prune).stderr
    assert entered(archive, "code") == {"r/1.png": "A1"}
    assert archive.marks("r/3.png")["like"] == archive.ids(where="code=A1")
    archive.set_fields("r/1.png", {"code": None})
    archive.sync()
    assert entered(archive, "code") == {}


def test_a_deleted_page_leaves_nothing_to_the_next_page(archive):
    for digit in "138":
        page = Image.new("RGB", (1200, 1600), "white")
        ImageDraw.Draw(page).multiline_text(
            (99, 99), f"Order 10{digit}7\n" + "Wool, 40 m\n" * 20, "black", font_size=20
        )
        page.save(f"r/page-{digit}.png")
    page.resize((600, 800)).save("r/small.jpg")
    archive.sync()
    archive.set_fields(["r/page-1.png", "r/small.jpg", "r/3.png"], {"code": "A1"})
    for path in ("r/page-1.png", "r/small.jpg", "r/3.png"):
        os.remove(path)
    assert archive.sync().inherited == entered(archive, "code") == {}


def test_match_answers_from_the_files_as_they_are_now(archive):
    shutil.copytree("r", "in", ignore=shutil.ignore_patterns("web"))
    os.remove("r/2.png")
    save("r/3.png", 9)
    one, two, three = archive.match("in")
    assert (one.match, one.path.name, one.note) == ("identical", "1.png", None)
    assert (two.match, two.path) == ("identical", Path(COPIES[1]).absolute())
    assert (three.match, three.note) == (None, "we held it as 3.png, which has since gone or changed")
    os.rename("r", "away")
    assert [(each.match, each.offline) for each in archive.match("in")] == [("identical", True)] * 3


def test_a_delivery_inside_a_root_is_not_its_own_match(archive):
    save("r/web/new.png", 7)
    shutil.copy("r/web/new.png", "r/web/new-again.png")
    archive.sync()
    assert [each.path and each.path.parent.name for each in archive.match("r/web")] == ["r", "r", None, None]


def test_match_says_when_the_delivered_file_is_better(archive, cli):
    archive.remove("r/1.png")
    save("in/1-larger.png", 1)
    Image.open(COPIES[0]).resize((400, 300)).save("in/2-enlarged.png")
    save("in/3-smaller.jpg", 3, (200, 150), comment="Lot 7")
    assert [(each.match, each.better, each.note) for each in archive.match("in")] == [
        ("copy", True, "the delivered file is better: it has more detail"),
        ("copy", False, None),
        ("copy", False, "only the delivered file has a comment"),
    ]
    assert "(the delivered file is better" in cli("match", "in").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="Python sets extended attributes only on Linux")
def test_a_copy_that_a_file_manager_has_tagged_stays(catalog):
    save("r/a.jpg", 1)
    shutil.copy("r/a.jpg", "r/b.jpg")
    catalog.add("r")
    listed_before = catalog.duplicates()
    for name in "ab":
        os.setxattr(f"r/{name}.jpg", "user.xdg.tags", name.encode())
    assert catalog.duplicates()[0][1].reason == "only this one has its tags from a file manager"
    assert not catalog.tidy(listed_before, to="extras").cleared
    os.setxattr("r/a.jpg", "user.xdg.tags", b"b")
    assert len(catalog.tidy(catalog.duplicates(), to="extras").cleared) == 1
