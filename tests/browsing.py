"""What the tests in Chromium and in Firefox share: a collection to browse, and questions to put to the page."""

import functools
import shutil
import time
from urllib.parse import parse_qs, urlsplit

from PIL import Image

from cbir_core import Catalog
from conftest import REPOSITORY, picture, write_images
from serving import Client, neighbour

SNAPSHOT = REPOSITORY / "examples/snapshot.jpg"
HOSTILE = '<img src=x onerror="alert(1)">.png'

IS_SETTLED = "document.querySelector('main[aria-busy=false] :is(.card[data-id], .message)') !== null"
HITS = "[...document.querySelectorAll('main[aria-busy=false] .hit')].map(card => Number(card.dataset.id))"
ON_SCREEN = """[...document.querySelectorAll('main[aria-busy=false] .cell')]
    .map(cell => [cell.dataset.key, Math.round(cell.getBoundingClientRect().top)])
    .filter(([key, top]) => top > 60 && top < innerHeight - 280)"""
"""The key and the height on the screen of each cell that is wholly there."""


def until(look, expected, seconds=60):
    deadline = time.monotonic() + seconds
    while (seen := look()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert seen == expected, f"{seen} is not {expected}"


def sees(page, script, expected):
    until(lambda: page.evaluate(script), expected)


def shows(page, hits):
    """Wait until the grid starts with these hits."""
    sees(page, f"{HITS}.slice(0, 8)", [hit.id for hit in hits[:8]])


def address(page):
    return parse_qs(page.evaluate("location.search")[1:])


def scroll(page, share):
    """Returns what is then on the screen."""
    page.evaluate(f"scrollTo(0, {share} * document.body.scrollHeight)")
    until(lambda: bool(page.evaluate(ON_SCREEN)), True)
    sees(page, "document.querySelectorAll('.cell .blank').length", 0)
    return page.evaluate(ON_SCREEN)


def gives_another_port_nothing(page):
    """Go on from the open page to another server, by a link, and try on ours whatever that one learns."""
    sees(page, "document.querySelector('.card img')?.naturalWidth > 0", True)
    with neighbour() as (url, heard):
        page.evaluate(f"document.body.insertAdjacentHTML('afterbegin', '<a id=away href={url}>Away</a>')")
        page.click("#away")
        sees(page, "document.querySelector('h1')?.innerText", "Next door")
        readable = page.evaluate(
            "JSON.stringify([document.cookie, document.referrer, name, localStorage, sessionStorage])"
        )
    stranger = Client(page.home.partition("?")[0])
    for _, headers in heard:
        credentials = {name: headers[name] for name in ("Cookie", "Authorization") if name in headers}
        for path in ("/api/catalog", "/api/images/1/thumbnail"):
            stranger.json(f"{path}?{urlsplit(headers.get('Referer', '')).query}", status=401, **credentials)
    learnt = readable + "".join(f"{path} {headers}" for path, headers in heard)
    assert page.home.partition("token=")[2] not in learnt
    assert Client(page.home).json("/api/catalog")["picture_key"] not in learnt


def make_site(swatch_file, folder):
    """A catalog of the examples, 300 other pictures and 30 copies. The swatches have suppliers and prices."""
    return shutil.copy(_site(swatch_file), folder)


@functools.cache
def _site(swatch_file):
    folder = swatch_file.with_name("site")
    others = write_images(folder / "photos", range(300))
    for original in others[:30]:
        shutil.copy(original, original.with_stem(f"{original.stem} again"))
    picture(400, (96, 80)).save(folder / "photos" / HOSTILE)
    with Image.open(folder / "photos" / HOSTILE) as large:
        large.resize((72, 60), Image.Resampling.LANCZOS).save(folder / "photos/lesser.png")
    with Catalog.open(shutil.copy(swatch_file, folder)) as catalog:
        catalog.add([folder / "photos", REPOSITORY / "examples/prints"], jobs=1)
        for at, supplier in enumerate(("Acme", "Zeta", "Acme")):
            catalog.set_fields(range(at, 48, 3), {"supplier": supplier, "price": 10 * (at + 1)})
    return catalog.path
