"""Exporting entered fields to XMP sidecars, and reading them back."""

import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from cbir_core import FACTS, Catalog
from conftest import need, needs_symlinks, not_on_windows, picture, write_images
from test_metadata import bag, title, xmp

IMAGE, SIDECAR = "cloth/0.jpg", Path("cloth/0.xmp")
ENTRIES = {
    "title": "Rose & <Peony>",
    "caption": "Two\r\nlines,  spaced \x1b " + "long " * 1000 + "end",
    "keywords": ["floral", "a, b; c", "薔薇"],
    "rating": "4",
    "creator": "Smith, J.",
    "rights": "© Smith",
    "taken": "about 1962",
    "color": "Terracotta, dark",
    "code": "00007",
    "größe": '12" _x0041_ \udc80\tend',
    "2nd_価格": "]]>",
    "board": ["Smith"],
}
LIGHTROOMS = xmp(
    '<!-- a note --><dc:title><rdf:Alt><rdf:li xml:lang="x-default">Rose</rdf:li><rdf:li xml:lang="de">Röschen</rdf:li>'
    "</rdf:Alt></dc:title>"
    + bag("Tweed", "old")
    + bag("Cloth|Wool|Tweed", "Attic|old", tag="lr:hierarchicalSubject")
    + "<crs:Curve><rdf:Seq><rdf:li>0, 0</rdf:li></rdf:Seq></crs:Curve>",
    "xmlns:crs='http://ns.adobe.com/camera-raw-settings/1.0/' crs:Note='a&#xA;b > c' xmp:Rating = '2' xmp:Label=\"x\"",
)


@pytest.fixture
def catalog():
    write_images("cloth", range(3), "jpg")
    picture(0).save(IMAGE, xmp=xmp(title("Inside") + bag("inside", "floral")))
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add("cloth", jobs=1)
        yield catalog


@pytest.fixture
def anew():
    """Gives all the fields of a new catalog of the same folder."""
    numbers = itertools.count()

    def fields():
        with Catalog.create(f"new-{next(numbers)}.h5", "color") as catalog:
            catalog.add("cloth", jobs=1)
            return everything(catalog)

    return fields


def everything(catalog):
    return {each.name: {k: v for k, v in each.fields.items() if k not in FACTS} for each in catalog.entries()}


def field(catalog, name, image=IMAGE):
    return catalog.fields(image)[0].get(name)


def on_disk():
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path("cloth").iterdir()}


def exiftool(*arguments):
    need(shutil.which("exiftool"), "exiftool")
    return subprocess.run(["exiftool", "-q", *map(str, arguments)], capture_output=True, check=True).stdout


def test_entries_come_back_the_same_in_a_new_catalog(catalog, anew, cli):
    catalog.set_fields(IMAGE, ENTRIES)
    catalog.set_fields("cloth/1.jpg", {"rating": "superb"})
    catalog.refuse("motif", {"paisley": [IMAGE, "cloth/2.jpg"]})
    files, fields, stored = on_disk(), everything(catalog), Path("catalog.h5").read_bytes()
    planned = cli.json("fields", "export", "--xmp", "--dry-run")
    assert (on_disk(), Path("catalog.h5").read_bytes()) == (files, stored)
    assert cli.json("fields", "export", "--xmp") == planned | {"dry_run": False}
    assert [Path(path).name for path in planned["written"]] == ["0.xmp", "1.xmp"]
    assert on_disk().items() > files.items()
    assert b"paisley" not in SIDECAR.read_bytes()
    assert b"color" not in Path("cloth/1.xmp").read_bytes()
    assert (catalog.sync(jobs=1).described, everything(catalog), anew()) == (0, fields, fields)
    files = on_disk()
    for name in ("catalog.h5", "new-0.h5"):
        assert cli("fields", "export", "--xmp", "-c", name).stdout == "Wrote 0 sidecars. Up to date already: 2.\n"
    assert on_disk() == files
    assert not [name for name in catalog.field_names() if " " in name]
    assert "--xmp" in cli.error("fields", "export", code=2)


def test_exiftool_reads_a_sidecar_and_may_save_it_again(catalog, anew):
    catalog.set_fields(IMAGE, ENTRIES)
    catalog.export_fields()
    (told,) = json.loads(exiftool("-j", "-struct", "-validate", "-warning", "-XMP:all", SIDECAR))
    assert (told["Validate"], told["Rating"], told["Creator"]) == ("OK", 4, ["Smith, J."])
    assert [told[tag] for tag in ("Title", "Subject", "Rights")] == [
        ENTRIES[n] for n in ("title", "keywords", "rights")
    ]
    assert told["Description"].startswith("Two \nlines")
    assert {"Name": "code", "Value": "00007"} in told["Fields"]
    for options in (["-Label=Red"], ["-Label=Blue", "-api", "Compact=Shorthand"]):
        exiftool("-overwrite_original", *options, SIDECAR)
        assert anew() == everything(catalog)


