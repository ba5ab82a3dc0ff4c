"""The folders that a catalog's paths are relative to, and the names by which it knows a place in them."""

import fnmatch
import functools
import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

from cbir_core.paths import (
    Locator,
    StrPath,
    ancestry,
    below,
    forward,
    is_linked,
    is_within,
    native,
    nonempty,
    rebased,
    with_slash,
)

_JUNK = frozenset({"@eadir", "#recycle", "$recycle.bin", "system volume information", "__macosx"})
_CACHES = (".lrdata",)
_PHOTO_LIBRARIES, _ORIGINALS = (".photoslibrary", ".aplibrary"), ("originals", "masters")


def is_junk(folder: str, name: str) -> bool:
    """Whether an entry of a folder is hidden, or is another program's bin or cache."""
    name = name.lower()
    if folder.lower().endswith(_PHOTO_LIBRARIES):
        return name not in _ORIGINALS
    return name[0] == "." or name in _JUNK or name.endswith(_CACHES)


@dataclass
class Root:
    """A folder that was added to a catalog. The paths of its images are stored relative to it.

    Attributes:
        path: The folder's absolute path.
        scanned: Whether `sync` looks through it. This is false for the folder of files that were added one by one.
        exclude: The globs of the files and folders that scans leave out.
        removed: The subfolders that scans leave out because the user removed them, as relative paths.
        links: The linked subfolders that scans have followed, as relative paths.
    """

    path: str
    scanned: bool
    exclude: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)

    def join(self, relative: str) -> str:
        """Return the absolute path of `relative`, which is a path below this root with forward slashes."""
        return with_slash(self.path) + native(relative)

    def move(self, path: str) -> None:
        """Point the root at the folder `path`, and rewrite the `exclude` globs that spell out its old place."""
        old, new = (forward(with_slash(each)) for each in (self.path, path))
        self.exclude = [new + glob[len(old) :] if glob.startswith(old) else glob for glob in self.exclude]
        self.path = path

    def excluder(self) -> Callable[[str], bool] | None:
        """Return a function that says whether an absolute path below the root is left out, or None if nothing is.

        A glob with a slash may also match parts of the root's own path.
        """
        if not self.exclude and not self.removed:
            return None
        globs = [_composed(glob).removeprefix("./").rstrip("/") for glob in self.exclude]
        relative, whole = _any_ending(globs), _any_ending([glob for glob in globs if "/" in glob])
        removed = set(self.removed)

        def excluded(path: str) -> bool:
            rest = below(path, self.path)
            return rest in removed or bool(relative(_composed(rest)) or whole(_composed(forward(path))))

        return excluded

    def reaches(self, path: str) -> bool:
        """Return whether a scan comes to `path`, below this root: no part of it may be hidden or excluded."""
        excluded = self.excluder()
        steps = [step for step in ancestry(path) if len(step) > len(self.path)]
        return not any(is_junk(*os.path.split(step)) or (excluded and excluded(step)) for step in steps)


