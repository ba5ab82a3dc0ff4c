"""The page in real Chromium."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from cbir_core import Catalog
from conftest import SWATCHES, need, picture, write_images
from serving import serving

PLAID = SWATCHES / "plaid/navy-2.jpg"
HOSTILE = '<img src=x onerror="alert(1)">.png'
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CBIR_CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    need(path, "Chromium, on PATH or in CBIR_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def site(swatch_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name in (HOSTILE, "twin.png"):
        picture(1).save(folder / name)
    with Catalog.open(shutil.copy(swatch_file, folder)) as catalog:
        catalog.add(folder)
        with serving(catalog.path) as (_, url):
            yield catalog, url


@pytest.fixture
def page(browser, site):
    with browser.new_context(
        viewport={"width": 1200, "height": 800}, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        tab = context.new_page()
        tab.errors = []
        tab.on("console", lambda message: message.type == "error" and tab.errors.append(message.text))
        tab.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.goto(site[1])
        yield tab
        assert tab.errors == []


def shows(page, hits):
    """Wait until the grid starts with these hits."""
    shown = (
        "[...document.querySelectorAll('main[aria-busy=false] .hits .card')].slice(0, 8).map(card => card.dataset.id)"
    )
    for _ in range(200):
        if page.evaluate(shown) == [str(hit.id) for hit in hits[:8]]:
            return
        page.wait_for_timeout(100)
    pytest.fail(f"{page.evaluate(shown)} is not {[hit.id for hit in hits]}")


def open_search(page, site):
    id = site[0].search(PLAID)[0].id
    page.goto(f"{site[1]}?image={id}")
    shows(page, site[0].search(id))
    return id


def test_click_to_search_scroll_and_history(page, site):
    catalog, first = site[0], page.locator("main .card").first
    id = int(first.get_attribute("data-id"))
    first.locator("img").click()
    shows(page, catalog.search(id))
    page.locator(".hits .card").last.scroll_into_view_if_needed()
    expect(page.locator(".hits .card")).to_have_count(len(catalog))
    page.locator(".hits .card > a").nth(3).focus()
    page.keyboard.press("Enter")
    second = catalog.search(catalog.search(id)[3].id)
    shows(page, second)
    page.go_back()
    shows(page, catalog.search(id))
    page.go_forward()
    page.reload()
    shows(page, second)


@pytest.mark.parametrize("how", ["pick", "drop", "paste"])
def test_upload(page, site, how):
    if how == "pick":
        page.set_input_files("#file", PLAID)
    else:
        script = """([how, bytes]) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "query.jpg"));
            const Event = how === "drop" ? DragEvent : ClipboardEvent;
            document.dispatchEvent(new Event(how, { dataTransfer: data, clipboardData: data }));
        }"""
        page.evaluate(script, [how, list(PLAID.read_bytes())])
    shows(page, site[0].search(PLAID, 40, confirm=True))
    expect(page.locator(".hits .card").first).to_contain_text("identical")
    page.get_by_label("Phone photo").check()
    page.reload()
    shows(page, site[0].search(PLAID, 40, photo=True, confirm=True))


def test_slider_switches_and_filters(page, site):
    id, catalog = open_search(page, site), site[0]
    page.locator("#mix").press("End")
    shows(page, catalog.search(id, weights={"texture": 1}))
    page.get_by_label("Any colourway").check()
    shows(page, catalog.search(id, pattern=True))
    expect(page.locator("#mix")).to_be_disabled()
    page.get_by_label("Folder").select_option(label="swatches/dots")
    shows(page, catalog.search(id, pattern=True, under=SWATCHES / "dots"))


def test_feedback(page, site):
    id, catalog = open_search(page, site), site[0]
    liked, unliked = (catalog.search(id)[at].id for at in (6, 2))
    page.click(f"#like-{liked}")
    shows(page, catalog.search(id, like=[liked]))
    expect(page.locator(f"#like-{liked}")).to_have_attribute("aria-pressed", "true")
    page.click(f"#unlike-{unliked}")
    shows(page, catalog.search(id, like=[liked], unlike=[unliked]))
    page.get_by_text("Remember these marks").click()
    expect(page.locator("#status")).to_contain_text("Remembered")
    assert catalog.search(id).remembered == 2 and catalog.clear_feedback() == 1


def test_region_by_pointer_and_keyboard(page, site):
    id, frame = open_search(page, site), page.locator(".frame")
    box = frame.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 3 * box["height"] / 4)
    page.mouse.up()
    expect(page).to_have_url(re.compile("region=48%2C48%2C48%2C96"))
    shows(page, site[0].search(PLAID, region=(48, 48, 48, 96)))
    frame.press("Shift+ArrowRight")
    expect(page).to_have_url(re.compile("region=48%2C48%2C64%2C96"))
    page.get_by_text("Use the whole image").click()
    shows(page, site[0].search(id))


def test_palette(page, site):
    page.get_by_label("Colour", exact=True).first.fill("#a3232b")
    page.get_by_label("Share").last.fill("10")
    page.get_by_text("Find these").click()
    shows(page, site[0].search(colors="#a3232b:70,#c9a227:10"))
    expect(page.locator(".hits .chips").first).to_be_visible()


def test_the_larger_view_copies_the_path(page, site):
    id = open_search(page, site)
    page.get_by_label("Larger view").first.click()
    page.keyboard.press("ArrowRight")
    page.get_by_text("Copy path").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == str(site[0].search(id)[1].path)
    expect(page.locator("dialog img")).to_have_count(2)


def test_cluster_walking(page, site):
    page.get_by_role("link", name="Clusters").click()
    node = site[0].clusters()[1][0]
    for _ in range(2):
        page.get_by_role("link", name="Open").first.click()
        expect(page.locator("h1")).to_contain_text(f": {node.size} images")
        node = next((child for child in site[0].clusters(node.id)[1] if child.size > 1), None)
    page.get_by_role("link", name="All clusters").click()
    expect(page.locator("h1")).to_have_text("Clusters")


def test_duplicates_show_names_as_text_at_phone_width(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="Duplicates").click()
    expect(page.locator("main .name")).to_have_text([HOSTILE, "twin.png"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_errors_and_the_empty_state_and_later_additions(page, site):
    page.goto(f"{site[1]}?colors=%23000000:0")
    expect(page.get_by_role("alert")).to_contain_text("share")
    assert "400" in page.errors.pop()
    with Catalog.create("empty.h5") as catalog, serving("empty.h5") as (_, url):
        page.goto(url)
        expect(page.locator("h1")).to_have_text("No images yet")
        catalog.add(write_images(Path("photos"), range(3)))
        expect(page.locator("#latest .card")).to_have_count(3)
        page.goto("about:blank")
