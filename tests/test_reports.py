"""How the terminal and `--html` show what a search or a match found."""

import base64
import csv
import re
from pathlib import Path

import pytest

from conftest import artwork
from rooms import FLOOR, RUG, TWO_FABRICS, WINDOW, looks_like, make_room, script


@pytest.fixture
def search(cli):
    judge = make_room()

    def run(evidence, k):
        """Return the remarks in each row of the table, the lines below it, and the page."""
        script(evidence)
        lines = cli("search", "room.png", "-k", k, "--html", "page.html", *judge).stdout.splitlines()
        return [re.split(" {2,}", line)[2:-1] for line in lines[:k]], lines[k:], Path("page.html").read_text("utf-8")

    return run


def pictures(page):
    return [base64.b64decode(each) for each in re.findall('base64,([^"]+)', page)]


def test_each_hit_says_which_part_of_a_room_it_answers(search):
    rows, _, page = search(TWO_FABRICS, 6)
    left, right = "lower left", "upper right"
    assert rows == [["design", left], ["colorway", left], [right], [left], [right], ["whole"]]
    top, rug, curtain, whole = page.split("<h2>")
    assert re.findall(r"<b [^>]+>(\d)</b>", top) == ["1", "2"]
    assert re.findall(r'points="(\d+,\d+)', top) == ["600,0", "90,330"]
    assert rug.startswith("1. Lower left<")
    assert curtain.startswith("2. Upper right<")
    assert [re.findall(r"#(\d) ·", part) for part in (rug, curtain, whole)] == [["1", "2", "4"], ["3", "5"], ["6"]]
    assert all(looks_like(jpeg, artwork(0)) for jpeg in [*pictures(top)[1:], *pictures(rug)[:2]])
    assert "83% of the detail agrees" in rug


def test_two_parts_in_one_place_are_told_apart(search):
    rows, _, _ = search({0: {"part": WINDOW}, 1: {"part": [[x - 20, y] for x, y in WINDOW]}}, 2)
    assert rows == [["upper right 1"], ["upper right 2"]]


def test_one_thing_or_none_needs_no_places(search):
    rows, below, page = search({0: RUG | {"match": "same"}, 1: {"part": FLOOR}}, 3)
    assert (rows, len(below)) == ([["same"], [], []], 1)
    assert "<b " not in page
    assert looks_like(pictures(page)[1], artwork(0))
    rows, below, page = search({}, 2)
    assert (rows, len(below)) == ([[], []], 1)
    assert "<polygon" not in page


def test_a_likely_hit_is_probably_this_one(search):
    rows, below, page = search({0: {"likely": True, "part": WINDOW}, 1: {"part": WINDOW}}, 2)
    assert rows == [["probably this one"], []]
    assert below[0].endswith("the upper right.")
    assert re.search("<h2>Probably this one</h2>.*0.png.*<h2>Look-alikes</h2>.*1.png", page, re.S)


def test_a_judge_may_give_only_the_level(search):
    rows, _, page = search({0: {"match": "same"}, 1: {"match": "colorway", "outline": FLOOR}}, 2)
    assert rows == [["same"], ["colorway"]]
    assert page.count("<img") == 3


def test_a_thing_that_lies_on_another_is_a_part_of_its_own_unless_it_is_one_design(search):
    rug = RUG | {"match": "same"}
    patch = rug | {"outline": [[100, 480], [200, 480], [200, 560], [100, 560]]}
    assert search({0: rug, 1: patch}, 2)[0] == [["same"], ["same"]]
    assert search({0: rug, 1: patch | {"design_group": 1}}, 2)[0] == [
        ["same", "lower left 1"],
        ["same", "lower left 2"],
    ]


@pytest.mark.parametrize(("evidence", "word"), [({"likely": True}, "likely"), ({"match": "design"}, "design")])
def test_a_delivered_file_that_we_may_hold_is_never_new(cli, evidence, word):
    judge = make_room()
    script({3: evidence})
    shown = cli("match", "room.png", "--csv", "table.csv", "--html", "page.html", *judge).stdout
    assert re.search(rf"^{word} .*3\.png", shown, re.M)
    assert ("(probably this one)" in shown) == (word == "likely")
    with open("table.csv", encoding="utf-8-sig", newline="") as file:
        assert [(row["match"], Path(row["path"]).name) for row in csv.DictReader(file)] == [(word, "3.png")]
    assert re.findall("<h2>(.*?)</h2>.*(3.png)", Path("page.html").read_text("utf-8"), re.S) == [
        (f"{word}: 1", "3.png")
    ]
    (result,) = cli.json("match", "room.png", *judge)["results"]
    assert result["fields"]["name"] == "3.png"
