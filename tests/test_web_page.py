"""The page in real Chromium."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from browsing import (
    HOSTILE,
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
from cbir_core import Catalog, Catalogs, Held, colors_in
from chromium import PHONE, browser as browser, named, own_server, tab as tab, visit
from conftest import REPOSITORY, SWATCHES, artwork, picture, vector_catalog, write_images, write_plugin
from plugin_files import WORDS
from rooms import FLOOR, RUG, TWO_FABRICS, WINDOW, looks_like, make_room, script
from serving import serving

PLAID = SWATCHES / "plaid/navy-2.jpg"


@pytest.fixture(scope="module")
def served(swatch_file, tmp_path_factory):
    path = make_site(swatch_file, tmp_path_factory.mktemp("site"))
    with Catalog.open(path) as catalog, serving(path) as (_, url):
        yield catalog, url


@pytest.fixture
def site(served):
    yield served[0]
    served[0].clear_feedback()


@pytest.fixture
def page(tab, served):
    tab.home = served[1]
    return tab


def is_on_screen(locator):
    expect(locator).to_be_in_viewport(ratio=0.99)


# Searching


@pytest.mark.parametrize("how", ["pick", "drop", "paste"])
def test_an_upload_is_said_to_be_held(page, site, how):
    visit(page)
    if how == "pick":
        page.set_input_files("#file", PLAID)
    else:
        dispatch = """([how, bytes]) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "query.jpg"));
            const Event = how === "drop" ? DragEvent : ClipboardEvent;
            document.dispatchEvent(new Event(how, { dataTransfer: data, clipboardData: data }));
        }"""
        page.evaluate(dispatch, [how, list(PLAID.read_bytes())])
    shows(page, site.search(PLAID, 1000, confirm=True))
    expect(page.locator("#verdict")).to_contain_text("We have thisIt is the very same file as navy-2.jpg")


def test_what_is_found_in_a_photo_stands_apart_and_is_outlined(page, site):
    visit(page)
    page.set_input_files("#file", SNAPSHOT)
    hits = site.search(SNAPSHOT, 1000)
    same, colorways = ([hit for hit in hits if hit.match == level] for level in ("same", "colorway"))
    expect(page.locator("#same .name")).to_have_text([hit.path.name for hit in same])
    expect(page.locator("#colorways .name")).to_have_text([hit.path.name for hit in colorways])
    expect(page.locator("#verdict polygon")).to_have_attribute(
        "points", " ".join(f"{x},{y}" for x, y in same[0].outline)
    )
    assert colorways
    assert page.locator(".grid .badge").count() == 0
    page.locator("#find").fill(f"name!={same[0].path.name}")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict h1")).to_have_text("We have this design in other colours")
    artwork(1).save("new.png")
    page.set_input_files("#file", "new.png")
    expect(page.locator("#verdict h1")).to_have_text("Not found")


def test_an_upload_is_searched_by_its_parts_unless_that_is_switched_off(page, site):
    switch = page.get_by_label("Search its parts", exact=True)
    visit(page, "image=13")
    expect(switch).not_to_be_checked()
    artwork(1).save("new.png")
    page.set_input_files("#file", "new.png")
    expect(switch).to_be_checked()
    expect(page.locator(".pill")).to_have_count(0)
    with page.expect_request(re.compile("api/search.*photo=0")):
        switch.uncheck()
    shows(page, site.search("new.png", 1000, photo=False))
    expect(page.locator(".pill")).to_have_text("Search its parts: off")
    page.get_by_text("Try “Search its parts”").click()
    expect(switch).to_be_checked()
    assert "photo" not in address(page)
    page.locator("#mix").press("End")
    expect(switch).not_to_be_checked()


def fetched(page, selector):
    return page.request.get(page.locator(selector).first.evaluate("image => image.src")).body()


@pytest.mark.parametrize("size", [{"width": 1200, "height": 800}, PHONE])
def test_each_fabric_of_a_room_is_outlined_and_has_its_own_hits(tab, size):
    tab.set_viewport_size(size)
    with own_server(tab, "catalog.h5", *make_room()):
        script(TWO_FABRICS)
        visit(tab)
        tab.set_input_files("#file", "room.png")
        expect(tab.locator("#verdict h1")).to_have_text("We have this design")
        expect(tab.locator("#verdict .number")).to_have_text(["2", "1"])
        expect(tab.locator("#verdict polygon.unknown")).to_have_attribute("points", re.compile("^600,0 880,0 "))
        expect(tab.locator(".part h2")).to_have_text(
            ["1The same designthen look-alikes", "2Look-alikes", "Look-alikes of the whole picture"]
        )
        expect(tab.locator("#part-1 .name")).to_have_text(["0.png", "1.png", "3.png"])
        expect(tab.locator("#part-2 .name")).to_have_text(["2.png", "4.png"])
        assert looks_like(fetched(tab, "#part-1 .seen img"), artwork(0))
        assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
        tab.click("#enlarge-0")
        expect(tab.locator("dialog .other")).to_contain_text("83% of the detail agrees")
        assert looks_like(fetched(tab, "dialog .other img"), artwork(0))


def test_the_verdict_counts_colourways_and_designs_and_names_a_likely_hit(tab):
    def says(evidence, title, text):
        script(evidence)
        tab.reload()
        expect(tab.locator("#verdict h1")).to_have_text(title)
        expect(tab.locator("#verdict")).to_contain_text(text)

    with own_server(tab, "catalog.h5", *make_room()):
        script({})
        visit(tab)
        tab.set_input_files("#file", "room.png")
        expect(tab.locator("#verdict h1")).to_have_text("Not found")
        same, other = RUG | {"match": "same"}, RUG | {"match": "colorway", "colorway_group": 1}
        says({0: same, 1: other, 2: other}, "We have this", "also here in 1 other colourway.")
        assert looks_like(fetched(tab, "#verdict .beside img"), artwork(0))
        second = {"match": "same", "outline": WINDOW, "design_group": 1, "colorway_group": 2}
        says({0: same, 1: same, 2: second}, "We have 2 of the designs in this", "Each is shown below")
        says({image: {"part": FLOOR if image < 11 else WINDOW} for image in range(12)}, "Not found", "look-alikes.")
        expect(tab.locator("#verdict polygon")).to_have_count(1)  # the window is too far down the list
        says({3: {"likely": True, "part": FLOOR}}, "Probably this one", "3.png stands far clear")
        expect(tab.locator(".hit:has(.badge.likely) .name")).to_have_text(["3.png"])
        tab.set_input_files("#file", ["room.png", "0.png"])
        expect(tab.locator(".pair[data-level=likely]")).to_contain_text("probably this oneDelivered3.png")
        expect(tab.locator(".heading")).to_contain_text("We have 1 of these 2 files, and perhaps 1 more.")


def test_a_folder_is_checked_as_a_delivery(page, site):
    write_images("spring/wool", [7, 1000])
    Path("spring/broken.jpg").write_text("words")
    Path("spring/prices.xlsx").touch()
    shutil.copy(SNAPSHOT, "spring")
    visit(page)
    session = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [os.path.abspath("spring")], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": dragged})
    verdicts = "Object.fromEntries([...document.querySelectorAll('.pair')].map(({dataset: d}) => [d.name, d.level]))"
    expected = {"spring/wool/7.png": "identical", "spring/wool/1000.png": "new", "spring/snapshot.jpg": "same"}
    for _ in range(2):
        sees(page, verdicts, expected | {"spring/broken.jpg": "unreadable"})
        expect(page.locator(".heading")).to_contain_text("We have 2 of these 4 files. Passed over 1 other file.")
        page.reload()
    named(page, "link", "new 1").click()
    named(page, "link", "Search with spring/wool/1000.png").click()
    expect(page.locator("#verdict h1")).to_have_text("Not found")
    page.set_input_files("#file", ["spring/wool/7.png", SNAPSHOT])
    sees(page, verdicts, {"7.png": "identical", "snapshot.jpg": "same"})
    page.locator(".options").get_by_text("Acme").click()
    expect(page.locator(".heading")).to_contain_text("The filters do not count here")
    named(page, "button", "Check again").click()
    expect(page.locator(".heading")).to_contain_text("We have 2 of these 2 files")


def test_slider_switches_and_a_folder(page, site):
    visit(page, "image=13")
    page.locator("#mix").press("End")
    shows(page, site.search(13, weights={"texture": 1}))
    page.get_by_label("Any colourway", exact=True).check()
    shows(page, site.search(13, 1000, pattern=True))
    expect(page.locator("#mix")).to_be_disabled()
    page.locator("#folders summary").click()
    named(page, "button", "swatches/dots").click()
    shows(page, site.search(13, 1000, pattern=True, under=SWATCHES / "dots"))


def test_a_rectangle_is_drawn_survives_a_click_and_is_in_the_larger_view(page, site):
    visit(page, "image=13")
    frame = page.locator("#query .frame")
    box = frame.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 3 * box["height"] / 4)
    page.mouse.up()
    shows(page, site.search(13, region=(48, 48, 48, 96)))
    frame.click()
    frame.press("Shift+ArrowRight")
    assert address(page)["region"] == ["48,48,64,96"]
    shows(page, site.search(13, region=(48, 48, 64, 96)))
    page.locator(".hit .enlarge").first.click()
    expect(page.locator("dialog .other .region")).to_have_attribute("points", "48,48 112,48 112,144 48,144")
    page.keyboard.press("Escape")
    page.get_by_text("Use the whole image").click()
    shows(page, site.search(13))


@pytest.mark.parametrize("size", [(60, 3000), (3000, 60)])
def test_a_very_thin_query_leaves_the_controls_on_the_screen(page, size):
    picture(1, size).save("thin.png")
    visit(page)
    page.set_input_files("#file", "thin.png")
    for part in ("#query .frame", "#pick", "#mix", ".hit >> nth=0"):
        is_on_screen(page.locator(part))


def test_the_palette_keeps_its_edits_applies_them_and_makes_100_percent(page, site):
    visit(page)
    page.get_by_text("Search by colours").click()
    page.get_by_text("Find these").click()
    shares = page.get_by_label("Share")
    shares.last.fill("10")
    shows(page, site.search(colors="#1f2f56:90,#c9a227:10"))
    page.get_by_text("Add a colour").click()
    shares.first.press("End")
    expect(page.locator(".swatch output")).to_have_text(["98%", "1%", "1%"])
    page.locator(".hit .picture").first.click()
    page.get_by_text("Search by colours").click()
    page.get_by_label("Colour", exact=True).first.fill("#a3232b")
    page.locator("#folders summary").click()
    named(page, "button", "swatches/dots").click()
    page.get_by_text("Find these").click()
    shows(page, site.search(colors="#a3232b:98,#c9a227:1,#e9e2d0:1", under=SWATCHES / "dots"))


def test_tiles_are_not_counted_as_images_and_the_best_is_outlined(tab):
    with Catalog.create("tiled.h5", "regions") as tiled, own_server(tab, "tiled.h5"):
        tiled.add(SWATCHES / "dots")
        visit(tab, "image=0&region=0,0,90,90")
        hit = next(hit for hit in tiled.search(0, region=(0, 0, 90, 90)) if hit.box[2] < 192)
        tab.click(f"#enlarge-{hit.id}")
        expect(tab.locator("dialog .own .tile")).to_have_attribute("points", re.compile("^{},{} ".format(*hit.box)))
        tab.goto(f"{tab.home}&view=collection")
        expect(tab.locator(".heading")).to_contain_text("12 images in")


@pytest.mark.parametrize("strategy", ["narrow", "wide"])
def test_hits_come_nearest_first_to_the_end_whatever_fails_meanwhile(page, site, strategy):
    visit(page, f"image=13&strategy={strategy}")
    page.route("**/api/**", lambda route: route.abort())
    cells = "[...document.querySelectorAll('.hit')].map(hit => [hit.dataset.id, hit.querySelector('small').innerText])"
    distances = {}

    def shows_new_hits():
        return page.evaluate(cells)[-1][0] not in distances

    while len(distances) < len(site):
        until(shows_new_hits, True)
        distances |= dict(page.evaluate(cells))
        page.evaluate("document.querySelector('.cell:last-child').scrollIntoView()")
    assert list(distances.values()) == sorted(distances.values())
    page.unroute("**/api/**")
    *_, before, last = distances
    page.click(f"#enlarge-{before}")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(page.locator("dialog .bar")).to_contain_text(f"{len(site)} of {len(site)}")
    assert address(page)["open"] == [last]


# Marks


def test_marking_moves_nothing_until_the_results_are_updated(page, site):
    visit(page, "image=13")
    before = scroll(page, 0.6)
    (unliked, _), (liked, _) = before[:2]
    page.dblclick(f"#unlike-{unliked}")
    page.locator(f"#like-{liked}").press("Enter")
    assert address(page) == {"image": ["13"], "like": [liked], "unlike": [unliked]}
    expect(page.locator(f"#like-{liked}")).to_be_focused()
    assert page.evaluate(ON_SCREEN) == before
    page.reload()
    sees(page, ON_SCREEN, before)
    page.keyboard.press("u")
    shows(page, site.search(13, 1000, like=[int(liked)], unlike=[int(unliked)]))
    assert page.locator(".hit small").all_inner_texts().count("0.00") == 1
    page.go_back()
    sees(page, ON_SCREEN, before)


@pytest.mark.parametrize("query", [{"image": 13}, {"colors": "navy:70,gold:30"}])
def test_remembered_marks_are_shown_and_can_be_forgotten(page, site, query):
    question = "{}={}".format(*next(iter(query.items())))
    visit(page, f"{question}&like=1&like=2&unlike=3&unlike=4&unlike=5")
    named(page, "button", "Remember").click()
    expect(page.locator("#status")).to_contain_text("Remembered 5 marks")
    visit(page, question)
    expect(page.locator(".heading")).to_contain_text("Shaped by 5 remembered marks")
    for id in (1, 4):
        page.dblclick(f"#remembered [data-id='{id}']")
        expect(page.locator(f"#remembered [data-id='{id}']")).to_have_count(0)
    expect(page.locator(".heading")).to_contain_text("Shaped by 3 remembered marks")
    assert site.marks(**query) == {"like": [2], "unlike": [3, 5]}
    page.get_by_text("Forget all").click()
    expect(page.locator("#status")).to_contain_text("Forgot 3 marks")
    assert site.feedback() == []
    page.get_by_text("Undo").click()
    expect(page.locator("#remembered .marked button")).to_have_count(3)
    shows(page, site.search(**query, k=1000))


# Keeping the place


@pytest.mark.parametrize("view", ["image=13", "view=images", "view=collection", "view=duplicates"])
def test_back_and_reload_return_to_the_same_place(page, view):
    page.set_viewport_size({"width": 1000, "height": 800})
    page.goto(f"{page.home}&{view}")
    page.wait_for_selector(".cell")
    before = scroll(page, 0.5)
    page.locator(f".cell[data-key='{before[0][0]}'] a.picture").first.click()
    expect(page.locator("main[aria-busy=false] h1")).to_contain_text("Like")
    sees(page, "scrollY", 0)
    page.go_back()
    sees(page, ON_SCREEN, before)
    page.reload()
    sees(page, ON_SCREEN, before)


def test_the_larger_view_is_a_step_that_back_undoes_and_keeps_the_focus(page, site):
    visit(page, "image=13")
    hits = site.search(13, 1000)
    page.locator("#search-13").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(f"#search-{hits[1].id}")).to_be_focused()
    page.locator(f"#enlarge-{hits[1].id}").press("Enter")
    page.get_by_label("Next").focus()
    for _ in range(44):
        page.keyboard.press("Enter")
    expect(page.locator("dialog h2")).to_have_text(hits[45].path.name)
    expect(page.get_by_label("Next")).to_be_focused()
    page.locator("dialog .like").click()
    page.get_by_label("Copy path").click()
    sees(page, "navigator.clipboard.readText()", str(hits[45].path))
    page.go_back()
    expect(page.locator(f"#enlarge-{hits[45].id}")).to_be_focused()
    is_on_screen(page.locator(f"#enlarge-{hits[45].id}"))
    assert address(page) == {"image": ["13"], "like": [str(hits[45].id)]}
    assert not page.locator("dialog").is_visible()
    expect(page.locator(".waiting")).to_contain_text("1 mark changed")


def test_ten_thousand_images_take_a_bounded_number_of_cards(tab):
    vectors = np.random.default_rng(0).normal(size=(10_000, 4)).astype(np.float32)
    ids = "[...document.querySelectorAll('.card')].map(card => Number(card.dataset.id ?? -99))"
    with vector_catalog(vectors), own_server(tab, "vectors.h5"):
        visit(tab, "view=images&order=latest")
        for share in (0.25, 0.5, 0.75, 1):
            tab.evaluate(f"scrollTo(0, {share} * document.body.scrollHeight)")
            until(lambda share=share: min(abs(id - 9999 * (1 - share)) for id in tab.evaluate(ids)) < 10, True)
            assert tab.locator(".card").count() < 100
        is_on_screen(tab.locator("#search-0"))


def test_an_open_page_follows_an_edit_a_removal_and_a_compaction(tab, catalog):
    paths = write_images("photos", range(120))
    catalog.add("photos", jobs=1)
    ids = {entry.path: entry.id for entry in catalog.entries()}
    pixel = """selector => {
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.drawImage(document.querySelector(selector), 0, 0, 1, 1);
        return [...canvas.getImageData(0, 0, 1, 1).data].map(level => Math.round(level / 50));
    }"""
    with own_server(tab, catalog.path):
        visit(tab, f"image={ids[paths[99]]}&like={ids[paths[0]]}")
        Image.new("RGB", (64, 64), "#c81e1e").save(paths[99])
        catalog.sync()
        shows(tab, catalog.search(ids[paths[99]], 1000, like=[ids[paths[0]]]))
        for selector in ("#query img:first-child", "#query img:last-child", ".hit img"):
            until(lambda selector=selector: tab.evaluate(pixel, selector), [4, 1, 1, 5])

        catalog.remove(paths[0])
        shows(tab, catalog.search(ids[paths[99]], 1000))
        expect(tab.locator("#status")).to_contain_text("An image that you marked has left")

        named(tab, "link", "Images").click()
        expect(tab.locator(".heading")).to_contain_text("119 images")
        before = scroll(tab, 0.6)
        catalog.remove([entry.path for entry in catalog.entries(catalog.ids(by_path=True)[:25])])
        catalog.compact()
        expect(tab.locator(".heading")).to_contain_text("94 images")
        sees(tab, ON_SCREEN, before)
        (entry,) = catalog.entries([int(before[0][0])])
        expect(tab.locator(f".card[data-id='{entry.id}']")).to_have_text(entry.name)
        tab.click(f"#search-{entry.id}")
        shows(tab, catalog.search(entry.id))
        catalog.remove(entry.path)
        expect(tab.get_by_role("alert")).to_contain_text("no longer in the catalog")
        tab.get_by_text("Go to the collection").click()
        expect(tab.locator("h1")).to_have_text("Collection")


def test_a_scheme_a_folder_or_a_cluster_that_goes_leaves_a_way_on(tab, swatches):
    swatches.add_scheme("duaimi-mom")
    with own_server(tab, swatches.path):
        visit(tab, "image=13&scheme=duaimi-mom")
        tab.locator("#folders summary").click()
        named(tab, "button", "swatches/dots").click()
        shows(tab, swatches.search(13, scheme="duaimi-mom", under=SWATCHES / "dots"))
        swatches.drop_scheme("duaimi-mom")
        swatches.remove(SWATCHES / "dots")
        shows(tab, swatches.search(13))
        assert address(tab) == {"image": ["13"]}

        named(tab, "link", "Collection").click()
        mother = swatches.clusters()[1][0]
        branch = next(child for child in swatches.clusters(mother.id)[1] if child.size > 1)
        for node in (mother, branch):
            tab.locator(f"[id='open-{node.id}']").click()
            expect(tab.locator("h1")).to_contain_text(f": {node.size} images")
        swatches.remove(branch.paths[0])
        expect(tab.locator(f"main [data-id='{branch.images[0]}']")).to_have_count(0)
        expect(tab.locator("main[aria-busy=false] .card").first).to_be_visible()
        swatches.remove(
            [path for each in swatches.clusters()[1][:-1] for path in swatches.clusters(each.id, images=48)[0].paths]
        )
        expect(tab.locator("h1")).to_have_text("Collection")


def test_a_restart_loses_neither_a_bookmark_nor_an_upload_and_its_marks(tab, swatches):
    with own_server(tab, swatches.path) as port:
        tab.goto(f"http://127.0.0.1:{port}/")
        expect(tab.locator("main")).to_contain_text("Open the address that cbir serve printed")
        tab.get_by_label("Token").fill(tab.home.partition("token=")[2])
        tab.keyboard.press("Enter")
        expect(tab.locator("h1")).to_have_text("Collection")
        tab.set_input_files("#file", PLAID)
        tab.locator(".grid .like").first.click()
    expect(tab.locator(".trouble")).to_contain_text("cannot be reached")
    marked = swatches.search(PLAID, 1000, confirm=True, like=[int(address(tab)["like"][0])])
    with own_server(tab, swatches.path, port=port):
        tab.get_by_text("Update results").click()  # the page still has the file, and sends it again
        shows(tab, marked)
    bookmark = tab.url
    assert "token" not in bookmark
    tab.goto("about:blank")
    with own_server(tab, swatches.path, port=port):
        tab.goto(bookmark)
        with tab.expect_file_chooser() as chooser:
            tab.get_by_text("Choose the file again").click()
        chooser.value.set_files(PLAID)
        shows(tab, marked)
        assert tab.url == bookmark


@pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's own variables")
def test_the_file_that_a_browser_is_sent_to_opens_the_page(tab, swatches):
    with own_server(tab, swatches.path, "--open", env={"BROWSER": "true"}):
        until(Path("state/cbir/open.html").exists, True)
        tab.goto(Path("state/cbir/open.html").resolve().as_uri(), wait_until="commit")
        expect(tab.locator("#latest a")).to_have_count(12)
        assert "token" not in tab.url


def test_another_port_gets_nothing_that_opens_the_catalog(page):
    old = {"name": "cbir-0123abcd", "value": page.home.partition("token=")[2], "domain": "127.0.0.1", "path": "/"}
    page.context.add_cookies([old | {"httpOnly": True, "sameSite": "Lax"}])
    visit(page, "image=13")
    gives_another_port_nothing(page)
    assert page.context.cookies() == []


def test_a_wrong_token_is_asked_for_again_and_does_not_replace_the_right_one(page, site):
    front, _, token = page.home.partition("?token=")
    page.goto(f"{front}?token=wrong&image=13")
    for attempt in ("неверный", f" {token} "):
        expect(page.locator("h1")).to_have_text("This collection is private")
        page.get_by_label("Token").fill(attempt)
        page.keyboard.press("Enter")
    shows(page, site.search(13))
    other = page.context.new_page()
    other.goto(f"{front}?token=wrong&image=14")
    shows(other, site.search(14))
    assert address(other) == {"image": ["14"]}


@pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's own variables")
def test_an_open_page_asks_for_a_token_that_has_changed(tab, swatches):
    with own_server(tab, swatches.path) as port:
        visit(tab, "image=13")
    with own_server(tab, swatches.path, port=port, env={"XDG_STATE_HOME": os.path.abspath("other")}):
        tab.get_by_label("Token").fill(tab.home.partition("token=")[2])
        tab.keyboard.press("Enter")
        shows(tab, swatches.search(13))
        sees(tab, "document.querySelector('.card img').naturalWidth", 160)


# Browsing


def test_one_box_finds_and_filters_and_a_filter_holds_in_every_view(page, site):
    visit(page)
    page.locator("#find").fill("zeta plaid")
    page.keyboard.press("Enter")
    expect(page.locator(".card .name")).to_have_text(
        [each.name[6:] for each in site.entries(where=["supplier=zeta", "folder=plaid"])]
    )
    named(page, "link", "Images").click()
    named(page, "button", "Acme 32").click()
    page.locator("#find").fill("price > 15")
    page.keyboard.press("Enter")
    where = ["supplier=acme", "price>15"]
    expect(page.locator(".heading")).to_contain_text("16 images")
    page.click("#search-2")
    shows(page, site.search(2, where=where))
    named(page, "link", "Collection").click()
    expect(page.locator(".heading")).to_contain_text("16 images in")
    expect(page.locator("#latest a")).to_have_count(12)
    assert set(page.evaluate("[...document.querySelectorAll('a.picture')].map(a => +a.id.slice(7))")) <= set(
        site.ids(where=where)
    )
    named(page, "link", "Duplicates").click()
    expect(page.locator(".message")).to_contain_text("Nothing here passes the filters")
    page.locator("#find").fill("price<cheap")
    page.keyboard.press("Enter")
    expect(page.locator(".message")).to_contain_text("needs a number")
    page.get_by_text("Clear the filters").click()
    expect(page.locator(".heading")).to_contain_text("31 groups")


def test_fields_are_edited_and_a_shortlist_becomes_a_sheet(page, site):
    visit(page, "image=20&open=20")
    page.get_by_label("New field").fill("Product code")
    page.get_by_label("Its value").fill("<b>007")
    page.keyboard.press("Enter")
    page.locator("dialog").get_by_label("product code").fill("<b>008")
    page.keyboard.press("Tab")
    until(lambda: site.fields(20)[0].get("product_code"), "<b>008")
    page.get_by_label("Close").click()
    expect(page.locator(".unsaved")).to_have_count(0)
    named(page, "link", "Shortlist").click()
    page.get_by_label("Name of a new list").fill("Smith & Co")
    page.keyboard.press("Enter")
    for id in (20, 30, 40):
        visit(page, f"image={id}")
        page.click(f"#star-{id}")
        until(lambda id=id: site.fields(id)[0].get("board"), ["Smith & Co"])
        expect(page.locator(".unsaved")).to_have_count(0)
    named(page, "link", "Shortlist: Smith & Co 3").click()
    page.locator("#star-30").press("Enter")
    expect(page.locator(".heading")).to_contain_text("Smith & Co2 images")
    expect(page.locator("#star-40")).to_be_focused()
    page.get_by_role("checkbox", name="product code").check()
    with page.expect_download() as download:
        page.get_by_text("Download the sheet").click()
    sheet = Path(download.value.path()).read_text()
    assert download.value.suggested_filename == "Smith & Co.html"
    assert sheet.count("<img") == 2
    assert "&lt;b&gt;008" in sheet
    assert "price" not in sheet


def test_a_change_that_waits_for_another_writer_says_so_and_is_saved(page, site):
    visit(page, "image=21")
    with site._store.file.sole_writer():
        page.click("#star-21")
        expect(page.get_by_text("Waiting to save 1 change")).to_be_visible()
    expect(page.locator(".unsaved")).to_have_count(0)
    assert site.set_fields(21, remove={"board": "Shortlist"}) == 1


def test_duplicates_tell_their_files_apart_and_gather_colourways(page, site):
    visit(page, "view=duplicates&where=width>50")
    (group,) = site.duplicates(where="width>50")
    expect(page.locator(".members .row .name")).to_have_text([HOSTILE, "lesser.png"])
    for card, file in zip(page.locator(".members .card").all(), group, strict=True):
        for fact in (
            file.match or "best",
            f"{file.width} × {file.height}",
            file.modified[:10],
            "in photos",
            str(file.path),
        ):
            expect(card).to_contain_text(fact)
        assert card.locator(f"[title='{file.bytes:,} bytes']").count() == 1
    page.get_by_text("Copy paths").click()
    sees(page, "navigator.clipboard.readText()", "\n".join(str(file.path) for file in group))
    visit(page, "view=duplicates&where=folder=prints")
    named(page, "link", "Colourways").click()
    designs = site.duplicates(match="colorway", where="folder=prints")
    expect(page.locator(".members").first.locator(".row .name")).to_have_text([file.name for file in designs[0]])


def test_on_a_phone_results_filters_and_a_large_picture_are_on_the_screen(page, site):
    page.set_viewport_size(PHONE)
    for view in ("duplicates", "images"):
        visit(page, f"view={view}")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.get_by_text("Refine and filter").click()
    named(page, "button", "Acme 32").click()
    page.get_by_text("Show the images").click()
    expect(page.locator(".heading")).to_contain_text("32 images")
    id = int(scroll(page, 0.5)[0][0])
    page.click(f"#search-{id}")
    shows(page, site.search(id, where="supplier=acme"))
    is_on_screen(page.locator(".hit").nth(1))
    is_on_screen(named(page, "button", "Remove supplier=Acme"))
    small = page.locator(".hit img").first.bounding_box()["width"]
    page.click(f"#enlarge-{id}")
    is_on_screen(page.locator("dialog .own .frame"))
    assert page.locator("dialog .own .frame").bounding_box()["width"] > 1.9 * small


def test_several_catalogs_are_searched_and_shortlisted_together(tab):
    for name, folder in (("archive", SWATCHES / "plaid"), ("studio", REPOSITORY / "examples/prints")):
        with Catalog.create(f"{name}.h5", "quick") as member:
            member.add(folder)
    with Catalogs(["archive.h5", "studio.h5"]) as both, own_server(tab, "archive.h5", "-c", "studio.h5"):
        visit(tab)
        expect(tab.locator(".heading")).to_contain_text("16 images")
        visit(tab, "view=collection&where=folder=prints")  # which only the second has
        expect(tab.locator(".heading")).to_contain_text("4 images")
        id = tab.locator(".card").first.get_attribute("data-id")
        visit(tab, f"image={id}")
        hits = both.search(Held("studio.h5", int(id.partition("-")[2])), 1000)
        expect(tab.locator(".hit .name").nth(14)).to_have_text(hits[14].path.name)
        assert tab.locator(".hit .holder").all_inner_texts()[:15] == [hit.catalog.name for hit in hits[:15]]
        for name in ("archive.h5", "studio.h5"):
            tab.locator(".hit", has_text=name).first.locator(".star").click()
        named(tab, "link", "Shortlist 2").click()
        expect(tab.locator(".holder")).to_have_text(["archive.h5", "studio.h5"])


def test_an_empty_catalog_fills_and_a_failed_search_can_be_tried_again(tab, catalog):
    with own_server(tab, catalog.path):
        visit(tab)
        expect(tab.locator(".message")).to_contain_text("No images yet")
        catalog.add(write_images("photos", range(3)))
        expect(tab.locator("#latest a")).to_have_count(3)
        tab.route("**/api/search*", lambda route: route.abort(), times=1)
        tab.locator("#latest a").last.click()
        tab.get_by_text("Try again").click()
        shows(tab, catalog.search(0))


# Tagging and words


def test_suggestions_are_accepted_down_to_a_line_and_new_arrivals_wait(tab, swatches):
    for kind in ("dots", "plaid"):
        swatches.set_fields(sorted((SWATCHES / kind).glob("*-1.jpg")), {"motif": kind})
    ids = [each.id for each in swatches.suggest("motif") if each.value == "plaid"]
    with own_server(tab, swatches.path):
        visit(tab, "view=tags")
        tab.get_by_label("Field", exact=True).fill("motif")
        named(tab, "button", "Suggest").click()
        tab.locator(".values a", has_text="plaid").click()
        tab.click(f"#line-{ids[3]}")
        for id in (ids[1], ids[2], ids[1]):  # the first rejection is taken back
            tab.click(f"#reject-{id}")
        until(lambda: len(swatches.history()), 5)
        assert tab.evaluate("[...document.querySelectorAll('.suggested')].map(card => +card.dataset.id)") == ids
        named(tab, "button", "Accept 3 as “plaid”").click()
        until(lambda: [each.get("motif") for each in swatches.fields(ids[:5])], ["plaid", "plaid", None, "plaid", None])
        expect(tab.locator(f"#reject-{ids[2]}")).to_have_count(0)
        expect(tab.locator(f"#reject-{ids[4]}")).to_have_count(1)
        Image.open(SWATCHES / "plaid/navy-1.jpg").save("arrival.png")
        swatches.add("arrival.png")
        tab.evaluate("localStorage.removeItem('tags catalog.h5')")
        visit(tab, "view=tags&value=plaid")
        expect(tab.locator(".suggested", has_text="arrival.png")).to_have_count(1)


def test_words_show_look_alikes_and_a_photo_gives_a_palette(tab, swatches):
    with own_server(tab, swatches.path):
        visit(tab, "view=images&find=red")
        expect(tab.locator("main")).to_contain_text("cbir scheme add best")
        tab.get_by_text("Search by colours").click()
        with tab.expect_file_chooser() as chooser:
            named(tab, "button", "Take them from a photo").click()
        chooser.value.set_files(PLAID)
        shows(tab, swatches.search(colors=colors_in(PLAID)))
    with Catalog.open(swatches.path, plugins=[write_plugin("told", WORDS, "Told")]) as catalog:
        catalog.add_scheme("told")
        with own_server(tab, catalog.path, "--plugin", "told.py"):
            visit(tab, "view=images&find=blue")
            expected = [hit.id for hit in catalog.search(text="blue", k=48) if "blue" not in hit.fields["color"]][:24]
            sees(tab, "[...document.querySelectorAll('#by-words .card')].map(card => +card.dataset.id)", expected)
            visit(tab, "image=3")
            tab.get_by_label("Like this, but").fill("green")
            tab.keyboard.press("Enter")
            expect(tab.locator("h1")).to_contain_text("but “green”")
            shows(tab, catalog.search(3, text="green"))
