"""`cbir watch`, `serve --watch` and `watch()`, on real folders with the system's own events."""

import contextlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import watchfiles

from cbir_core import Catalog, Observer, watch
from conftest import PRESSABLE, listed, needs_symlinks, not_on_windows, picture, press, write_images
from serving import Client, serving

SETTLE = 0.2


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Watching:
    """`watch` in a thread, on a catalog object of its own, with a count of its syncs."""

    def __init__(self, path, wait, options):
        self.reports, self.notices, self.syncs, self.stop = [], [], 0, threading.Event()
        self.catalog = Catalog.open(path, wait=wait)
        self._sync, self.catalog.sync = self.catalog.sync, self._counted
        options = {"settle": SETTLE, "jobs": 1} | options
        reports = watch(self.catalog, stop=self.stop, notify=self.notices.append, **options)
        self.thread = threading.Thread(target=lambda: [self.reports.append(each) for each in reports])
        self.thread.start()

    def _counted(self, **options):
        report = self._sync(**options)
        self.syncs += 1
        return report

    def await_syncs(self, more):
        wanted = self.syncs + more
        until(lambda: self.syncs >= wanted)

    def total(self, name):
        return sum(getattr(report, name) for report in self.reports)

    def skipped(self):
        return [Path(each.path).name for report in self.reports for each in report.skipped]

    def close(self):
        self.stop.set()
        self.thread.join()
        self.catalog.close()


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(path="catalog.h5", wait=60, ready=True, **options):
            watching = stack.enter_context(contextlib.closing(Watching(path, wait, options)))
            until(lambda: watching.syncs or not ready)
            return watching

        yield start


@pytest.fixture
def photos(catalog):
    write_images("photos", [1, 2])
    catalog.add("photos", exclude=["drafts"], jobs=1)
    return catalog


def encoded(seed):
    buffer = io.BytesIO()
    picture(seed, (200, 160)).save(buffer, "JPEG")
    return buffer.getvalue()


def silent(*_, **__):
    while True:
        yield set()


def test_it_follows_new_edited_moved_and_deleted_files(photos, start):
    ids = {Path(entry.path).name: entry.id for entry in photos.entries()}
    write_images("photos", [3])
    watching = start()
    until(lambda: len(photos) == 3)

    write_images("photos/new/deep", [4])
    until(lambda: "photos/new/deep/4.png" in listed(photos))
    os.rename("photos/1.png", "photos/new/one.png")
    until(lambda: "photos/new/one.png" in listed(photos))
    assert Path(photos.entries([ids["1.png"]])[0].path).name == "one.png"

    picture(9).save("photos/3.png")
    until(lambda: watching.total("updated"))
    os.remove("photos/2.png")
    until(lambda: watching.reports[-1].missing)
    assert [entry.id for entry in photos.entries(missing=True)] == [ids["2.png"]]
    assert [watching.total(name) for name in ("added", "updated", "moved", "removed")] == [2, 1, 1, 0]


def test_it_follows_a_sidecar(photos, start):
    watching = start()
    Path("photos/1.xmp").write_text(
        '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<r:Description xmlns:x="http://ns.adobe.com/xap/1.0/" x:Rating="4"/></r:RDF>'
    )
    until(lambda: watching.total("described"))
    assert [Path(entry.path).name for entry in photos.entries(where="rating=4")] == ["1.png"]


def test_a_slow_copy_is_read_once_it_is_whole_and_holds_nothing_back(photos, start):
    watching, data, done = start(settle=1.5), encoded(5), threading.Event()

    def copy():
        with open("photos/slow.jpg", "wb", buffering=0) as file:
            file.write(data[:900])
            while not done.wait(0.05):
                file.write(data[file.tell() : file.tell() + 1])
            file.write(data[file.tell() :])

    (copier := threading.Thread(target=copy)).start()
    try:
        write_images("photos", [3])
        until(lambda: watching.total("added"))
        assert listed(photos) == ["photos/1.png", "photos/2.png", "photos/3.png"]
    finally:
        done.set()
        copier.join()
    until(lambda: watching.total("added") == 2)
    assert (watching.skipped(), watching.total("updated")) == ([], 0)
    assert not any(report.notes for report in watching.reports)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open for writing")
