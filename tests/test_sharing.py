"""One catalog under several names, in several hands, and on systems that are not a plain Linux disk."""

import contextlib
import errno
import io
import os
import shutil
import struct
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import pytest

from cbir_core import Catalog, CatalogError, DamagedError, LockTimeoutError, Observer, system
from conftest import clustered_vectors, needs_symlinks, not_on_windows, vector_catalog

VECTORS = clustered_vectors(200)
posix_only = not_on_windows("Windows has no such call, or keeps an open file in place")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="imitates another system on Linux")


@pytest.fixture
def held():
    with vector_catalog(VECTORS[:50], path="a.h5") as made:
        yield made


def writing(catalog):
    """As during a long `add`."""
    return catalog._writer._store.file.sole_writer()


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def assert_locked(path):
    with Catalog.open(path, wait=0.05) as other, pytest.raises(LockTimeoutError, match="another writer"):
        other.remove("1")


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=needs_symlinks)])
def test_a_writer_keeps_out_one_that_comes_by_another_name(held, cli, link):
    os.mkdir("elsewhere")
    link(held.path, "elsewhere/b.h5")
    with writing(held):
        assert_locked("elsewhere/b.h5")
        assert cli.process("reindex", "-c", "elsewhere/b.h5", "--wait", 0.1).returncode == 4
        assert cli.json("info", "-c", "elsewhere/b.h5")["images"] == 50


@pytest.mark.parametrize("second", ["link", "object", "thread"])
def test_two_writers_lose_nothing(held, second):
    def add(catalog, numbers):
        for number in numbers:
            catalog.add_vectors([str(number)], VECTORS[number : number + 1])

    os.link("a.h5", "b.h5")
    with Catalog.open("b.h5" if second == "link" else "a.h5") as other, ThreadPoolExecutor() as pool:
        list(pool.map(add, [held, held if second == "thread" else other], [range(50, 65), range(65, 80)]))
    assert len(held) == 80
    assert not held.verify()


@posix_only
@pytest.mark.parametrize("change", [lambda catalog: catalog.remove("1"), Catalog.compact])
def test_a_catalog_that_is_renamed_stays_locked_and_its_successor_is_left_alone(held, change):
    with writing(held):
        os.rename("a.h5", "b.h5")
        assert_locked("b.h5")
        before = Path(shutil.copy("b.h5", "a.h5")).read_bytes()
        with pytest.raises(CatalogError, match="moved or replaced"):
            change(held)
    assert Path("a.h5").read_bytes() == Path("b.h5").read_bytes() == before
    assert sorted(os.listdir()) == ["a.h5", "b.h5"]


def test_compact_keeps_the_lock_and_a_waiting_writer_commits_to_the_new_file(held, cli):
    with Catalog.open("a.h5") as reader:
        with writing(held):
            waiting = subprocess.Popen(cli.command("remove", "7", "-c", "a.h5"), stderr=subprocess.PIPE)
            assert b"Waiting" in waiting.stderr.readline()
            held.remove("3")
            held.compact()
            assert_locked("a.h5")
        waiting.communicate(timeout=60)
        assert waiting.returncode == 0
        assert len(reader) == 48
        assert not reader.verify()
    assert os.listdir() == ["a.h5"]


def test_only_one_of_several_creates_a_catalog():
    def create(number):
        with contextlib.suppress(CatalogError), Catalog.create("a.h5", f"vector:dim={number + 2}") as made:
            return made.add_vectors(["one"], VECTORS[:1, : number + 2]).added
        return 0

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(create, range(4))) == 1
    assert os.listdir() == ["a.h5"]


def test_a_backup_fills_an_empty_file(held):
    Path("b.h5").touch()
    with Catalog.open(held.backup("b.h5")) as backup:
        assert len(backup) == 50
        assert not backup.verify()


def test_a_snapshot_outlasts_a_backup_made_in_it(held):
    class Listener(Observer):
        def notice(self, message):
            waiting.set()

    waiting = threading.Event()
    with Catalog.open("a.h5", observer=Listener()) as writer, ThreadPoolExecutor() as pool, held.snapshot():
        held.backup("b.h5")
        pool.submit(writer.remove, "3")
        assert waiting.wait(30)
        assert held.search(VECTORS[3])[0].path == "3"
    assert len(held) == 49


def test_a_read_only_catalog_is_searched(held):
    held.close()
    os.chmod("a.h5", 0o444)
    with Catalog.open("a.h5") as catalog:
        assert catalog.search(VECTORS[3])[0].path == "3"


@pytest.mark.parametrize("locking", [None, False])
def test_a_catalog_that_h5py_has_open_in_this_process_is_read(held, locking):
    with h5py.File("a.h5", locking=locking) as h5, Catalog.open("a.h5") as catalog:
        assert catalog.search(VECTORS[3])[0].path == "3"
        assert not catalog.verify()
        assert len(h5["images/state"]) == 50


