"""What filters and metadata cost.

python -m benchmarks.fields [filters metadata]
"""

import itertools
import shutil
from unittest import mock

import numpy as np

from benchmarks import crops
from benchmarks.common import CBIR, DATA, main, medians, run, seconds, table
from benchmarks.scale import SCHEME
from cbir_core import Catalog, writer
from cbir_core.fields import describing

COUNT = 1_000_000


def build(path):
    """A quarter as many crops, each colour vector beside the textures of four crops of the same photo."""
    rows = np.vstack([*crops.parts(COUNT // 4)])
    values, split = crops.plain(rows[rows[:, 0].argsort(kind="stable")]), crops.COLOR_WIDTH
    vectors = np.vstack([np.hstack([values[:, :split], np.roll(values[:, split:], by, axis=0)]) for by in range(4)])
    with Catalog.create(path, SCHEME) as catalog:
        catalog.add_vectors(map(str, range(COUNT)), vectors)


def filters(folder):
    """Prices are random, from 0 to 9,999. Every search has a limit of its own, so that no mask is reused."""
    build(folder / "c.h5")
    prices = np.random.default_rng(0).integers(10_000, size=COUNT)
    (folder / "prices.csv").write_text("file,price\n" + "".join(f"{at},{price}\n" for at, price in enumerate(prices)))
    queries, rows = crops.plain(crops.queries())[:100], []
    with Catalog.open(folder / "c.h5") as catalog:
        catalog.import_fields(folder / "prices.csv", key="file")
        fresh = (f"{each:06}" for each in itertools.count(1))
        for strategy, limit in itertools.product(("exact", "wide"), (9, 99, 999, 4999)):

            def search(where, strategy=strategy):
                for query in queries:
                    catalog.search(query, strategy=strategy, where=where())

            wheres = (lambda: None, lambda at=limit: f"price<={at}", lambda at=limit: f"price<{at}.{next(fresh)}")
            plain, again, new = medians(*(lambda each=each: search(each) for each in wheres), repeats=3)
            rows.append((strategy, f"{(limit + 1) / 100:g}%", 10 * plain, again / plain, new / plain))
    table(["strategy", "kept", "unfiltered, ms", "the same filter", "a new filter"], rows)
    options = ([], ["--where", "price<10"], ["--where", "price<5000"], ["--where", "name~777"])
    times = medians(*(lambda each=each: run(CBIR, "search", "5", "-c", folder / "c.h5", *each) for each in options))
    table(["cbir search, s", "0.1%", "50%", "name~"], [(times[0], *(each / times[0] for each in times[1:]))])


def metadata(folder):
    """The share of an `add` that goes on reading and saving metadata, and on naming colours. Both run alone."""
    rows = []
    for name, scheme in itertools.product(("corel1k", "camera"), ("default", "quick")):
        shares = []
        for _ in range(3):
            shutil.rmtree(folder / "run", ignore_errors=True)
            (folder / "run").mkdir()
            spent = {}

            def timed(module, function, spent=spent):
                real = getattr(module, function)
                return mock.patch.object(
                    module, function, lambda *a: spent.update({function: seconds(lambda: real(*a))})
                )

            with (
                timed(writer, "describe_files"),
                timed(describing, "name_colors"),
                Catalog.create(folder / "run" / "c.h5", scheme) as catalog,
            ):
                rest = seconds(lambda name=name, catalog=catalog: catalog.add(DATA / name)) - spent["describe_files"]
            shares.append(np.array([spent["describe_files"] - spent["name_colors"], spent["name_colors"]]) / rest)
        rows.append((name, scheme, *(100 * np.median(shares, axis=0)).tolist()))
    table(["images", "scheme", "metadata, %", "colours, %"], rows)


if __name__ == "__main__":
    main(filters, metadata)
