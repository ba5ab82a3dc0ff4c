"""Keeping an archive in the page, in real Chromium: many images at once, lists, duplicates, deliveries and links."""

import csv
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from browsing import address, sees, shows, until
from chromium import PHONE, browser as browser, named, own_server, tab as tab, visit
from conftest import SWATCHES, artwork, write_images

SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>Arbor</dc:title></rdf:Description>
</rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def page(tab, swatches):
    with own_server(tab, swatches.path):
        yield tab


@pytest.fixture
def copies(catalog):
    """A picture, a smaller copy of it in another folder, and a stranger. Their ids are 0, 1 and 2."""
    for folder in ("masters", "web"):
        os.mkdir(folder)
    artwork(1).save("masters/a long name for a design.png")
    artwork(1).resize((200, 150), Image.Resampling.LANCZOS).save("web/small.png")
    catalog.add("masters")
    catalog.add("web")
    catalog.add(write_images("other", [5]))
    return catalog


def downloaded(page, button):
    with page.expect_download() as download:
        named(page, "button", button).click()
    return Path(download.value.path()).read_text("utf-8-sig")


def says(page, text):
    expect(page.locator("#status")).to_contain_text(text)


def add_field(page, name, value):
    page.get_by_label("New field").fill(name)
    page.get_by_label("Its value").fill(value)
    page.keyboard.press("Enter")
    expect(page.get_by_label("New field")).to_have_value("")


def test_a_folder_is_catalogued_served_and_watched(tab):
    write_images("fabrics", range(5))
    with own_server(tab, "new.h5", "fabrics"):
        tab.goto(f"{tab.home}&view=images")
        expect(tab.locator(".heading")).to_contain_text("5 images")
        write_images("fabrics", [5])
        expect(tab.locator(".heading")).to_contain_text("6 images")


def test_progress_is_shown_until_the_work_ends(page):
    def busy(route):
        route.fulfill(json=route.fetch().json() | {"work": {"label": "Adding", "done": 30, "total": 1200}})

    visit(page)
    page.route("**/api/catalog*", busy)
    expect(page.locator(".toast.work")).to_contain_text("1,200")
    page.unroute_all(behavior="wait")
    expect(page.locator(".toast.work")).to_have_count(0)


# Many at once


def test_a_range_gets_a_field_a_list_a_table_and_a_sheet_and_undo_outlasts_the_page(page, swatches):
    ids = swatches.ids(by_path=True)[1:5]
    visit(page, "view=images")
    page.click(f"#select-{ids[0]}")
    page.click(f"#search-{ids[-1]}", modifiers=["Shift"])
    expect(page.locator(".bulk")).to_contain_text("4 selected")
    named(page, "button", "Set a field").click()
    page.get_by_label("Field to set").fill("Supplier")
    page.get_by_label("Value to set").fill("=Acme")
    page.keyboard.press("Enter")
    says(page, "4 images")
    assert swatches.ids(where="supplier!=", by_path=True) == ids
    named(page, "button", "Add to a list").click()
    page.get_by_label("List to add to").fill("Jones")
    page.keyboard.press("Enter")
    until(lambda: [each.get("board") for each in swatches.fields(ids)], [["Jones"]] * 4)
    rows = list(csv.DictReader(downloaded(page, "CSV").splitlines()))
    assert [(row["path"], row["supplier"]) for row in rows] == [(str(e.path), "'=Acme") for e in swatches.entries(ids)]
    named(page, "button", "Sheet").click()
    assert downloaded(page, "Download the sheet").count("<img") == 4

    visit(page, "view=images")
    for keys, fields in (("Control+z", ["supplier"]), ("Control+z", []), ("Control+Shift+z", ["supplier"])):
        page.keyboard.press(keys)
        until(lambda: [name for name in ("supplier", "board") if name in swatches.fields(ids[0])[0]], fields)


def test_all_that_pass_the_filters_are_selected_though_only_some_are_drawn(page, swatches):
    page.set_viewport_size({"width": 800, "height": 400})
    visit(page, "view=images&where=folder!=dots")
    assert page.locator(".card").count() < 36
    page.keyboard.press("Control+a")
    expect(page.locator(".bulk")).to_contain_text("36 selected")
    page.keyboard.press("Escape")
    expect(page.locator(".bulk")).to_have_count(0)


