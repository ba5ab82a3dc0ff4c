"""The table by which to choose a scheme: quality, time and bytes. `best` needs the `deep` extra.

python -m benchmarks.quality [SCHEME…]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import CBIR, DATA, images, run, table
from benchmarks.deep import cost
from cbir_core.evaluation import evaluate

PRESETS = ["quick", "default", "fine", "best"]
LABELLED = ("corel1k", "caltech20", "vistex128")


def quality(schemes):
    """Rows of the table; and apart, those for every second class, whose queries did not guide `fine`'s settings."""
    results = {name: evaluate(DATA / name, schemes).results for name in LABELLED}
    held_out = {name: [held_out_map(result) for result in each] for name, each in results.items()}
    results["corel1k, --expand"] = evaluate(DATA / "corel1k", schemes, expand=True).results
    rows = {f"MAP, {name}": [result.measures["map"] for result in each] for name, each in results.items()}
    variants = evaluate(DATA / "sweethome3d", schemes, variants=True).results
    return rows | {"duaimi_map, variants": [result.measures["duaimi_map"] for result in variants]}, held_out


def held_out_map(result):
    return float(np.mean([result.classes[name]["map"] for name in sorted(result.classes)[1::2]]))


def costs(schemes, folder):
    """Whole commands on corel1k, in processor time. A search is the median of seven, with a file from outside."""
    paths, query = images("corel1k"), images("caltech20")[0]
    catalogs, adding = [folder / f"{at}.h5" for at in range(len(schemes))], []
    for scheme, catalog in zip(schemes, catalogs, strict=True):
        run(CBIR, "add", query, "--scheme", scheme, "-c", catalog)  # a neural model is prepared on first use
        catalog.unlink()
        adding.append(cost(CBIR, "add", DATA / "corel1k", "--scheme", scheme, "-c", catalog)[0])
    rounds = [[cost(CBIR, "search", query, "-c", catalog)[0] for catalog in catalogs] for _ in range(7)]
    return {
        "Adding an image, ms": [f"{1000 * seconds / len(paths):.1f}" for seconds in adding],
        "A whole search, s": [f"{seconds:.2f}" for seconds in np.median(rounds, axis=0)],
        "KB an image": [round(catalog.stat().st_size / len(paths) / 1000) for catalog in catalogs],
    }


if __name__ == "__main__":
    chosen = sys.argv[1:] or PRESETS
    scores, apart = quality(chosen)
    with tempfile.TemporaryDirectory() as scratch:
        scores |= costs(chosen, Path(scratch))
    for title, lines in (("", scores), ("MAP, held-out classes", apart)):
        table([title, *chosen], [(name, *values) for name, values in lines.items()])
