"""Suggested values: how right they are, how long they take, and the fit of their confidence.

python -m benchmarks.tagging [quality speed fit]
"""

import shutil
from functools import partial

import numpy as np

from benchmarks.common import CACHE, CBIR, DATA, images, main, medians, run, table
from benchmarks.finding import crowd
from cbir_core import Catalog
from cbir_core.tagging import confidence
from cbir_core.tagging.evidence import Evidence, Model
from cbir_core.tagging.lessons import Course, word_vectors

# Model-labelled motifs, by each file's place among the sorted ones. Doubtful pictures have none.
FURNISHING = {
    "floral": "0-2 11-22 33 34 37-39 51 52 77-79 110-114 156 157 166 167",
    "leaves": "23-27 30-32 53-56 80-87 91-93 134 135 140-143 154 155 163-165",
    "trees": "64-74",
    "stripes": "94-97 100-104 120-122",
    "plain": "5 40-47 57-59 117-119 153",
    "geometric": "28 29 35 36 88-90 115 116 127-129 148-152",
    "birds": "3 4 6-10 98 99",
}
HOME = {
    "plain": "0-2 4 6 7 11 13 14 17 19 24 31 32 37 43",
    "check": "3 8 15 21 29 30 54",
    "stripes": "23 26-28 45-48 57 60 63 68 86 87 93 99",
    "floral": "10 35 64 66 70 80 96-98 104 105 107 108 110-112",
    "geometric": "16 18 34 51-53 56 61 62 65 71 72 75 76 78 83 84 88 91 106",
    "dots": "58 77 92 113-115 117",
    "persian": "39-42",
}
MATERIALS = {"brick": "brick", "wood": "wood", "parquet": "wood", "marb": "marble", "/roof/": "roof tiles"}
FITTED_ON, HELD_OUT = ("in-use/furnishing/flat", "sweethome3d", "vistex128"), ("corel1k", "caltech20")
TRIALS = 10


def _by_place(paths, spans):
    ends = ((name, span.split("-")) for name, each in spans.items() for span in each.split())
    return {paths[at]: name for name, span in ends for at in range(int(span[0]), int(span[-1]) + 1)}


def labels_of(folder):
    paths = images(folder)
    if folder == FITTED_ON[0]:
        return _by_place(paths, FURNISHING)
    if folder == "sweethome3d":
        cloths = images(*(f"{folder}/{each}" for each in ("fabric", "rug", "wallpaper")))
        others = set(paths) - set(cloths)
        named = {path: name for word, name in MATERIALS.items() for path in others if word in path.as_posix().lower()}
        return named | _by_place(cloths, HOME)
    return {path: path.parent.name.lower().replace("_", " ") for path in paths}


def opened(folder, scratch):
    """A copy of the folder's catalog, which is made once; and each labelled image's label, by its id."""
    if not (path := CACHE / f"tagging-{folder.replace('/', '-')}.h5").exists():
        with Catalog.create(unfinished := scratch / "unfinished.h5", "best") as catalog:
            catalog.add(DATA / folder)
            catalog.add_schemes({"default": "default", "fine": "fine"})
        shutil.move(unfinished, path)
    catalog, labels = Catalog.open(shutil.copy(path, scratch)), labels_of(folder)
    return catalog, {each.id: labels[each.path] for each in catalog.entries() if each.path in labels}


def trials(labels, share, shots, seed):
    """For each trial, this share of the classes, each with so many of its images."""
    rng, ids, names = np.random.default_rng(seed), np.array(list(labels)), np.array(list(labels.values()))
    classes = [name for name in np.unique(names).tolist() if (names == name).sum() > max(shots, 3) + 1]
    for _ in range(TRIALS if shots or share < 1 else 1):
        chosen = rng.permutation(classes)[: max(1, int(share * len(classes)))].tolist()
        yield {name: rng.choice(ids[names == name], shots, replace=False).tolist() for name in chosen}


def _percentages(catalog, labels, scheme, share, shots):
    """Right, of the images that have a value; sure ones that are right; right and sure; strangers given a value."""
    counts = np.zeros(6)
    for examples in trials(labels, share, shots, seed=1):
        for value, ids in examples.items() if shots else ():
            catalog.set_fields(ids, {"kind": value})
        found = [
            each for each in catalog.suggest("kind", () if shots else examples, scheme=scheme) if each.id in labels
        ]
        right, sure = np.array([[labels[each.id] == each.value, each.sure] for each in found], bool).reshape(-1, 2).T
        having = sum(label in examples for label in labels.values())
        strangers = sum(labels[each.id] not in examples for each in found)
        counts += (
            right.sum(),
            sure.sum(),
            (right & sure).sum(),
            having - shots * len(examples),
            strangers,
            len(labels) - having,
        )
        catalog.set_fields([id for ids in examples.values() for id in ids], {"kind": None})
    right, sure, both, wanted, strangers, others = counts
    return [
        f"{100 * part / whole:.0f}" if whole else "–"
        for part, whole in ((right, wanted), (both, sure), (both, wanted), (strangers, others))
    ]


