"""The page's main work in real Firefox."""

import shutil

import pytest

from browsing import (
    IS_SETTLED,
    ON_SCREEN,
    SNAPSHOT,
    address,
    gives_another_port_nothing,
    make_site,
    scroll,
    sees,
    shows,
    until,
)
from cbir_core import Catalog
from conftest import SWATCHES, need
from marionette import firefox
from serving import serving

ENTER = "\ue007"


@pytest.fixture(scope="module")
def served(swatch_file, tmp_path_factory):
    program = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
    need(program, "Firefox on PATH")
    path = make_site(swatch_file, tmp_path_factory.mktemp("site"))
    profile = tmp_path_factory.mktemp("profile")
    with Catalog.open(path) as catalog, serving(path) as (_, url), firefox(program, profile) as page:
        page.home, page.downloads = url, profile
        yield page, catalog


def visit(page, query):
    page.send("Navigate", url=f"{page.home}&{query}")
    sees(page, IS_SETTLED, True)


def test_the_place_is_kept_through_marks_the_larger_view_back_and_reload(served):
    page, catalog = served
    visit(page, "image=13")
    before = scroll(page, 0.6)
    id = before[0][0]
    page.mouse(f"#unlike-{id}", (0, 0), "down", "up", "down", "up")
    assert address(page) == {"image": ["13"], "unlike": [id]}
    assert page.evaluate(ON_SCREEN) == before
    page.click(f"#enlarge-{id}")
    page.type("dialog .next", ENTER)
    assert page.evaluate("document.activeElement.title") == "Next"
    assert address(page)["open"] == [before[1][0]]
    page.send("Back")
    sees(page, "document.activeElement.id", f"enlarge-{before[1][0]}")
    page.click("#update")
    shows(page, catalog.search(13, 1000, unlike=[int(id)]))
    page.send("Back")
    sees(page, ON_SCREEN, before)
    page.send("Refresh")
    sees(page, ON_SCREEN, before)
    assert page.evaluate("document.querySelectorAll('.card').length") < 100


def test_a_photo_a_part_of_it_and_a_delivery(served):
    page, catalog = served
    visit(page, "")
    page.type("#file", SNAPSHOT)
    shows(page, catalog.search(SNAPSHOT, 1000))
    sees(page, "document.querySelector('#verdict:has(polygon) h1')?.innerText", "We have this")
    page.mouse("#query .frame", (-60, -50), "down", (70, 60), "up")
    region = tuple(map(int, address(page)["region"][0].split(",")))
    shows(page, catalog.search(SNAPSHOT, 1000, region=region))
    page.type("#file", f"{SNAPSHOT}\n{SWATCHES / 'dots/red-1.jpg'}")
    sees(page, "[...document.querySelectorAll('.pair')].map(pair => pair.dataset.level)", ["identical", "same"])


def test_another_port_gets_nothing_that_opens_the_catalog(served):
    page, _ = served
    visit(page, "image=13")
    gives_another_port_nothing(page)


def test_finding_shortlisting_and_following_a_removal(served):
    page, catalog = served
    visit(page, "")
    page.type("#find", f"zeta dots{ENTER}")
    cards = "[...document.querySelectorAll('main[aria-busy=false] .card')].map(card => Number(card.dataset.id))"
    ids = catalog.ids(where=["supplier=zeta", "folder=dots"])
    sees(page, cards, ids)
    for id in ids[:2]:
        page.type(f"#star-{id}", ENTER)
    until(lambda: catalog.ids(where="board=Shortlist") if "board" in catalog.field_names() else [], ids[:2])
    page.click("nav a[href*=shortlist]")
    sees(page, cards, ids[:2])
    page.click(".sheet button")
    until(lambda: [each.read_bytes().count(b"<img") for each in page.downloads.glob("Shortlist.html")], [2])
    catalog.remove(catalog.entries(ids)[0].path)
    catalog.compact()
    sees(page, cards, ids[1:2])
    sees(page, "document.querySelector('.card img').naturalWidth", 160)
