"""Specs, third-party plugins, bad ones, and plugins that change over the years."""

import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, PluginError, StaleError, UsageError
from cbir_core.plugin import hooks
from cbir_core.plugin.registry import load_registry
from cbir_core.plugin.scheme import parse_scheme
from cbir_core.testing import assert_conforms, run_checks
from conftest import REPOSITORY, SWATCHES, Watcher, write_images, write_plugin

REGISTRY = load_registry()
BUILT_IN = sorted(
    {
        name
        for named in REGISTRY.entries.values()
        for name, (entry, *_) in named.items()
        if entry.provider.startswith("cbir ")
    }
)
PLAID = SWATCHES / "plaid/navy-2.jpg"


def mean_color(returns="picture.rgb.mean(axis=(0, 1))", revision=1, file="mine"):
    """A plugin file whose extractor is called `mine`. On the red picture it can misbehave."""
    body = f"""
        class Mine(Extractor):
            "The mean colour."
            name = "mine"
            revision = {revision}
            gain: float = 1.0

            def extract(self, picture):
                red = (picture.rgb == (255, 0, 0)).all()
                return {returns}
    """
    return write_plugin(file, body, "Mine")


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name not in ("dinov2", "siglip")])
def test_every_built_in_conforms(name):
    assert_conforms("vector:dim=4" if name == "vector" else name)


def test_the_core_never_imports_the_built_ins_and_they_use_only_its_exports():
    for path in (REPOSITORY / "cbir_core").rglob("*.py"):
        assert "cbir_plugins" not in path.read_text(), path
    for path in (REPOSITORY / "plugins").rglob("*.py"):
        assert not re.search(r"(from|import) cbir_core\.", path.read_text()), path


def test_equal_specs_are_one_feature():
    spellings = [
        "histogram",
        "histogram: bins = 18X2x2 , space=hsv",
        "histogram:quantizer=UNIFORM,metric=l1,weight=1.0",
    ]
    assert len({parse_scheme(spelling, REGISTRY) for spelling in spellings}) == 1
    assert len({parse_scheme(f"glcm:statistics={each}", REGISTRY) for each in ("idm/asm", "asm/idm")}) == 1
    for spec in [*REGISTRY.entries["schemes"], "moments:metric=minkowski,p=1.5+moments:weight=1e-3"]:
        scheme = parse_scheme(spec, REGISTRY)
        assert parse_scheme(scheme.spec, REGISTRY).features == scheme.features


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("duami-ch", "Did you mean 'duaimi-ch'.*mansoori"),
        ("glcn:levels=8", "Did you mean 'glcm'"),
        ("glcm:level=8", "Did you mean 'levels'.*distance"),
        ("glcm:metric=shiftl2", "Did you mean 'shift-l2'"),
        ("glcm:space=grey", "Did you mean 'gray'"),
        ("glcm:quantizer=slise", "Did you mean 'slice'.*uniform"),
        ("glcm:levels=eight", "whole number"),
        ("glcm:levels=1", "at least 2"),
        ("glcm:levels=8,levels=4", "twice"),
        ("histogram:bins=18,2,2", "18x2x2"),
        ("histogram:bins=99x99x99", "limit"),
        ("histogram:metric=shift-l2", "four directions"),
        ("glcm:weight=0", "above 0"),
        ("glcm:name=a+moments:name=a", "taken"),
        ("color:tiles=2+texture:tiles=3", "same tiles"),
        ("vector", "needs a value for 'dim'"),
    ],
)
def test_a_bad_spec_gets_the_choices(spec, message):
    with pytest.raises(UsageError, match=re.compile(message, re.DOTALL)):
        Catalog.create("catalog.h5", spec)
    assert not os.listdir()


