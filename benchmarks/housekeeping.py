"""Long random sequences of what people do to their folders and catalogs, checked against a plain model.

python -m benchmarks.housekeeping [STEPS]. The tests run a short form.
"""

import functools
import itertools
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from benchmarks.common import fresh_processes, table
from cbir_core import Catalog
from cbir_core.extraction.workers import LocalWorkers

STEPS_A_RUN = 250
ODDS = {
    "create": 10, "edit": 5, "touch": 2, "move": 8, "swap": 4, "copy": 4, "delete": 4, "link": 1, "rename_folder": 3,
    "relink": 3, "add_folder": 2, "add_nested_root": 1, "add_file": 2, "remove_file": 5, "remove_folder": 2, "sync": 12,
    "prune": 3, "compact": 2, "plug": 3, "move_all": 1, "copy_all": 1, "move_catalog": 1,
}  # fmt: skip


@dataclass(eq=False)
class File:
    picture: int
    removed_at: Path | None = None
    stirred: bool = False
    """Moved since it was removed."""
    retouches: int = 0


def pixels(picture, retouches=0):
    """Each number of `retouches` gives other bytes, and hardly another picture."""
    made = np.random.default_rng(picture).integers(256, size=(6, 6, 3), dtype=np.uint8).repeat(2, 0).repeat(2, 1)
    made[0, :, 0] ^= np.uint8([retouches >> bit & 1 for bit in range(12)])
    return made


def moved(path, old, new):
    return new / path.relative_to(old) if path.is_relative_to(old) else path


