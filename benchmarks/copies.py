"""Duplicates, and checking a delivery.

python -m benchmarks.copies [planted originals delivery fabric_delivery unseen_delivery]
python -m benchmarks.copies [agreement frames growth waits waits_growth]
"""

import itertools
import os
import resource
import shutil
import sys
from collections import Counter, defaultdict

import numpy as np
from PIL import Image, ImageDraw

from benchmarks import exports
from benchmarks.alterations import DELIVERED, VERSIONS
from benchmarks.common import CBIR, images, main, run, seconds, table
from benchmarks.finding import COLLECTIONS, COVERS, catalog_of, distractors
from benchmarks.queries import pixels
from cbir_core import Catalog, Observer
from cbir_core.duplicates.versions import Versions
from cbir_core.extraction.workers import LocalWorkers


def planted(folder):
    """Each source resized to 40–90%, recompressed at quality 50–90, and one time in four turned."""
    rng, pairs = np.random.default_rng(0), set()
    for at, source in enumerate(images("corel1k", "sweethome3d")[::2]):
        image = Image.fromarray(pixels(source))
        size = np.maximum(np.round(rng.uniform(0.4, 0.9) * np.array(image.size)), 1).astype(int)
        turned = image.resize(size.tolist(), Image.LANCZOS).rotate(90 * rng.integers(1, 4) * (at % 4 == 0), expand=True)
        turned.save(folder / f"{at}.jpg", quality=int(rng.integers(50, 91)))
        pairs.add((source, folder / f"{at}.jpg"))
    with catalog_of(folder / "c.h5", "corel1k", "sweethome3d", folder, scheme="quick") as catalog:
        found = {(first.path, other.path) for first, *others in catalog.duplicates() for other in others}
    table(["planted", "recall", "precision"], [(len(pairs), *(len(found & pairs) / len(of) for of in (pairs, found)))])
    print("\nOther pairs:", *sorted(found - pairs), sep="\n")


def originals(folder):
    """Each source with two chains of three exports and with three ordinary copies, judged pair by pair.

    The thresholds were set with the seeds 0 and 1.
    """
    rng, pairs = np.random.default_rng(2), []
    pools = [images(name)[1::2] for name in ("corel1k", "caltech20", "sweethome3d", "colorways", "in-use")]
    for at in range(200):
        source = rng.choice(pools[at % len(pools)])
        suffix, data = source.suffix[1:], source.read_bytes()
        if max((image := exports.opened(data)).size) > 800 or at % 2:  # as if it had been made in any format
            image.thumbnail((min(600, 0.8 * max(image.size)),) * 2, Image.LANCZOS)
            suffix, data = exports.saved(image, rng, worst=70)
        others = [("export", each) for _ in range(2) for each in exports.chain(data, rng)]
        others += [("ordinary", exports.ordinary(data, rng)) for _ in range(3)]
        for kind, (other_suffix, other) in others:
            (home := folder / str(len(pairs))).mkdir()
            (home / f"source.{suffix}").write_bytes(data)
            (home / f"other.{other_suffix}").write_bytes(other)
            os.utime(home / f"other.{other_suffix}", (10**9, 10**9))
            is_equal = any(np.array_equal(exports.opened(data), np.rot90(exports.opened(other), n)) for n in range(4))
            pairs += [("equal" if is_equal else kind, suffix, other_suffix)]
    tried, offered = Counter(), Counter()
    with catalog_of(folder / "c.h5", folder, scheme="color") as catalog:
        for at, (kind, suffix, other_suffix) in enumerate(pairs):
            extras = {each.stem for each in catalog.extras(catalog.duplicates(where=f"folder={folder.name}/{at}"))}
            key = kind, other_suffix if kind == "ordinary" else suffix
            tried[key] += 1
            offered[key] += ("other" if kind == "ordinary" else "source") in extras
            if kind == "export" and "source" in extras:
                print("A source was offered:", at, suffix, "for", other_suffix)
    table(
        ["pair", "format of the file at stake", "pairs", "offered"],
        [(*key, tried[key], offered[key]) for key in sorted(tried)],
    )


