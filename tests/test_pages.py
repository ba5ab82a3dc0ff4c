"""Every page of a PDF or a TIFF is an image."""

import io
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

from cbir_core import Catalog, Catalogs, CbirError, ImageError, Page, read_pixels
from conftest import artwork, picture


def write_book(path, seeds):
    Path(path).parent.mkdir(exist_ok=True)
    first, *others = map(artwork, seeds)
    first.save(path, save_all=True, append_images=others, **({"quality": 95} if path.endswith("pdf") else {}))
    return path


def photo_of(seed):
    artwork(seed).save(path := f"photo-{seed}.jpg", quality=90)
    return path


def codes(catalog):
    return {(each.name, each.page): each.fields.get("code") for each in catalog.entries()}


@pytest.fixture
def shelf(catalog):
    """A book of four pages, of which the third has a code, and one plain picture."""
    write_book("shelf/book.tif", range(4))
    artwork(9).save("shelf/loose.png")
    catalog.add("shelf")
    catalog.set_fields("shelf/book.tif#page=3", {"code": "C"})
    return catalog


@pytest.mark.parametrize("suffix", ["pdf", "tif"])
def test_a_hit_names_its_page(catalog, cli, suffix):
    book = write_book(f"shelf/book.{suffix}", range(3))
    assert cli("add", "shelf").stdout == "1 added, 2 more pages read.\n"
    assert cli("sync").stdout == "1 unchanged.\n"
    for page in (1, 2, 3):
        hit = catalog.search(photo_of(page - 1))[0]
        assert (hit.path, hit.page, hit.match) == (Path(book).absolute(), page, "same")
        assert catalog.search(f"{book}#page={page}")[0].id == catalog.search(hit)[0].id == hit.id
        shown = read_pixels(io.BytesIO(catalog.preview(hit.id, 320)), 64)[0].rgb
        assert np.abs(shown - read_pixels(artwork(page - 1), 64)[0].rgb.astype(int)).mean() < 4
    assert f"{book}#page=3" in cli("search", "photo-2.jpg", "-k", 1).stdout.replace(os.sep, "/")
    assert cli("list").stdout == cli("search", "photo-2.jpg", "--paths").stdout == f"{Path(book).absolute()}\n"
    (result,) = cli.json("match", "photo-1.jpg")["results"]
    assert (result["match"], result["page"]) == ("same", 2)
    assert len(catalog.search("photo-1.jpg", under="shelf", where=f"format={suffix}")) == 3
    with pytest.raises(ImageError, match="no page 4"):
        catalog.search(Page(book, 4))
    assert catalog.verify(files=True) == []


def test_a_delivered_book_is_checked_page_by_page(shelf):
    write_book("delivery/new.pdf", [20, 2, 9])
    shutil.copy("shelf/book.tif", "delivery/ours.tif")
    expected = [("new.pdf", 1, None, None), ("new.pdf", 2, "book.tif", 3), ("new.pdf", 3, "loose.png", None)]
    expected.append(("ours.tif", None, "book.tif", 1))
    with Catalog.create("other.h5") as other:
        other.add(photo_of(30))
    with Catalogs(["catalog.h5", "other.h5"]) as both:
        for found in (shelf.match("delivery"), both.match("delivery")):
            assert [(m.query.name, m.query_page, m.path and m.path.name, m.page) for m in found] == expected
        assert both.search("shelf/book.tif#page=2")[0].page == 2


def test_pages_follow_their_file(shelf):
    ids = [each.id for each in shelf.entries()]
    os.rename("shelf/book.tif", "shelf/moved.tif")
    assert shelf.sync().pages == 0
    assert codes(shelf)["moved.tif", 3] == "C"
    shelf.remove("shelf/moved.tif")
    assert list(codes(shelf)) == [("loose.png", None)]
    shelf.sync()
    shelf.compact()
    shelf.undo()
    shelf.sync()
    assert codes(shelf)["moved.tif", 3] == "C"
    assert len(shelf) == len(ids)
    shutil.move("shelf", "elsewhere")
    shelf.relink("shelf", "elsewhere")
    assert {each.path.parent.name for each in shelf.entries()} == {"elsewhere"}
    os.remove("elsewhere/moved.tif")
    shelf.sync()
    assert len(shelf) == 1
    with pytest.raises(CbirError, match=r"moved\.tif#page=3 with code=C"):
        shelf.sync(prune=True)
    assert shelf.verify() == []


def test_an_entry_stays_with_its_picture_when_pages_are_put_in_or_taken_out(shelf):
    shelf.set_fields("shelf/book.tif", {"supplier": "Acme"})
    write_book("shelf/book.tif", [0, 7, 1, 3, 2])
    shelf.sync()
    assert {page: code for (_, page), code in codes(shelf).items() if code} == {5: "C"}
    assert sorted(each.page for each in shelf.entries(where="supplier=acme")) == [1, 2, 3, 4, 5]
    assert shelf.search(photo_of(2))[0].page == 5
    write_book("shelf/book.tif", [0])
    shelf.sync()
    assert codes(shelf) == {("book.tif", None): None, ("loose.png", None): None}
    assert "C" in [each.fields.get("code") for each in shelf.entries(missing=True)]
    shelf.sync(prune=True, force=True)
    assert shelf.entries(missing=True) == []


