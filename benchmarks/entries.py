"""`housekeeping`, with fields: whatever people do to their files, no entry is lost or ends up on another picture.

python -m benchmarks.entries [STEPS]. The tests run a short form.
"""

import itertools
import os
import shutil
import sys
from collections import defaultdict

from benchmarks import housekeeping
from benchmarks.housekeeping import File, Household, moved
from cbir_core import CbirError

BACKUPS = ("{}_original", "{}~", "{}.bak")
UNSYNCED = {
    "create", "touch", "move", "swap", "copy", "delete", "link", "rename_folder", "relink", "remove_file",
    "remove_folder", "plug", "reuse_name", "blunder",
}  # fmt: skip


class Studio(Household):
    """Each design has one code, which is entered on any of its files. A design outlives its edits."""

    odds = housekeeping.ODDS | {
        "enter": 12, "blunder": 3, "retouch": 4, "retouch_with_backup": 5, "overwrite": 3, "shift_names": 3,
        "reuse_name": 2, "rename_and_save": 3, "copy_drive": 2, "add_root_again": 1, "tidy": 2,
    }  # fmt: skip

    def __init__(self, top, seed):
        self.designs = {}
        """For a picture that was painted over another in its file, the design that it continues."""
        self.coded = set()
        """The designs that have a code, unless a command has said that it goes."""
        super().__init__(top, seed)

    def design(self, picture):
        return self.designs.get(picture, picture)

    def step(self):
        name = super().step()
        self.is_synced &= name not in UNSYNCED
        assert self.coded <= self.codes_held(), name
        return name

    def with_codes(self, missing=False):
        return [each for each in self.catalog.entries(missing=missing) if "code" in each.fields]

    def codes_held(self):
        return {int(each.fields["code"]) for each in self.with_codes() + self.with_codes(missing=True)}

    def sync(self, **options):
        report = super().sync(**options)
        self.named(report)
        self.is_synced = True
        holders = defaultdict(list)
        for entry in self.with_codes():
            assert int(entry.fields["code"]) == self.design(self.known[entry.path].picture), entry
            holders[int(entry.fields["code"])].append(entry.path)
        # A code may wait with a missing image only while no listed file has that image's picture.
        for entry in self.with_codes(missing=True):
            code = int(entry.fields["code"])
            shown = [file for file in self.known.values() if file.picture == code and code not in self.designs.values()]
            assert holders[code] or not shown or code in self.twinned, entry
        return report

    def catch_up(self):
        if not self.is_synced:
            self.sync()

    def named(self, report):
        self.coded -= {int(entries["code"][0]) for entries in report.entered.values()}

    def removing(self, path):
        self.named(report := super().removing(path))
        return report

    # What people enter

    def enter(self):
        self.catch_up()
        for path in self.some_listed(1):
            self.catalog.set_fields(path, {"code": self.design(self.files[path].picture)})
            self.coded.add(self.design(self.files[path].picture))

    def blunder(self):
        """One to three wrong changes, which are undone, and at times redone and undone again."""
        self.catch_up()
        before, count = self.snapshot(), len(self.catalog.history())
        for _ in range(self.random.randint(1, 3)):
            paths = [each.path for each in self.catalog.entries()]
            paths = self.random.sample(paths, min(3, len(paths)))
            match self.random.randrange(4) if paths else None:
                case 0:
                    self.catalog.set_fields(paths, {"code": 0, "slip": "x"})
                case 1:
                    self.catalog.set_fields(paths, {"code": None})
                case 2:
                    self.catalog.remove(paths)
                case 3:
                    self.catalog.remove(self.random.choice([paths[0].parent, *self.roots]))
        count, after = len(self.catalog.history()) - count, self.snapshot()
        if self.random.random() < 0.3:
            for act in [self.catalog.undo] * count + [self.catalog.redo] * count:
                act()
            assert self.snapshot() ^ after <= {"code", "slip"}, self.snapshot() ^ after  # a field that no image has
        for _ in range(count):
            self.catalog.undo()
        assert not self.snapshot() ^ before, self.snapshot() ^ before

    def snapshot(self):
        images = {
            str((gone, each, each.fields)) for gone in (False, True) for each in self.catalog.entries(missing=gone)
        }
        roots = {str((root.path, root.exclude, sorted(root.removed))) for root in self.catalog.roots() if root.scanned}
        return images | roots | {*self.catalog.field_names()}

    def tidy(self):
        self.catch_up()
        for each in self.catalog.tidy(self.catalog.duplicates(), to=self.top / "extras").cleared:
            assert self.files.pop(each.path).picture == self.files[each.kept].picture
            del self.known[each.path]

    # The disk. A step that replaces a file's picture starts from a sync, or nothing could tell what the file was.

    def edit(self):
        """Another picture is painted over it, which is an edit all the same."""
        self.catch_up()
        for path in self.some_listed(1):
            picture = next(self.numbers)
            self.designs[picture] = self.design(self.files[path].picture)
            self.write(path, File(picture))
        self.sync()

    def retouch(self, backup=None):
        self.catch_up()
        for path in self.some_listed(1):
            old, had_code = self.files[path], self.code_of(path)
            if backup and self.is_free(backup := path.with_name(backup.format(path.name))):
                self.twinned.add(old.picture)
                self.rename(path, backup)
            self.write(path, File(old.picture, retouches=next(self.numbers)))
            self.sync()
            assert not had_code or self.code_of(path) == had_code

    def retouch_with_backup(self):
        self.retouch(self.random.choice([*BACKUPS, "before-{}"]))

    def swap(self):
        self.catch_up()
        super().swap(self.some_listed(2))

    def overwrite(self):
        """mv b a, or cp b a."""
        self.catch_up()
        if len(paths := self.some_listed(2)) == 2:
            source, target = paths
            had_code = self.code_of(source)
            if self.random.random() < 0.5:
                self.rename(source, target)
            else:
                self.twinned.add(self.files[source].picture)
                self.write(target, File(self.files[source].picture, retouches=self.files[source].retouches))
            self.sync()
            assert not had_code or had_code in (self.code_of(target), self.code_of(source))

    def shift_names(self):
        """Each takes the next one's name, and the first name goes to a new picture."""
        self.catch_up()
        paths = [*(path for path in self.some_listed(3) if path.suffix == ".bmp"), self.fresh_path()]
        if self.is_barred(paths[-1]):  # the last picture would leave unseen, and its name pass for an edit
            return
        codes = [self.files[path].picture not in self.twinned and self.code_of(path) for path in paths[:-1]]
        is_saved_again = self.random.random() < 0.4
        for old, new in reversed(list(itertools.pairwise(paths))):
            self.rename(old, new)
            if is_saved_again and self.files[new].picture not in self.twinned | self.ever_removed:
                self.write(new, File(self.files[new].picture, retouches=next(self.numbers)))
        self.write(paths[0], File(next(self.numbers)))
        self.sync()
        assert self.is_barred(paths[-1]) or all(
            not code or self.code_of(path) == code for path, code in zip(paths[1:], codes, strict=True)
        )

    def reuse_name(self):
        self.catch_up()
        for entry in self.catalog.entries(missing=True)[-1:]:
            if entry.path.parent in self.reachable(self.folders) and self.is_free(entry.path):
                self.write(entry.path, File(next(self.numbers)))

    def rename_and_save(self):
        self.catch_up()
        for path in self.some_listed(1):
            old, had_code, new = self.files.pop(path), self.code_of(path), self.fresh_path()
            path.unlink()
            self.write(new, File(old.picture, retouches=next(self.numbers)))
            is_offline = bool(self.sync().offline) or self.is_barred(new)
            assert not had_code or is_offline or old.picture in self.twinned or self.code_of(new) == had_code
            self.twinned |= {old.picture} if is_offline else set()

    def copy_drive(self):
        """It is copied and added, the old one goes, and the catalog is told in either way."""
        self.catch_up()
        old, new = self.drive, self.top / f"drive{next(self.numbers)}"
        if not self.online or not self.is_plain(old):
            return
        codes = {path: self.code_of(path) for path in self.known if path.is_relative_to(old)}
        self.catalog.add(shutil.copytree(old, new))
        shutil.rmtree(old)
        self.catalog.sync()
        self.catalog.remove(old) if self.random.random() < 0.5 else self.catalog.relink(old, new)
        self.drive = new
        self.roots, self.folders = ([moved(each, old, new) for each in group] for group in (self.roots, self.folders))
        self.files = {moved(path, old, new): file for path, file in self.files.items()}
        self.follow(old, new)
        self.coded &= self.codes_held() | {int(code) for code in codes.values() if code}
        self.sync()
        assert all(not code or self.code_of(moved(path, old, new)) == code for path, code in codes.items())

    def add_root_again(self):
        """With one file retouched while the root was out of the catalog."""
        self.catch_up()
        if self.online and self.is_plain(self.drive):
            codes = {path: self.code_of(path) for path in self.known if path.is_relative_to(self.drive)}
            self.named(self.catalog.remove(self.drive))
            path = self.random.choice(list(codes))
            self.write(path, File(self.files[path].picture, retouches=next(self.numbers)))
            self.catalog.add(self.drive)
            self.sync()
            assert {code for code in codes.values() if code} <= {self.code_of(path) for path in codes}

    # The model

    def some_listed(self, count):
        paths = [path for path in self.reachable(self.known) if self.files.get(path) is self.known[path]]
        return self.random.sample(paths, min(count, len(paths)))

    def code_of(self, path):
        try:
            return self.catalog.fields(path)[0].get("code")
        except CbirError:
            return None

    def is_free(self, path):
        return not os.path.lexists(path)

    def is_plain(self, root):
        """Whether it has files, and all are listed."""
        inside = {path for path in self.files if path.is_relative_to(root)}
        barred = any(each.is_relative_to(root) for each in self.barred | self.doubtful)
        return inside and not barred and inside == {path for path in self.known if path.is_relative_to(root)}


if __name__ == "__main__":
    housekeeping.report(Studio, int(sys.argv[1]) if sys.argv[1:] else 100_000)
