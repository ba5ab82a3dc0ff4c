"""Specs, and loading third-party plugins, good and bad."""

import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, PluginError, UsageError
from cbir_core.plugin import hooks
from cbir_core.plugin.registry import load_registry
from cbir_core.plugin.scheme import parse_scheme
from conftest import REPOSITORY, SWATCHES, write_images, write_plugin
from plugin_files import mean_color

pytestmark = pytest.mark.usefixtures("own_workers")

REGISTRY = load_registry()
PLAID = SWATCHES / "plaid/navy-2.jpg"


def test_the_core_never_imports_the_built_ins_and_they_use_only_its_exports():
    for path in (REPOSITORY / "cbir_core").rglob("*.py"):
        assert "cbir_plugins" not in path.read_text(), path
    for path in [*REPOSITORY.glob("plugins/**/*.py"), *REPOSITORY.glob("examples/cbir-hashes/cbir_hashes/*.py")]:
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
        assert report.filled == 48
        assert [spec.partition(":")[0] for spec in report.seconds] == ["moments"]
    assert cli.json("scheme", "add", "duaimi-mom")["filled"] == 0
    assert cli.names(PLAID, "--scheme", "duaimi-mom") == cli.names(PLAID, "--scheme", "moments") != cli.names(PLAID)
    assert "scheme add" in cli.error("search", PLAID, "--scheme", "mansoori", code=2)
    assert "another scheme" in cli.error("scheme", "add", "both", "glcm", code=2)
    for name in ("default", "both", "mostly-color"):
        cli("scheme", "drop", name)
    assert [scheme["name"] for scheme in cli.json("scheme", "list")["schemes"]] == ["duaimi-mom"]
    assert len(swatches.info()["features"]) == 1
    assert not swatches.verify()
    assert swatches.search(PLAID)[0].path == PLAID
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
    assert all(cause in errors[name] for name, (_, cause) in broken.items())
    assert "absent" in errors
    mine = next(each for each in listing["extractors"] if each["name"] == "mine")
    assert (mine["description"], mine["provider"], mine["parameters"]["gain"]) == ("The mean colour.", "mine.py", "1")
    assert listing.keys() == {*hooks.KINDS, "failed"}
    assert "levels=8" in cli("plugins", "list", *options).stdout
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
        assert catalog.add("red.png").added == 1
        assert os.path.exists("died")