@pytest.mark.parametrize("order", [(7, 0, 1, 2, 3), (1, 2, 3), (2, 1, 0, 3), (0, 7, 1, 3)])
def test_entries_follow_their_pictures_past_the_cover_and_a_sidecar(shelf, order):
    for seed in range(4):
        shelf.set_fields(Page("shelf/book.tif", seed + 1), {"code": f"S{seed}"})
    assert shelf.export_fields(where="code=S2").written
    write_book("shelf/book.tif", order)
    shelf.sync()
    found = codes(shelf)
    assert [found["book.tif", page] for page in range(1, len(order) + 1)] == [f"S{n}" if n < 4 else None for n in order]
    assert {each.fields["code"] for each in shelf.entries(missing=True)} == {f"S{n}" for n in {0, 1, 2, 3} - {*order}}


def test_tidying_goes_by_whole_files_and_keeps_the_entries_of_pages(shelf):
    shutil.copy("shelf/book.tif", "shelf/copy.tif")
    artwork(1).save("shelf/second.png")
    write_book("shelf/other.tif", [5, 1])
    shelf.sync()
    shelf.set_fields("shelf/copy.tif#page=2", {"code": "B"})
    shelf.set_fields("shelf/copy.tif#page=3", {"code": "other"})
    write_book("shelf/same cover.tif", [0, 8])
    shelf.sync()
    (group,) = shelf.duplicates()
    assert len([each for each in shelf.duplicates(match="same") if "same cover.tif" in str(each)]) == 0
    assert [each.name for each in group] == ["book.tif", "copy.tif"]
    assert not shelf.tidy([group], to="extras").cleared
    shelf.set_fields("shelf/copy.tif#page=3", {"code": None})
    assert len(shelf.tidy(shelf.duplicates(), to="extras").cleared) == 1
    assert {key: code for key, code in codes(shelf).items() if code} == {("book.tif", 2): "B", ("book.tif", 3): "C"}


def test_a_new_scheme_and_a_portable_copy_have_the_pages(shelf):
    shelf.add_scheme("moments")
    assert shelf.search(photo_of(3), scheme="moments")[0].page == 4
    with Catalog.open(shelf.backup("copy.h5", portable=True)) as copy:
        assert codes(copy) == codes(shelf)


def test_tables_name_pages(shelf, cli):
    Path("t.csv").write_text("file,supplier\nbook.tif,Acme\n")
    shelf.import_fields("t.csv")
    Path("t.csv").write_text("file,page,price\nbook.tif,1,10\nbook.tif,2,20\nloose.png,,5\n")
    shelf.import_fields("t.csv")
    found = {each.page: (each.fields.get("supplier"), each.fields.get("price")) for each in shelf.entries()}
    assert found == {1: ("Acme", "10"), 2: ("Acme", "20"), 3: ("Acme", None), 4: ("Acme", None), None: (None, "5")}
    cli("list", "--csv", "out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b",20,", b",21,"))
    assert shelf.import_fields("out.csv").changed == 1


def test_the_entries_of_pages_go_out_in_a_sidecar_and_come_back(shelf):
    shelf.set_fields("shelf/book.tif#page=1", {"code": "A"})
    assert len(shelf.export_fields().written) == 1
    with Catalog.create("new.h5", "moments") as new:
        new.add("shelf")
        assert codes(new) == codes(shelf)


def test_the_limit_is_named_and_a_damaged_page_costs_only_itself(catalog, monkeypatch):
    for module in ("fill", "paging"):
        monkeypatch.setattr(f"cbir_core.collection.{module}.MOST_PAGES", 4)
    tifffile.imwrite("long.tif", np.array([picture(seed) for seed in range(6)]), photometric="rgb", compression="zlib")
    with tifffile.TiffFile("long.tif") as tiff, open("long.tif", "r+b") as file:
        file.seek(tiff.pages[2].dataoffsets[0])
        file.write(bytes(50))
    report = catalog.add("long.tif")
    assert "first 4 pages" in report.notes[0].note
    assert [Path(each.path).name for each in report.skipped] == ["long.tif#page=3"]
    assert [each.page for each in catalog.entries()] == [1, 2, 4]
    catalog.compact()
    before = catalog.generation
    assert not catalog.sync().skipped
    assert catalog.generation == before


def test_only_a_catalog_with_pages_has_format_3(catalog):
    for path, format in ((photo_of(0), 2), (write_book("shelf/book.tif", range(2)), 3)):
        catalog.add(path)
        with h5py.File(catalog.path, "r") as h5:
            assert h5.attrs["cbir_format"] == catalog.info()["format"] == format


def pdf(page, *objects, catalog=""):
    parts = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>"]
    parts += [f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 100 50]{page}>>", *objects]
    body = "".join(f"{number} 0 obj\n{part}\nendobj\n" for number, part in enumerate(parts, 1))
    Path("a.pdf").write_text(f"%PDF-1.7\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n")
    return read_pixels("a.pdf", 100)[0]


def test_a_pdf_has_its_form_fields_and_its_unit():
    assert pdf("/UserUnit 2.5")[1:3] == (250, 125)
    widget = "<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V( )/F 4/Rect[0 0 50 50]/AP<</N 5 0 R>>>>"
    look = "<</Subtype/Form/BBox[0 0 50 50]/Length 27>>\nstream\n0 0 1 rg 0 0 50 50 re f    \nendstream"
    rgb = pdf("/Annots[4 0 R]", widget, look, catalog="/AcroForm<</Fields[4 0 R]>>").rgb
    assert (rgb[25, 25].tolist(), rgb[25, 75].tolist()) == ([0, 0, 255], [255, 255, 255])


def test_each_page_is_a_hit_among_several_catalogs(shelf):
    with Catalog.create("other.h5") as other:
        other.add("shelf")
    with Catalogs([shelf.path, "other.h5"]) as both:
        assert sorted(hit.page or 0 for hit in both.search(photo_of(2))) == [0, 1, 2, 3, 4]
