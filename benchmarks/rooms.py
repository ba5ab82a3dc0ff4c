"""Finding a design as it is really seen: real photos of rugs in rooms, furnished rooms, folded rugs and books.

python -m benchmarks.rooms [default best likely likely_best ordinary ordinary_best]
"""

import csv
import functools

import numpy as np

from benchmarks.common import DATA, images, main, table
from benchmarks.finding import percent
from cbir_core import Catalog

KINDS = "rugs", "furnishing", "folded", "books"


@functools.cache
def trials(kind):
    """The pictures to hold, and for each photo those that it shows."""
    if kind == "batik300":  # the first capture of each cloth is the photo
        photos = images(kind)[::6]
        held = [each for each in images(kind) if each not in photos]
        return held, {photo: {each for each in held if each.parent == photo.parent} for photo in photos}
    if kind == "scenes":
        sources = {f"{each.parent.name}--{each.stem}": each for each in images("sweethome3d")}
        return images("sweethome3d"), {photo: {sources[photo.stem]} for photo in images(kind)}
    folder, answers = DATA / "in-use" / kind, {}
    with (folder / "answers.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            answers.setdefault(folder / "photo" / row["query"], set()).add(folder / "flat" / row["image"])
    return images(folder / "flat"), answers


def design(kind, picture):
    return picture.parent if kind in ("rugs", "batik300") else picture


def catalog_of(path, scheme, pictures):
    catalog = Catalog.create(path, scheme)
    catalog.add(pictures)
    return catalog


def report_ranks(folder, scheme, kinds):
    rows = []
    for kind in kinds:
        held, answers = trials(kind)
        with catalog_of(folder / f"{kind}.h5", scheme, held) as catalog:
            found = []
            for photo, right in answers.items():
                hits, designs = catalog.search(photo), {design(kind, each) for each in right}
                confirmed = {design(kind, hit.path) for hit in hits if hit.match}
                is_right = [hit.path in right for hit in hits]
                found.append((is_right[0], any(is_right), bool(confirmed & designs), bool(confirmed - designs)))
        rows.append((kind, len(answers), len(held), *map(percent, np.transpose(found))))
    table([scheme, "photos", "held", "first, %", "in ten", "design confirmed", "another confirmed"], rows)


def report_likely(folder, scheme, kinds):
    """Each photo is searched for among each half of the designs, so that half the queries show nothing that is held."""
    rows = []
    for kind in kinds:
        held, answers = trials(kind)
        designs, counts = sorted({design(kind, each) for each in held}), np.zeros(5, int)
        for half in (0, 1):
            some = [each for each in held if design(kind, each) in designs[half::2]]
            with catalog_of(folder / f"{kind}-{half}.h5", scheme, some) as catalog:
                for photo, right in answers.items():
                    (first,) = catalog.search(photo, 1)
                    is_held, is_named = not right.isdisjoint(some), bool(first.match or first.likely)
                    counts += 1, is_held, is_held and not is_named, first.likely, first.likely and first.path in right
        rows.append((kind, *counts))
    total = ("all", *np.sum([row[1:] for row in rows], axis=0))
    table([scheme, "queries", "held", "held, but called new", "likely", "and right"], [*rows, total])


def report_ordinary(folder, scheme, step):
    """Every tenth photo of a collection, or of every `step`-th of it, is searched for among the rest."""
    rows = []
    for name in ("corel1k", "caltech20"):
        pictures = images(name)[::step]
        photos = pictures[5::10]
        with catalog_of(folder / f"{name}.h5", scheme, [each for each in pictures if each not in photos]) as catalog:
            precisions = [
                np.mean(
                    [hit.path.parent == each.parent for each in photos for hit in catalog.search(each, photo=photo)]
                )
                for photo in (False, None)
            ]
        rows.append((name, len(photos), *precisions))
    table([f"{scheme}, P@10", "photos", "--no-photo", "by default"], rows)


def default(folder):
    report_ranks(folder, "default", KINDS)


def best(folder):
    report_ranks(folder, "best", KINDS[:3])


def likely(folder):
    report_likely(folder, "default", (*KINDS, "batik300", "scenes"))


def likely_best(folder):
    report_likely(folder, "best", (*KINDS[:3], "batik300"))


def ordinary(folder):
    report_ordinary(folder, "default", 1)


def ordinary_best(folder):
    report_ordinary(folder, "best", 3)


if __name__ == "__main__":
    main(default, best, likely, likely_best, ordinary, ordinary_best)
