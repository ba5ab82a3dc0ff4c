"""The docs' code runs, and what they must list is listed."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

import cbir_core.evaluation
import cbir_core.testing
from cbir_core import (
    Catalog,
    Dataset,
    Decoder,
    Extractor,
    Index,
    Metric,
    Question,
    Raster,
    Reranker,
    Shortlist,
    Storage,
    Variant,
    View,
)
from cbir_core.app.cli import make_app
from cbir_core.plugin.hooks import KINDS
from cbir_core.testing import assert_conforms
from conftest import REPOSITORY, SWATCHES

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *(REPOSITORY / "docs").glob("*.md")]


def page(name):
    return (REPOSITORY / "docs" / name).read_text()


def code(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


def shell(commands):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-ec", commands], env=environment, text=True)


def follow(guide, monkeypatch):
    """Run each command of a guide, and compare its output with what the guide shows."""

    def words(output):
        """Without dates, and with distances that may round another way on another processor."""
        parts = re.sub(r"\d{4}-\d\d-\d\d|-\w{6}-\d{8}[-\d]+", "", output.replace(os.getcwd(), "…")).split()
        return [float(word) if re.fullmatch(r"\d\.\d{3}", word) else word for word in parts]

    shutil.copytree(REPOSITORY / "examples", "examples")
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(code(guide, "console")), re.MULTILINE)
    assert len(steps) == page(guide).count("\n$ ") > 10
    for command, shown in steps:
        if command.startswith("export "):
            monkeypatch.setenv(*command.removeprefix("export ").split("="))
        assert words(shell(command)) == pytest.approx(words(shown), abs=0.01), command


def test_the_guide_to_an_archive(monkeypatch):
    follow("guide.md", monkeypatch)
    sheet = Path("lounge.html").read_text()
    assert "P-203" in sheet
    assert "Loomworks" not in sheet
    assert "archive" not in sheet


def test_the_guide_for_administrators(monkeypatch):
    follow("administration.md", monkeypatch)


def test_the_plugin_tutorial():
    os.symlink(REPOSITORY / "examples", "examples")
    Path("mine.py").write_text(code("plugins.md", "python")[0])
    output = shell(code("plugins.md", "sh")[0])
    assert "mine / exact" in output
    assert "default / exact" in output
    assert output.count("plaid/navy") == 3


def test_the_example_of_each_plugin_kind_finds_its_query_and_conforms():
    shutil.copytree(SWATCHES / "plaid", "examples/swatches/plaid")
    names = {"__name__": "notebook"}
    for example in code("plugins.md", "python")[1:]:
        exec(example, names)
        hits = names.pop("hits")
        assert len(hits) == 3
        assert hits[0].path.name == "navy-2.jpg"
    for plugin in [each for each in names.values() if isinstance(each, type) and each.__module__ == "notebook"]:
        assert_conforms(plugin, [names["Highlights"]])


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
        assert paths == exported["paths"].tolist()
        assert np.array_equal(vectors, exported["color"])
        assert len(paths) == 36


def test_a_format_1_catalog_opens_whole():
    """It holds ten dotted swatches under two schemes, one of them missing, with remembered marks."""
    with Catalog.open(shutil.copy(REPOSITORY / "tests/data/format-1.h5", ".")) as catalog:
        assert not catalog.verify()
        assert [scheme["images"] for scheme in catalog.schemes()] == [9, 9]
        assert [entry.name for entry in catalog.entries(missing=True)] == ["rust-3.jpg"]
        first = catalog.entries()[0]
        assert first.name == "navy-1.jpg"
        assert catalog.thumbnail(first.id).startswith(b"\xff\xd8")
        hits = catalog.search(first.id, 3, scheme="duaimi-mom")
        assert [hit.path.name[:4] for hit in hits] == ["navy"] * 3
        assert hits.remembered == 2
        assert catalog.remove(first.path).removed == 1
        assert not catalog.verify()


def test_each_hook_has_an_example():
    sections = {part.partition("`")[0]: part for part in page("plugins.md").split("### `cbir_")[1:]}
    assert sections.keys() == KINDS.keys()
    assert all("```python" in part for part in sections.values())


@pytest.mark.parametrize(
    "base", [Decoder, Raster, Extractor, Metric, Index, Dataset, Storage, View, Variant, Reranker, Question, Shortlist]
)
def test_help_describes_each_attribute_of_the_plugin_contract(base):
    values = (name for name, member in vars(base).items() if not hasattr(member, "__get__"))
    attributes = {*values, *getattr(base, "__annotations__", ())}
    assert [name for name in attributes if name[0] != "_" and f" {name}:" not in base.__doc__] == []


def test_methods_and_commands_are_documented():
    assert all(re.search(rf"[`.]{name}`", page("python.md")) for name in vars(Catalog) if name[0] != "_")
    everything = "".join(path.read_text() for path in PAGES)
    assert all(re.search(f"(`|cbir ){name}", everything) for name in typer.main.get_command(make_app()).commands)


def undocumented_parameters(function):
    """Each must be under Args or in backticks, unless the docstring refers to the arguments of another function."""
    if re.search(r"arguments (are those )?of `", function.__doc__):
        return []
    names = inspect.signature(function).parameters.keys() - {"self", "cls"}
    return [name for name in sorted(names) if not re.search(rf"`\**{name}`|^\s+\**{name}:", function.__doc__, re.M)]


def test_all_that_is_exported_has_a_docstring_that_names_its_parameters():
    exported = [
        getattr(each, name) for each in (cbir_core, cbir_core.evaluation, cbir_core.testing) for name in each.__all__
    ]
    ours = [each for each in exported if callable(each) and getattr(each, "__module__", "").startswith("cbir_core")]
    members = [getattr(each, name) for each in filter(inspect.isclass, ours) for name in dir(each) if name[0] != "_"]
    unwrapped = (getattr(each, "fget", getattr(each, "__func__", each)) for each in (*ours, *members))
    functions = {each for each in unwrapped if inspect.isfunction(each) and each.__module__.startswith("cbir_core")}
    assert len(ours) > 80
    assert [each.__qualname__ for each in functions if not each.__doc__] == []
    assert [(each.__qualname__, name) for each in functions for name in undocumented_parameters(each)] == []
    # A dataclass or a named tuple without a docstring gets its signature as one.
    assert [
        each for each in filter(inspect.isclass, ours) if (each.__doc__ or "(").removeprefix(each.__name__)[0] == "("
    ] == []


def test_links_lead_somewhere():
    for path in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", path.read_text()):
            assert (path.parent / target).exists(), (path, target)
            if anchor:
                assert f"# {anchor.replace('-', ' ')}\n" in (path.parent / target).read_text().lower(), (path, anchor)