class Roots(dict[int, Root]):
    """A catalog's roots, as a dict of `Root` by number. No two are at the same folder.

    `Roots(dict(enumerate(catalog.roots())))` makes one, whose `covering` tells whether `sync` would come to a file.
    Changing it does not change the catalog. Its methods take absolute paths.

    Attributes:
        numbers: The number of each root, by its path.
    """

    def __init__(self, roots: dict[int, Root]) -> None:
        super().__init__(roots)
        self.renumber()

    def renumber(self) -> None:
        """Rebuild `numbers` after roots have moved. While two are at one folder, the scanned one stands for it."""
        self.numbers = {root.path: number for number, root in sorted(self.items(), key=lambda each: each[1].scanned)}

    def at(self, folder: str) -> int:
        """Return the number of the root at `folder`. If there is none, make one that is not scanned."""
        if folder not in self.numbers:
            self.numbers[folder] = max(self, default=-1) + 1
            self[self.numbers[folder]] = Root(folder, scanned=False)
        return self.numbers[folder]

    def forget(self, number: int) -> None:
        """Take out the root with this `number`."""
        path = self.pop(number).path
        if self.numbers.get(path) == number:
            del self.numbers[path]

    def above(self, path: str) -> int | None:
        """Return the number of the innermost scanned root that is `path` or holds it, or None."""
        numbers = (self.numbers.get(folder) for folder in ancestry(path))
        return next((number for number in numbers if number is not None and self[number].scanned), None)

    def covering(self, path: str) -> int | None:
        """Return the number of the scanned root whose scan comes to `path`, or None."""
        number = self.above(path)
        return number if number is not None and self[number].reaches(path) else None

    def scanned(self) -> list[Root]:
        """Return the roots that `sync` looks through, in the order of their paths."""
        return sorted((root for root in self.values() if root.scanned), key=lambda root: root.path)

    def removed_folders(self) -> list[str]:
        """Return the absolute paths of the subfolders that scans leave out."""
        return [root.join(folder) for root in self.values() for folder in root.removed]

    def keep_out(self, folder: str) -> None:
        """Make scans leave out `folder`, if it is a subfolder that one of them comes to."""
        number = self.covering(folder)
        if number is not None and self[number].path != folder:
            self[number].removed.append(below(folder, self[number].path))

    def let_in(self, test: Callable[[str], bool]) -> None:
        """Undo `keep_out` for each folder for whose path the function `test` returns True."""
        for root in self.values():
            root.removed = [folder for folder in root.removed if not test(root.join(folder))]

    def carry(self, old: str, new: str) -> None:
        """Follow a folder that has moved from `old` to `new`, with the roots in it and what scans leave out of it."""
        kept_out = [rebased(folder, old, new) for folder in self.removed_folders() if is_within(folder, old)]
        self.let_in(lambda folder: is_within(folder, old))
        outer = self.covering(old)
        around = None if outer is None or self[outer].path == old else self[outer]
        for root in self.values():
            if is_within(root.path, old):
                root.move(rebased(root.path, old, new))
        self.renumber()
        if around:
            self._scan_like(around, old, new)
        for folder in kept_out:
            self.keep_out(folder)

    def _scan_like(self, around: Root, old: str, new: str) -> None:
        """Have a subfolder scanned at its new place as it was at its old one."""
        starts = {forward(with_slash(old)), below(old, around.path) + "/"}
        anchored = [glob[len(start) :] for glob in around.exclude for start in starts if glob.startswith(start)]
        globs = [*around.exclude, *(forward(with_slash(new)) + glob for glob in anchored)]
        covering = self.covering(new)
        present = [] if covering is None else self[covering].exclude
        if covering is None or not set(globs) <= set(present):
            root = self[self.at(new)]
            root.scanned, root.exclude = True, list(dict.fromkeys([*present, *globs]))
            self.adopt_removed(root)

    def adopt_removed(self, inner: Root) -> None:
        """Hand to `inner`, a new root inside another, the removed folders that lie below it."""
        inside = [folder for folder in self.removed_folders() if is_within(folder, inner.path)]
        self.let_in(inside.__contains__)
        for folder in sorted(inside):
            self.keep_out(folder)


def _any_ending(globs: list[str]) -> Callable[[str], object]:
    choices = "|".join(fnmatch.translate(glob.lstrip("/")) for glob in globs) or "(?!)"
    return re.compile(f"(?s:.*/)?(?:{choices})", re.IGNORECASE).match


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class Places:
    """Scans follow linked folders, so a file may be listed under a name that is not its true one."""

    def __init__(self, roots: Roots) -> None:
        self.locate, self._roots = Locator(), roots
        links = (root.join(link) for root in roots.values() for link in root.links)
        self._targets = {link: self.locate.resolve(link) for link in links}
        self._of_folder = functools.cache(self._folder_names)

    def names(self, path: StrPath) -> list[str]:
        """The true name first. A folder also goes by the names of links that lead into it."""
        true, typed = self.locate(path), os.path.abspath(nonempty(path))
        if os.path.isfile(true):
            folders = self._of_folder(os.path.dirname(true), os.path.dirname(typed))
            return [os.path.join(folder, os.path.basename(true)) for folder in folders]
        leading_in = [link for link, target in self._targets.items() if is_within(target, true)]
        return list(dict.fromkeys([*self._folder_names(true, typed), *leading_in]))

    def scanned_name(self, file: str) -> str:
        """The name under which a scan would list a file; failing that, its true one."""
        names = self.names(file)
        if len(names) > 1:
            links = tuple(link + os.sep for link in self._targets)
            scanned = [name for name in names if name == names[0] or name.startswith(links)]
            return next((name for name in scanned if self._roots.covering(name) is not None), names[0])
        return names[0]

    def _folder_names(self, true: str, typed: str) -> list[str]:
        names = [rebased(true, target, link) for link, target in self._targets.items() if is_within(true, target)]
        for link in filter(is_linked, ancestry(typed)):
            parent = os.path.dirname(link)
            name = rebased(typed, parent, self.locate.resolve(parent))
            if self.locate.resolve(name) == self.locate.resolve(true):
                names.append(name)
        return list(dict.fromkeys([true, *names]))