def test_a_new_scheme_extracts_only_what_the_catalog_lacks(swatches, cli):
    assert cli.json("scheme", "add", "mostly-color", "color:weight=3+texture:metric=l1")["filled"] == 0
    with Catalog.open("catalog.h5") as catalog:
        report = catalog.add_scheme("both", "color+moments")
        assert report.filled == 48 and [spec.partition(":")[0] for spec in report.seconds] == ["moments"]
    assert cli.json("scheme", "add", "duaimi-mom")["filled"] == 0
    assert cli.names(PLAID, "--scheme", "duaimi-mom") == cli.names(PLAID, "--scheme", "moments") != cli.names(PLAID)
    assert "scheme add" in cli.error("search", PLAID, "--scheme", "mansoori", code=2)
    assert "another scheme" in cli.error("scheme", "add", "both", "glcm", code=2)
    for name in ("default", "both", "mostly-color"):
        cli("scheme", "drop", name)
    assert [scheme["name"] for scheme in cli.json("scheme", "list")["schemes"]] == ["duaimi-mom"]
    assert len(swatches.info()["features"]) == 1 and not swatches.verify() and swatches.search(PLAID)[0].path == PLAID
    assert "only scheme" in cli.error("scheme", "drop", "duaimi-mom", code=2)


def test_variance_arrays_are_stored(swatches):
    with h5py.File("catalog.h5") as h5:
        vectors, stored = h5["features/0/vectors"][:, 0], h5["schemes/0/statistics/color"]
        for name, reduce in {"min": np.min, "max": np.max, "mean": np.mean, "variance": np.var}.items():
            np.testing.assert_allclose(stored[name], reduce(vectors.astype(float), axis=0), atol=1e-12)


def test_third_parties_add_every_kind_from_one_file(cli, monkeypatch):
    body = """
        class Opponent(ColorSpace):
            name = "opponent"
            channels = (Channel("light", 0, 255, "intensity"), Channel("red-green", -255, 255))
            def convert(self, picture):
                return picture.rgb @ np.array([[1 / 3, 1], [1 / 3, -1], [1 / 3, 0]])
        class Largest(Metric):
            name = "largest"
            def distances(self, query, vectors):
                return np.abs(vectors - query).max(axis=1)
        class Even(Strategy):
            name = "even"
            def search(self, query, view):
                return Found(view.rows()[::2], 0)
        @hookimpl
        def cbir_color_spaces():
            return [Opponent]
        @hookimpl
        def cbir_metrics():
            return [Largest]
        @hookimpl
        def cbir_strategies():
            return [Even]
    """
    spec = "histogram:space=opponent,metric=largest+glcm:space=opponent+moments:space=opponent"
    monkeypatch.setenv(
        "CBIR_PLUGINS", write_plugin("kit", body, f"Preset('kit', '{spec}', strategy='even')", "schemes")
    )
    assert cli.json("add", SWATCHES, "--scheme", "kit")["added"] == 48
    assert {hit["id"] % 2 for hit in cli.json("search", PLAID)["hits"]} == {0}
    assert cli.names(PLAID, "--strategy", "exact")[0] == PLAID.name
    Path("kit.py").write_text(Path("kit.py").read_text().replace('"opponent"\n', '"opponent"; revision = 2\n'))
    assert "space:opponent is now at revision 2" in cli.error("search", PLAID)


def test_plugins_list_shows_parameters_and_failures(cli):
    broken = {
        "imports": ("import no_such_module", "no_such_module"),
        "exits": ("print('noise'); sys.exit(3)", "SystemExit"),
        "misspells": ("@hookimpl\ndef cbir_extractor():\n    return []", "Did you mean 'cbir_extractors'"),
        "raises": ("@hookimpl\ndef cbir_metrics():\n    raise ValueError('oops')", "oops"),
        "wrong": ("@hookimpl\ndef cbir_metrics():\n    return [int]", "not a subclass of Metric"),
    }
    files = [mean_color(), *(write_plugin(name, body, "") for name, (body, _) in broken.items()), "absent.py"]
    options = [part for file in files for part in ("--plugin", file)]
    listing = cli.json("plugins", "list", *options)
    errors = {failure["name"]: failure["error"] for failure in listing["failed"]}
    assert all(cause in errors[name] for name, (_, cause) in broken.items()) and "absent" in errors
    mine = next(each for each in listing["extractors"] if each["name"] == "mine")
    assert (mine["description"], mine["provider"], mine["parameters"]["gain"]) == ("The mean colour.", "mine.py", "1")
    assert listing.keys() == {*hooks.KINDS, "failed"} and "levels=8" in cli("plugins", "list", *options).stdout
    assert cli.json("add", PLAID, "--scheme", "mine", *options)["added"] == 1