def test_a_copy_that_stalls_is_waited_for(photos, start):
    watching, data = start(every=SETTLE), encoded(5)
    Path("photos/empty.jpg").touch()
    with open("photos/stalled.jpg", "wb", buffering=0) as file:
        file.write(data[:900])
        watching.await_syncs(4)
        assert watching.reports == []
        file.write(data[900:])
    Path("photos/empty.jpg").write_bytes(encoded(6))
    until(lambda: watching.total("added") == 2)
    assert (watching.skipped(), watching.total("updated")) == ([], 0)


def test_a_steady_stream_does_not_hold_back_its_first_files(photos, start):
    start()
    seeds = iter(range(10, 10_000))
    until(lambda: write_images("photos", [next(seeds)]) and "photos/10.png" in listed(photos))


@not_on_windows("a folder that is watched cannot be renamed")
def test_it_outlasts_an_unplugged_drive(photos, start):
    watching = start()
    os.rename("photos", "away")
    until(lambda: watching.reports)
    assert (watching.reports[0].offline, len(photos)) == ([os.path.realpath("photos")], 2)
    write_images("away", [3])
    shutil.copytree("away", "back")  # as after a mount, no watch survives
    os.rename("back", "photos")
    until(lambda: len(photos) == 3)
    write_images("photos", [4])
    until(lambda: watching.total("added") == 2)
    assert (watching.reports[-1].offline, watching.total("missing")) == ([], 0)


def test_it_notices_what_another_writer_adds_and_relinks(photos, start):
    start()
    write_images("more", [3])
    (single,) = write_images("loose", [4])
    photos.add(["more", single], jobs=1)  # so the watcher does not hold the lock
    shutil.copytree("photos", "moved")
    photos.relink("photos", "moved")
    write_images("more", [5])
    write_images("moved", [6])
    until(lambda: {"more/5.png", "moved/6.png"} <= set(listed(photos)))
    (id,) = [entry.id for entry in photos.entries() if Path(entry.path).name == "4.png"]
    before = photos.thumbnail(id)
    picture(7).save(single)
    until(lambda: photos.thumbnail(id) != before)


@needs_symlinks
@pytest.mark.parametrize("as_on_macos", [False, True])
def test_it_watches_linked_folders(photos, start, monkeypatch, as_on_macos):
    def with_real_paths(*folders, watch=watchfiles.watch, **options):
        for changes in watch(*folders, **options):
            yield {(change, str(Path(path).parent.resolve() / Path(path).name)) for change, path in changes}

    if as_on_macos:
        monkeypatch.setattr(watchfiles, "watch", with_real_paths)
    write_images("elsewhere", [3])
    watching = start()
    os.symlink(os.path.abspath("elsewhere"), "photos/link")
    until(lambda: watching.total("added") == 1)
    time.sleep(1.5)  # a sync follows the new watch, and would find the next file without any event
    write_images("elsewhere", [4])
    until(lambda: "photos/link/4.png" in listed(photos))


def test_it_outlasts_a_writer_that_holds_the_lock(photos, start):
    holding, release = threading.Event(), threading.Event()

    class Slow(Observer):
        def progress(self, *_):
            holding.set()
            release.wait(60)

    write_images("more", [3])
    with Catalog.open("catalog.h5", observer=Slow()) as other:
        (writer := threading.Thread(target=other.add, args=["more"], kwargs={"jobs": 1})).start()
        holding.wait(60)
        watching = start(wait=0, ready=False)
        write_images("photos", [4])
        until(lambda: watching.notices)
        release.set()
        writer.join()
    until(lambda: len(photos) == 4)
    (notice,) = watching.notices
    assert "has another writer" in notice


def test_its_own_catalog_and_other_files_start_no_sync(start):
    write_images("photos/drafts", [1])
    with Catalog.create("photos/catalog.h5") as catalog:
        catalog.add("photos", exclude=["drafts"])
        watching = start("photos/catalog.h5")
        write_images("photos", [2])
        until(lambda: watching.total("added"))
        time.sleep(3 * SETTLE)
        syncs = watching.syncs
        catalog.compact()
        write_images("photos/drafts", [3])
        write_images("photos/.cache", [4])
        Path("photos/notes.txt").write_text("notes")
        time.sleep(6 * SETTLE)
        assert (watching.syncs, listed(catalog)) == (syncs, ["photos/2.png"])


