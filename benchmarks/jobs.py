"""Times the commands, the Python methods and the page's requests, at 1,000 and at 100,000 images.

python -m benchmarks.jobs [commands methods requests]

The images that are searched for and added are photos of books and their covers, which no catalog here holds.
Each job's time is the median of three runs, or that of one if it takes long or cannot be repeated.
"""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys

from benchmarks.common import CBIR, REPOSITORY, images, main, seconds, table
from benchmarks.finding import COVERS, crowd
from cbir_core import Catalog

sys.path.append(str(REPOSITORY / "tests"))
from serving import Client, serving

SIZES = 1000, 100_000
LONG = 3
PHOTOS, NEW = images("in-use/books/photo"), images("in-use/books/flat")


def typical(work):
    first = seconds(work)
    return first if first > LONG else statistics.median([first, seconds(work), seconds(work)])


def report(title, folder, jobs, unit=1):
    """`jobs` yields a name and a time for each job, given a catalog of its own that has some fields."""
    columns = []
    for size in SIZES:
        path = shutil.copy(crowd(size), folder / "c.h5")
        with Catalog.open(path) as catalog:
            rows = (f"{entry.path},A{entry.id},{entry.id % 997}" for entry in catalog.entries())
            (folder / "stock.csv").write_text("\n".join(["file,code,price", *rows]))
            catalog.import_fields(folder / "stock.csv")
        with open(path, "r+b") as file:
            os.fsync(file.fileno())  # or the first commit would pay for the copy
        columns.append({name: f"{float(f'{unit * took:.2g}'):,g}" for name, took in jobs(path)})
    table(
        [title, *(f"{size:,} images" for size in SIZES)],
        [(name, *(each[name] for each in columns)) for name in columns[0]],
    )


def commands(folder):
    def jobs(path):
        photos, new, numbers = itertools.cycle(PHOTOS), iter(NEW), itertools.count()
        held = images(COVERS)[0]

        def cbir(*arguments):
            given = [each() if callable(each) else each for each in arguments]
            subprocess.run([CBIR, *map(str, given), "-c", path], check=True, capture_output=True)

        def fresh(name):
            return lambda: (folder / name).unlink(missing_ok=True) or folder / name

        for name, *arguments in [
            ("search`, a catalogued image", "search", held),
            ("search`, a photo", "search", photos.__next__),
            ("search --no-photo --no-confirm`", "search", photos.__next__, "--no-photo", "--no-confirm"),
            ("search --colors`", "search", "--colors", "navy:70,gold:30"),
            ("match`, ten new photos", "match", *PHOTOS[-10:]),
            ("add`, one image", "add", new.__next__),
            ("remove`, one image", "remove", iter(images(COVERS)[1:]).__next__),
            ("sync`, with no change", "sync"),
            ("list`", "list"),
            ("list --where`", "list", "--where", "price<10"),
            ("fields list`", "fields", "list"),
            ("fields set`, one image", "fields", "set", held, lambda: f"code=B{next(numbers)}"),
            ("fields import`, every row", "fields", "import", folder / "stock.csv"),
            ("history`", "history"),
            ("undo`", "undo"),
            ("info`", "info"),
            ("clusters`", "clusters"),
            ("duplicates`", "duplicates"),
            ("export`", "export", fresh("out.npz")),
            ("verify`", "verify"),
            ("backup`", "backup", fresh("out.h5")),
            ("reindex`", "reindex"),
            ("compact`", "compact"),
        ]:
            yield f"`{name}", typical(lambda arguments=arguments: cbir(*arguments))

    report("`cbir …`, s", folder, jobs)


def methods(folder):
    def jobs(path):
        photos, new, ids = itertools.cycle(PHOTOS), iter(NEW), itertools.count(100, 7)
        with Catalog.open(path) as catalog:
            catalog.search_many(list(range(20)))
            for name, work in {
                "`search`, an id": lambda: catalog.search(next(ids)),
                "`search`, a photo": lambda: catalog.search(next(photos)),
                "`search`, an id with `pattern`": lambda: catalog.search(next(ids), pattern=True, confirm=False),
                "`search`, with `colors`": lambda: catalog.search(colors="navy:70,gold:30"),
                "`search`, with `like` and `unlike`": lambda: catalog.search(next(ids), like=[5], unlike=[9]),
                "`search`, with `where`": lambda: catalog.search(next(ids), where="price<100"),
                "`search_many`, 500 ids": lambda: catalog.search_many(list(range(500))),
                "`add`, one image": lambda: catalog.add(next(new)),
                "`search`, an id, after that": lambda: catalog.search(next(ids)),
                "`set_fields`, one image": lambda: catalog.set_fields([next(ids)], {"code": "new"}),
                "`fields`, one image": lambda: catalog.fields([next(ids)]),
                "`describe_fields`": catalog.describe_fields,
                "`entries`": catalog.entries,
                "`folders`": catalog.folders,
                "`vectors`": catalog.vectors,
                "`clusters`": catalog.clusters,
                "`info`": catalog.info,
                "`thumbnail`": lambda: catalog.thumbnail(next(ids)),
                "`preview`": lambda: catalog.preview(next(ids)),
            }.items():
                yield name, typical(work)

    report("`Catalog.…`, ms", folder, jobs, 1000)


def requests(folder):
    def jobs(path):
        photos, ids = itertools.cycle(PHOTOS), itertools.count(100, 7)
        with serving(path) as (_, url):
            client = Client(url)

            def get(route):
                status, answer = client.send(route.replace("ID", str(next(ids))))
                assert status == 200, answer

            def edit():
                body = json.dumps({"set": {"code": "new"}})
                client.json(f"/api/images/{next(ids)}", body, method="PATCH", Content_Type="application/json")

            for _ in range(10):
                get("/api/search?image=ID")
            for route in ("search", "match"):
                yield (
                    f"`POST {route}`, a photo",
                    typical(lambda r=route: client.json(f"/api/{r}", next(photos).read_bytes())),
                )
            yield "`PATCH images/ID`", typical(edit)
            for route in (
                "catalog", "folders", "fields", "listing", "listing?where=price<10", "search?k=40&image=ID",
                "search?k=1000&brief=1&image=ID", "images/ID", "images/ID/thumbnail", "images/ID/preview",
                "sheet?where=price<1", "clusters",
            ):  # fmt: skip
                edit()  # so that no answer is left over from before
                yield f"`{route}`", seconds(lambda route=route: get(f"/api/{route}"))

    report("`/api/…`, ms", folder, jobs, 1000)


if __name__ == "__main__":
    main(commands, methods, requests)
