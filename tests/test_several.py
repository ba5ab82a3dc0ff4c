"""Several catalogs as one, against one catalog and plain numpy."""

import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest

from cbir_core import Catalog, CatalogError, Catalogs, Held, ImageError, UsageError
from conftest import REPOSITORY, SWATCHES, clustered_vectors, vector_catalog, write_images, write_plugin

SNAPSHOT = REPOSITORY / "examples" / "snapshot.jpg"
PLAID, DOTS = SWATCHES / "plaid" / "navy-2.jpg", SWATCHES / "dots" / "red-1.jpg"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    parts = {"large": [SWATCHES / each for each in ("dots", "stripes", "weave")], "small": [SWATCHES / "plaid"]}
    for name, folders in (parts | {"prints": [SWATCHES.parent / "prints"]}).items():
        with Catalog.create(folder / f"{name}.h5") as catalog:
            catalog.add(folders)
    return folder


@pytest.fixture
def several(files):
    with Catalogs([shutil.copy(files / f"{name}.h5", ".") for name in ("small", "large", "prints")]) as opened:
        yield opened


ALL = "-c", "small.h5", "-c", "large.h5", "-c", "prints.h5"


def names(hits):
    return ["/".join(hit.path.parts[-2:]) for hit in hits]


@pytest.mark.parametrize("metric", ["l2", "cosine:centered=true"])
def test_hits_are_those_of_all_the_vectors_under_the_largest_catalogs_statistics(metric):
    parts = [clustered_vectors(900), clustered_vectors(400, seed=1) + 0.5, clustered_vectors(3, seed=2) * 2]
    spec = metric.replace(":", ",metric.")
    for at, part in enumerate(parts):
        vector_catalog(part, spec, f"{at}.h5").close()
    origin = parts[0].mean(axis=0) * 899 / 903

    def prepared(vectors):
        return vectors if metric == "l2" else (vectors - origin) / np.linalg.norm(vectors - origin, axis=-1)[..., None]

    keys = [(f"{at}.h5", str(row)) for at, part in enumerate(parts) for row in range(len(part))]
    with Catalogs(["2.h5", "0.h5", "1.h5"]) as several, Catalog.open("0.h5") as largest:
        assert len(several) == 1303
        for query in [*clustered_vectors(8, seed=3), parts[2][0] + 0.1]:
            distances = np.linalg.norm(prepared(np.vstack(parts)) - prepared(query), axis=1)
            distances *= largest.search(query, 1)[0].distance / distances[:900].min()
            order, hits = distances.argsort(), several.search(query, 25)
            assert [(hit.catalog.name, hit.path) for hit in hits] == [keys[at] for at in order[:25]]
            assert [hit.distance for hit in hits] == pytest.approx(distances[order[:25]], rel=1e-3)
            assert len(several.search(query, within=distances[order[199:201]].mean())) == 200


def test_an_image_of_one_catalog_is_searched_for_in_all(several):
    hits = several.search(PLAID, 52)
    assert len(hits) == 52
    assert hits.confirmed is None
    assert (hits[0].path, hits[0].catalog.name) == (PLAID, "small.h5")
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
    assert several.search(hits[0], 52) == several.search(Held("small.h5", hits[0].id), 52) == hits
    alone = several.members[1].search(PLAID, 36, confirm=False)
    ours = [hit for hit in hits if hit.catalog.name == "large.h5"]
    assert names(ours) == names(alone)
    assert ours[0].distance == pytest.approx(alone[0].distance, rel=1e-4)
    assert several.thumbnail(hits[0].key) == several.members[0].thumbnail(hits[0].id)
    with pytest.raises(UsageError, match="An id says nothing"):
        several.search(3)


def test_what_is_confirmed_comes_first_whichever_catalog_has_it(several):
    alone = several.members[2].search(SNAPSHOT)
    for query in (SNAPSHOT, io.BytesIO(SNAPSHOT.read_bytes())):
        hits = several.search(query)
        assert hits.confirmed == alone.confirmed > 0
        assert [(hit.path, hit.match, hit.outline) for hit in hits[: hits.confirmed]] == [
            (hit.path, hit.match, hit.outline) for hit in alone[: hits.confirmed]
        ]


def test_stages_and_marks_reach_across(several):
    assert {name.split("/")[0] for name in names(several.search(PLAID, 6, pattern=True))} == {"plaid"}
    assert {hit.catalog.name for hit in several.search(PLAID, 3, expand=True)} == {"small.h5"}
    assert names(several.search(colors="navy", k=3, under=SWATCHES / "dots")) == names(
        several.members[1].search(colors="navy", k=3, under=SWATCHES / "dots")
    )
    plain = names(several.search(DOTS, 52))
    marked = names(several.search(DOTS, 52, like=[PLAID], unlike=[SWATCHES / "weave" / "red-1.jpg"]))
    assert "weave/red-1.jpg" not in marked
    assert marked.index("plaid/navy-1.jpg") < plain.index("plaid/navy-1.jpg")
    with pytest.raises(UsageError, match="searched alone"):
        several.search(DOTS, like=[PLAID], remember=True)


