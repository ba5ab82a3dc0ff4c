"""Results in Jupyter and in data frames."""

import base64
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from cbir_core import Catalog, Catalogs
from conftest import REPOSITORY, SWATCHES, need_module, vector_catalog, write_images


def pictures(result):
    return [base64.b64decode(each) for each in re.findall(r'base64,([^"]+)', result._repr_html_())]


def test_hits_and_entries_show_their_own_thumbnails_also_sliced_and_after_close(swatch_file):
    with Catalog.open(swatch_file) as catalog:
        found = catalog.search(3, 20), catalog.entries()
        thumbnails = [[catalog.thumbnail(each.id) for each in listing] for listing in found]
    for listing, expected in zip(found, thumbnails, strict=True):
        assert pictures(listing) == expected
        assert pictures(listing[5:7]) == expected[5:7]
        assert pictures(listing[5]) == expected[5:6]
        assert f"{len(listing) - 10} more" in repr(listing)
        assert pickle.loads(pickle.dumps(listing)).records() == listing.records()


def test_a_long_list_is_cut_and_names_stay_text(catalog):
    catalog.add(write_images("photos", range(60)))
    assert len(pictures(catalog.entries())) == 48
    assert "The first 48 of 60" in catalog.entries()._repr_html_()
    with vector_catalog(np.eye(2, dtype=np.float32)) as vectors:
        vectors.add_vectors(["<img src=x>"], [[1.0, 0.0]])
        for listing in (vectors.entries(), vectors.search(1)):
            assert "&lt;img src=x&gt;" in listing._repr_html_()
            assert "<img" not in listing._repr_html_()


def test_records_make_a_frame_and_lose_no_field(swatches):
    pandas = need_module("pandas")
    swatches.set_fields(3, {"distance": "far", "code": "A1"}, add={"board": ["Jones", "Smith"]})
    hits = swatches.search(3, 4)
    frame = pandas.DataFrame(hits.records())
    assert frame[["id", "distance"]].values.tolist() == [[hit.id, hit.distance] for hit in hits]
    assert frame.loc[0, ["field_distance", "code", "board", "path"]].tolist() == [
        "far",
        "A1",
        "Jones; Smith",
        str(hits[0].path),
    ]
    assert hits.records()[1]["code"] is None


@pytest.mark.parametrize("several", [False, True])
def test_matches_show_the_delivered_file_beside_ours(swatches, several):
    ours = swatches.entries()[7]
    swatches.set_fields(ours, {"code": "A1"})
    with Catalog.create("other.h5") as other:
        other.add(write_images("other", [1]))
    with Catalogs(["other.h5", swatches.path]) as both:
        found = (both if several else swatches).match([shutil.copy(ours.path, "a.jpg"), *write_images("new", [2])])
    assert [(each["match"], each["code"]) for each in found.records()] == [("identical", "A1"), (None, None)]
    assert len(pictures(found)) == 3
    assert pictures(found[:1])[1] == swatches.thumbnail(ours.id)


def test_groups_show_their_members(swatches):
    swatches.add(shutil.copy(SWATCHES / "dots/red-1.jpg", "twin.jpg"))
    swatches.set_fields(48, {"group": "florals"})
    groups = swatches.duplicates(match="identical")
    assert pictures(groups) == pictures(groups[0]) == [swatches.thumbnail(48)] * 2
    assert [(each["group"], each["match"]) for each in groups.records()] == [(0, None), (0, "identical")]


def test_the_example_notebook_runs():
    nbclient, nbformat = need_module("nbclient"), need_module("nbformat")
    shutil.copytree(SWATCHES, "swatches")
    notebook = nbformat.read(REPOSITORY / "examples/descriptor.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=300).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    html = "".join(each.get("text/html", "") for each in shown)
    assert html.count("<img") == 8
    assert "p, Holm" in html
    assert any("image/png" in each for each in shown)
    assert max(len(each.get("text/plain", "")) for each in shown) < 2000


def test_results_show_nothing_of_a_catalog_that_was_made_anew_at_their_path():
    with Catalog.create("remade.h5") as catalog:
        catalog.add(SWATCHES / "dots/red-1.jpg")
        results = catalog.entries(), catalog.search(catalog.entries()[0])
    Path("remade.h5").unlink()
    with Catalog.create("remade.h5") as catalog:
        catalog.add(SWATCHES / "plaid/navy-1.jpg")
        catalog.set_fields(catalog.entries(), {"code": "P1"})
    assert [(each[0].fields, pictures(each)) for each in results] == [({}, [])] * 2