def test_what_stays_wrong_is_told_once(photos, start):
    write_images("drive", [3])
    photos.add("drive", jobs=1)
    shutil.rmtree("drive")
    os.remove("photos/2.png")
    Path("photos/broken.jpg").write_bytes(b"not a picture")
    watching = start(every=0.05)
    until(watching.skipped)
    told = len(watching.reports)
    watching.await_syncs(3)
    assert (len(watching.reports), watching.skipped()) == (told, ["broken.jpg"])


def test_a_share_without_events_is_synced_now_and_then(photos, start, monkeypatch):
    monkeypatch.setattr(watchfiles, "watch", silent)
    start(every=0.3)
    write_images("photos", [3])
    until(lambda: len(photos) == 3)


def test_it_goes_on_when_the_system_refuses_more_watches(photos, start, monkeypatch):
    def refusing(*_, **__):
        raise OSError("OS file watch limit reached.")
        yield

    monkeypatch.setattr(watchfiles, "watch", refusing)
    monkeypatch.setattr("cbir_core.app.watching.loop._EVERY_UNWATCHED", 0.3)
    watching = start()
    write_images("photos", [3])
    until(lambda: len(photos) == 3)
    (notice,) = watching.notices
    assert "watch limit reached" in notice


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' names are always Unicode")
def test_a_name_that_is_not_unicode_does_not_stop_it(photos, start, monkeypatch):
    monkeypatch.setattr("cbir_core.app.watching.events._POLL_SECONDS", SETTLE)
    watching = start()
    Path(os.fsdecode(b"photos/caf\xe9.jpg")).write_bytes(encoded(3))
    until(lambda: watching.total("added") == 1)
    write_images("photos", [4])
    until(lambda: watching.total("added") == 2)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' names are always Unicode")
@pytest.mark.parametrize("make", [Path.touch, Path.mkdir])
def test_a_name_that_is_not_unicode_does_not_keep_it_syncing(photos, start, monkeypatch, make):
    monkeypatch.setattr("cbir_core.app.watching.events._POLL_SECONDS", SETTLE)
    monkeypatch.setattr("cbir_core.app.watching.loop._ROOTS_EVERY", 0.1)
    make(Path(os.fsdecode(b"photos/caf\xe9")))
    os.symlink("nowhere", "photos/dangling")
    watching = start()
    until(lambda: watching.notices)
    time.sleep(8 * SETTLE)
    assert watching.syncs <= 2
    write_images("photos", [3])
    until(lambda: watching.total("added"))
    (notice,) = watching.notices
    assert "caf" in notice


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_a_line_for_each_change_and_stops_cleanly(photos, number):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PRESSABLE, "watch", "--json", "--settle", "0.2", "--every", "0.2"], **pipes) as process:
        try:
            assert process.stderr.readline().startswith(b"Watching 1 folder")
            write_images("photos", [3])
            assert json.loads(process.stdout.readline())["added"] == 1
            os.remove("photos/1.png")
            assert json.loads(process.stdout.readline())["missing"] == 1
            press(process, number)
            assert (process.wait(60), process.stdout.read(), process.stderr.read()) == (0, b"", b"")
        finally:
            process.kill()
    assert photos.verify() == []


def test_serve_watches_and_answers_meanwhile(photos):
    with serving("catalog.h5", "--watch", "--settle", "0.2", pressable=True) as (process, url):
        client = Client(url)
        write_images("photos", range(3, 13))
        until(lambda: client.json("/api/catalog")["images"] == 12)
        assert json.loads(process.stdout.readline())["added"] > 0
        press(process, signal.SIGINT)
        assert process.wait(60) == 0


def test_serving_a_folder_again_leaves_out_what_was_removed_from_it():
    removed, *_ = write_images("cloth", range(3))
    with Catalog.create("cloth.h5", "color") as catalog:
        catalog.add("cloth")
        catalog.remove(removed)
        write_images("cloth", [3])
        with serving("cloth.h5", "cloth", "--settle", "0.2") as (process, _):
            assert json.loads(process.stdout.readline())["added"] == 1
        assert len(catalog) == 3


def test_bad_options(cli, catalog):
    assert "above 0" in cli.error("watch", "--every", "0", code=2)
    assert "above 0" in cli.error("serve", "--watch", "--settle", "nan", code=2)
    assert "go with --watch" in cli.error("serve", "--every", "5", code=2)
    assert "no catalog" in cli.error("watch", "-c", "other.h5")
