"""Whole commands and extractors, each as a ratio to a baseline timed in the same run.

python -m benchmarks.speed [adding starting syncing extracting]
"""

import itertools
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor

import cv2
from PIL import Image

from benchmarks import crops
from benchmarks.common import CBIR, DATA, fresh_processes, images, main, medians, run, table
from cbir_core import Catalog, Picture
from cbir_core.images.decode import decode
from cbir_core.plugin.registry import load_registry
from cbir_core.plugin.scheme import parse_scheme

HEADER = ["", "cbir, s", "baseline, s", "ratio"]
SMALL_PLUGIN = """
from cbir_core import Extractor, hookimpl
class Small(Extractor):
    name = "small-{0}"
    def extract(self, picture):
        return picture.rgb.mean(axis=(0, 1))
@hookimpl
def cbir_extractors():
    return [Small]
"""


def ratio(title, ours, baseline, repeats=5):
    times = medians(ours, baseline, repeats=repeats)
    return title, *times, times[0] / times[1]


def distinct_copies(sources, count, folder):
    """A few bytes after the image's end make each copy a file that must be decoded."""
    folder.mkdir()
    for number, source in zip(range(count), itertools.cycle(sources)):
        (folder / f"{number}.jpg").write_bytes(source.read_bytes() + str(number).encode())
    return sorted(folder.iterdir())


def pillow_alone(path):
    with Image.open(path) as image:
        scale = 256 / max(image.size)
        size = round(image.width * scale), round(image.height * scale)
        image.draft("RGB", size)
        image.convert("RGB").resize(size)


def adding(folder):
    def compare(title, sources, count, repeats, scheme):
        shutil.rmtree(folder / str(count), ignore_errors=True)
        files = distinct_copies(sources, count, folder / str(count))

        def ours():
            (folder / "c.h5").unlink(missing_ok=True)
            run(CBIR, "add", folder / str(count), "--scheme", scheme, "-c", folder / "c.h5")

        def baseline():
            with ProcessPoolExecutor() as pool:
                list(pool.map(pillow_alone, files, chunksize=count // 100))

        return ratio(f"add {count:,} {title}, {scheme}", ours, baseline, repeats)

    cameras = [path for path in images("camera") if path.suffix == ".jpg"]
    table(
        HEADER,
        [
            compare("Corel JPEGs", images("corel1k"), 5000, 3, "quick"),
            compare("camera JPEGs", cameras, 200, 5, "default"),
        ],
    )


def starting(folder):
    run(CBIR, "add", DATA / "corel1k", "-c", folder / "c.h5")
    search = (CBIR, "search", images("corel1k")[0], "-c", folder / "c.h5")
    for number in range(50):
        (folder / f"small_{number}.py").write_text(SMALL_PLUGIN.format(number))
        (record := folder / f"small_{number}-1.dist-info").mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: small-{number}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[cbir]\nsmall-{number} = small_{number}\n")
    crowded, bare = os.environ | {"PYTHONPATH": str(folder)}, os.environ | {"CBIR_DISABLE": "deep"}
    assert b"small-49" in run(CBIR, "plugins", "list", env=crowded)
    imports = (sys.executable, "-c", "import numpy, h5py, typer, pluggy, PIL.Image")
    rows = [ratio("search, against the imports", lambda: run(*search), lambda: run(*imports), 15)]
    rows += [ratio("with 50 plugins and deep", lambda: run(*search, env=crowded), lambda: run(*search, env=bare), 15)]
    table(HEADER, rows)


def write_crops(folder, start, count):
    cv2.setNumThreads(1)
    (folder / str(start)).mkdir(parents=True)
    for number, (_, crop) in enumerate(crops.crops(count, seed=start)):
        (folder / str(start) / f"{number}.jpg").write_bytes(crop.jpeg())


def crop_catalog(count):
    """A catalog of this many small crops on disk, made once and cached."""
    folder, path = crops.CACHE / f"files-{count}", crops.CACHE / f"files-{count}.h5"
    if not folder.exists():
        with fresh_processes() as pool:
            list(pool.map(write_crops, itertools.repeat(folder), range(0, count, 500), itertools.repeat(500)))
    catalog = Catalog.create(path, "quick", exist_ok=True)
    catalog.add(folder)
    return catalog, folder


def syncing(_):
    def walk(folder):
        for entry in os.scandir(folder):
            walk(entry) if entry.is_dir() else entry.stat()

    def sync():
        with Catalog.open(catalog.path) as fresh:
            assert fresh.sync().unchanged == 100_000

    catalog, folder = crop_catalog(100_000)
    table(HEADER, [ratio("sync 100,000 unchanged files", sync, lambda: walk(folder))])


def extracting(_):
    from tests import references

    def ours(spec):
        extractors = [registry.make("extractors", each.extractor) for each in parse_scheme(spec, registry).features]
        return lambda: [[each.extract(picture) for each in extractors] for picture in map(Picture, pictures)]

    def theirs(reference):
        return lambda: [reference(rgb) for rgb in pictures]

    cv2.setNumThreads(1)
    registry = load_registry()
    pictures = [decode(path.open("rb"), 384).rgb for path in images("corel1k")[::50]]
    rows = [
        ratio("duaimi-co-ch", ours("duaimi-co-ch"), theirs(references.duaimi_co_ch)),
        ratio("mansoori", ours("mansoori"), theirs(references.mansoori)),
        ratio(
            "correlogram, 291 bins against 11",
            *(ours(f"correlogram:space=hvc,bins={bins}") for bins in ("32x3x3", "2x2x2")),
        ),
    ]
    table([f"{len(pictures)} pictures", *HEADER[1:]], rows)


if __name__ == "__main__":
    main(adding, starting, syncing, extracting)
