"""The folders that a catalog's paths are relative to."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cbir_core.store.store import Store

_JUNK = frozenset({"@eadir", "#recycle", "$recycle.bin"})


def is_junk(name: str) -> bool:
    return name[0] == "." or name.lower() in _JUNK


def with_slash(folder: str) -> str:
    return folder.rstrip("/") + "/"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(with_slash(folder))


def ancestry(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def locate(path: str | os.PathLike[str]) -> str:
    """A path as the catalog spells it: absolute, through no linked folder. A file keeps its own name."""
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(os.fspath(path).rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


@dataclass
class Root:
    path: str
    scanned: bool
    """False for the folder of files that were added one by one."""
    exclude: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Subfolders that scans leave out, because the user removed them."""

    def excluder(self) -> Callable[[str], bool] | None:
        """A test for a path below the root. A glob with a slash may also match parts of the root's own path."""
        if not self.exclude and not self.removed:
            return None
        globs = [_composed(glob).removeprefix("./").rstrip("/") for glob in self.exclude]
        relative, whole = _any_ending(globs), _any_ending([glob for glob in globs if "/" in glob])
        start, removed = len(with_slash(self.path)), set(self.removed)
        return lambda path: path[start:] in removed or bool(relative(_composed(path[start:])) or whole(_composed(path)))

    def reaches(self, path: str) -> bool:
        """Whether a scan of this root would come to the path."""
        excluded = self.excluder()
        steps = [step for step in ancestry(path) if len(step) > len(self.path)]
        return not any(is_junk(os.path.basename(step)) or (excluded and excluded(step)) for step in steps)


class Roots(dict[int, Root]):
    """By number. Each is stored both absolutely and relative to the catalog, so that either may move."""

    def __init__(self, store: Store, sample_paths: Callable[[int], list[str]]) -> None:
        self._store, self._home = store, str(store.path.parent)
        for number, record in store.manifest["roots"].items():
            place = self._place(record, lambda number=int(number): sample_paths(number))  # type: ignore[misc]
            self[int(number)] = Root(place, record["scanned"], list(record["exclude"]), list(record["removed"]))
        self._number()

    def save(self) -> None:
        self._store.manifest["roots"] = self.records(self._home)
        self._number()

    def records(self, home: str, portable: bool = False) -> dict[str, Any]:
        """As the manifest of a catalog in the folder `home` holds them."""
        hidden = {"path": None} if portable else {}
        return {
            str(number): vars(root) | {"relative": os.path.relpath(root.path, home)} | hidden
            for number, root in self.items()
        }

    def at(self, folder: str) -> int:
        """The number of the root at this folder, which is made, unscanned, if there is none."""
        if folder not in self._numbers:
            self._numbers[folder] = max(self, default=-1) + 1
            self[self._numbers[folder]] = Root(folder, scanned=False)
        return self._numbers[folder]

    def forget(self, number: int) -> None:
        self._numbers.pop(self.pop(number).path, None)

    def covering(self, path: str) -> int | None:
        """The scanned root whose scan comes to this path, if any."""
        for folder in ancestry(path):
            number = self._numbers.get(folder)
            if number is not None and self[number].scanned:
                return number if self[number].reaches(path) else None
        return None

    def scanned(self) -> list[Root]:
        return sorted((root for root in self.values() if root.scanned), key=lambda root: root.path)

    def _number(self) -> None:
        """A relink can bring two roots to one folder: the scanned one then stands for it."""
        self._numbers = {root.path: number for number, root in sorted(self.items(), key=lambda each: each[1].scanned)}

    def _place(self, record: dict[str, Any], sample_paths: Callable[[], list[str]]) -> str:
        nearby = os.path.normpath(os.path.join(self._home, record["relative"]))
        if record["path"] in (None, nearby):
            return nearby
        # The catalog has moved. Whether the images came along shows in where they can be found.
        paths = sample_paths()
        here, there = (
            sum(os.path.exists(os.path.join(place, path)) for path in paths) for place in (nearby, record["path"])
        )
        return nearby if here and here >= there else record["path"]


def _any_ending(globs: list[str]) -> Callable[[str], object]:
    choices = "|".join(fnmatch.translate(glob.lstrip("/")) for glob in globs) or "(?!)"
    return re.compile(f"(?s:.*/)?(?:{choices})", re.IGNORECASE).match


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
