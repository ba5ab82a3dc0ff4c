"""The table by which to choose a scheme: quality, time and bytes. `best` needs the `deep` extra.

python -m benchmarks.quality [ranking costs]
"""

import numpy as np

from benchmarks.common import CBIR, DATA, images, main, run, table
from benchmarks.deep import cost
from cbir_core import load_registry
from cbir_core.evaluation import evaluate
from cbir_core.plugin.scheme import parse_scheme

PRESETS = ["quick", "default", "fine", "best"]


def weighted(preset):
    """The features that rank catalogued images. The others would only take time to extract."""
    features = parse_scheme(preset, load_registry()).spec.split("+")
    return "+".join(each for each in features if "weight=0" not in each)


def ranking(_):
    """`quick` ranks as `default` does. The weights of `fine` were chosen on every other class, from the first."""
    specs, rows = list(map(weighted, PRESETS[1:])), []
    trials = [(name, {}) for name in ("batik300", "corel1k", "caltech20", "vistex128")]
    for name, options in [*trials, ("corel1k", {"expand": True}), ("sweethome3d", {"variants": True})]:
        results, title = evaluate(DATA / name, specs, **options).results, " ".join([name, *options])
        rows += [(title, key, *(each.measures[key] for each in results)) for key in ("map", "precision_at_1")]
        held_out = ([each.classes[label]["map"] for label in sorted(each.classes)[1::2]] for each in results)
        rows.append((title, "map of the classes held out from fine", *map(np.mean, held_out)))
    table(["collection", "measure", *PRESETS[1:]], rows)


def costs(folder):
    """Whole commands on half of corel1k, in processor time. A search is the median of five, with an outside file."""
    paths, query = images("corel1k")[::2], images("caltech20")[0]
    catalogs, adding = [folder / f"{scheme}.h5" for scheme in PRESETS], []
    for scheme, catalog in zip(PRESETS, catalogs, strict=True):
        run(CBIR, "add", query, "--scheme", scheme, "-c", catalog)  # a neural model is prepared on first use
        catalog.unlink()
        adding.append(cost(CBIR, "add", *paths, "--scheme", scheme, "-c", catalog)[0])
    rounds = [[cost(CBIR, "search", query, "-c", catalog)[0] for catalog in catalogs] for _ in range(5)]
    rows = [
        ("Adding an image, ms", *(1000 * seconds / len(paths) for seconds in adding)),
        ("A whole search, s", *np.median(rounds, axis=0)),
        ("KB an image", *(catalog.stat().st_size / len(paths) / 1000 for catalog in catalogs)),
    ]
    table(["", *PRESETS], rows)


if __name__ == "__main__":
    main(ranking, costs)
