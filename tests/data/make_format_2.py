"""python tests/data/make_format_2.py CHECKOUT

Has a checkout of commit 45263e4, the release of format 2, write format-2-catalogs.tar.xz and answer its questions.
"""

import contextlib
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

CHECKOUT = Path(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)).resolve()
sys.path[:0] = map(str, (CHECKOUT, CHECKOUT / "plugins", Path(__file__).resolve().parent.parent))

from cbir_core import Catalog, __version__  # noqa: E402
from cbir_core.collection.whereabouts import Whereabouts  # noqa: E402
from cbir_core.store import journal  # noqa: E402
from format_2 import ARCHIVE, answers  # noqa: E402


def live(catalog):
    """Fields of every kind, marks, a missing image and a removed one."""
    shutil.copytree(CHECKOUT / "examples/prints", "photos/prints")
    shutil.copytree(
        CHECKOUT / "examples/swatches", "photos/swatches", ignore=shutil.ignore_patterns("*[23].jpg", "[rs][ua]*")
    )
    catalog.add("photos")
    for number, entry in enumerate(catalog.entries()[::2]):
        catalog.set_fields(entry, {"code": f"00{number}", "price": 30 + number}, add={"board": ["Smith", "Müller"]})
    catalog.search("photos/prints/meadow-red.jpg", like=[4], unlike=[5], remember=True)
    os.rename("photos/prints/meadow-rust.jpg", "missing.jpg")
    catalog.sync()
    catalog.remove("photos/swatches/plaid/navy-1.jpg")


def default_and_fine():
    with Catalog.create("catalog.h5") as catalog:
        live(catalog)
        catalog.add_scheme("fine")


def best():
    with Catalog.create("catalog.h5", "best") as catalog:
        live(catalog)


def unapplied_log():
    """Killed after its last commit, which enters a code, and before any page of that was written in place."""
    with Catalog.create("catalog.h5", "quick") as catalog:
        live(catalog)
        with mock.patch.object(journal, "replay", side_effect=SystemExit), contextlib.suppress(SystemExit):
            catalog.set_fields(1, {"code": "in the log"})
    assert journal.is_pending(Path("catalog.h5").read_bytes()[: journal.HEADER])


def elsewhere(whereabouts, home, portable=False, real=Whereabouts.records):
    """The catalogs say that they were made in a folder that no machine has."""
    return {
        number: record | {"path": f"/no/such/drive/{record['relative']}"}
        for number, record in real(whereabouts, home).items()
    }


def beside(whereabouts, doubtful):
    return doubtful


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)


assert __version__ == "0.1.0"  # as that release called itself
with (
    tempfile.TemporaryDirectory() as scratch,
    tarfile.open(ARCHIVE, "x:xz", preset=9) as archive,
    mock.patch.multiple(Whereabouts, records=elsewhere, _came_along=beside),
):
    for make in (default_and_fine, best, unapplied_log):
        folder = Path(scratch, make.__name__)
        folder.mkdir()
        with contextlib.chdir(folder):
            make()
            with Catalog.open("catalog.h5") as made:
                assert made.info()["format"] == 2
                assert not made.verify()
                Path("answers.json").write_text(json.dumps(answers(made)))
            assert os.fsencode(scratch) not in Path("catalog.h5").read_bytes()
        archive.add(folder, folder.name, filter=anonymous)
