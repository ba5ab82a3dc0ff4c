"""What `eval` gives a paper: scores by query, tests, tables, plots and TREC files."""

import csv
import os
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from scipy import stats

from cbir_core import UsageError
from cbir_core.evaluation import Table, evaluate
from conftest import SWATCHES, write_images

IN_TREC_EVAL = {"map": "map", "ndcg": "ndcg", "r_precision": "Rprec"}
IN_TREC_EVAL |= {f"precision_at_{n}": f"P_{n}" for n in (5, 10, 20, 100)}


@pytest.fixture(scope="module")
def evaluation():
    return evaluate(SWATCHES, ["quick", "mansoori", "duaimi-mom"])


def graded():
    rows = ["0.png,1.png,3", "0.png,2.png,0.5", "0.png,120.png,1", "5.png,6.png,2", "5.png,7.png,0"]
    write_images("set", range(130))
    Path("judged.csv").write_text("\n".join(rows))
    return {"judgments": "judged.csv"}


def classes():
    shutil.copytree(SWATCHES, "set")
    os.rename("set/dots", "set/polka dots é")
    return {}


def outside():
    for name in ("dots", "plaid"):
        write_images(f"asked/{name}", [1, 2])
    return classes() | {"queries": "asked"}


@pytest.mark.parametrize("prepare", [classes, graded, outside])
def test_trec_eval_computes_our_scores_from_the_files(prepare):
    trec_eval = pytest.importorskip("pytrec_eval", reason="trec_eval has no wheel for this system")
    results = evaluate("set", ["quick"], ["exact", "narrow"], trec="trec", **prepare()).results
    judgments = trec_eval.parse_qrel(Path("trec/qrels.txt").read_text().splitlines())
    for result, run in zip(results, sorted(Path("trec").glob("*.run")), strict=True):
        scores = trec_eval.RelevanceEvaluator(judgments, {"map", "ndcg", "Rprec", "P"})
        theirs = {
            unquote(query): row
            for query, row in scores.evaluate(trec_eval.parse_run(run.read_text().splitlines())).items()
        }
        ours = {row["query"]: row for row in result.per_query if "map" in row}
        assert ours.keys() == theirs.keys()
        for key in IN_TREC_EVAL if result.strategy == "exact" else ("map", "ndcg"):
            assert [row[key] for row in ours.values()] == pytest.approx([theirs[q][IN_TREC_EVAL[key]] for q in ours])


def test_the_pairs_are_tested_as_scipy_does_with_holms_correction(evaluation):
    scores = {each.label: [row["ndcg"] for row in each.per_query] for each in evaluation.results}
    tests = sorted(evaluation.compare("nDCG"), key=lambda each: each.p)
    for each in tests:
        reference = stats.ttest_rel(scores[each.second], scores[each.first])
        assert [each.p, each.low, each.high] == pytest.approx(
            [reference.pvalue, *reference.confidence_interval()], rel=1e-9, abs=0
        )
    first, second, third = (each.p for each in tests)
    expected = [3 * first, max(3 * first, 2 * second), max(3 * first, 2 * second, third)]
    assert [each.p_holm for each in tests] == pytest.approx([min(1, p) for p in expected], rel=1e-9, abs=0)
    assert all(len(evaluation.compare(measure)) == 3 for measure in evaluation.results[0].measures)
    with pytest.raises(UsageError, match="ndcg"):
        evaluation.compare("ndgc")


def test_equal_results_do_not_differ():
    (test,) = evaluate(SWATCHES, ["quick"], ["exact", "exhaustive"]).compare()
    assert (test.difference, test.p_holm) == (0, 1)


def test_an_evaluation_is_short_and_its_records_add_up(evaluation):
    assert len(repr(evaluation)) < 400
    assert evaluation.tables()[0].header == ["scheme", "MAP", "nDCG", "P@10", "R-prec"]
    assert "duaimi_map" in evaluation.tables(papers=True)[0].header
    for whole in evaluation.records():
        for by, count in {"class": 4, "query": 48}.items():
            own = [row["map"] for row in evaluation.records(by) if row["scheme"] == whole["scheme"]]
            assert (len(own), sum(own) / count) == (count, pytest.approx(whole["map"]))


def test_names_stay_text_in_markdown_and_latex():
    table = Table(["scheme", "95%"], [["a_b|<i>&_c_\\x", 0.5]])
    assert table.to_markdown().splitlines()[1:] == ["| --- | ---: |", r"| a_b\|\<i>\&\_c\_\\x | 0.500 |"]
    assert table.to_latex().splitlines()[2:5:2] == [
        r"scheme & 95\% \\",
        r"a\_b$|$$<$i$>$\&\_c\_\textbackslash{}x & 0.500 \\",
    ]


def test_the_command_writes_every_file_and_overwrites_no_folder(cli):
    outputs = ("--per-query", "queries.csv", "--plots", "plots", "--trec", "trec")
    assert "ndcg" in cli.error("eval", SWATCHES, "--test", "ndgc", *outputs, code=2)
    assert not os.listdir()
    printed = cli(
        "eval",
        SWATCHES,
        "--scheme",
        "quick",
        "--scheme",
        "mansoori",
        "--strategy",
        "exact",
        "--tables",
        "latex",
        *outputs,
    ).stdout
    assert printed.count(r"\begin{tabular}") == 3
    with open("queries.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["query"], rows[0]["class"]) == (96, "dots/navy-1.jpg", "dots")
    assert sorted(each.read_bytes()[1:4] for each in Path("plots").iterdir()) == [b"PDF"] * 3 + [b"PNG"] * 3
    assert sorted(os.listdir("trec")) == ["1-quick-exact.run", "2-mansoori-exact.run", "qrels.txt"]
    for option in ("--plots", "--trec"):
        assert "not empty" in cli.error("eval", SWATCHES, "--per-query", "queries.csv", option, "trec")


def test_one_scheme_needs_no_list_and_none_is_wrong_usage():
    assert [result.scheme for result in evaluate(SWATCHES, "moments", "exact").results] == ["moments"]
    with pytest.raises(UsageError, match="at least one scheme"):
        evaluate(SWATCHES, [])
