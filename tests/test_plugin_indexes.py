"""Third-party indexes and re-rankers: the example package's, and ones that fail or go away."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, Index, UsageError
from conftest import REPOSITORY, SWATCHES, clustered_vectors, need_module, python_path

EXAMPLE = REPOSITORY / "examples/cbir-hashes"
VECTORS = clustered_vectors(700)


@pytest.fixture
def hashes(monkeypatch):
    """The example's plugins, here and in subprocesses."""
    need_module("faiss")
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setenv("PYTHONPATH", python_path(EXAMPLE))
    monkeypatch.setenv("CBIR_PLUGINS", str(EXAMPLE / "cbir_hashes/__init__.py"))


@pytest.fixture
def graphed(hashes):
    with Catalog.create("catalog.h5", "vector:dim=24+hnsw") as catalog:
        add(catalog, 0, 600)
        yield catalog


def add(catalog, start, stop):
    catalog.add_vectors(map(str, range(start, stop)), VECTORS[start:stop])


def names(catalog, at, strategy="hnsw"):
    return [int(hit.path) for hit in catalog.search(VECTORS[at], strategy=strategy)]


def recall(catalog, queries):
    return np.mean([np.isin(names(catalog, at, "exhaustive"), names(catalog, at)).mean() for at in queries])


def has_index(catalog, name):
    return any(spec.startswith(name) for spec in catalog.schemes()[0]["indexes"])


def test_the_graph_follows_additions_and_removals_without_a_rebuild(graphed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("cbir_hashes.hnsw.Hnsw.build")
        add(graphed, 600, 650)
        graphed.remove(map(str, range(0, 650, 10)))
    for _ in range(2):
        assert has_index(graphed, "hnsw")
        assert not graphed.verify()
        assert graphed.search(VECTORS[649], strategy="hnsw").compared <= 64
        assert [names(graphed, at)[0] for at in range(601, 610)] == list(range(601, 610))
        assert all(found % 10 for at in range(0, 650, 50) for found in names(graphed, at))
        assert recall(graphed, range(650, 680)) >= 0.95
        graphed.compact()


def test_another_process_reads_the_graph_and_builds_nothing(graphed):
    np.save("query.npy", VECTORS[690])
    script = """
import faiss, numpy as np, cbir_core
faiss.IndexHNSWFlat.add = None
hits = cbir_core.Catalog.open("catalog.h5").search(np.load("query.npy"), strategy="hnsw")
print([int(hit.path) for hit in hits], hits.compared)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{names(graphed, 690)} 64\n"


KILLED = """
import os, sys, faiss, numpy as np, cbir_core
owner, name = {"update": (faiss, "serialize_index"), "commit": (os, "fsync")}[sys.argv[1]]
real = getattr(owner, name)
catalog = cbir_core.Catalog.open("killed.h5")
setattr(owner, name, lambda *arguments: (real(*arguments), os._exit(9)))
catalog.add_vectors(map(str, range(600, 650)), np.load("more.npy"))
"""


@pytest.mark.parametrize("moment", ["update", "commit"])
def test_the_graph_survives_a_kill(graphed, moment):
    graphed.backup("killed.h5")
    np.save("more.npy", VECTORS[600:650])
    assert subprocess.run([sys.executable, "-c", KILLED, moment]).returncode == 9
    with Catalog.open("killed.h5") as catalog:
        assert len(catalog) in (600, 650)
        assert has_index(catalog, "hnsw")
        assert not catalog.verify()
        assert recall(catalog, range(600, 650, 2)) >= 0.95
        add(catalog, 600, 660)
        assert names(catalog, 640)[0] == 640
        assert not catalog.verify()
        assert not catalog.schemes()[0]["unclustered"]


def test_an_uninstalled_index_harms_nothing_and_catches_up_on_its_return(graphed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("CBIR_PLUGINS")
        with Catalog.open("catalog.h5") as without:
            add(without, 600, 620)
            without.remove("5")
            assert names(without, 610, "exact")[0] == 610
            assert not without.verify()
    assert names(graphed, 610)[0] == 610
    assert 5 not in names(graphed, 5)
    add(graphed, 620, 621)
    assert graphed.search(VECTORS[610], strategy="hnsw").compared <= 64
    assert names(graphed, 610)[0] == 610
    assert not graphed.verify()


@pytest.mark.parametrize(("method", "error"), [("build", ValueError), ("update", ValueError), ("build", UsageError)])
def test_a_failing_index_is_reported_and_harms_nothing(watcher, method, error):
    def store(self, data, storage, _):
        storage.put("half", np.arange(9))

    def fail(*arguments):
        store(*arguments)
        raise error("oops")

    failing = type("Failing", (Index,), {"name": "failing", "build": store, "update": store, method: fail})
    with Catalog.create("catalog.h5", "vector:dim=24+failing", plugins=[failing], observer=watcher) as catalog:
        add(catalog, 0, 100)
        add(catalog, 100, 110)
        assert "'failing' failed" in watcher.notices[-1]
        assert "oops" in watcher.notices[-1]
        assert has_index(catalog, "tree")
        assert not has_index(catalog, "failing")
        assert not catalog.verify()
        assert len(catalog) == 110
        assert names(catalog, 105, "exact") == names(catalog, 105, "exhaustive")


def test_the_reranker_puts_a_grey_copy_first_however_it_is_named(hashes, cli):
    shutil.copytree(SWATCHES / "plaid", "photos")
    coarse = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    original = Image.fromarray(coarse).resize((200, 200), Image.Resampling.BICUBIC)
    original.save("photos/original.png")
    original.convert("L").resize((120, 120)).save("grey.png")
    with Catalog.create("catalog.h5", "color+dct-hash:weight=0") as catalog:
        catalog.add("photos")
        Image.new("L", (99, 99), 128).save("photos/flat.png")
        catalog.sync()
        plain = catalog.search("grey.png", 2)
        assert plain[0].path.name != "original.png"
        assert not plain[0].evidence
        hits = catalog.search("grey.png", 2, stages=["same-hash"])
        assert hits[0].path.name == "original.png"
        assert hits[0].evidence["hash_bits"] <= 4 < hits[1].evidence["hash_bits"]
        assert catalog.search("grey.png", 2, **{"same-hash": True}) == hits
        assert cli.json("search", "grey.png", "-k", 2, "--stage", "same-hash:bits=6")["hits"] == hits.to_json()["hits"]
        catalog.add_scheme("hashed")
        assert catalog.search("grey.png", scheme="hashed")[0].evidence == hits[0].evidence
        assert not catalog.search("grey.png", scheme="hashed", **{"same-hash": False})[0].evidence
        catalog.add_scheme("color")
        with pytest.raises(UsageError, match="'hashed' scheme has"):
            catalog.search("grey.png", scheme="color", stages=["same-hash"])
