import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from cbir_core import Catalog, CbirError
from cbir_core.evaluation import evaluate, measures
from cbir_core.evaluation.judgments import read_judgments
from conftest import SWATCHES, write_images


def ranking(*ranks, length=14):
    return np.isin(np.arange(1, length + 1), ranks)


def test_the_thesis_worked_tables():
    assert measures.precision_at(ranking(1, 2, 4, 6, 13), 6) == pytest.approx(0.67, abs=0.005)  # 5.2
    queries = ranking(1, 2, 3, 4, 5), ranking(6, 7, 8, 9, 10), ranking(2, 3, 6, 7, 8)  # 5.3
    assert [[measures.precision_at(each, n) for each in queries] for n in (5, 10)] == [[1, 0, 0.4], [0.5] * 3]
    five_of_six = ranking(1, 2, 3, 4, 5, length=10)  # 5.4
    assert measures.duaimi_average_precision(five_of_six, 6) == pytest.approx(0.97, abs=0.005)
    f_column = [0.29, 0.5, 0.67, 0.8, 0.91, 0.83, 0.77, 0.71, 0.67, 0.63]
    np.testing.assert_allclose(measures.f_curve(five_of_six, 6, 10), f_column, atol=0.0051)
    appendix = ranking(1, 2, 4, 6, 13)  # A.1 and A.2
    assert [measures.recall_at(appendix, 5, n) for n in (1, 3, 4, 12, 13)] == [0.2, 0.4, 0.6, 0.8, 1]
    interpolated = [1, 1, 1, 1, 1, 0.75, 0.75, 0.67, 0.67, 0.38, 0.38]
    np.testing.assert_allclose(measures.interpolated_precision(appendix, 5), interpolated, atol=0.005)
    assert measures.average_precision(appendix, 5) == pytest.approx((2 + 3 / 4 + 4 / 6 + 5 / 13) / 5)


def test_beta_above_one_favours_recall_and_ndcg_weighs_grades():
    precise = ranking(1)
    assert measures.f_curve(precise, 10, 1, beta=2)[0] == pytest.approx(5 * 1 * 0.1 / (4 * 1 + 0.1))
    assert measures.ndcg(np.array([1, 0, 3]), np.array([1, 3])) == pytest.approx((1 + 3 / 2) / (3 + 1 / np.log2(3)))


def test_the_bootstrap_matches_scipy():
    values = np.random.default_rng(0).random(200)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    np.testing.assert_allclose(measures.bootstrap_interval(values, 0), expected, atol=0.005)


def test_scores_are_those_of_the_products_own_search(swatches, cli):
    before = Path("catalog.h5").read_bytes()
    precisions, ranks = [], []
    for entry in swatches.entries():
        same = np.array([hit.path.parent == Path(entry.path).parent for hit in swatches.search(entry.id, 48)])
        precisions.append(np.mean([same[1 : at + 1].mean() for at in np.flatnonzero(same)[1:]]))
        ranks.append(np.flatnonzero(same).mean() + 1)
    schemes = ("--scheme", "default", "--scheme", "duaimi-co", "--strategy", "exhaustive", "--strategy", "narrow")
    first, narrow, other, _ = cli.json("eval", SWATCHES, *schemes, "--html", "report.html")["results"]
    assert (first["map"], first["mean_rank"]) == pytest.approx((np.mean(precisions), np.mean(ranks)))
    assert first["map_interval"][0] < first["map"] < first["map_interval"][1]
    assert first["difference_interval"] == [0, 0]
    assert other["difference"] == pytest.approx(other["map"] - first["map"])
    assert "glcm" in other["spec"]
    assert first["compared"] == 1 > narrow["compared"]
    assert first["extraction_ms"] > 0
    assert first["revisions"]
    assert np.mean([each["map"] for each in first["classes"].values()]) == pytest.approx(first["map"])
    page = Path("report.html").read_text()
    assert page.count("image/svg+xml") == 3
    assert "Worst queries" in page
    assert str(SWATCHES) not in page
    assert Path("catalog.h5").read_bytes() == before


def test_variants_are_seeded_and_skip_small_sources(watcher):
    shutil.copytree(SWATCHES / "plaid", "sources")
    Image.new("RGB", (127, 300)).save("sources/small.png")
    runs = [evaluate("sources", ["duaimi-ch"], variants=True, seed=seed, observer=watcher) for seed in (0, 0, 1)]
    assert runs[0].images == 72
    assert "under 128" in watcher.notices[0]
    assert runs[0].results[0].measures == runs[1].results[0].measures != runs[2].results[0].measures


