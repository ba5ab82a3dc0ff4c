"""Short, seeded forms of benchmarks/durability, and what else a catalog must survive."""

import functools
import json
import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest

from benchmarks.durability import concurrency, crashes, damage, power
from benchmarks.durability.workload import FORKS, Workload, in_child, status_of
from cbir_core import Catalog, CatalogError, DamagedError, system
from cbir_core.store import journal, store
from conftest import SWATCHES, clustered_vectors, not_on_windows, vector_catalog

PLAID = SWATCHES / "plaid/navy-2.jpg"
TRIALS = 12 if FORKS else 4
posix_only = not_on_windows("needs POSIX signals or users")


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    return Workload(tmp_path_factory.mktemp("workload"))


@pytest.fixture(scope="module")
def events(workload):
    return power.record(workload)


def test_kills_at_random_moments(workload):
    assert crashes.kills(workload, TRIALS) == (TRIALS, 0)


@posix_only
def test_ctrl_c_at_random_moments(workload):
    assert crashes.interrupts(workload, TRIALS) == (TRIALS, 0)


@pytest.mark.parametrize("number", system.STOP_SIGNALS)
def test_a_signal_waits_until_the_commit_is_whole(number, monkeypatch):
    def write_at(fd, data, offset, real=system.write_at):
        if offset == 0:
            signal.raise_signal(number)
        return real(fd, data, offset)

    with vector_catalog(clustered_vectors(50)) as catalog:
        monkeypatch.setattr(system, "write_at", write_at)
        before = signal.signal(number, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                catalog.remove("3")
        finally:
            signal.signal(number, before)
        assert len(catalog) == 49
        assert Path("vectors.h5").read_bytes().startswith(b"cbir catalog")


@posix_only
def test_a_ctrl_c_that_lands_in_a_finalizer_still_stops_the_command(cli):
    Path("slow.py").write_text(
        "import signal, time, weakref\nweakref.finalize(set(), signal.raise_signal, signal.SIGINT)\ntime.sleep(20)"
    )
    restore = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # background jobs inherit SIG_IGN
    stopped = cli.process("plugins", "list", "--plugin", "slow.py", text=True, preexec_fn=restore)
    assert stopped.returncode == 130
    assert stopped.stderr.startswith("Interrupted")


def test_full_disks(workload):
    assert crashes.full_disks(workload, TRIALS) == (TRIALS, 0)


def test_power_cuts(workload, events):
    assert power.power_cuts(workload, events, 40) == (40, 0)


def test_power_cuts_where_a_whole_new_file_goes_through_the_log(workload, monkeypatch):
    monkeypatch.setattr(system, "REPLACES_OPEN_FILES", False)
    events = power.record(workload)
    assert "rename" not in {kind for kind, _, _ in events}
    assert power.power_cuts(workload, events, 40, seed=1) == (40, 0)


def test_a_long_log_that_was_never_applied_is_read_and_then_recovered(monkeypatch):
    vectors = clustered_vectors(1000, width=700)
    with vector_catalog(vectors) as catalog:
        catalog.remove("0")
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(system, "REPLACES_OPEN_FILES", False)
            patch.setattr(journal, "replay", lambda fd, record: 1 / 0)
            catalog.compact()
    with Catalog.open("vectors.h5") as catalog:
        for header in (b"\x89HDF", b"cbir"):
            assert Path("vectors.h5").read_bytes().startswith(header)
            assert not catalog.verify()
            assert [(hit.path, hit.id) for hit in catalog.search(vectors[999], 1)] == [("999", 999)]
            catalog.reindex()


def test_the_harness_fails_without_the_log_or_any_of_its_fsyncs(workload, events):
    sites = [site for site in power.fsync_sites(events) if site.startswith(("append_log", "replay"))]
    assert len(sites) == 4
    for broken in [power.record(workload, without_log=True), *(power.without_fsync(events, site) for site in sites)]:
        assert power.power_cuts(workload, broken, 300, stop_at_failure=True)[1] == 1


def test_damage_gives_a_clear_error_or_the_right_answer(workload):
    assert damage.damaged_catalogs(workload, 50).keys() <= {"clear error", "right answer"}


def test_readers_and_writers_together(tmp_path):
    """The harness raises at a wrong read or a lost write."""
    concurrency.readers_and_writers(tmp_path / "shared.h5", 3)
    with Catalog.open(tmp_path / "shared.h5") as catalog:
        assert {"0-1-a", "0-1-b", "1-1-a", "1-1-b"} <= {entry.path for entry in catalog.entries()}


def test_verify_notices_a_damaged_vector(swatches, cli):
    assert cli.json("verify") == {"ok": True, "problems": []}
    with h5py.File("catalog.h5", "r+") as h5:
        h5["features/1/vectors"][5, 0, 3] += 0.001
    assert "features/1/vectors" in cli.json("verify", code=1)["problems"][0]
    with pytest.raises(DamagedError, match="backup"), Catalog.open("catalog.h5") as catalog:
        catalog.search(PLAID, strategy="exhaustive")


def test_a_waiting_writer_says_so_and_times_out(swatches, cli):
    with swatches._store.file.sole_writer():
        result = cli.process("reindex", "--wait", 0.6, "--json")
        assert cli.json("info")["images"] == 48
        patient = subprocess.Popen(cli.command("remove", PLAID), stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert b"Waiting" in patient.stderr.readline()
    assert result.returncode == json.loads(result.stdout)["code"] == 4
    assert b"Waiting" in result.stderr
    assert b"--wait" in result.stderr
    assert patient.wait(60) == 0
    assert len(swatches) == 47
    assert os.listdir() == ["catalog.h5"]


@pytest.mark.parametrize("trap", ["link", "soft link", "storage", "virtual", "newer"])
def test_files_that_reach_outside_or_are_newer_are_refused_untouched(swatches, cli, trap):
    with h5py.File("catalog.h5", "r+") as h5:
        del h5["images/size"]
        if trap == "newer":
            h5.attrs["cbir_format"] = 4
        elif trap == "storage":
            h5.create_dataset("images/size", (48, 2), "i4", external=[("secret", 0, 384)])
        elif trap == "virtual":
            layout = h5py.VirtualLayout((48, 2), "i4")
            layout[:] = h5py.VirtualSource("other.h5", "data", (48, 2))
            h5.create_virtual_dataset("images/size", layout)
        else:
            h5["images/size"] = h5py.ExternalLink("other.h5", "/data") if trap == "link" else h5py.SoftLink("/x")
    before = Path("catalog.h5").read_bytes()
    for command in (["info"], ["add", SWATCHES], ["compact"]):
        assert ("Upgrade" if trap == "newer" else "external") in cli.error(*command)
    assert Path("catalog.h5").read_bytes() == before
    assert os.listdir() == ["catalog.h5"]


@posix_only
def test_a_read_only_catalog_in_a_read_only_folder():
    def as_nobody():
        if os.geteuid() == 0:
            os.setuid(65534)
        with Catalog.open(path) as catalog, pytest.raises(CatalogError, match="Permission denied"):
            assert catalog.search(vectors[3])[0].path == "3"
            catalog.remove("3")
        return 0

    with tempfile.TemporaryDirectory() as folder:
        path, vectors = Path(folder, "c.h5"), clustered_vectors(50)
        with vector_catalog(vectors, path=path) as catalog:
            catalog.search(vectors[0])
        path.chmod(0o444)
        os.chmod(folder, 0o555)
        assert status_of(in_child(as_nobody)) == 0


def test_a_large_change_goes_by_a_new_file_that_others_follow(monkeypatch):
    vectors = clustered_vectors(300)
    with vector_catalog(vectors) as writer, Catalog.open("vectors.h5") as reader:
        before = reader.search(vectors[0])
        os.chmod("vectors.h5", 0o640)
        mode = os.stat("vectors.h5").st_mode
        os.link("vectors.h5", "old.h5")
        monkeypatch.setattr(store, "_MOST_LOGGED_BYTES", 0)
        monkeypatch.setattr(store, "_MOST_LOGGED_SHARE", 0)
        writer.remove("0")
        assert reader.search(vectors[0], 9) == before[1:]
        assert not reader.verify()
        assert os.stat("vectors.h5").st_mode == mode
        writer.add_vectors(["0"], vectors[:1])
        assert reader.search(vectors[0])[0].path == "0"
        assert os.path.samefile("vectors.h5", "old.h5") != system.REPLACES_OPEN_FILES


def test_backups_are_consistent_during_writes():
    vectors = clustered_vectors(400)
    with vector_catalog(vectors[:100]) as writer, Catalog.open("vectors.h5") as reader:
        adding = threading.Thread(
            target=lambda: [
                writer.add_vectors(map(str, range(at, at + 10)), vectors[at : at + 10]) for at in range(100, 400, 10)
            ]
        )
        adding.start()
        backups = [reader.backup(f"backup-{number}.h5") for number in range(6)]
        adding.join()
    for path in backups:
        with Catalog.open(path) as backup:
            assert not backup.verify()
            assert len(backup) % 10 == 0
            assert backup.search(vectors[len(backup) - 1])[0].distance == 0


def test_compact_really_removes(swatches, cli):
    hit = swatches.search(PLAID)[0]
    cli("export", "all.npz")
    with np.load("all.npz") as exported:
        assert exported["color"].shape == (48, 232)
        vector = exported["texture"][exported["paths"].tolist().index(str(PLAID))]
    traces = [swatches.thumbnail(hit.id)[700:764], vector.tobytes()[:64]]
    before = [each.path for each in swatches.search(PLAID, 3)]
    thumbnails = {entry.path: swatches.thumbnail(entry.id) for entry in swatches.entries() if entry.id != hit.id}
    cli("remove", PLAID)
    assert all(trace in Path("catalog.h5").read_bytes() for trace in traces)
    assert "cbir compact" in cli.json("info")["todo"][0]
    cli("compact")
    assert not any(trace in Path("catalog.h5").read_bytes() for trace in traces)
    assert thumbnails == {entry.path: swatches.thumbnail(entry.id) for entry in swatches.entries()}
    assert [each.path for each in swatches.search(PLAID, 2, confirm=False)] == before[1:]
    assert cli.json("info")["todo"] == []
    assert cli.json("sync")["added"] == 0
    assert cli.json("verify", "--files")["ok"]
    assert cli.json("add", PLAID)["added"] == 1