def test_a_filter_may_name_what_only_some_have(several):
    several.members[0].set_fields(PLAID, {"price": 12})
    assert names(several.search(DOTS, where="price<40")) == ["plaid/navy-2.jpg"]
    for where in ("price!=12", "price="):
        assert len(several.search(DOTS, 99, where=where)) == 51
    assert len(several.search(DOTS, 99, under=[SWATCHES / "plaid", SWATCHES / "dots"])) == 24
    with pytest.raises(UsageError, match="Did you mean 'price'"):
        several.search(DOTS, where="prize!=3")
    with pytest.raises(UsageError, match="No catalog has images under"):
        several.search(DOTS, under="nowhere")


def test_overlapping_empty_and_offline(several):
    moved = write_images("drive", range(3))
    with Catalog.create("more.h5", "quick") as more, Catalog.create("empty.h5"):
        more.add([SWATCHES / "plaid", "drive"])
    shutil.rmtree("drive")
    with Catalogs([*several.paths, "more.h5", "./more.h5", "empty.h5"]) as all_of_them:
        hits = all_of_them.search(moved[0], 99)
    assert len(hits) == len({hit.path for hit in hits}) == 55
    assert hits[0].path == moved[0]


def test_a_model_that_each_catalog_fitted_for_itself():
    body = """
        class Mine(Extractor):
            name = "mine"
            def training_data(self, picture):
                return picture.rgb.mean(axis=(0, 1))[None]
            def fit(self, data):
                return {"origin": np.vstack(data).mean(axis=0) * 9}
            def extract(self, picture):
                return picture.rgb.mean(axis=(0, 1)) - self.fitted["origin"]
    """
    plugins = [write_plugin("mine", body, "Mine")]
    for name, seeds in (("a", range(9)), ("b", range(8, 16))):
        with Catalog.create(f"{name}.h5", "mine", plugins=plugins) as catalog:
            catalog.add(write_images(name, seeds))
    with Catalogs(["a.h5", "b.h5"], plugins=plugins) as several:
        hits = several.search("b/8.png", 2)
    assert sorted(names(hits)) == ["a/8.png", "b/8.png"]
    assert hits[1].distance < 1e-4


def test_a_catalog_that_cannot_answer_is_named(several, cli):
    with Catalog.create("other.h5", "duaimi-ch") as other:
        other.add(DOTS)
    assert "other.h5 cannot answer" in cli.error("search", PLAID, *ALL, "-c", "other.h5", code=2)
    assert "gone.h5" in cli.error("search", PLAID, *ALL, "-c", "gone.h5")
    assert "one catalog" in cli.error("info", *ALL, code=2)
    with pytest.raises(ImageError, match=r"^Cannot read none\.jpg"):
        several.search("none.jpg")
    Path("small.h5").unlink()
    with pytest.raises(CatalogError, match=r"small\.h5"):
        several.search(PLAID)


def test_the_commands(several, cli, monkeypatch):
    several.members[0].set_fields(PLAID, {"code": "P2"})
    hits = cli.json("search", PLAID, *ALL, "-k", 20, "--html", "hits.html")["hits"]
    assert [(hit["path"], hit["catalog"]) for hit in hits] == [
        (str(hit.path), str(hit.catalog)) for hit in several.search(PLAID, 20)
    ]
    assert cli("search", PLAID, *ALL, "--show", "code").stdout.split()[2:4] == ["small.h5", "P2"]
    delivery = [shutil.copy(PLAID, "one.jpg"), shutil.copy(DOTS, "two.jpg"), *write_images(".", [5])]
    results = cli.json("match", *delivery, *ALL, "--csv", "out.csv", "--html", "out.html", "-j", 1)["results"]
    assert {Path(each["query"]).name: (each["match"], Path(each.get("catalog", "")).name) for each in results} == {
        "one.jpg": ("identical", "small.h5"),
        "two.jpg": ("identical", "large.h5"),
        "5.png": (None, ""),
    }
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [row["catalog"] for row in rows] == [each.get("catalog", "") for each in results]
    monkeypatch.setenv("CBIR_CATALOG", shutil.copy("small.h5", "with a space.h5"))
    assert "catalog" not in cli.json("search", PLAID)["hits"][0]


def test_a_design_that_two_catalogs_hold_is_one_design(files):
    with Catalog.create("copies.h5") as catalog:
        catalog.add(shutil.copytree(SWATCHES.parent / "prints", "copies"))
    with Catalogs([files / "prints.h5", "copies.h5"]) as both:
        hits = both.search(SNAPSHOT)
    assert (hits.confirmed, hits.designs) == (8, 1)
