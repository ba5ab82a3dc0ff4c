"""python tests/data/make_format_1.py CHECKOUT

Has a checkout of commit c0b0f77, the release of format 1, write format-1-catalogs.tar.xz and answer its questions.
"""

import contextlib
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image, PngImagePlugin

CHECKOUT = Path(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)).resolve()
sys.path[:0] = map(str, (CHECKOUT, CHECKOUT / "plugins", Path(__file__).resolve().parent.parent))

from cbir_core import Catalog  # noqa: E402
from cbir_core.collection.fill import Filler  # noqa: E402
from cbir_core.collection.roots import Roots  # noqa: E402
from cbir_core.extraction.workers import LocalWorkers  # noqa: E402
from cbir_core.store import journal  # noqa: E402
from cbir_core.writer import Writer  # noqa: E402
from format_1 import ARCHIVE, answers  # noqa: E402

SMALL = "moments+histogram:space=rgb,bins=2x2x2,metric=l2"
TILED = "moments:tiles=2+histogram:space=rgb,bins=2x2x2,metric=l2,tiles=2"
DATE = 1_700_000_000


def draw(path, seed, **options):
    coarse = np.random.default_rng(seed).integers(256, size=(3, 4, 3), dtype=np.uint8)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(coarse).resize((32, 24), Image.Resampling.NEAREST).save(path, **options)
    os.utime(path, (DATE + seed, DATE + seed))


def live(catalog):
    """One of everything that happens to a collection. The highest id is a removed picture's."""
    for seed in range(36):
        draw(f"photos/{'kept' if seed < 33 else 'unwanted'}/{seed}.png", seed)
    draw("photos/kept/draft.png", 50)
    tag = PngImagePlugin.PngInfo()
    tag.add_text("Title", "A copy")
    draw("photos/kept/ünï 写真.png", 20, pnginfo=tag)
    Path("photos/kept/broken.png").write_text("not an image")
    catalog.add("photos", exclude=["draft.*"])
    catalog.add_scheme("tiled", TILED)
    catalog.search("photos/kept/0.png", like=["photos/kept/7.png"], unlike=["photos/kept/8.png"], remember=True)
    catalog.search("photos/kept/9.png", like=["photos/kept/3.png", "photos/kept/6.png"], remember=True)
    os.remove("photos/kept/2.png")
    catalog.sync(prune=True)
    os.rename("photos/kept/3.png", "missing.png")
    os.rename("photos/kept/4.png", "photos/kept/moved.png")
    draw("photos/kept/5.png", 60)
    draw("photos/kept/last.png", 61)
    catalog.sync()
    catalog.remove(["photos/kept/1.png", "photos/kept/last.png", "photos/unwanted"])


def lived_in():
    with Catalog.create("catalog.h5") as catalog:
        live(catalog)
        catalog.add_scheme("mansoori")


def compacted():
    with Catalog.create("catalog.h5", SMALL) as catalog:
        live(catalog)
        catalog.compact()


def portable():
    compacted()
    with Catalog.open("catalog.h5") as catalog:
        catalog.backup("portable.h5", portable=True)
    os.replace("portable.h5", "catalog.h5")


def interrupted():
    """Images that are not in the trees yet, or no longer as the trees hold them; schemes without a tree or vectors."""
    with Catalog.create("catalog.h5", SMALL) as catalog:
        live(catalog)
        for seed in (10, 40, 41):
            draw(f"photos/kept/{seed}.png", 100 + seed)
        with mock.patch.object(Writer, "update_indexes", lambda _, report: report):
            catalog.sync()
            catalog.remove("photos/kept/11.png")
            catalog.add_scheme("treeless", "moments:metric=l1")
            with mock.patch.object(Filler, "catch_up"):
                catalog.add_scheme("unfilled", "moments:space=hsv")


def unapplied_log():
    """Killed after its last commit, a removal, and before any page of that was written in place."""
    with Catalog.create("catalog.h5", SMALL) as catalog:
        live(catalog)
        with mock.patch.object(journal, "replay", side_effect=SystemExit), contextlib.suppress(SystemExit):
            catalog.remove("photos/kept/11.png")
    assert journal.is_pending(Path("catalog.h5").read_bytes()[: journal.HEADER])


def vectors():
    """Enough for forks and for bounds that prune. Some were replaced or removed after the tree was built."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6, 44))[rng.integers(6, size=700)] * 3 + rng.normal(size=(700, 44))
    rows = np.round(rows / np.sqrt(1 + np.arange(44)) * 64) / 64
    with Catalog.create("catalog.h5", "vector:dim=40,metric=l2,name=a+vector:dim=4,metric=l1,name=b") as catalog:
        for names, part in ((range(600), rows[:600]), (range(580, 680), rows[600:])):
            catalog.add_vectors([f"item-{name}" for name in names], {"a": part[:, :40], "b": part[:, 40:]})
        catalog.remove(["item-1", "item-679"])


def empty():
    Catalog.create("catalog.h5").close()


def elsewhere(roots, home, portable=False, real=Roots.records):
    """The catalogs say that they were made in a folder that no machine has."""
    return {
        number: record | {"path": record["path"] and f"/no/such/drive/{record['relative']}"}
        for number, record in real(roots, home, portable).items()
    }


def place(roots, record, sample_paths):
    return os.path.abspath(record["relative"])


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)


with (
    tempfile.TemporaryDirectory() as scratch,
    tarfile.open(ARCHIVE, "x:xz", preset=9) as archive,
    mock.patch.multiple(Roots, records=elsewhere, _place=place),
    mock.patch.object(LocalWorkers, "run", lambda _, task, jobs, alone, timeout: task(jobs, alone)),
):
    for make in (lived_in, compacted, portable, interrupted, unapplied_log, vectors, empty):
        folder = Path(scratch, make.__name__)
        folder.mkdir()
        with contextlib.chdir(folder):
            make()
            with Catalog.open("catalog.h5") as made:
                assert made.info()["format"] == 1
                assert not made.verify()
                Path("answers.json").write_text(json.dumps(answers(made)))
            assert os.fsencode(scratch) not in Path("catalog.h5").read_bytes()
        archive.add(folder, folder.name, filter=anonymous)
