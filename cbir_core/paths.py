"""How the catalog spells a path, so that one file has one name.

In memory a path is absolute and native. In the file it is relative to a root, with forward slashes.
"""

import functools
import os
import stat
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from cbir_core.errors import CbirError, UsageError

StrPath = str | os.PathLike[str]
_ENCODING = sys.getfilesystemencoding()
_JUNCTION = 0xA0000003


def with_slash(folder: str) -> str:
    return folder if folder.endswith(os.sep) else folder + os.sep


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(with_slash(folder))


def ancestry(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def below(path: str, folder: str) -> str:
    """The part of a path after a folder that holds it, with forward slashes."""
    return forward(path[len(with_slash(folder)) :])


def rebased(path: str, old: str, new: str) -> str:
    """Where a path within `old` is once that folder has become `new`."""
    return new if path == old else with_slash(new) + path[len(with_slash(old)) :]


def forward(path: str) -> str:
    return path.replace(os.sep, "/")


def native(relative: str) -> str:
    return relative.replace("/", os.sep)


def decoded(name: bytes) -> str:
    """`os.fsdecode`, except that Windows too takes a name from a system where it was not UTF-8."""
    return name.decode(_ENCODING, "surrogateescape")


def nonempty(path: StrPath) -> str:
    if not (text := os.fspath(path)):
        raise UsageError("A path is empty.\nFor the current folder, write a dot.")
    return text


def listed(paths: StrPath | Iterable[StrPath]) -> list[str]:
    """One path or many, or names of vectors, as texts that are not empty."""
    items = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [nonempty(os.fsdecode(item) if isinstance(item, bytes | os.PathLike) else str(item)) for item in items]


def is_link(entry: os.DirEntry[str]) -> bool:
    """A symbolic link, or a Windows junction."""
    return entry.is_symlink() or (os.name == "nt" and _links(entry.stat(follow_symlinks=False)))


def is_linked(path: str) -> bool:
    try:
        return _links(os.lstat(path))
    except OSError:
        return False


def _links(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


class Locator:
    """Gives a path's one true name: absolute, through no linked folder, and in the letter case that the disk has.

    A linked file keeps its own name. It remembers what it has looked up, so use one for one operation.
    """

    def __init__(self) -> None:
        self.resolve = functools.cache(self._resolve)
        """The same, but following a link in the last part too."""
        self._listing = functools.lru_cache(64)(_listing)

    def __call__(self, path: StrPath) -> str:
        text = nonempty(path)
        folder, name = os.path.split(text.rstrip("/" + os.sep))
        if name in ("", ".", "..") or os.path.isdir(text):
            return self.resolve(text)
        return self._as_on_disk(self.resolve(folder or "."), name)

    def _resolve(self, path: str) -> str:
        drive, rest = os.path.splitdrive(os.path.realpath(path).replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\"))
        top = (drive.upper() if drive.endswith(":") else drive.lower()) + os.sep
        return functools.reduce(self._as_on_disk, filter(None, rest.split(os.sep)), top)

    def _as_on_disk(self, folder: str, name: str) -> str:
        path = os.path.join(folder, name)
        others = {name.swapcase(), unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)} - {name}
        # A folder is listed only if it answers to another spelling of the name.
        if not any(os.path.lexists(os.path.join(folder, other)) for other in others) or not os.path.lexists(path):
            return path
        names, by_folded = self._listing(folder)
        return path if name in names else os.path.join(folder, by_folded.get(_folded(name), name))


def locate(path: StrPath) -> str:
    return Locator()(path)


def _listing(folder: str) -> tuple[set[str], dict[str, str]]:
    try:
        names = os.listdir(folder)
    except OSError:
        names = []
    return set(names), {_folded(name): name for name in names}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def require_some(paths: Sequence[str]) -> None:
    if paths and not any(map(os.path.lexists, paths)):
        raise CbirError(f"There is no file or folder at {paths[0]}.")
