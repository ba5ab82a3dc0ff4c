"""The server on a catalog of 100,000 images: the cost of a click, and eight clients during and after an `add`.

python -m benchmarks.web
"""

import itertools
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import CBIR, images, main, medians, run, table
from benchmarks.speed import crop_catalog, distinct_copies
from cbir_core import Catalog
from tests.serving import Client, serving

SECONDS = 180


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
        client, ids, same_ids = Client(url), itertools.count(0, 97), itertools.count(0, 97)
        click, search = medians(
            lambda: client.json(f"/api/search?k=40&image={next(ids)}"),
            lambda: catalog.search(next(same_ids), 40),
            repeats=300,
        )
        table(
            ["request, ms", "Catalog.search, ms", "limit: 3× + 5 ms"],
            [(1000 * click, 1000 * search, 3000 * search + 5)],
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


if __name__ == "__main__":
    main(web)