def test_two_plugins_with_one_name_are_an_error_on_use():
    with Catalog.create("catalog.h5", plugins=[mean_color(file="one"), mean_color(file="two")]) as catalog:
        with pytest.raises(PluginError, match=r"one\.py and two\.py"):
            catalog.add_scheme("mine")
        assert catalog.add(PLAID).added == 1


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("sys.exit(1)", "SystemExit"),
        ("[np.nan] * 3", "NaN"),
        ("[1, 2]", "2 values, not 3"),
        ("os.kill(os.getpid(), 9)", "crashed"),
        ("time.sleep(60)", "hung"),
    ],
)
def test_one_bad_image_is_skipped_and_the_run_goes_on(cli, trouble, reason):
    write_images("photos", range(12))
    Image.new("RGB", (9, 9), "red").save("photos/5-red.png")
    file = mean_color(f"({trouble}) if red else print('noise') or picture.rgb.mean(axis=(0, 1))")
    report = cli.json(
        "add", "photos", "--scheme", "mine", "--plugin", file, "--timeout", 1.5 if reason == "hung" else 60
    )
    assert report["added"] == 12 == cli.json("info")["images"]
    assert [(Path(each["path"]).name, reason in each["reason"]) for each in report["skipped"]] == [("5-red.png", True)]


def test_a_worker_that_dies_once_loses_no_file():
    Image.new("RGB", (9, 9), "red").save("red.png")
    file = mean_color("os._exit(os.mkdir('died') or 1) if red and not os.path.exists('died') else [1]")
    with Catalog.create("catalog.h5", "mine", plugins=[file]) as catalog:
        assert catalog.add("red.png").added == 1 and os.path.exists("died")


def test_a_changed_plugin_is_never_compared_until_refreshed():
    paths = write_images("photos", range(6))
    with Catalog.create("catalog.h5", "mine+moments", plugins=[mean_color()]) as catalog:
        catalog.add("photos")
    for change in ({"returns": "picture.rgb.max(axis=(0, 1))"}, {"returns": "picture.rgb.std()", "revision": 2}):
        with Catalog.open("catalog.h5", plugins=[mean_color(**change)]) as catalog:
            for use in (lambda: catalog.search(paths[0]), lambda: catalog.add(write_images("more", [9]))):
                with pytest.raises(StaleError, match="cbir scheme refresh"):
                    use()
            assert "cbir scheme refresh" in catalog.info()["todo"][0]
            report = catalog.refresh()
            assert report.filled == 6 and [spec[:4] for spec in report.seconds] == ["mine"]
            assert catalog.search(paths[0])[0].distance == 0 and catalog.refresh().filled == 0
    with Catalog.open("catalog.h5", plugins=[mean_color("picture.rgb.std() * 1.0001", revision=2)]) as catalog:
        assert catalog.search(paths[0])[0].path == paths[0]  # as another processor might round


