"""Finding the thing inside a photo: real photos of covers, simulated scenes of cloths, families, and what it costs.

python -m benchmarks.finding [covers scenes families many costs]
"""

import shutil

import cv2
import numpy as np

from benchmarks import crops
from benchmarks.common import CACHE, CBIR, DATA, images, main, medians, run, table
from cbir_core import Catalog

COLLECTIONS = ("caltech20", "corel1k", "sweethome3d", "vistex128")
FAMILIES = ("*fleur_de_lis*", "*_with_stars_*", "*beige-dots*", "encircled_*")


def catalog_of(path, *folders, scheme="default"):
    catalog = Catalog.create(path, scheme)
    catalog.add([DATA / folder for folder in folders])
    return catalog


def percent(flags):
    return f"{100 * np.mean(flags):.1f}"


def outcomes(catalog, trials, **options):
    """For each (query, source): whether the source is first, confirmed and `same`, and whether another is confirmed."""
    rows = []
    for query, source in trials:
        hits = catalog.search(query, **options)
        level = next((hit.match for hit in hits if hit.path == source), None)
        rows.append((hits[0].path == source, bool(level), level == "same", hits.confirmed > bool(level)))
    return np.array(rows)


def cover_trials():
    """The settings were chosen on covers 1 to 50."""
    return [(photo, DATA / "covers/reference" / photo.name) for photo in images("covers/canon", "covers/nokia")]


def report_covers(catalog, title):
    trials = cover_trials()
    found, later = outcomes(catalog, trials), np.array([int(photo.stem) > 50 for photo, _ in trials])
    rows = [(name, *map(percent, found[some].T)) for name, some in (("all", later | ~later), ("51 to 100", later))]
    table([f"{title} {len(catalog):,}", "first, %", "confirmed", "as same", "another confirmed"], rows)


def covers(folder):
    with catalog_of(folder / "all.h5", "covers/reference", *COLLECTIONS) as catalog:
        report_covers(catalog, "covers, among")
        catalog.remove(DATA / "covers/reference")
        report_covers(catalog, "without the covers,")


def scenes(folder):
    """The settings were chosen on every other cloth, from the first."""

    def source(scene):
        return next((DATA / "sweethome3d").glob(scene.stem.replace("--", "/") + ".*"))

    with catalog_of(folder / "cloths.h5", "sweethome3d") as catalog:
        found = {
            kind.name: outcomes(catalog, [(scene, source(scene)) for scene in sorted(kind.iterdir())], photo=True)
            for kind in sorted((DATA / "scenes").iterdir())
        }
    found |= {"all": np.vstack([*found.values()]), "held out": np.vstack([each[1::2] for each in found.values()])}
    table(["--photo", "first, %", "confirmed", "as same"], [(k, *map(percent, v.T[:3])) for k, v in found.items()])


def families(folder):
    rows = []
    with catalog_of(folder / "cloths.h5", "sweethome3d") as catalog:
        for pattern in FAMILIES:
            members = set((DATA / "sweethome3d/wallpaper").glob(pattern))
            levels = [
                next((hit.match for hit in catalog.search(member, pattern=True) if hit.path == sibling), None)
                for member in members
                for sibling in members - {member}
            ]
            rows.append((pattern, len(levels), levels.count("colorway"), levels.count("same")))
    table(["family", "pairs", "colorway", "same"], rows)


def distractors(count):
    """A folder of seeded crops, in hundreds."""
    for part in range(count // 100):
        if not (folder := CACHE / "distractors" / f"{part:04}").exists():
            folder.mkdir(parents=True)
            for at, (_, crop) in enumerate(crops.crops(100, part)):
                cv2.imwrite(str(folder / f"{at}.jpg"), crop.rgb[..., ::-1])
    return [CACHE / "distractors" / f"{part:04}" for part in range(count // 100)]


def many(folder):
    photos = [photo for photo, _ in cover_trials()[5::20]]
    with (
        catalog_of(folder / "small.h5", "covers/reference", *distractors(1900)) as small,
        catalog_of(folder / "large.h5", "covers/reference", *COLLECTIONS, *distractors(17_800)) as large,
    ):
        report_covers(large, "covers, among")
        warm = medians(*(lambda each=each: each.search_many(photos) for each in (small, large)), repeats=3)
        table(
            ["a confirming query at 2,000, ms", "at 20,000", "ratio"], [(*(100 * t for t in warm), warm[1] / warm[0])]
        )
    commands = [("--no-confirm",), (), ("--photo",)]
    times = medians(
        *(
            lambda o=options: [run(CBIR, "search", p, "-c", large.path, *o) for p in photos[::3]]
            for options in commands
        ),
        repeats=3,
    )
    table(
        ["cbir search --no-confirm, s", "confirming", "--photo"],
        [(times[0] / 4, times[1] / times[0], times[2] / times[0])],
    )


def costs(folder):
    for copy in range(3):  # a few bytes at the end make each a new file
        for at, source in enumerate(images("corel1k")):
            (folder / "small").mkdir(exist_ok=True)
            (folder / "small" / f"{copy}-{at}.jpg").write_bytes(source.read_bytes() + bytes([copy]))

    def add(scheme):
        shutil.rmtree(folder / scheme, ignore_errors=True)
        (folder / scheme).mkdir()
        run(CBIR, "add", folder / "small", "--scheme", scheme, "-c", folder / scheme / "c.h5")

    quick, default = medians(lambda: add("quick"), lambda: add("default"), repeats=3)
    sizes = [(folder / scheme / "c.h5").stat().st_size / 3000 / 1000 for scheme in ("quick", "default")]
    table(
        ["add, default over quick", "quick, KB an image", "keypoints"],
        [(default / quick, sizes[0], sizes[1] - sizes[0])],
    )


if __name__ == "__main__":
    main(covers, scenes, families, many, costs)
