"""A catalog many times the size of its cache, and one that threads share."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

from cbir_core import Catalog, Observer, Strategy, UsageError, arrays
from cbir_core.store import journal
from cbir_core.store.cache import Cache
from cbir_plugins.indexes.inverted import index as inverted
from cbir_plugins.indexes.inverted.postings import NAMES
from cbir_plugins.strategies.complete import Exhaustive
from conftest import SWATCHES, clustered_vectors, only_on_windows, vector_catalog

PATIENCE = 60


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_a_small_cache_builds_the_same_catalog(metric, monkeypatch):
    monkeypatch.setattr(journal, "_HELD_PAGES", 3)
    vectors = clustered_vectors(2600, 300)

    def life(path, **options):
        with Catalog.create(path, f"vector:dim=300,metric={metric}", **options) as catalog:
            for batch in np.split(np.arange(2600), [1500, 1900, 1901, 2200]):
                catalog.add_vectors(map(str, batch), vectors[batch])
            catalog.add_vectors(map(str, range(50)), vectors[:50] + 1)
            catalog.remove(map(str, range(100, 200)))
            grown = catalog.clusters(images=2), catalog.search_many(vectors[::99], strategy="narrow"), catalog.verify()
            catalog.compact()
            catalog.export(f"{path}.npz")
            return grown, catalog.clusters(images=2), catalog.search_many(vectors[::99]), catalog.verify()

    assert life("tight.h5", cache=1 << 20) == (roomy := life("roomy.h5"))
    assert roomy[-1] == []
    with np.load("tight.h5.npz") as exported:
        assert np.array_equal(exported["vector"], np.r_[vectors[:50] + 1, vectors[50:100], vectors[200:]])
        assert exported["paths"].tolist() == [*map(str, range(100)), *map(str, range(200, 2600))]
    assert sorted(path.name for path in Path().iterdir()) == ["roomy.h5", "roomy.h5.npz", "tight.h5", "tight.h5.npz"]


def test_the_commands_keep_within_the_cache_that_they_are_given(cli, monkeypatch):
    vectors, peaks, make_room = clustered_vectors(3000, 600), [], Cache.make_room
    vector_catalog(vectors).close()
    monkeypatch.setattr(Cache, "make_room", lambda self, *more: peaks.append(self.held_bytes) or make_room(self, *more))
    for command in (["reindex"], ["verify"], ["compact"], ["export", "out.npz"], ["search", "7"]):
        cli(*command, "-c", "vectors.h5", "--cache", 4)
        assert 0 < max(peaks) < 4 << 20 < vectors.nbytes, command
    cli("reindex", "-c", "vectors.h5")
    assert max(peaks) > vectors.nbytes


def test_keypoints_sorted_in_many_runs_give_the_same_postings(swatches, monkeypatch):
    def postings():
        with h5py.File("catalog.h5") as file:
            starts, *others = (file[f"schemes/0/inverted/{name}"][:] for name in ("starts", "signatures", "entries"))
            return sorted(zip(np.arange(len(starts) - 1).repeat(np.diff(starts)), *others, strict=True))

    expected = postings()
    monkeypatch.setattr("cbir_plugins.indexes.inverted.postings._RUN", 900)
    monkeypatch.setattr(inverted, "_BLOCK_IMAGES", 5)
    swatches.reindex()
    assert postings() == expected
    assert len(expected) > 5000
    assert not swatches.verify()


def test_keypoints_that_are_merged_in_find_what_they_did_while_they_waited(swatches, monkeypatch):
    def postings(catalog):
        with catalog._store as store:
            starts, *arrays = (store[f"schemes/0/inverted/{name}"][:] for name in ("starts", *NAMES[1:]))
            waiting = [store[f"schemes/0/inverted/recent/{name}"][:] for name in NAMES]
            words = np.arange(len(starts) - 1).repeat(np.diff(starts))
            return sorted([*zip(words, *arrays, strict=True), *zip(*waiting, strict=True)]), len(waiting[0])

    prints = SWATCHES.parent / "prints"
    with Catalog.open(swatches.backup("merged.h5")) as merged:
        swatches.add(prints)
        monkeypatch.setattr("cbir_plugins.indexes.inverted.index._MOST_WAITING", 100)
        monkeypatch.setattr("cbir_plugins.indexes.inverted.postings._RUN", 1000)
        merged.add(prints)
        (expected, waiting), (found, left) = postings(swatches), postings(merged)
        assert (found, left, merged.verify()) == (expected, 0, [])
        assert waiting > 100


def test_zeros_take_no_room_and_read_back_as_zeros():
    with vector_catalog(clustered_vectors(2000, 8)) as catalog:
        catalog.add_vectors(map(str, range(1024)), np.zeros((1024, 8)))
    with h5py.File("vectors.h5") as file:
        assert file["images/stamp"].id.get_storage_size() == 0
        assert not file["images/stamp"][:].any()
        assert not file["features/0/vectors"][:1024].any()
        assert file["features/0/vectors"][1024:].all()


def test_growth_reuses_the_slots_that_clusters_leave():
    vectors = clustered_vectors(6000, 8)
    with vector_catalog(vectors[:4100]) as catalog:
        for batch in np.split(np.arange(4100, 6000), 10):
            catalog.add_vectors(map(str, batch), vectors[batch])
        assert not catalog.verify()
    with h5py.File("vectors.h5") as file:
        assert len(file["schemes/0/tree/rows"]) < 1.45 * len(vectors)


def test_searches_run_side_by_side():
    class Meeting(Strategy):
        name, everyone = "meeting", threading.Barrier(3, timeout=PATIENCE)

        def search(self, query, view):
            self.everyone.wait()
            return Exhaustive().search(query, view)

    vector_catalog(clustered_vectors(100)).close()
    with Catalog.open("vectors.h5", plugins=[Meeting]) as catalog, ThreadPoolExecutor(3) as threads:
        found = threads.map(lambda id: catalog.search(id, strategy="meeting")[0].id, range(3))
        assert list(found) == [0, 1, 2]


def test_readers_are_answered_throughout_a_refit():
    answers = []

    class Asking(Observer):
        def progress(self, label, done, total):
            if len(answers) < 20:
                answers.append(threads.submit(catalog.search, 5).result(PATIENCE))

    vector_catalog(clustered_vectors(600)).close()
    with Catalog.open("vectors.h5", observer=Asking()) as catalog, ThreadPoolExecutor(1) as threads:
        before = catalog.search(5)
        catalog.reindex()
        assert answers == [before] * 20
        with catalog.snapshot(), pytest.raises(UsageError, match="snapshot"):
            catalog.reindex()


@pytest.mark.parametrize(("metric", "cache"), [("l2", 1 << 30), ("l2", 1 << 19), ("cosine", 3 << 19)])
def test_threads_get_right_answers_while_pages_are_evicted_and_commits_land(metric, cache):
    vectors, stop = clustered_vectors(3000, 100), threading.Event()
    with vector_catalog(vectors, metric) as catalog:
        expected = [[hit.id for hit in hits] for hits in catalog.search_many(vectors[:40])]

    def read(seed):
        rounds = 0
        while rounds < 10 or not stop.is_set():
            at = (rounds := rounds + 1) * (2 * seed + 1) % 30
            found = catalog.search_many(vectors[at : at + (10 if seed else 1)])
            assert [[hit.id for hit in hits] for hits in found] == expected[at : at + len(found)]

    with Catalog.open("vectors.h5", cache=cache) as catalog, ThreadPoolExecutor(3) as threads:
        readers = [threads.submit(read, seed) for seed in range(3)]
        try:
            for number in range(6):
                catalog.add_vectors([f"far-{number}"], -40 * np.ones((1, 100)) - number)
        finally:
            stop.set()
        for reader in readers:
            reader.result()


def committed_share(memory):
    """Ask Windows how much of this buffer it has charged for."""
    start, done, committed = np.frombuffer(memory, np.uint8).ctypes.data, 0, 0
    region = (ctypes.c_uint64 * 6)()  # a MEMORY_BASIC_INFORMATION
    while done < memory.nbytes:
        assert ctypes.windll.kernel32.VirtualQuery(ctypes.c_void_p(start + done), region, ctypes.sizeof(region))
        done, committed = done + region[3], committed + region[3] * (region[4] & 0xFFFFFFFF == 0x1000)
    return committed / memory.nbytes


@only_on_windows
@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_windows_charges_only_for_the_vectors_that_are_held(metric, monkeypatch):
    def recorded(size, reserve=arrays.lazy_memory):
        made.append(reserve(size))
        return made[-1]

    vectors, made = clustered_vectors(1200, 512), []
    monkeypatch.setattr(arrays, "lazy_memory", recorded)
    with vector_catalog(vectors[:1100], metric) as catalog:
        for rows in (range(1100, 1150), range(1150, 1200)):
            catalog.add_vectors(map(str, rows), vectors[rows])
            for row in rows[:10]:
                assert catalog.search(vectors[row], k=1, strategy="exhaustive")[0].distance < 1e-2
    assert 0.4 < max(map(committed_share, made)) < 0.6