def test_a_commit_waits_for_h5py(held):
    class Closer(Observer):
        def notice(self, message):
            h5.close()

    with h5py.File("a.h5") as h5, Catalog.open("a.h5", observer=Closer()) as catalog:
        catalog.remove("3")
        assert not h5
        assert len(catalog) == 49


def test_hdf5_s_own_locking_may_be_forced_on(held, cli):
    held.remove("3")
    done = cli.process("compact", "-c", "a.h5", "--wait", 0, env=os.environ | {"HDF5_USE_FILE_LOCKING": "TRUE"})
    assert done.returncode == 0
    assert b"Waiting" not in done.stderr
    assert len(held) == 49


@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE, errno.EACCES, errno.ENOMEM, None])
def test_a_failing_read_is_never_called_damage(held, monkeypatch, number):
    class Flaky(io.FileIO):
        def readinto(self, buffer):
            nonlocal reads
            reads += 1
            if reads == doomed:
                raise OSError(number, os.strerror(number)) if number else MemoryError
            return super().readinto(buffer)

    def use():
        with Catalog.open("a.h5") as catalog:
            assert catalog.search(VECTORS[3])[0].path == "3"
            assert not catalog.verify()

    monkeypatch.setattr(io, "FileIO", Flaky)
    reads = doomed = 0
    use()
    assert reads > 50
    for doomed in range(1, reads, 3 if number == errno.EIO else 11):  # noqa: B007
        reads = 0
        with pytest.raises(CatalogError) as raised:
            use()
        assert not isinstance(raised.value, DamagedError)


@posix_only
def test_too_many_open_files_is_not_damage(held):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Catalog.open("a.h5") as catalog:
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            with pytest.raises(CatalogError, match=r"Cannot read .*Too many open files"):
                catalog.entries()
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert len(catalog.entries()) == 50


@posix_only
def test_an_owner_that_cannot_be_set_stops_neither_compact_nor_backup(held, monkeypatch):
    os.chmod("a.h5", 0o640)
    monkeypatch.setattr(os, "fchown", failing(errno.EINVAL))
    held.compact()
    assert held.backup("b.h5").stat().st_mode & 0o777 == held.path.stat().st_mode & 0o777 == 0o640


@linux_only
def test_nfs_where_a_flock_locks_every_byte_and_needs_a_writable_file_to_be_exclusive(monkeypatch):
    import fcntl

    def flock(fd, how):
        kind = {fcntl.LOCK_SH: fcntl.F_RDLCK, fcntl.LOCK_EX: fcntl.F_WRLCK}.get(how & ~fcntl.LOCK_NB, fcntl.F_UNLCK)
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, 0, 0, 0, 0))

    def fstatfs(fd, facts):
        facts[0] = 0x6969
        return 0

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(system, "_libc", types.SimpleNamespace(fstatfs=fstatfs))
    with vector_catalog(VECTORS[:50], path="a.h5") as catalog, writing(catalog):
        catalog.remove("3")
        catalog.compact()
        catalog.backup("b.h5")
        assert_locked("a.h5")
        assert len(catalog) == 49


@linux_only
@pytest.mark.parametrize("refusal", [None, errno.ENOTSUP, errno.EIO])
def test_macos_flushes_the_drive_s_cache_where_it_can(monkeypatch, refusal):
    calls = []

    def fcntl(fd, command):
        calls.append(command)
        if refusal:
            failing(refusal)()

    monkeypatch.setattr(system, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(system, "fcntl", types.SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda fd: calls.append("plain"))
    with pytest.raises(OSError) if refusal == errno.EIO else contextlib.nullcontext():
        system.sync(0)
    assert calls == (["full", "plain"] if refusal == errno.ENOTSUP else ["full"])


@linux_only
@pytest.mark.parametrize("has_flock", [True, False])
def test_a_volume_without_locks_is_read_and_never_written(swatches, cli, monkeypatch, has_flock):
    def refuse(*_):
        raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))

    before, query = Path("catalog.h5").read_bytes(), swatches.entries()[0].path
    monkeypatch.setattr(system, "_set_lock", refuse)
    if not has_flock:
        monkeypatch.setattr("fcntl.flock", refuse)
    assert cli.names(query)
    for command in ("info", "list", "verify"):
        cli(command)
    for command in (["sync"], ["remove", query], ["backup", "copy.h5"], ["add", query, "-c", "new.h5"]):
        assert "local disk" in cli.error(*command)
    assert (os.listdir(), Path("catalog.h5").read_bytes()) == (["catalog.h5"], before)
