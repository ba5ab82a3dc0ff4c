"""Finding the thing inside a photo: real photos of covers, simulated scenes of cloths, families, and what it costs.

python -m benchmarks.finding [covers scenes families many costs]
"""

import csv
import shutil
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import crops
from benchmarks.common import CACHE, CBIR, DATA, images, main, medians, run, seconds, table
from cbir_core import Catalog
from cbir_core.evaluation import evaluate

COLLECTIONS = ("caltech20", "corel1k", "sweethome3d", "vistex128")
COVERS, PHOTOS = "covers/reference", ("covers/canon", "covers/nokia")
FAMILIES = ("*fleur_de_lis*", "*_with_stars_*", "*beige-dots*", "encircled_*")


def catalog_of(path, *folders, scheme="default"):
    catalog = Catalog.create(path, scheme)
    catalog.add([DATA / folder for folder in folders])
    return catalog


def percent(flags):
    return f"{100 * np.mean(flags):.1f}"


def outcomes(catalog, trials):
    """For each (query, source): whether the source is first, confirmed, and `same`."""
    rows = []
    for query, source in trials:
        hits = catalog.search(query)
        level = next((hit.match for hit in hits if hit.path == source), None)
        rows.append((hits[0].path == source, bool(level), level == "same"))
    return np.array(rows)


def report_covers(*folders):
    """The photos of covers, among these folders. The settings were chosen on covers 1 to 50."""
    with tempfile.TemporaryDirectory() as scratch:
        held, photos, judgments = (Path(scratch, name) for name in ("held", "photos", "judged.csv"))
        for folder in folders:
            shutil.copytree(DATA / folder, held / Path(folder).name)
        rows = []
        for photo in images(*PHOTOS):
            copy = photos / ("51 to 100" if int(photo.stem) > 50 else "1 to 50") / photo.parent.name / photo.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            rows.append((shutil.copy(photo, copy), *((f"reference/{photo.name}", 1) if COVERS in folders else ("", 0))))
        with judgments.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        evaluation = evaluate(held, judgments=judgments, queries=photos)
    (result,) = evaluation.results
    keys = [key for key in result.measures if key.startswith("confirmed") or key == "precision_at_1"]
    scores = {"all": result.measures, "51 to 100": result.classes["51 to 100"]}
    rows = [(name, *(percent(measures[key]) for key in keys)) for name, measures in scores.items()]
    table([f"among {evaluation.images:,}, %", *keys], rows)


def covers(_):
    report_covers(COVERS, *COLLECTIONS)
    report_covers(*COLLECTIONS)


def scenes(folder):
    """The settings were chosen on every other cloth, from the first."""

    def source(scene):
        return next((DATA / "sweethome3d").glob(scene.stem.replace("--", "/") + ".*"))

    with catalog_of(folder / "cloths.h5", "sweethome3d") as catalog:
        found = {
            kind.name: outcomes(catalog, [(scene, source(scene)) for scene in sorted(kind.iterdir())])
            for kind in sorted((DATA / "scenes").iterdir())
        }
    found |= {"all": np.vstack([*found.values()]), "held out": np.vstack([each[1::2] for each in found.values()])}
    table(["scenes", "first, %", "confirmed", "as same"], [(k, *map(percent, v.T)) for k, v in found.items()])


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


def crowd(count):
    """The path of a catalog of about so many images, made once: the covers, the collections if they fit, and crops."""
    if not (path := CACHE / f"crowd-{count}.h5").exists():
        folders = [COVERS, *COLLECTIONS * (count >= 10_000)]
        rest = distractors(count - len(images(*folders)) + 99)
        catalog_of(unfinished := path.with_suffix(".part"), *folders, *rest).close()
        unfinished.rename(path)
    with Catalog.open(path) as catalog:
        catalog.sync()  # the indexes may be an earlier version's
    return path


def many(_):
    """The photos of covers among 200,000 images. Every eighth is timed, by whole commands in two catalogs in turn."""
    paths, photos = [crowd(20_000), crowd(200_000)], images(*PHOTOS)
    with Catalog.open(paths[1]) as catalog:
        found = outcomes(catalog, [(photo, DATA / COVERS / photo.name) for photo in photos])
    table(["first, %", "confirmed", "as same"], [map(percent, found.T)])
    times = [[seconds(partial(run, CBIR, "search", photo, "-c", path)) for path in paths] for photo in photos[::8]]
    table(["cbir search at 20,000, s", "at 200,000"], [np.mean(times, axis=0).tolist()])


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
