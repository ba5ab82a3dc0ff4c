"""A fixed run of add, remove, sync, reindex and compact, and what the catalog holds after each commit."""

import contextlib
import hashlib
import multiprocessing
import shutil
import sys
import traceback
from unittest import mock

import numpy as np
from PIL import Image

from cbir_core import Catalog, CbirError
from cbir_core.extraction.workers import LocalWorkers
from cbir_core.store.file import CatalogFile

SCHEME = "histogram:space=rgb,metric=l2+moments"
FORKS = "fork" in multiprocessing.get_all_start_methods()
PROCESSES = multiprocessing.get_context("fork" if FORKS else "spawn")


@contextlib.contextmanager
def instrumented(on_commit):
    """Report each commit, and extract in this process, so that the time goes into writing and not start-up."""

    def reporting(method):
        def wrapper(*arguments):
            result = method(*arguments)
            on_commit()
            return result

        return wrapper

    with (
        mock.patch.object(LocalWorkers, "run", lambda _, task, jobs, alone, timeout: task(jobs, alone)),
        mock.patch.object(CatalogFile, "change", reporting(CatalogFile.change)),
        mock.patch.object(CatalogFile, "replace", reporting(CatalogFile.replace)),
    ):
        yield


def in_child(work, *arguments):
    """Start `work` in a process, whose exit status is what it returns."""
    child = PROCESSES.Process(target=_exit_with, args=(work, arguments))
    child.start()
    return child


def _exit_with(work, arguments):
    try:
        sys.exit(work(*arguments))
    except Exception:
        traceback.print_exc()
        sys.exit(99)


def status_of(child, limit=60):
    child.join(limit)
    child.terminate()
    child.join()
    return child.exitcode


def guarded(work):
    """Call it in a fork, since a broken file may crash HDF5. Without forks, such a crash ends the whole run."""
    return status_of(in_child(work)) if FORKS else work()


class Workload:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "catalog.h5"
        self.spare = folder / "a/5.png"  # in every state, so that its removal is a commit
        rng = np.random.default_rng(0)
        for name in [f"a/{n}" for n in range(40)] + [f"b/{n}" for n in range(12)] + [f"later/{n}" for n in range(6)]:
            (folder / name).parent.mkdir(exist_ok=True)
            Image.fromarray(rng.integers(rng.integers(2, 256, 3), size=(24, 24, 3), dtype=np.uint8)).save(
                folder / f"{name}.png"
            )
        with instrumented(lambda: None), Catalog.create(self.path, SCHEME) as catalog:
            catalog.add(folder / "a")
        (folder / "a/0.png").unlink()
        (folder / "a/1.png").rename(folder / "a/moved.png")
        (folder / "later").rename(folder / "a/later")
        self.start = self.path.read_bytes()
        self.states = [self.state()]
        self.run(lambda: self.states.append(self._state_of_copy()))

    def reset(self, content=None):
        self.path.unlink()
        self.path.write_bytes(self.start if content is None else content)

    def run(self, on_commit):
        with instrumented(on_commit), Catalog.open(self.path) as catalog:
            catalog.add(self.folder / "b")
            catalog.remove([self.folder / "a/2.png", self.folder / "b/3.png"])
            catalog.sync(prune=True)
            catalog.reindex(clusters=5)
            catalog.compact()
            catalog.add(self.folder / "a/2.png")

    def state(self, path=None):
        with Catalog.open(path or self.path) as catalog:
            if problems := catalog.verify():
                raise CbirError(problems[0])
            catalog.export(self.folder / "export.npz")
            with np.load(self.folder / "export.npz") as arrays:
                vectors = hashlib.sha256(b"".join(arrays[name].tobytes() for name in arrays)).hexdigest()
            return vectors, str(catalog.schemes()), str(catalog.info()["roots"])

    def survived(self, acknowledged):
        """It verifies, holds every acknowledged commit and at most one more, and takes a new one."""

        def check():
            try:
                if self.state() not in self.states[acknowledged : acknowledged + 2]:
                    return 1
                with Catalog.open(self.path, wait=1) as catalog:
                    catalog.remove(self.spare)
                    return len(catalog.verify())
            except CbirError:
                return 1

        return guarded(check) == 0

    def _state_of_copy(self):
        return self.state(shutil.copy(self.path, self.folder / "copy.h5"))
