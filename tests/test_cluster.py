"""Extraction on a real Dask scheduler with two worker processes, all on loopback."""

import os
import shutil
import signal
import socket
import time

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, Catalogs, CbirError, PluginError
from conftest import SWATCHES, WINDOWS, Watcher, need_module, write_images, write_plugin


@pytest.fixture(scope="module")
def cluster():
    need_module("distributed")
    import dask
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Dask's profiler and its checks on itself would run many times a second, in every process.
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    with dask.config.set(quiet), LocalCluster(**options) as running, Client(running, set_as_default=False) as client:
        yield client


def test_a_killed_worker_changes_nothing(cluster, swatches):
    victim = next(iter(cluster.run(os.getpid).values()))

    class Saboteur(Watcher):
        def progress(self, label, done, total):
            if (label, done) == ("Extracting", 2):
                os.kill(victim, signal.SIGTERM if WINDOWS else signal.SIGKILL)

    with Catalog.create("cluster.h5", observer=Saboteur()) as catalog:
        report = catalog.add(SWATCHES, scheduler=cluster.scheduler.address)
        assert (report.added, report.skipped) == (48, [])
        assert catalog.entries() == swatches.entries()
        catalog.export("cluster.npz")
    swatches.export("local.npz")
    with np.load("cluster.npz") as theirs, np.load("local.npz") as ours:
        assert all(np.array_equal(theirs[name], ours[name]) for name in ours)
    cluster.wait_for_workers(2)
    assert victim not in cluster.run(os.getpid).values()


@pytest.mark.parametrize(
    ("elsewhere", "message"),
    [("name = 'other'", "lacks a plugin"), ("revision = 2", "other vectors"), ("gain = 2", "other vectors")],
)
def test_a_worker_with_another_plugin_is_an_error(cluster, elsewhere, message):
    body = f"""
        class Mine(Extractor):
            name, gain = "mine", 1
            if os.getpid() != {os.getpid()}:
                {elsewhere}
            def extract(self, picture):
                return self.gain * picture.rgb.mean(axis=(0, 1))
    """
    with Catalog.create("catalog.h5", "mine", plugins=[write_plugin("mine", body, "Mine")]) as catalog:
        with pytest.raises(PluginError, match=message):
            catalog.add(SWATCHES, scheduler=cluster.scheduler.address)
        assert len(catalog) == 0


def test_time_in_the_queue_is_not_held_against_a_file(cluster):
    write_images("photos", [1])
    others = [cluster.submit(time.sleep, 5, workers=[each], priority=1, pure=False) for each in cluster.nthreads()]
    with Catalog.create("catalog.h5") as catalog:
        report = catalog.add("photos", scheduler=cluster.scheduler.address, timeout=1.5)
    assert (report.added, report.skipped) == (1, [])
    assert any(each.done() for each in others)


@pytest.mark.parametrize(("trouble", "reason"), [("time.sleep(600)", "hung"), ("os._exit(1)", "crashed")])
def test_a_bad_file_is_skipped_and_costs_the_cluster_no_worker(cluster, trouble, reason):
    body = f"""
        class Mine(Extractor):
            name = "mine"
            def extract(self, picture):
                if (picture.rgb == (255, 0, 0)).all():
                    {trouble}
                return picture.rgb.mean(axis=(0, 1))
    """
    write_images("photos", range(4))
    Image.new("RGB", (9, 9), "red").save("photos/0-red.png")
    before = cluster.run(os.getpid)
    with Catalog.create("catalog.h5", "mine", plugins=[write_plugin("mine", body, "Mine")]) as catalog:
        report = catalog.add("photos", scheduler=cluster.scheduler.address, timeout=1.5)
    assert report.added == 4
    assert [reason in each.reason for each in report.skipped] == [True]
    assert cluster.run(os.getpid) == before


def test_workers_keep_their_catalogs_open_and_search_them(cluster, cli):
    def kept():
        from cbir_core.federation import hosts

        return {path.name: id(catalog) for path, (_, catalog) in hosts._open.items()}

    names, address = ["dots", "plaid", "stripes", "weave"], cluster.scheduler.address
    for name in names:
        with Catalog.create(f"{name}.h5") as catalog:
            catalog.add(SWATCHES / name)
    paths, query = [f"{name}.h5" for name in names], shutil.copy(SWATCHES / "plaid" / "red-1.jpg", "query.jpg")
    with Catalogs(paths) as local, Catalogs(paths, scheduler=address) as remote:
        hits = remote.search(query, 30)
        assert [hit.to_json() for hit in hits] == [hit.to_json() for hit in local.search(query, 30)]
        before = cluster.run(kept)
        assert sorted(map(len, before.values())) == [2, 2]
        assert remote.search(hits[20], like=[hits[0]]) == local.search(hits[20], like=[hits[0]])
        options = [word for path in paths for word in ("-c", path)]
        (result,) = cli.json("match", query, *options, "--scheduler", address, "-j", 1)["results"]
        assert (result["match"], result["catalog"]) == ("identical", str(hits[0].catalog))
        assert cluster.run(kept) == before

        os.kill(next(iter(cluster.run(os.getpid).values())), signal.SIGTERM if WINDOWS else signal.SIGKILL)
        assert remote.search(query, 30) == hits
        assert "gone.h5" in cli.error("search", query, *options, "-c", "gone.h5", "--scheduler", address)


def test_searches_go_on_when_the_scheduler_is_back(swatches, monkeypatch):
    need_module("distributed")
    from distributed import LocalCluster

    monkeypatch.setattr("cbir_core.extraction.cluster._CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    query = SWATCHES / "plaid" / "red-1.jpg"
    with LocalCluster(scheduler_port=port, **options) as running:
        remote = Catalogs(["catalog.h5"], scheduler=running.scheduler_address)
        hits = remote.search(query)
    with remote:
        time.sleep(1.5)  # until its client has given up
        with pytest.raises(CbirError, match="Cannot reach a Dask scheduler"):
            remote.search(query)
        with LocalCluster(scheduler_port=port, **options):
            assert remote.search(query) == hits