def test_folders_without_usable_classes_say_so(cli):
    write_images("flat", range(3))
    assert "no class folders" in cli.error("eval", "flat")
    for number, name in enumerate(["=cmd|x", "@b", "lonely"]):
        write_images(f"set/{name}", [number])
    assert "only one image" in cli.error("eval", "set")
    write_images("set/=cmd|x", [5])
    write_images("set/@b", [6])
    assert "'lonely' has only one image" in cli("eval", "set", "--csv", "scores.csv").stderr
    with open("scores.csv", newline="") as file:
        assert [row["class"] for row in csv.DictReader(file)] == ["", "'=cmd|x", "'@b"]


CLEAN = "query,image,grade\na/1.png,a/2.png,3\na/1.png,b/3.png,0.5\nb/3.png,a/1.png,0\n"


@pytest.fixture
def read():
    images = [str(path) for path in write_images("set/a", [1, 2]) + write_images("set/b", [3])]

    def from_text(text):
        Path("judged.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_judgments("judged.csv", os.path.abspath("set"), images)

    return from_text


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("0.5", "0,5"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace("query,image,grade", " Query ,IMAGE,Grade").replace("\n", "\n,,\n\n"),
        "sep=;\nMy judgments;;\n" + CLEAN.replace(",", ";").replace("/", "\\"),
        CLEAN.partition("\n")[2].replace("a/2.png", '"./a/2.png"'),
        "note,grade,image,query\nx,3,a/2.png,a/1.png\n,0.5,b/3.png,a/1.png\n,0,a/1.png,b/3.png",
    ],
)
def test_judgments_as_spreadsheets_save_them(read, saved):
    one, two, three = (os.path.abspath(f"set/{name}.png") for name in ("a/1", "a/2", "b/3"))
    assert read(saved) == {one: {two: 3, three: 0.5}, three: {one: 0}}


@pytest.mark.parametrize(
    "row",
    [
        b"a/1.png,a/9.png,1",
        b"a/2.png,a/1.png,good",
        b"a/2.png,a/1.png,-1",
        b"a/1.png,a/2.png,2",
        b"a/2.png,1",
        b"a/2.png,,1",
        b"a/2.png,,",
        b"a/2.png,a/1.png,0,5",
        b"caf\xe9",
    ],
)
def test_a_bad_judgment_names_its_row(read, row):
    with pytest.raises(CbirError, match="row 5"):
        read(CLEAN.encode() + row)


def test_graded_judgments_with_a_query_from_outside(cli):
    Image.open(SWATCHES / "dots/red-1.jpg").save("outside.png")
    best, second = cli.json("search", "outside.png", "-c", SWATCHES.parent.parent / "catalog.h5.example")["hits"][:2]
    Path("judged.csv").write_text(
        "".join(f"{os.path.abspath('outside.png')},{hit['path']},{grade}\n" for hit, grade in ((best, 1), (second, 3)))
    )
    (result,) = cli.json("eval", SWATCHES, "--judgments", "judged.csv")["results"]
    assert result["map"] == 1
    assert result["ndcg"] == pytest.approx((1 + 3 / np.log2(3)) / (3 + 1 / np.log2(3)))
    assert "input" in cli.error("eval", SWATCHES, "--judgments", "judged.csv", "--csv", "judged.csv")


def test_the_thesis_presets_agree_with_an_independent_implementation(data):
    expected = {
        "ch": 0.9,
        "co": 0.87,
        "cr": 0.82,
        "mom": 0.99,
        "co-ch": 0.96,
        "cr-ch": 0.88,
        "co-mom": 0.99,
        "cr-mom": 0.93,
        "ch-mom": 0.99,
    }
    os.mkdir("fabrics")
    for path in [path for path in sorted((data / "sweethome3d/fabric").iterdir()) if min(Image.open(path).size) >= 256][
        :26
    ]:
        shutil.copy(path, "fabrics")
    results = evaluate("fabrics", [f"duaimi-{name}" for name in expected], variants=True).results
    assert [result.measures["duaimi_map"] for result in results] == pytest.approx(list(expected.values()), abs=0.04)


def mansoori_precision(folder):
    """The paper's measure alone. `evaluate` searches four times for each image, to give all the others too."""
    with Catalog.create("mansoori.h5", "mansoori") as catalog:
        catalog.add(folder)
        entries = catalog.entries()
        found = zip(entries, catalog.search_many([entry.id for entry in entries], 100), strict=True)
        return np.mean([[hit.path.parent == entry.path.parent for hit in hits] for entry, hits in found])


def test_mansooris_measure_is_the_share_of_the_class_among_a_hundred_hits():
    for start in (0, 40, 80):
        write_images(f"set/{start}", range(start, start + 40))
    scores = evaluate("set", ["mansoori"]).results[0].measures
    assert scores["mansoori_precision_at_100"] == pytest.approx(mansoori_precision("set"))


def test_mansoori_on_corel(data):
    assert mansoori_precision(data / "corel1k") == pytest.approx(0.468, abs=0.02)