# Fields and lists


def test_edits_mean_what_they_say(tab, catalog):
    write_images("photos", [1])
    Path("photos/1.xmp").write_text(SIDECAR)
    catalog.add("photos")
    catalog.set_fields(0, add={"board": "Smith"})
    with own_server(tab, catalog.path):
        visit(tab, "view=images&open=0")
        add_field(tab, "keywords", "wool; écru")
        add_field(tab, "board", "Jones")
        title = tab.locator("dialog").get_by_label("title")
        expect(title).to_have_value("Arbor")
        title.fill("")
        tab.keyboard.press("Tab")
        expect(title).to_have_count(0)
    (fields,) = catalog.fields(0, ["keywords", "board", "title"])
    assert {name: set(values) for name, values in fields.items()} == {
        "keywords": {"wool", "écru"},
        "board": {"Smith", "Jones"},
    }


def test_an_edit_made_while_the_server_is_down_keeps_its_text(tab, swatches):
    swatches.set_fields(0, {"code": "A1"})
    with own_server(tab, swatches.path) as port:
        visit(tab, "view=images&open=0")
        code = tab.locator("dialog").get_by_label("code")
        expect(code).to_have_value("A1")
    code.fill("B2")
    tab.keyboard.press("Tab")
    expect(tab.locator("dialog")).to_contain_text("Not saved")
    with own_server(tab, swatches.path, port=port):
        expect(code).to_have_value("B2")
        named(tab, "button", "Save again").click()
        until(lambda: swatches.fields(0)[0]["code"], "B2")


def test_each_tab_keeps_its_list_and_a_list_is_renamed_and_deleted(page, swatches):
    visit(page, "view=images")
    other = page.context.new_page()
    other.goto(f"{page.home}&view=shortlist")
    other.get_by_label("Name of a new list").fill("Jones")
    other.keyboard.press("Enter")
    expect(named(other, "link", "Shortlist: Jones")).to_be_visible()
    page.click("#star-0")
    until(lambda: swatches.fields(0)[0].get("board"), ["Shortlist"])
    named(page, "link", "Shortlist 1").click()
    page.once("dialog", lambda prompt: prompt.accept("Smith"))
    named(page, "button", "Rename").click()
    expect(named(page, "link", "Shortlist: Smith 1")).to_be_visible()
    assert swatches.fields(0)[0]["board"] == ["Smith"]
    named(page, "button", "Delete").click()
    says(page, "Deleted the list “Smith”")
    assert "board" not in swatches.fields(0)[0]
    named(page, "button", "Undo").click()
    expect(named(page, "link", "Shortlist: Smith 1")).to_be_visible()


def test_next_goes_on_from_an_image_that_has_been_unstarred(page, swatches):
    ids = swatches.ids(by_path=True)[:3]
    swatches.set_fields(ids, add={"board": "Shortlist"})
    visit(page, f"view=shortlist&open={ids[1]}")
    page.locator("dialog .star").click()
    expect(page.locator(".heading")).to_contain_text("2 images")
    page.get_by_label("Next").click()
    assert address(page)["open"] == [str(ids[2])]


def test_prices_on_request_leave_the_range_and_are_owned_up_to(page, swatches):
    swatches.set_fields(range(20), {"price": 10})
    swatches.set_fields(range(20, 27), {"price": "on request"})
    visit(page, "view=images")
    page.locator("summary", has_text="price").click()
    page.get_by_label("How to compare price").select_option("<=")
    page.get_by_label("Value of price").fill("15")
    page.keyboard.press("Enter")
    expect(page.locator(".heading")).to_contain_text("20 images")
    expect(page.locator("main")).to_contain_text(swatches.filter_notes("price<=15")[0])


def test_the_box_finds_the_name_that_the_page_shows(page):
    visit(page, "view=images&find=swatches/plaid")
    expect(page.locator(".heading")).to_contain_text("12 images")


