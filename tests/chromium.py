"""A tab of real Chromium, for the tests of the page."""

import contextlib
import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from browsing import IS_SETTLED, sees
from conftest import need
from serving import serving

PHONE = {"width": 360, "height": 700}
PATIENCE = int(os.environ.get("CBIR_PATIENCE", 60_000))  # milliseconds
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CBIR_CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    need(path, "Chromium, on PATH or in CBIR_CHROMIUM")
    with sync_playwright() as playwright:
        # Each new window would load two pages for its address bar, which cost more than ours does. Only the last
        # --disable-features counts, so Playwright's own list is fetched and given again.
        with playwright.chromium.launch(executable_path=path) as plain:
            command = plain.new_browser_cdp_session().send("SystemInfo.getInfo")["commandLine"]
        disabled = [*re.findall(r"--disable-features=(\S+)", command), "WebUIOmniboxPopup", "WebUIOmniboxAimPopup"]
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-features={','.join(disabled)}"])


@pytest.fixture
def tab(browser):
    """Any error in a script, and anything that the page's policy blocks, fails the test."""
    options = {"viewport": {"width": 1200, "height": 800}, "permissions": ["clipboard-read", "clipboard-write"]}
    with browser.new_context(**options) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        assert [error for error in errors if not error.startswith("Failed to load resource")] == []


@contextlib.contextmanager
def own_server(tab, *arguments, **options):
    with serving(*arguments, **options) as (_, tab.home):
        yield urlsplit(tab.home).port


def visit(page, query=""):
    page.goto(f"{page.home}&{query}")
    sees(page, IS_SETTLED, True)


def named(page, role, name):
    return page.get_by_role(role, name=name, exact=True)