class Household:
    """A home folder that holds the catalog and two roots, and a drive that comes and goes."""

    odds = ODDS

    def __init__(self, top, seed):
        self.top, self.random, self.numbers = top, random.Random(seed), itertools.count(1)
        self.home, self.drive, self.online = top / "home", top / "drive", True
        self.roots = [self.home / "p", self.home / "q", self.drive]
        self.folders = [*self.roots, self.home / "p/a", self.home / "p/a/b", self.drive / "c"]
        self.files, self.twinned, self.ever_removed = {}, set(), set()
        self.barred, self.doubtful = set(), set()
        self.pictures = {}
        """By id, what each image showed when it was last listed."""
        """Removed folders; and those that were then renamed behind the catalog's back."""
        self.known, self.linked, self.checked = {}, set(), set()
        for folder in self.folders:
            folder.mkdir(parents=True)
            self.write(folder / "first.bmp", File(next(self.numbers)))
        self.path = self.home / "catalog.h5"
        self.catalog = Catalog.create(self.path, "moments:space=rgb")
        self.catalog.add(self.roots)
        self.sync()

    def step(self):
        (name,) = self.random.choices(list(self.odds), list(self.odds.values()))
        getattr(self, name)()
        assert set(self.listed()) == set(self.known), name
        return name

    # The disk

    def create(self):
        self.write(self.fresh_path(), File(next(self.numbers)))

    def edit(self):
        for path in self.some_files(1):
            self.write(path, File(next(self.numbers)))

    def touch(self):
        for path in self.some_files(1):
            if not self.files[path].removed_at:
                self.write(path, self.files[path])

    def move(self):
        for path in self.some_files(1):
            self.rename(path, self.fresh_path())

    def swap(self, paths=None):
        if len(paths := self.some_files(2) if paths is None else paths) == 2:
            aside = self.fresh_path()
            for old, new in ((paths[0], aside), (paths[1], paths[0]), (aside, paths[1])):
                self.rename(old, new)

    def copy(self):
        for path in self.some_files(1):
            self.twinned.add(self.files[path].picture)
            self.write(self.fresh_path(), File(self.files[path].picture, retouches=self.files[path].retouches))

    def delete(self):
        for path in self.some_files(1):
            path.unlink()
            del self.files[path]

    def link(self):
        """A linked folder that leads out of the roots, and a second way to a folder within them."""
        if os.name == "nt":
            return
        outside, name = self.top / f"outside{next(self.numbers)}", f"link{next(self.numbers)}"
        outside.mkdir()
        (self.roots[0] / name).symlink_to(outside)
        (self.roots[1] / name).symlink_to(f"../{self.roots[0].name}")
        self.linked.add(self.roots[0] / name)
        self.folders.append(self.roots[0] / name)
        self.write(self.roots[0] / name / "first.bmp", File(next(self.numbers)))

    def rename_folder(self, told=False):
        inner = [each for each in self.reachable(self.folders) if each not in self.roots and not self.is_linked(each)]
        old = self.random.choice(inner)
        new = old.with_name(f"folder{next(self.numbers)}")
        nested = {Path(root["path"]) for root in self.catalog.info()["roots"]}
        if not told and any(root.is_relative_to(old) for root in nested):
            return None  # a root that vanishes is offline, and wants a relink
        old.replace(new)
        self.folders = [moved(each, old, new) for each in self.folders]
        self.files = {moved(path, old, new): file for path, file in self.files.items()}
        if not told:
            self.doubtful |= {moved(each, old, new) for each in self.barred | self.doubtful if each.is_relative_to(old)}
            self.barred = {each for each in self.barred if not each.is_relative_to(old)}
        return old, new

    def plug(self):
        aside = self.top / "unplugged"
        self.drive.rename(aside) if self.online else aside.rename(self.drive)
        self.online = not self.online

    # The catalog

    def relink(self):
        self.sync()
        inner = [each for each in self.reachable(self.folders) if each not in self.roots and not self.is_linked(each)]
        if all(self.holds_listed(each) and not self.is_barred(each.parent) for each in inner):
            old, new = self.rename_folder(told=True)
            self.catalog.relink(old, new)
            self.follow(old, new)

    def add_folder(self, **options):
        folders = [each for each in self.reachable(self.folders) if not self.is_linked(each)]
        folder = self.random.choice([each for each in folders if not self.is_barred(each.parent)])
        self.catalog.add(folder, **options)
        self.barred, self.doubtful = (
            {f for f in each if not f.is_relative_to(folder)} for each in (self.barred, self.doubtful)
        )
        self.added([path for path in self.files if path.is_relative_to(folder)])

    def add_nested_root(self):
        self.add_folder(exclude=["*.tmp"])

    def add_file(self):
        for path in self.some_files(1):
            if not self.is_barred(path):
                self.catalog.add(path.resolve())
                self.added([path])

    def removing(self, path):
        return self.catalog.remove(path)

    def remove_file(self):
        for path in self.some_files(1):
            if self.known.get(path) is self.files[path]:
                assert self.removing(self.random.choice([path, path.resolve()])).removed == 1
                self.removed([path])

    def remove_folder(self):
        self.sync()
        folder = self.random.choice(self.folders)
        if folder not in self.roots and self.holds_listed(folder):
            inside = [path for path in self.known if path.is_relative_to(folder)]
            missing = [each.id for each in self.catalog.entries(missing=True) if each.path.is_relative_to(folder)]
            assert self.removing(folder).removed >= len(inside) + len(missing)
            for picture in {self.pictures[id] for id in missing if id in self.pictures}:  # its file may turn up again
                self.ever_removed.add(picture)
                self.twinned.add(picture)
            self.removed(inside)
            self.barred.add(folder)

    def sync(self, **options):
        before = self.known
        report = self.catalog.sync(**options)
        for path, reason in report.skipped:
            file = self.files[Path(path)]
            assert "removed" in reason
            assert file.picture in self.ever_removed
        listed, offline = self.listed(), [Path(folder) for folder in report.offline]
        self.known = {}
        for path, entry in listed.items():
            if any(path.is_relative_to(folder) for folder in offline):
                self.known[path] = before[path]
            else:
                self.known[path] = self.files[path]
                self.pictures[entry.id] = self.files[path].picture
                assert self.picture_in(entry, self.files[path]), path
        for path in self.reachable(self.files):
            assert self.belongs(path) in (None, path in listed), path
        pictures = {file.picture for file in self.known.values()}
        assert self.online or all(f.picture in pictures for p, f in before.items() if p.is_relative_to(self.drive))
        return report

    def prune(self):
        self.sync(prune=True, force=True)

    def compact(self):
        before = self.catalog.entries()
        self.catalog.compact()
        assert self.catalog.entries() == before
        assert not self.catalog.verify()

    def move_all(self, carry=os.rename):
        self.sync()
        self.catalog.close()
        old, new = self.home, self.top / f"home{next(self.numbers)}"
        if self.path.is_relative_to(old) and self.holds_listed(old):
            carry(old, new)
            self.home, self.path = new, moved(self.path, old, new)
            self.roots, self.folders = (
                [moved(each, old, new) for each in group] for group in (self.roots, self.folders)
            )
            self.files = {moved(path, old, new): file for path, file in self.files.items()}
            self.linked = {moved(each, old, new) for each in self.linked}
            self.follow(old, new)
        self.catalog = Catalog.open(self.path)
        self.sync()  # once files have changed in both places, nothing tells which is right

    def copy_all(self):
        self.move_all(lambda old, new: shutil.copytree(old, new, symlinks=True))

    def move_catalog(self):
        """Alone: home again, or next to other pictures under the same names."""
        self.sync()
        self.catalog.close()
        folder = self.home
        if self.path.is_relative_to(self.home):
            folder = self.top / f"decoy{next(self.numbers)}"
            folder.mkdir()
            for path in (path for path in self.files if path.is_relative_to(self.home)):
                moved(path, self.home, folder).parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels(next(self.numbers))).save(moved(path, self.home, folder), "BMP")
        self.path = self.path.rename(folder / "catalog.h5")
        self.catalog = Catalog.open(self.path)
        self.sync()

    # The model

    def belongs(self, path):
        """Whether a sync must list the file. None where nothing on the disk says which twin was removed."""
        file = self.files[path]
        if self.is_barred(path, doubtful=False) or (file.removed_at == path and not file.stirred):
            return False
        if file.picture in self.twinned & self.ever_removed:
            return None
        return False if file.removed_at else None if self.is_barred(path) else True

    def added(self, paths):
        listed = self.listed()
        self.known = {path: self.known.get(path) for path in listed}
        for path in paths:
            self.files[path].removed_at = None
            # Until a scan has met a link, a file behind it goes by its true name.
            assert self.picture_in(listed.get(path) or listed[path.resolve()], self.files[path]), path
            self.known[path] = self.files[path]
        self.sync()

    def removed(self, paths):
        for path in paths:
            file = self.known.pop(path)
            file.removed_at, file.stirred = path, False
            self.ever_removed.add(file.picture)
            if self.files.get(path) is not file:  # it left while its drive was away, and may be listed anew
                self.twinned.add(file.picture)

    def follow(self, old, new):
        self.known = {moved(path, old, new): file for path, file in self.known.items()}
        self.barred, self.doubtful = ({moved(f, old, new) for f in each} for each in (self.barred, self.doubtful))
        for file in self.files.values():
            file.removed_at = file.removed_at and moved(file.removed_at, old, new)

    def listed(self):
        entries = self.catalog.entries()
        assert len({os.path.realpath(entry.path) for entry in entries}) == len(entries)
        return {Path(entry.path): entry for entry in entries}

    def picture_in(self, entry, file):
        key = entry.id, self.catalog.thumbnail(entry.id), file.picture, file.retouches
        if key not in self.checked:
            hits = self.catalog.search(pixels(file.picture, file.retouches), within=1e-6, strategy="exhaustive")
            self.checked |= {key} if entry.id in [hit.id for hit in hits] else set()
        return key in self.checked

    def is_barred(self, path, doubtful=True):
        return any(map(path.is_relative_to, self.barred | self.doubtful if doubtful else self.barred))

    def is_linked(self, path):
        return any(map(path.is_relative_to, self.linked))

    def holds_listed(self, folder):
        return any(path.is_relative_to(folder) and self.files.get(path) is file for path, file in self.known.items())

    def reachable(self, paths):
        return [path for path in paths if self.online or not path.is_relative_to(self.drive)]

    def some_files(self, count):
        paths = self.reachable(self.files)
        return self.random.sample(paths, min(count, len(paths)))

    def fresh_path(self):
        return self.random.choice(self.reachable(self.folders)) / f"{next(self.numbers)}.bmp"

    def write(self, path, file):
        Image.fromarray(pixels(file.picture, file.retouches)).save(path, "BMP")
        os.utime(path, (10**9 + 10 * next(self.numbers),) * 2)
        self.files[path] = file

    def rename(self, old, new):
        old.replace(new)
        self.files[new] = self.files.pop(old)
        self.files[new].stirred = True


def run(seed, steps, model=Household):
    """How often each step was taken. Extraction runs in this process, for speed."""
    in_process = mock.patch.object(LocalWorkers, "run", lambda _, task, jobs, alone, timeout: task(jobs, alone))
    with tempfile.TemporaryDirectory() as scratch, in_process:
        household = model(Path(scratch).resolve(), seed)
        try:
            return Counter(household.step() for _ in range(steps))
        finally:
            household.catalog.close()


def report(model, total):
    with fresh_processes() as pool:
        runs = pool.map(functools.partial(run, steps=STEPS_A_RUN, model=model), range(total // STEPS_A_RUN))
        taken = sum(runs, Counter())
    table(["step", "times"], [*taken.most_common(), ("all, with no failure", taken.total())])


if __name__ == "__main__":
    report(Household, int(sys.argv[1]) if sys.argv[1:] else 50_000)
