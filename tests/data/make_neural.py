"""python tests/data/make_neural.py CHECKOUT

Has a checkout of commit c0b0f77, which ran the models with torch, write neural-torch.h5.xz: the example swatches
navy-2 and red-2, under dinov2 and siglip.
"""

import contextlib
import lzma
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

CHECKOUT = Path(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)).resolve()
sys.path[:0] = map(str, (CHECKOUT, CHECKOUT / "plugins"))
TARGET = Path(__file__).resolve().with_name("neural-torch.h5.xz")

from cbir_core import Catalog  # noqa: E402
from cbir_core.collection.roots import Roots  # noqa: E402


def elsewhere(roots, home, portable=False, real=Roots.records):
    return {number: record | {"path": "/no/such/drive/swatches"} for number, record in real(roots, home).items()}


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    shutil.copytree(CHECKOUT / "examples/swatches", "swatches", ignore=shutil.ignore_patterns("*[13].jpg", "[rs][ua]*"))
    with (
        mock.patch.multiple(Roots, records=elsewhere, _place=lambda *_: os.path.abspath("swatches")),
        Catalog.create("catalog.h5", "dinov2") as catalog,
    ):
        catalog.add("swatches")
        catalog.add_scheme("siglip")
        assert catalog.info()["format"] == 1
        assert [each["images"] for each in catalog.schemes()] == [8, 8]
    written = Path("catalog.h5").read_bytes()
    assert os.fsencode(scratch) not in written
    TARGET.write_bytes(lzma.compress(written))