def test_a_sheet_says_when_its_pictures_are_only_thumbnails(tab, copies):
    copies.set_fields(0, add={"board": "Shortlist"})
    os.rename("masters", "away")
    with own_server(tab, copies.path):
        visit(tab, "view=shortlist")
        downloaded(tab, "Download the sheet")
        says(tab, "thumbnail")


# Duplicates


@pytest.mark.skipif(sys.platform != "linux", reason="only there can the trash be put in a test's folder")
def test_another_copy_is_chosen_and_the_rest_go_to_the_trash_with_their_code_kept(tab, copies):
    shutil.copy("masters/a long name for a design.png", "web/twin.png")
    copies.sync()
    copies.set_fields(1, {"code": "A1"})
    tab.on("dialog", lambda question: question.accept())
    with own_server(tab, copies.path, env={"HOME": os.getcwd(), "XDG_DATA_HOME": os.getcwd()}):
        visit(tab, "view=duplicates")
        expect(tab.locator(".card[data-id='1']")).to_contain_text("code A1")
        expect(tab.locator(".card[data-id='0']")).to_contain_text("Kept: ")
        tab.click("#enlarge-3")
        expect(tab.locator("dialog .other")).to_contain_text("a long name")
        tab.click("#viewedkeep-3")
        expect(tab.locator("dialog .own")).to_contain_text("you chose it")
        tab.keyboard.press("Escape")
        named(tab, "button", "Move 2 files to the trash").click()
        says(tab, "Moved 2 files")
        expect(tab.locator(".message")).to_contain_text("None found")
        tab.keyboard.press("Control+z")
        says(tab, "restore them from the trash")
    assert sorted(os.listdir("Trash/files")) == ["a long name for a design.png", "small.png"]
    assert copies.fields(3)[0]["code"] == "A1"


def test_duplicates_follow_a_folder_that_goes_and_comes_back(tab, copies):
    with own_server(tab, copies.path):
        for move, trashable in ((None, 1), (("masters", "away"), 0), (("away", "masters"), 1)):
            if move:
                os.rename(*move)
            visit(tab, "view=duplicates")
            expect(tab.locator(".heading")).to_contain_text("group")
            expect(named(tab, "button", "Trash 1 file")).to_have_count(trashable)
            expect(tab.locator(".card[data-id='0']:not(:has(.trouble)) .best")).to_have_count(trashable)


def test_versions_are_stacked_as_one_design(tab, copies):
    with own_server(tab, copies.path):
        visit(tab, "view=duplicates&match=same")
        named(tab, "button", "Stack as one design").click()
        expect(named(tab, "button", "Unstack")).to_be_visible()
        named(tab, "link", "Images").click()
        expect(tab.locator("main[aria-busy=false] .card")).to_have_count(2)
        named(tab, "link", "Stack of 2").click()
        sees(tab, "[...document.querySelectorAll('.card')].map(card => card.dataset.id)", ["0", "1"])


# Deliveries and uploads


def test_a_delivery_outlasts_a_restart_follows_the_catalog_and_downloads(tab, copies):
    (fresh,) = write_images("spring", [77])
    Path("prices.xlsx").touch()
    with own_server(tab, copies.path):
        visit(tab)
        tab.set_input_files("#file", [fresh, "web/small.png", "prices.xlsx"])
        expect(tab.locator(".heading")).to_contain_text("We have 1 of these 2 files")
        copies.add(fresh)
        expect(tab.locator(".heading")).to_contain_text("We have 2 of these 2 files")
    with own_server(tab, copies.path):
        tab.goto(f"{tab.home}&view=delivery")
        expect(tab.locator(".pair[data-level=identical]")).to_have_count(2)
        expect(tab.locator(".passed")).to_contain_text("prices.xlsx")
        sees(tab, "[...document.querySelectorAll('.pair img')].filter(each => each.naturalWidth).length", 4)
        assert [row[:4] for row in csv.reader(downloaded(tab, "Download CSV").splitlines())][1:] == [
            ["77.png", "identical", str(fresh), ""],
            ["small.png", "identical", os.path.abspath("web/small.png"), ""],
            ["prices.xlsx", "", "", "passed over"],
        ]
        sheet = downloaded(tab, "Download HTML")
        assert (sheet.count("<img"), sheet.count("prices.xlsx")) == (4, 1)


