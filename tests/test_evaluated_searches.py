"""What `eval` reports is what real searches give: at each cut-off, under any tree, and for queries from outside."""

import csv
import os
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, CbirError, Found, Pairs, Strategy
from cbir_core.evaluation import evaluate
from conftest import SWATCHES, artwork, write_images, write_plugin

CUTOFFS = (1, 5, 10, 20, 100)


class Glance(Strategy):
    """Looks at only 10 k random rows."""

    name = "glance"

    def search(self, query, view):
        seed = zlib.crc32(np.round(query.vectors["moments"], 1).tobytes())
        rows = np.random.default_rng([seed, query.k]).permutation(view.rows())[: 10 * query.k]
        return Found(rows, len(rows))


@pytest.fixture(scope="module")
def tints(tmp_path_factory):
    """Eight classes of 30, which overlap; and a catalog of them beside the folder."""
    folder, rng = tmp_path_factory.mktemp("tints").resolve() / "set", np.random.default_rng(0)
    for label, tint in enumerate(rng.uniform(80, 170, (8, 3))):
        (folder / str(label)).mkdir(parents=True)
        for at in range(30):
            pixels = rng.normal(rng.normal(tint, 6), 6 + 2 * label, (16, 16, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{label}/{at}.png")
    with Catalog.create(folder.parent / "tints.h5", "moments") as catalog:
        catalog.add(folder, jobs=1)
    return folder


def real_scores(catalog, strategy, cutoffs):
    """By cut-off n: the precision, and the recall of the exact hits, of a search from each image for n others."""
    classes, rows = {entry.id: entry.path.parent for entry in catalog.entries()}, []
    for query, label in classes.items():
        exact = [id for id in catalog.rank(query, len(classes), strategy="exhaustive").ids.tolist() if id != query]
        for n in cutoffs:
            hits = [hit.id for hit in catalog.search(query, n + 1, strategy=strategy) if hit.id != query][:n]
            rows.append((sum(classes[id] == label for id in hits) / n, len({*hits} & {*exact[:n]}) / n))
    return dict(zip(cutoffs, np.reshape(rows, (len(classes), -1, 2)).mean(axis=0), strict=True))


def test_an_approximate_strategy_is_scored_as_real_searches_score_it(tints):
    exact, glance = evaluate(tints, ["moments"], ["exact", "glance"], plugins=[Glance], jobs=1).results
    with Catalog.open(tints.parent / "tints.h5", plugins=[Glance]) as catalog:
        real = real_scores(catalog, "glance", (*CUTOFFS, 29))
    scores = glance.measures
    for n in CUTOFFS:
        assert [scores[f"precision_at_{n}"], scores[f"exact_recall_at_{n}"]] == pytest.approx(real[n]), n
    assert scores["r_precision"] == pytest.approx(real[29][0])
    assert scores["precision_at_10"] < exact.measures["precision_at_10"] - 0.05
    assert scores["exact_recall_at_10"] < 0.6
    assert glance.difference_interval[1] < 0  # though its search for all that is relevant sees every image


def test_queries_go_in_batches_and_a_complete_strategy_is_not_asked_for_each_cutoff(tints):
    batches = []

    class Counted(Strategy):
        name = "counted"
        complete = True

        def search(self, query, view):
            return Found(view.rows(), len(view.rows()))

        def search_many(self, batch):
            batches.append((len(batch), batch.query.k))
            return Pairs()

    exact, counted = evaluate(tints, ["moments"], ["exact", "counted"], plugins=[Counted], jobs=1).results
    assert [each for each in batches if each[1] < 240] == [(240, 30)]
    assert counted.measures == pytest.approx(exact.measures)


def test_an_image_that_the_scheme_failed_on_scores_nothing(cli):
    body = """
    class Picky(Extractor):
        name = "picky"
        def extract(self, picture):
            assert picture.width != 33
            return picture.rgb.mean(axis=(0, 1))
    """
    for label in ("red", "blue"):
        Path("set", label).mkdir(parents=True)
        for width in range(20, 40):
            Image.new("RGB", (width + 20 * (label == "blue"), 20), label).save(f"set/{label}/{width}.png")
    options = "--plugin", write_plugin("picky", body, "Picky"), "--scheme", "picky", "--scheme", "moments"
    picky, whole = cli.json("eval", "set", *options)["results"]
    assert (picky["precision_at_10"], whole["precision_at_10"]) == (39 / 40, 1)
    assert picky["worst"][0].endswith("33.png")


def test_linkage_and_threshold_build_the_tree_that_reindex_would(tints, cli):
    shutil.copy(tints.parent / "tints.h5", "catalog.h5")
    before, tree = Path("catalog.h5").read_bytes(), ("--linkage", "centroid", "--threshold", "25")
    document = cli.json("eval", tints, "--scheme", "moments", "--strategy", "wide:clusters=1", *tree)
    assert Path("catalog.h5").read_bytes() == before
    assert document["tree_options"] == {"linkage": "centroid", "threshold": 25}
    (result,), (scheme,) = document["results"], cli.json("reindex", *tree)["schemes"]
    assert result["tree"] == scheme["tree"]
    assert scheme["tree"]["linkage"] == "centroid"
    with Catalog.open("catalog.h5") as catalog:
        expected = real_scores(catalog, "wide:clusters=1", [5])[5]
    assert [result["precision_at_5"], result["exact_recall_at_5"]] == pytest.approx(expected)
    assert expected[1] < 1
    assert "centroid" in cli.error("eval", tints, "--linkage", "centriod", code=2)
    assert "not both" in cli.error("eval", tints, "--clusters", "3", "--threshold", "5", code=2)


def photograph(seed, path):
    desk = Image.new("RGB", (480, 400), "gray")
    desk.paste(artwork(seed).rotate(8, Image.Resampling.BICUBIC, expand=True, fillcolor="gray"), (60, 50))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    desk.save(path)


@pytest.fixture
def prints():
    os.mkdir("prints")
    for seed in range(5):
        artwork(seed).save(f"prints/print-{seed}.png")


def test_confirmations_are_counted_right_and_wrong(prints, cli):
    photograph(0, "photos/held/print-0.jpg")
    photograph(1, "photos/held/PRINT-1.jpg")
    photograph(2, "photos/held/print-3.jpg")  # mislabelled, so what is confirmed for it is wrong
    photograph(50, "photos/held/print-4.jpg")  # and for this nothing is
    for name, seed in (("a", 51), ("b", 52), ("c", 53), ("d", 54), ("known", 4)):
        photograph(seed, f"photos/new/{name}.jpg")
    Path("photos/new/broken.jpg").write_bytes(b"\xff\xd8 not a picture")
    schemes, outputs = ("--scheme", "default", "--scheme", "quick"), ("--html", "page.html", "--csv", "scores.csv")
    document = cli.json("eval", "prints", "--queries", "photos", *schemes, *outputs)
    assert [document[key] for key in ("images", "queries", "outside", "without_answer")] == [5, 9, 9, 5]
    default, quick = document["results"]
    rates = [default[f"confirmed_{kind}"] for kind in ("rightly", "rightly_as_same", "wrongly", "without_answer")]
    assert rates == [2 / 4, 2 / 4, 1 / 4, 1 / 5]
    assert default["mistaken"] == ["print-3.jpg", "known.jpg"]
    assert default["classes"]["new"] == {"confirmed_without_answer": 0.2, "confirmed_without_answer_as_same": 0.2}
    assert default["classes"]["held"]["map"] == default["map"]
    assert "confirmed_rightly" not in quick
    assert "not relevant, confirmed as same" in Path("page.html").read_text()
    with open("scores.csv", newline="") as file:
        assert [row["confirmed_wrongly"] for row in csv.DictReader(file)][:3] == ["0.25", "0.25", ""]


def test_a_table_may_say_that_a_query_has_no_right_answer(prints, cli):
    photograph(1, "photos/caf\xe9.jpg")
    photograph(2, "photos/b.jpg")
    photograph(50, "photos/unlisted.jpg")
    Path("judged.csv").write_text("query,image,grade\ncafe\u0301.jpg,print-1.png,1\nb.jpg,,0\n", "utf-8")
    (result,) = evaluate("prints", judgments="judged.csv", queries="photos", jobs=1).results
    assert [result.measures[key] for key in ("map", "confirmed_rightly", "confirmed_without_answer")] == [1, 1, 0.5]
    Path("judged.csv").write_text("photos/b.jpg,print-1.png,0\nphotos/unlisted.jpg,,0\n")
    for _ in range(2):  # the second time, it must know its own outputs
        shown = cli("eval", "prints", "--judgments", "judged.csv", "--csv", "scores.csv", "--html", "page.html").stdout
    assert "2 of them with no right answer" in shown
    assert "0.500" in shown
    assert "nDCG" not in shown


def test_queries_in_class_folders_are_answered_by_their_class(swatches):
    for label, name in (("dots", "red-1.jpg"), ("plaid", "navy-2.jpg")):
        Path("queries", label).mkdir(parents=True)
        Image.open(SWATCHES / label / name).rotate(3).save(f"queries/{label}/query.png")
    write_images("queries/other", [1])
    evaluation = evaluate(SWATCHES, ["quick"], queries="queries", jobs=1)
    for label in ("dots", "plaid"):
        hits = swatches.search(f"queries/{label}/query.png", 48, confirm=False)
        ranks = np.flatnonzero([hit.path.parent.name == label for hit in hits]) + 1
        assert evaluation.results[0].classes[label]["map"] == pytest.approx(np.mean(np.arange(1, 13) / ranks))
    assert (evaluation.relevance, evaluation.without_answer) == ("class folders", 1)


def test_queries_that_cannot_be_labelled_are_refused():
    for folder in ("set/a", "set/b", "photos"):
        write_images(folder, [1])
    os.mkdir("empty")
    for queries, message in (("photos", "2 images have the name"), ("set/a", "among the images"), ("empty", "no im")):
        with pytest.raises(CbirError, match=message):
            evaluate("set", queries=queries)
    with pytest.raises(CbirError, match="not both"):
        evaluate("set", queries="photos", variants=True)


def test_the_page_reads_queries_with_the_plugins_decoders(cli):
    body = """
    class Npy(Decoder):
        name = "npy"
        suffixes = ("npy",)
        signature = b"\\\\x93NUMPY"
        def read(self, file, wanted):
            return Raster(np.load(file))
    """
    first, _ = write_images("set", [1, 2])
    os.mkdir("photos")
    np.save("photos/1.npy", np.asarray(Image.open(first)))
    options = "--plugin", write_plugin("npy", body, "Npy", "decoders"), "--scheme", "quick", "--html", "page.html"
    assert cli.json("eval", "set", "--queries", "photos", *options)["results"][0]["map"] == 1
    assert "1.npy" in Path("page.html").read_text()