def test_an_uninstalled_plugins_data_waits_for_its_return(cli):
    first, *_ = write_images("photos", range(6))
    file = mean_color()
    cli("add", "photos", "--plugin", file, "--scheme", "mine")
    cli("scheme", "add", "default", "--plugin", file)
    write_images("photos", [6, 7])
    watcher = Watcher()
    with Catalog.open("catalog.h5", observer=watcher) as catalog:
        assert catalog.sync().added == 2 and "mine.py" in watcher.notices[0]
        catalog.remove("photos/1.png")
        catalog.compact()
        catalog.refresh()
        assert len(catalog.search(first, scheme="default")) == 7 and not catalog.verify()
    assert "mine.py" in cli.error("search", first)
    partial = cli("search", first, "--plugin", file)
    assert "does not yet cover 2 images" in partial.stderr and len(partial.stdout.splitlines()) == 5
    assert cli.json("sync", "--plugin", file)["filled"] == 2 and len(cli.names(first, "--plugin", file)) == 7


BROKEN_EXTRACTORS = {
    "fixed length": "picture.rgb.mean(axis=0)",
    "finite: flat picture": "1 / picture.rgb.std(axis=(0, 1))",
    "finite: 1×1 picture": "picture.rgb[1, 1]",
    "deterministic": "np.random.rand(3)",
    "input untouched": "(picture.rgb.setflags(write=True), picture.rgb.fill(0)) and [1]",
}
BROKEN_METRICS = {
    "symmetry": "np.maximum(vectors - query, 0).sum(axis=1)",
    "identity": "1 + np.abs(vectors - query).sum(axis=1)",
    "Euclidean, as declared": "np.abs(vectors - query).sum(axis=1)",
    "batch equals single": "np.abs(vectors - query).sum(axis=1) / len(vectors)",
}


def failures(name, file):
    return {result.check for result in run_checks(name, [file]) if not result.ok}


def test_broken_plugins_fail_their_checks(cli):
    assert "ms for" in cli("plugins", "check", "mine", "--plugin", mean_color()).stdout
    for number, (check, returns) in enumerate(BROKEN_EXTRACTORS.items()):
        assert check in failures("mine", mean_color(returns, file=f"extractor{number}"))
    for number, (check, returns) in enumerate(BROKEN_METRICS.items()):
        body = (
            f"class M(Metric):\n name = 'm'; euclidean = True\n def distances(self, query, vectors): return {returns}"
        )
        assert check in failures("m", write_plugin(f"metric{number}", body, "M", "metrics"))
    batch = "class B(Extractor):\n name = 'b'\n extract = lambda self, p: [1]"
    batch += "\n extract_batch = lambda self, ps: [[len(ps)]] * len(ps)"
    assert failures("b", write_plugin("batch", batch, "B")) == {"batch equals single"}
    assert not cli.json("plugins", "check", "b", "--plugin", "batch.py", code=1)["ok"]
    with pytest.raises(AssertionError, match="batch equals single"):
        assert_conforms("b", ["batch.py"])


def install(package):
    """Build its wheel and unpack that into a folder, as an environment for subprocesses."""
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path("dist").absolute()],
        cwd=package,
        check=True,
    )
    subprocess.run([sys.executable, "-m", "zipfile", "-e", *Path("dist").glob("*.whl"), "site"], check=True)
    return os.environ | {"PYTHONPATH": str(Path("site").absolute())}


@pytest.mark.parametrize("name", ["edge-density", "gabor"])
def test_a_new_package_and_the_example_install_pass_and_score(cli, name):
    package = REPOSITORY / "examples/cbir-gabor" if name == "gabor" else Path(cli.json("plugins", "new", name)["path"])
    environment = install(package)
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", package / "tests"], env=environment, check=True
    )
    scored = cli.process(
        "eval", SWATCHES, "--scheme", name, "--scheme", "default", env=environment, check=True, text=True
    )
    assert f"{name} / exact" in scored.stdout


def test_plugins_new_overwrites_nothing(cli):
    os.mkdir("taken")
    assert "exists" in cli.error("plugins", "new", "taken")
    for name in ("../escape", "Bad Name", "glcm"):
        cli.error("plugins", "new", name, code=2)