@pytest.mark.parametrize("syncs", [False, True])
def test_later_exports_carry_edits_and_clearings(catalog, anew, syncs):
    Path("blank.csv").write_text("file,title,rating\n0.jpg,,\n")
    changes = [
        lambda: catalog.set_fields(IMAGE, {"code": "A", "price": 5, "title": "Own"}, remove={"keywords": "inside"}),
        lambda: catalog.set_fields(IMAGE, {"code": "B", "price": None}, remove={"keywords": "floral"}),
        lambda: catalog.import_fields("blank.csv", clear_blanks=True),
        catalog.undo,
        lambda: catalog.set_fields(IMAGE, dict.fromkeys(["code", "title", "keywords"])),
    ]
    with Catalog.create("follower.h5", "color") as follower:
        for change in changes:
            change()
            fields = everything(catalog)
            if syncs and SIDECAR.exists():
                os.utime(SIDECAR)
                catalog.sync(jobs=1)
            assert len(catalog.export_fields().written) == 1
            follower.add("cloth", jobs=1)
            assert everything(catalog) == everything(follower) == anew() == fields
    assert (field(catalog, "title"), field(catalog, "keywords")) == ("Inside", ["inside", "floral"])
    assert b"dc:" not in SIDECAR.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_all_else_in_a_sidecar_is_kept(catalog, anew, encoding):
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>' + LIGHTROOMS.decode().replace(
        "\ufeff", ""
    )
    SIDECAR.write_bytes(text.encode(encoding))
    catalog.sync(jobs=1)
    before = everything(catalog)
    catalog.set_fields(
        IMAGE, {"title": "牡丹", "rating": 5}, add={"keywords": "new"}, remove={"keywords": ["old", "Attic", "Wool"]}
    )
    catalog.export_fields()
    text = SIDECAR.read_bytes().decode(encoding)
    kept = ["<!-- a note -->", "crs:Note='a&#xA;b > c' xmp:Label=\"x\"", "<rdf:Seq><rdf:li>0, 0</rdf:li>", "Röschen"]
    assert [part for part in [*kept, ">Cloth|Wool|Tweed<"] if part not in text] == []
    assert (text.count("<dc:title>"), text.count("xmp:Rating"), text.count("Attic|old")) == (1, 2, 0)
    assert field(catalog, "keywords") == ["Tweed", "Cloth", "new"]
    assert anew() == everything(catalog)
    catalog.undo()
    assert everything(catalog) == before
    catalog.export_fields()
    assert anew() == before


def test_a_later_edit_in_another_program_is_not_overwritten(catalog, anew):
    catalog.set_fields(IMAGE, {"title": "Ours", "rating": 1, "code": "A"}, add={"keywords": "ours"})
    catalog.export_fields()
    edited = SIDECAR.read_bytes().replace(b'">Ours<', b'">Theirs<').replace(b"Rating>1", b"Rating>2")
    SIDECAR.write_bytes(edited.replace(b">ours<", b">theirs<", 1))
    catalog.set_fields(IMAGE, {"rating": 3})
    catalog.export_fields()
    found = [field(catalog, name) for name in ("title", "rating", "code", "keywords")]
    assert found == ["Theirs", "3", "A", ["inside", "floral", "theirs"]]
    assert anew() == everything(catalog)


def test_entries_outlast_a_lost_or_cut_sidecar(catalog):
    catalog.set_fields(IMAGE, ENTRIES)
    catalog.export_fields()
    fields, content = everything(catalog), SIDECAR.read_bytes()
    for damage in (lambda: SIDECAR.write_bytes(content[:-900]), SIDECAR.unlink):
        damage()
        catalog.sync(jobs=1)
        assert everything(catalog) == fields
    catalog.compact()
    catalog.export_fields()
    assert SIDECAR.read_bytes() == content


@pytest.mark.parametrize(
    "content", [LIGHTROOMS[:-60], b"notes", b"<other/>", b"\xff\xd8\xff", b"<!DOCTYPE x>" + LIGHTROOMS], ids=range(5)
)
def test_a_malformed_sidecar_is_left_alone(catalog, cli, content):
    SIDECAR.write_bytes(content)
    catalog.set_fields([IMAGE, "cloth/1.jpg"], {"code": "A"})
    message = cli.error("fields", "export", "--xmp")
    assert "0.xmp as it was: not valid XMP" in message
    assert SIDECAR.read_bytes() == content
    assert sorted(name for name in on_disk() if not name.endswith("jpg")) == ["0.xmp", "1.xmp"]