def delivery(folder, collections=("corel1k", "sweethome3d"), count=200):
    """Half are versions of held images. The others come from the same collections, and are taken out of the catalog.

    The settings were chosen on seeds 0 and 1.
    """
    sources = np.random.default_rng(2).permutation(images(*collections))[:count].tolist()
    kinds, truth = itertools.cycle(["exact", *DELIVERED]), {}
    (folder / "in").mkdir()
    for at, source in enumerate(sources):
        kind = next(kinds) if at < count // 2 else "new"
        if kind in DELIVERED:
            path = folder / "in" / f"{at}.jpg"
            DELIVERED[kind](Image.fromarray(pixels(source))).save(path, quality=85)
        else:
            path = shutil.copy(source, folder / "in" / f"{at}{source.suffix}")
        truth[path] = kind, source
    with catalog_of(folder / "c.h5", *collections) as catalog:
        catalog.remove(sources[count // 2 :])
        found = catalog.match(folder / "in")
    rows = []
    for kind in ("exact", *DELIVERED, "new"):
        own = [each for each in found if truth[each.query][0] == kind]
        held = [each for each in own if each.match not in (None, "colorway")]
        right = sum(each.path == truth[each.query][1] for each in held)
        rows.append((kind, len(own), right, len(held) - right, sum(each.match == "colorway" for each in own)))
    table(["kind", "files", "found", "claimed as another", "called a colourway"], rows)
    for each in found:
        if (each.path or truth[each.query][1]) != truth[each.query][1] or (truth[each.query][0] != "new") != (
            each.match in ("identical", "copy", "same")
        ):
            print(*truth[each.query], each.match, each.path)


def fabric_delivery(folder):
    """The same with a shop's fabrics, of which many are colourways of one design."""
    delivery(folder, ["in-use/furnishing/flat"], 120)


def unseen_delivery(folder):
    """The same with pictures that are kept for this alone. Choose no setting on them."""
    delivery(folder, ["unseen"], 120)


def levels_by_command(held, sources, alter, folder):
    """For each source, the level of its altered version by `search`, by `match` and by `duplicates`.

    `held` is a catalog file that has the sources, and is left as it is.
    """
    folder.mkdir()
    versions = [folder / f"{at}.jpg" for at in range(len(sources))]
    for source, version in zip(sources, versions, strict=True):
        alter(Image.fromarray(pixels(source))).save(version, quality=90)
    with Catalog.open(shutil.copy(held, folder.with_suffix(".h5"))) as catalog:
        searched = [{hit.path: hit.match for hit in hits} for hits in catalog.search_many(versions)]
        matched = [{each.path: each.match} for each in catalog.match(versions, jobs=1)]
        catalog.add(versions, jobs=1)
        groups = [{each.path: each.match for each in group} for group in catalog.duplicates(match="colorway")]
    rows = []
    for source, version, by_search, by_match in zip(sources, versions, searched, matched, strict=True):
        group = next((each for each in groups if {source, version} <= each.keys()), {})
        rows.append((by_search.get(source), by_match.get(source), group.get(version) or group.get(source)))
    return rows


def agreement(folder):
    """Whether the three commands give a pair one level, on 40 textures of which none confirms another."""
    with Catalog.create(folder / "held.h5") as catalog:
        catalog.add(images("sweethome3d")[3::12] + images("vistex128")[5::48])
        catalog.remove([each.path for group in catalog.duplicates(match="colorway") for each in group[1:]])
        sources = [entry.path for entry in catalog.entries()][-40:]
    rows = []
    for kind, alter in VERSIONS.items():
        found = levels_by_command(catalog.path, sources, alter, folder / kind)
        others = Counter(" / ".join(map(str, each)) for each in found if len(set(each)) > 1)
        rows.append((kind, len(found), sum(bool(each[0]) for each in found), len(found) - others.total(), dict(others)))
    table(["version", "pairs", "confirmed by search", "one level", "search / match / duplicates"], rows)


def frames(folder):
    """5,000 frames of one scene, which differ only in a counter."""
    scene = Image.fromarray(pixels(images("corel1k")[150]))
    for at in range(5000):
        frame = scene.copy()
        ImageDraw.Draw(frame).text((8, 8), f"{at:04}", "white", font_size=16, stroke_width=2, stroke_fill="black")
        frame.save(folder / f"{at}.jpg", quality=85)
    run(CBIR, "add", folder, "-c", folder / "c.h5", "--scheme", "color")
    printed = []
    took = seconds(lambda: printed.append(run(CBIR, "duplicates", "--extra", "-c", folder / "c.h5")))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
    table(["called copies", "seconds", "peak MB of any process"], [(printed[0].count(b"\n"), took, peak)])


def growth(folder):
    """Crops of the same 2,000 images, so that the larger catalog is also ten times as crowded."""
    times, counts = {"identical": [], "copy": []}, (10_000, 100_000)
    for count in counts:
        with catalog_of(folder / f"{count}.h5", *distractors(count), scheme="color") as catalog:
            for level, taken in times.items():
                taken.append(seconds(lambda level=level: catalog.duplicates(match=level)))
    table(
        ["--match", *(f"{count:,}, s" for count in counts), "ratio"], [(k, *t, t[1] / t[0]) for k, t in times.items()]
    )


def processor_seconds(work):
    """Those of this process, and of the others that end meanwhile."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def waits(folder):
    """Whole commands on one core. The settings were chosen on other images of these collections."""

    def command(*arguments, catalog):
        return processor_seconds(lambda: run(sys.executable, "-m", "cbir_core", *arguments, "-c", folder / catalog))

    fabrics, versions = images("in-use/furnishing/flat"), []
    plain = images("corel1k")[1::2] + images("sweethome3d")[200:] + fabrics[1::2]
    for (kind, alter), source in zip(itertools.cycle(VERSIONS.items()), plain[2::5]):
        versions.append(folder / f"{len(versions)} {kind}.jpg")
        alter(Image.fromarray(pixels(source))).save(versions[-1], quality=88)
    new, rows = images("corel1k")[2::4][:116] + fabrics[::2], []
    same = "duplicates", "--match", "same", "--jobs", 1
    for name, files in {"plain": plain, "with versions": plain + versions}.items():
        added = command("add", *files, "--jobs", 1, catalog=name)
        first, second = (command(*same, catalog=name) for _ in range(2))
        shutil.copy(folder / name, folder / "before")
        command("add", *new[::20], "--jobs", 1, catalog=name)
        third = command(*same, catalog=name)
        rows.append((name, len(files), added, first / added, second / first, third / first))
    table(["archive", "images", "add, s", "duplicates over add", "again, over the first", "after ten more"], rows)
    matched, added = (command(verb, *new, "--jobs", 1, catalog="before") for verb in ("match", "add"))
    table(["new files", "match, s", "add, s", "ratio"], [(len(new), matched, added, matched / added)])


def costs_by_image(path, count=60):
    """The processor seconds that a catalog takes to match one new photo, and to screen and verify one of its images.

    Those two are timed on an even sample. With them come how many others such an image is linked to, and the time to
    screen a fabric that has no crops in the catalog. Those fabrics are added to it.
    """

    def match(files):
        with Catalog.open(path) as catalog:
            catalog.match(files, jobs=1)

    photos = images("in-use/furnishing/photo")
    start, whole = (processor_seconds(lambda some=some: match(some)) for some in (photos[:3], photos))
    with Catalog.open(path) as catalog:
        own, fabrics = len(catalog), catalog.add(images("in-use/furnishing/flat")[::3], jobs=1).added
        ids, links = catalog.ids(), defaultdict(list)
        versions, positions = Versions(catalog._schemes, np.array(ids), None), {id: at for at, id in enumerate(ids)}

        def screen(sample):
            links.clear()
            for at, other, _ in versions.screen(sample, positions, LocalWorkers(1), Observer()):
                links[at].append(other)

        screen(range(10))  # which loads the catalog
        apart = processor_seconds(lambda: screen(range(own, len(ids)))) / fabrics
        screened = processor_seconds(lambda: screen(np.linspace(10, own - 1, count).astype(int).tolist()))
        verified = processor_seconds(lambda: [versions.levels(at, others) for at, others in links.items()])
    linked = sum(map(len, links.values()))
    return (whole - start) / (len(photos) - 3), screened / count, verified / count, linked / count, apart


def waits_growth(folder):
    """The crops overlap, so each image of the larger catalog also has more true versions."""
    rows = []
    for count in (10_000, 100_000):
        catalog_of(path := folder / f"{count}.h5", COVERS, *COLLECTIONS, *distractors(count - 2200)).close()
        rows.append((count, *costs_by_image(path)))
    table(["images", "match, s a photo", "screening, s an image", "verifying", "links", "screening a fabric"], rows)


if __name__ == "__main__":
    main(planted, originals, delivery, fabric_delivery, agreement, frames, growth, waits, waits_growth, unseen_delivery)