def test_a_verdict_is_only_ever_of_the_latest_photo(page):
    held = []
    artwork(1).save("new.png")
    Path("broken.jpg").write_text("words")
    visit(page)
    page.route("**/api/uploads?*", lambda route: held.append(route), times=1)
    page.set_input_files("#file", "new.png")
    until(lambda: page.evaluate("1") and len(held), 1)
    page.set_input_files("#file", SWATCHES / "plaid/navy-2.jpg")
    expect(page.locator("#verdict h1")).to_have_text("We have this")
    latest = address(page)
    with page.expect_response("**/api/uploads?*") as slow:
        held[0].continue_()
    slow.value.finished()
    page.evaluate("new Promise(resolve => setTimeout(resolve, 300))")
    assert address(page) == latest
    page.set_input_files("#file", "broken.jpg")
    expect(page.locator("#verdict")).to_have_count(0)
    expect(page.locator("main")).to_contain_text("Cannot read the image")


def test_a_rectangle_on_a_file_that_was_edited_is_refused(tab, copies):
    artwork(2).save("masters/a long name for a design.png")
    with own_server(tab, copies.path):
        visit(tab, "image=0&region=10,10,100,100")
        expect(tab.locator("main")).to_contain_text("cbir sync")
        expect(tab.locator(".hit")).to_have_count(0)


def test_remembering_shows_no_unmarked_results_and_keeps_the_focus_in_the_page(page, swatches):
    visit(page, "image=13")
    unmarked = page.evaluate("[...document.querySelectorAll('.hit')].map(card => card.dataset.id)")[:8]
    page.click(f"#unlike-{unmarked[1]}")
    page.keyboard.press("u")
    shows(page, swatches.search(13, 1000, unlike=[int(unmarked[1])]))
    page.evaluate("""() => {
        window.seen = new Set();
        const note = () => seen.add([...document.querySelectorAll('.hit')].slice(0, 8).map(c => c.dataset.id).join());
        new MutationObserver(note).observe(document.body, { subtree: true, childList: true, attributes: true });
    }""")
    named(page, "button", "Remember").click()
    expect(page.locator(".heading")).to_contain_text("Shaped by 1 remembered mark")
    assert ",".join(unmarked) not in page.evaluate("[...seen]")
    expect(page.locator("main")).to_be_focused()
    page.get_by_text("Forget all").click()
    says(page, "Forgot 1 mark")
    expect(page.locator("main")).to_be_focused()


# On a phone, and through a link


def test_on_a_phone_long_names_fit_and_the_drawer_is_a_step(tab, copies):
    name = "W" * 50
    copies.set_fields(0, add={"board": name})
    tab.set_viewport_size(PHONE)
    with own_server(tab, copies.path):
        for view in ("shortlist", "duplicates"):
            visit(tab, f"view={view}&board={name}")
            assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert tab.locator(".members .long .name").first.bounding_box()["width"] > 100
        tab.get_by_text("Refine and filter").click()
        sees(tab, "Boolean(document.activeElement.closest('aside'))", True)
        tab.go_back()
        expect(tab.locator(".shade")).to_have_count(0)
        assert address(tab)["view"] == ["duplicates"]


def test_a_shared_link_shows_its_fields_and_no_way_to_change_them(page, swatches, cli, monkeypatch):
    swatches.set_fields(range(48), {"code": "A1", "price": 4711})
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("state"))
    link = cli.json("share", "--show", "code")["url"]
    page.goto(f"{link}&image=3&open=3")
    expect(page.locator("dialog .fields")).to_contain_text("A1")
    expect(page.locator("dialog input, .star")).to_have_count(0)
    assert not re.search(r"price(?!&lt;40|<40)|4711|swatches|\.jpg", page.content())  # the box's hint is no secret
    cli("share", "--withdraw", link)
    expect(page.locator("h1")).to_have_text("This collection is private")
    visit(page)
    page.goto(link)
    says(page, "That link does not work")