@pytest.mark.parametrize("content", [b"", b'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>'])
def test_an_empty_sidecar_is_filled(catalog, anew, content):
    SIDECAR.write_bytes(content)
    catalog.set_fields(IMAGE, {"code": "A"})
    catalog.export_fields()
    assert anew()["0.jpg"]["code"] == "A"


def test_a_write_that_fails_leaves_the_sidecar_whole(catalog, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    SIDECAR.write_bytes(LIGHTROOMS)
    catalog.set_fields(IMAGE, {"code": "A"})
    catalog.sync(jobs=1)
    files = on_disk()
    with monkeypatch.context() as full:
        full.setattr(os, "replace", fail)
        (failure,) = catalog.export_fields().failed
    assert "No space" in failure.reason
    assert on_disk() == files


@needs_symlinks
@not_on_windows("it has no such permissions")
def test_a_sidecar_keeps_its_link_and_permissions(catalog):
    Path("real.xmp").write_bytes(LIGHTROOMS)
    Path("real.xmp").chmod(0o640)
    SIDECAR.symlink_to("../real.xmp")
    catalog.set_fields(IMAGE, {"code": "A17"})
    catalog.export_fields()
    assert (SIDECAR.is_symlink(), SIDECAR.stat().st_mode & 0o777, b"A17" in SIDECAR.read_bytes()) == (True, 0o640, True)


@pytest.mark.parametrize(
    ("other", "existing", "written"),
    [
        ("0.png", None, ["0.jpg.xmp", "0.png.xmp"]),
        ("0.nef", None, ["0.jpg.xmp", "0.xmp"]),
        ("0.nef", 'photoshop:SidecarForExtension="NEF"', ["0.jpg.xmp", "0.xmp"]),
        ("0.nef", "", ["0.jpg.xmp", "0.nef.xmp"]),
    ],
)
def test_namesakes_keep_their_own_fields(catalog, anew, other, existing, written):
    picture(9).save(f"cloth/{other}", "PNG")  # a file is decoded by its content
    if existing is not None:
        SIDECAR.write_bytes(xmp(title("Earlier"), existing))
    catalog.sync(jobs=1)
    catalog.set_fields(IMAGE, {"title": "One", "code": "1"})
    catalog.set_fields(f"cloth/{other}", {"rating": 2, "price": "2"})
    fields = everything(catalog)
    assert [Path(path).name for path in catalog.export_fields().written] == written
    assert anew() == fields


def test_a_namesake_that_comes_later_gets_nothing(catalog):
    catalog.set_fields(IMAGE, {"title": "One", "code": "1"})
    catalog.export_fields()
    picture(9).save("cloth/0.png")
    catalog.sync(jobs=1)
    assert everything(catalog)["0.png"].keys() == {"color"}


def test_entries_follow_pictures_that_leave_their_sidecars_behind(catalog, anew):
    catalog.set_fields("cloth/1.jpg", {"code": "one", "title": "One"})
    catalog.set_fields("cloth/2.jpg", {"code": "two"})
    catalog.export_fields()
    os.rename("cloth/2.jpg", "cloth/3.jpg")
    os.rename("cloth/1.jpg", "cloth/2.jpg")
    picture(9).save("cloth/1.jpg")
    catalog.sync(jobs=1)
    assert [field(catalog, "code", f"cloth/{stem}.jpg") for stem in "123"] == [None, "one", "two"]
    catalog.export_fields()
    assert anew() == everything(catalog)


def test_a_filter_and_files_that_are_not_as_catalogued(catalog, cli):
    for stem in "012":
        catalog.set_fields(f"cloth/{stem}.jpg", {"code": stem})
    os.remove("cloth/1.jpg")
    picture(9).save("cloth/2.jpg")
    report = cli.json("fields", "export", "--xmp", "--where", "code!=0")
    assert (report["written"], [Path(each["path"]).name for each in report["skipped"]]) == ([], ["1.jpg", "2.jpg"])
    assert "cbir sync" in report["skipped"][1]["reason"]


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ([("0", "old"), ("2", "0")], {"old": "A", "0": None, "1": "B"}),
        ([("0", "x"), ("1", "0"), ("x", "1")], {"1": "A", "0": "B", "2": None}),
    ],
)
def test_a_new_catalog_gives_a_sidecar_that_was_left_behind_to_its_picture(catalog, moves, expected):
    catalog.set_fields("cloth/0.jpg", {"code": "A"})
    catalog.set_fields("cloth/1.jpg", {"code": "B"})
    catalog.export_fields()
    for old, new in moves:
        os.rename(f"cloth/{old}.jpg", f"cloth/{new}.jpg")
    with Catalog.create("new.h5", "color") as new:
        for step in (lambda: new.add("cloth", jobs=1), new.export_fields, new.sync):
            step()
            assert {each.path.stem: each.fields.get("code") for each in new.entries()} == expected