def quality(scratch):
    rows = []
    for folder in (*HELD_OUT, *FITTED_ON):
        catalog, labels = opened(folder, scratch)
        with catalog:
            for scheme, shots in (("best", 5), ("best", 0), ("fine", 5), ("default", 5)):
                whole, half = (_percentages(catalog, labels, scheme, share, shots) for share in (1, 0.5))
                rows.append([folder, scheme, shots or "words", *whole[:3], *half[1:]])
    table(["", "scheme", "examples", "right", "of sure", "sure", "half: of sure", "sure", "strangers"], rows)


def speed(scratch):
    """Whole commands among 100,000 images. Each of ten values has five look-alikes as its examples."""
    path = shutil.copy(crowd(100_000), scratch)
    with Catalog.open(path) as catalog:
        for id in catalog.ids()[::10_000]:
            catalog.set_fields(catalog.search(id, 5), {"kind": f"like {id}"})
        held, photo = catalog.entries([id])[0].path, images("covers/canon")[0]
    commands = ("fields", "suggest", "kind", "--json"), ("search", held), ("search", photo)
    times = medians(*(partial(run, CBIR, *each, "-c", path) for each in commands))
    table(
        ["suggest, s", "÷ search, catalogued", "÷ search, photo"],
        [[times[0], times[0] / times[1], times[0] / times[2]]],
    )


def _evidence(data, labels, shots):
    """For each kind of trial, the evidence for each image's best value, with whether that is right as the last column.

    With words, every other trial takes the images of half the values out of the collection.
    """
    course = Course(data, "kind")
    names = np.array([labels.get(id, "") for id in course.rows.tolist()])  # nothing was removed, so ids are rows
    for share in (1, 0.5, 0.15):
        found = []
        for trial, examples in enumerate(trials(labels, share, shots, seed=0)):
            values = list(examples)
            words = None if shots else word_vectors(data.extractors["siglip"], data.features["siglip"].width, values)
            lesson = course.lesson(values, "siglip", words)
            kept = (names != "") & ~np.isin(names, values[::2] if not shots and trial % 2 else [])
            own = [np.flatnonzero(np.isin(course.rows[kept], ids)) for ids in examples.values()]
            lesson = lesson._replace(vectors=lesson.vectors[kept], examples=own, tagged=np.concatenate(own))
            lesson = lesson._replace(words=None if shots else lesson.words[kept])
            places, chosen, evidence = Model(lesson).evidence(np.setdiff1d(np.arange(kept.sum()), lesson.tagged), 1)
            found.append(np.column_stack([*evidence, names[kept][places] == np.array(values)[chosen]]))
        yield np.vstack(found)


def _logistic(groups, names):
    """Newton's method on standardised evidence, with a slight ridge. Each group counts equally."""
    data, weights = (
        np.vstack(groups),
        np.concatenate([np.full(len(each), 1 / len(each) / len(groups)) for each in groups]),
    )
    given = data[:, [Evidence._fields.index(name) for name in names]]
    design, ridge = np.c_[(given - given.mean(0)) / given.std(0), np.ones(len(given))], 1e-3
    fitted = np.zeros(design.shape[1])
    for _ in range(15):
        chance = 1 / (1 + np.exp(-design @ fitted))
        curvature = (design.T * weights * chance * (1 - chance)) @ design + ridge * np.eye(len(fitted))
        fitted -= np.linalg.solve(curvature, design.T @ (weights * (chance - data[:, -1])) + ridge * fitted)
    slopes = fitted[:-1] / given.std(0)
    return dict(zip(names, slopes.round(2).tolist(), strict=True)), round(float(fitted[-1] - slopes @ given.mean(0)), 2)


def fit(scratch):
    cases = {
        "NEURAL": [("best", shots) for shots in (2, 5, 12)],
        "PLAIN": [(scheme, shots) for scheme in ("default", "fine") for shots in (2, 5, 12)],
        "WORDS": [("best", 0)],
    }
    groups = {rule: [] for rule in cases}
    for folder in FITTED_ON:
        catalog, labels = opened(folder, scratch)
        with catalog, catalog.snapshot():
            for rule, own in cases.items():
                for scheme, shots in own:
                    groups[rule] += _evidence(catalog._schemes[scheme], labels, shots)
    for rule, own in groups.items():
        print(rule, *_logistic(own, list(getattr(confidence, rule).weights)))


if __name__ == "__main__":
    main(quality, speed, fit)
