"""Colourways, feedback, regions, and palettes.

python -m benchmarks.queries [colorways feedback regions palettes]
"""

import numpy as np
from PIL import Image

from benchmarks import alterations
from benchmarks.common import DATA, images, main, table
from cbir_core import Catalog
from cbir_core.images.decode import decode

SEEDS = (0, 1, 2)


def pixels(path):
    with open(path, "rb") as file:
        return decode(file, 2048).rgb


def catalog_of(folder, collection, scheme="default"):
    catalog = Catalog.create(folder / f"{collection}-{scheme}.h5", scheme)
    catalog.add(DATA / collection)
    return catalog


def found(catalog, trials, **options):
    """The percentages of (source, query) trials that bring the source first, and into the top 10."""
    ranks = [
        [*(hit.path for hit in catalog.search(**query, **options, confirm=False)), source].index(source)
        for source, query in trials
    ]
    return [f"{100 * np.mean(np.array(ranks) < top):.1f}" for top in (1, 10)]


def colorways(folder):
    sources = images("sweethome3d/fabric", "sweethome3d/wallpaper")
    rows = []
    with catalog_of(folder, "sweethome3d") as catalog:
        for alter, option in ((alterations.swapped, "pattern"), (alterations.redyed, "pattern")):
            trials = [
                (source, {"image": alter(pixels(source), np.random.default_rng([seed, at]))})
                for seed in SEEDS
                for at, source in enumerate(sources)
            ]
            rows += [(alter.__name__, "plain", *found(catalog, trials))]
            rows += [(alter.__name__, f"--{option}", *found(catalog, trials, **{option: True}))]
    table([f"{len(trials)} queries", "search", "first, %", "top 10, %"], rows)


def feedback(folder):
    precisions = []
    with catalog_of(folder, "corel1k") as catalog:
        classes = {entry.id: entry.name.split("/")[0] for entry in catalog.entries()}
        for query, wanted in classes.items():
            first = [hit.id for hit in catalog.search(query, 41) if hit.id != query]
            like, unlike = ([id for id in first[:20] if (classes[id] == wanted) == good] for good in (True, False))
            second = [hit.id for hit in catalog.search(query, 41, like=like, unlike=unlike)]
            unmarked = [id for id in second if id not in (query, *like, *unlike)][:20]
            precisions.append([np.mean([classes[id] == wanted for id in hits]) for hits in (first[20:40], unmarked)])
    table(["precision at 20 among the unmarked: before", "after"], [np.mean(precisions, axis=0).tolist()])


def regions(folder):
    rng, trials = np.random.default_rng(0), []
    for source in images("corel1k"):
        with Image.open(source) as image:
            size = np.round(rng.uniform(0.4, 0.7, 2) * image.size).astype(int)
            trials.append(
                (source, {"image": source, "region": (*rng.integers(image.size - size + 1).tolist(), *size.tolist())})
            )
    rows = []
    for scheme in ("default", "regions"):
        with catalog_of(folder, "corel1k", scheme) as catalog:
            rows.append((scheme, *found(catalog, trials)))
    table(["scheme", "first, %", "top 10, %"], rows)


def palettes(folder):
    def spelt(colors):
        return {"colors": ",".join(f"{color}:{share}" for color, share in colors)}

    def by_median_cut(path):
        reduced = Image.fromarray(pixels(path)).quantize(8)
        colors = np.reshape(reduced.getpalette(), (-1, 3))
        return [(bytes(colors[at].tolist()).hex(), count) for count, at in sorted(reduced.getcolors())[::-1][:3]]

    with catalog_of(folder, "sweethome3d") as catalog:
        own = [next(hit for hit in catalog.search(entry.id) if hit.id == entry.id) for entry in catalog.entries()]
        rows = [
            ("its hit's chips", *found(catalog, [(hit.path, spelt(hit.colors[:3])) for hit in own])),
            ("Pillow's median cut", *found(catalog, [(hit.path, spelt(by_median_cut(hit.path))) for hit in own])),
        ]
    table(["three dominant colours from", "first, %", "top 10, %"], rows)


if __name__ == "__main__":
    main(colorways, feedback, regions, palettes)
