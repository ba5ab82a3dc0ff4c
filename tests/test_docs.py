"""The docs' code runs, and what they must list is listed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import typer

from cbir_core import Catalog, Extractor, Metric, View
from cbir_core.cli import make_app
from cbir_core.plugin.hooks import KINDS
from conftest import REPOSITORY, SWATCHES

PAGES = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]


def page(name):
    return (REPOSITORY / "docs" / name).read_text()


def code(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_plugin_tutorial():
    Path("mine.py").write_text(code("plugins.md", "python")[0])
    environment = os.environ | {"IMAGES": str(SWATCHES), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-ec", code("plugins.md", "sh")[0]], env=environment, text=True)
    assert "mine / exact" in output and "default / exact" in output and '"distance": 0.0' in output


def test_the_python_examples(capsys):
    os.symlink(REPOSITORY / "examples", "examples")
    for example in code("python.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out.startswith(f"48 []\n{SWATCHES}/plaid/navy-2.jpg 0.0 #")


def test_a_catalog_can_be_read_with_h5py_alone(swatches):
    swatches.remove(SWATCHES / "dots")
    swatches.export("export.npz")
    exec(code("format.md", "python")[0], names := {})
    paths, vectors = names["read_catalog"]("catalog.h5")
    with np.load("export.npz") as exported:
        assert paths == exported["paths"].tolist() and np.array_equal(vectors, exported["color"]) and len(paths) == 36


def test_a_format_1_catalog_opens_whole():
    """It holds ten dotted swatches under two schemes, one of them missing, with remembered marks."""
    with Catalog.open(shutil.copy(REPOSITORY / "tests/data/format-1.h5", ".")) as catalog:
        assert not catalog.verify() and [scheme["images"] for scheme in catalog.schemes()] == [9, 9]
        assert [entry.name for entry in catalog.entries(missing=True)] == ["rust-3.jpg"]
        first = catalog.entries()[0]
        assert first.name == "navy-1.jpg" and catalog.thumbnail(first.id).startswith(b"\xff\xd8")
        hits = catalog.search(first.id, 3, scheme="duaimi-mom")
        assert [hit.path.name[:4] for hit in hits] == ["navy"] * 3 and hits.remembered == 2
        assert catalog.remove(first.path).removed == 1 and not catalog.verify()


def test_hooks_members_and_commands_are_documented():
    reference = page("plugins.md")
    assert all(f"### `cbir_{kind}`" in reference for kind in KINDS)
    for name in {name for base in (Extractor, Metric, View) for name in vars(base) if name[0] != "_"} - {"can"}:
        assert f"`{name}" in reference, name
    assert all(name in page("python.md") for name in vars(Catalog) if name[0] != "_")
    everything = "".join(path.read_text() for path in PAGES)
    assert all(re.search(f"(`|cbir ){name}", everything) for name in typer.main.get_command(make_app()).commands)


def test_links_lead_somewhere():
    for path in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", path.read_text()):
            assert (path.parent / target).exists(), (path, target)
            if anchor:
                assert f"# {anchor.replace('-', ' ')}\n" in (path.parent / target).read_text().lower(), (path, anchor)
