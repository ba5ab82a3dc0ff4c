"""Which images a table's rows name, and what is set on them."""

import os
import shutil
from pathlib import Path

import pytest

from cbir_core import CbirError
from conftest import picture

FILES = ("a/00007.png", "a/Café.png", "a/twin.png", "b/twin.png", "b/3.png")


@pytest.fixture
def archive(catalog):
    for seed, name in enumerate(FILES):
        Path("archive", name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed).save(f"archive/{name}")
    catalog.add("archive", jobs=1)
    return catalog


def load(catalog, text, **options):
    Path("t.csv").write_bytes(text.encode())
    return catalog.import_fields("t.csv", **options)


def held(catalog, name):
    fields = catalog.fields([f"archive/{file}" for file in FILES], [name])
    return {file: each[name] for file, each in zip(FILES, fields, strict=True) if each.get(name)}


def test_every_way_of_naming_an_image(archive):
    keys = ["Café.png", "CAFE\u0301.PNG", "café", "a/Café", "a\\Café.png", "./archive/a/Café.png"]
    keys += ["archive/b/../a/Café.png", os.path.abspath("archive/a/Café.png"), "Z:\\Studio\\archive\\a\\Café.png"]
    for number, key in enumerate(keys):
        report = load(archive, f"turn,File name\nno {number},{key}\n")
        assert (report.key, report.fields, held(archive, "turn")) == ("File name", ["turn"], {FILES[1]: f"no {number}"})
    with pytest.raises(CbirError, match="no column names an image"):
        load(archive, "file,turn\nZ:\\other\\Café.png,x\nb/Café.png,x\nCafé.jpg,x\n")


def test_doubtful_rows_are_reported_and_set_nothing(archive, cli):
    rows = ["twin.png,x,", "ghost\x1b.png,x,", "3.png,red,a", "b/3.png,blue,b", "b/twin.png,teal,", "b/twin,Teal,"]
    report = load(archive, "\n".join(["file,colour,keywords", *rows]))
    assert (report.rows, report.matched, report.changed) == (6, 4, 2)
    assert report.unmatched == [{"row": 3, "key": "ghost\x1b.png"}]
    assert [(each["row"], each["count"]) for each in report.ambiguous] == [(2, 2)]
    assert [(each["rows"], each["values"]) for each in report.conflicts] == [([4, 5], ["red", "blue"])]
    assert held(archive, "colour") == {"b/twin.png": "teal"}
    assert held(archive, "keywords") == {"b/3.png": ["a", "b"]}
    said = cli("fields", "import", "t.csv").stderr
    assert "Row 3: 'ghost\\x1b.png' matches no" in said
    assert "matches 2 images" in said
    assert "Rows 4, 5 disagree" in said


def test_a_code_is_key_and_field_and_a_fact_is_renamed(archive):
    report = load(archive, "Code,Width,Name,\n00007,140,Rose,stray\n")
    assert report.renamed == {"Width": "sheet_width", "Name": "sheet_name"}
    assert report.unnamed == ["D"]
    expected = {"code": "00007", "sheet_width": "140", "sheet_name": "Rose"}
    assert archive.fields("archive/a/00007.png", report.fields) == [expected]


def test_choosing_the_key(archive):
    assert load(archive, "stock,scan\n3,Café.png\n").key == "scan"
    pairs = "front,back\nCafé.png,3.png\n"
    with pytest.raises(CbirError, match=r"'front' and 'back' both name images.\n.*--key"):
        load(archive, pairs)
    with pytest.raises(CbirError, match="Did you mean 'back'"):
        load(archive, pairs, key="bak")
    load(archive, pairs, key="BACK")
    assert held(archive, "front") == {"b/3.png": "Café.png"}


def test_dry_runs_repeats_empty_cells_and_failures(archive, cli):
    load(archive, "file,colour\n3.png,red\nCafé.png,blue\n")
    Path("t.csv").write_text("file,colour\n3.png,\n00007.png,green\n")
    changes = [cli.json("fields", "import", "t.csv", *flags)["changed"] for flags in (["--dry-run"], [], [])]
    assert changes == [1, 1, 0]
    with pytest.raises(CbirError, match="--dates"):
        load(archive, "file,colour,bought\n3.png,black,03/04/2024\n")
    assert held(archive, "colour") == {"a/00007.png": "green", "a/Café.png": "blue", "b/3.png": "red"}


def test_lists_are_split_and_offline_images_match(archive):
    archive.set_fields("archive/b/3.png", add={"board": "Lee"})
    shutil.move("archive", "away")
    archive.sync()
    load(archive, 'file,board,keywords,note\n3.png,"Smith, Jones",red; Red;blue,"soft, heavy"\n')
    shutil.move("away", "archive")
    expected = {"board": ["Smith", "Jones"], "keywords": ["red", "blue"], "note": "soft, heavy"}
    assert archive.fields("archive/b/3.png", list(expected)) == [expected]


def test_a_list_imports_back_unchanged(archive, cli):
    values = {"sum": "=1+1", "low": "-5", "day": "03/04/2024", "size": "1,234", "note": "two\nlines", "odd": "#N/A"}
    archive.set_fields("archive/b/3.png", values, add={"board": "Smith, J."})
    archive.set_fields("archive/a/twin.png", add={"board": ["A", "B"]})
    cli("list", "--csv", "out.csv")
    report = archive.import_fields("out.csv")
    assert (report.matched, report.changed) == (5, 0)
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b"-5,", b"-6,"))
    assert archive.import_fields("out.csv").changed == 1
    assert held(archive, "low") == {"b/3.png": "-6"}


def test_an_exported_cell_of_several_lines_comes_back(archive, cli):
    note = "Care:\n- wash cold\tor\t=dry\nC:\\x0a"
    archive.set_fields("archive/b/3.png", {"note": note, "other": "bell\a\r\nline"})
    cli("list", "--csv", "out.csv")
    assert "\n-" not in Path("out.csv").read_text(encoding="utf-8-sig")
    assert archive.import_fields("out.csv").changed == 0
    archive.set_fields("archive/b/3.png", {"note": None})
    archive.import_fields("out.csv")
    assert held(archive, "note") == {"b/3.png": note}


def test_what_exiftool_lists_can_be_filtered_by_date(archive):
    load(archive, "SourceFile,DateTimeOriginal\n./3.png,2018:05:04 10:11:12\n00007.png,2021:11:25 10:11:12+01:00\n")
    assert [entry.name for entry in archive.entries(where="datetimeoriginal<2020")] == ["b/3.png"]
