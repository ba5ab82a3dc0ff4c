"""The server on 100,000 images: the cost of a click, and eight clients during an `add`. Scrolling through 10,000.

python -m benchmarks.web [web scrolling selecting]
"""

import itertools
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.common import CBIR, REPOSITORY, images, main, medians, run, table
from benchmarks.speed import crop_catalog, distinct_copies
from cbir_core import Catalog

sys.path.append(str(REPOSITORY / "tests"))
from serving import Client, serving

SECONDS = 180
PIXELS_A_FRAME = 120
SCROLL = """async pixels => {
    let [frames, cards, elements] = [0, 0, 0];
    while (scrollY + innerHeight < document.documentElement.scrollHeight - 1) {
        scrollBy(0, pixels);
        await new Promise(requestAnimationFrame);
        frames++;
        cards = Math.max(cards, document.getElementsByClassName("card").length);
        elements = Math.max(elements, document.getElementsByTagName("*").length);
    }
    return [frames, cards, elements];
}"""


def browse(url, seed):
    """Requests made. Any that fails raises."""
    client, rng, end = Client(url), np.random.default_rng(seed), time.monotonic() + SECONDS
    requests = 0
    while time.monotonic() < end:
        requests += 4
        for hit in client.json(f"/api/search?k=40&image={rng.integers(100_000)}")["hits"][:3]:
            assert client.send(f"/api/images/{hit['id']}/thumbnail")[0] == 200
    return requests


def web(folder):
    path = shutil.copy(crop_catalog(100_000)[0].path, folder)
    distinct_copies(images("corel1k"), 15_000, folder / "more")
    with Catalog.open(path) as catalog, serving(path) as (server, url):
        client, (ids, same_ids, other_ids) = Client(url), itertools.tee(itertools.count(0, 97), 3)
        click, search, whole = medians(
            lambda: client.json(f"/api/search?k=40&image={next(ids)}"),
            lambda: catalog.search(next(same_ids), 40),
            lambda: client.json(f"/api/search?k=1000&brief=1&image={next(other_ids)}"),
            repeats=300,
        )
        table(
            ["request, ms", "Catalog.search, ms", "limit: 3× + 5 ms", "the page's 1,000 hits, ms"],
            [(1000 * click, 1000 * search, 3000 * search + 5, 1000 * whole)],
        )

        with (
            subprocess.Popen([CBIR, "add", folder / "more", "-c", path, "-q"]) as adding,
            ThreadPoolExecutor(8) as clients,
        ):
            browsing, memory = [clients.submit(browse, url, seed) for seed in range(8)], []
            for step in range(1, 13):
                time.sleep(SECONDS / 12)
                megabytes = int(run("ps", "-o", "rss=", "-p", server.pid)) // 1000
                memory.append((step * SECONDS // 12, len(catalog), megabytes, adding.poll() is None))
            print(f"\n{sum(each.result() for each in browsing):,} requests, no errors")
        assert adding.returncode == 0
        table(["second", "images", "server's memory, MB", "still adding"], memory)


def scrolling(folder):
    """The processor time of Chromium's main thread, which has 16.7 ms for a frame at 60 a second."""
    path, rows = shutil.copy(crop_catalog(10_000)[0].path, folder), []
    with serving(path) as (_, url), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, query in {"10,000 images": "view=images", "1,000 hits": "image=0"}.items():
            page = browser.new_page(viewport={"width": 1400, "height": 850})
            page.goto(f"{url}&{query}")
            page.wait_for_selector(".card img")
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            frames, cards, elements = page.evaluate(SCROLL, PIXELS_A_FRAME)
            spent = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
            rows.append(
                (
                    name,
                    frames,
                    *(1000 * spent[key] / frames for key in ("TaskDuration", "ScriptDuration")),
                    cards,
                    elements,
                )
            )
    table(["view", "frames", "ms a frame", "of which script", "most cards", "most elements"], rows)


def selecting(folder):
    """From pressing Enter in the page until it says that it is done, beside the command that makes the same change."""
    path, values = shutil.copy(crop_catalog(10_000)[0].path, folder), map(str, itertools.count(1))
    with serving(path) as (_, url), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        times, paths = [], run(CBIR, "list", "--paths", "-c", path)
        for _ in range(7):
            page.goto(f"{url}&view=images")
            page.get_by_text("Select all").click()
            page.get_by_text("Set a field").click()
            page.get_by_label("Field to set").fill("season")
            page.get_by_label("Value to set").fill(next(values))
            start = time.perf_counter()
            page.keyboard.press("Enter")
            page.wait_for_function("() => document.querySelector('#status').innerText.includes('10,000 images')")
            middle = time.perf_counter()
            page.goto("about:blank")
            again = time.perf_counter()
            command = [CBIR, "fields", "set", f"season={next(values)}", "-c", path]
            subprocess.run(command, input=paths, check=True, capture_output=True)
            times.append((middle - start, time.perf_counter() - again))
    in_page, by_command = np.median(times, axis=0)
    table(["page, s", "command, s", "ratio"], [(in_page, by_command, in_page / by_command)])


if __name__ == "__main__":
    main(web, scrolling, selecting)
