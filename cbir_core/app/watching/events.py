"""Hears from the system which paths have changed, in folders that may come and go."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator

import watchfiles
from watchfiles import Change

from cbir_core import Catalog, Roots, formats
from cbir_core.errors import describe
from cbir_core.paths import is_within, locate, rebased

_Stream = Generator[set[tuple[Change, str]], None, None]
# watchfiles raises the last two for a name that is not Unicode.
_TROUBLE = (OSError, RuntimeError, ValueError)
_NOT_UNICODE = "Unable to decode path"
_POLL_SECONDS = 5.0  # only where watchfiles has to poll, as under WSL


class Events:
    def __init__(self, catalog: Catalog, notify: Callable[[str], None]) -> None:
        self._catalog, self._notify = catalog, notify
        self._roots = Roots({})
        self._places: dict[str, tuple[int, int] | None] | None = None
        """What each watched folder was, by device and inode. None if the watches must be set anew."""
        self._targets: dict[str, str] = {}
        """Where each watched folder that is a link really is."""
        self._streams: list[_Stream] = []
        self._polls = False
        self.refusal = ""
        """Why some folders are not watched: on Linux, an unreadable one or too low an `fs.inotify.max_user_watches`."""

    def close(self) -> None:
        while self._streams:
            self._streams.pop().close()

    def renew(self, offline: Iterable[str]) -> bool:
        """Follow the catalog's roots, and drives as they leave and return. If True, events may have been missed."""
        roots = Roots(dict(enumerate(self._catalog.roots())))
        deep = {folder for root in roots.scanned() for folder in (root.path, *map(root.join, root.links))}
        flat = {root.path for root in roots.values() if roots.covering(root.path) is None}
        places = {folder: _identity(folder) for folder in (*deep, *flat, *offline)}
        if (roots, places) == (self._roots, self._places):
            return False
        self.close()
        self._roots, self._places, self.refusal = roots, places, ""
        self._targets = {folder: real for folder in deep if places[folder] and (real := locate(folder)) != folder}
        for folders, recursive in ((deep, True), (flat, False)):
            if present := sorted(filter(places.get, folders)):
                self._listen(present, recursive)
        return True

    def take(self) -> set[str]:
        """The paths that have changed, of those that a sync would care about."""
        try:
            heard = {change for stream in self._streams for change in next(stream)}
        except _TROUBLE as error:
            self._turns_to_polling(error)
            self.close()
            self._places = None
            return set()
        changes = {(change, name) for change, path in heard for name in self._names(path)}
        if any(change == Change.deleted and path in (self._places or ()) for change, path in changes):
            self._places = None  # its watch went with it, and a new folder there may get the same inode
        return {path for change, path in changes if self._matters(change, path)}

    def _listen(self, folders: list[str], recursive: bool) -> None:
        # Told to ignore denials, watchfiles ignores every refusal. So first learn whether there is one.
        for lenient in (False, True):
            stream = watchfiles.watch(
                *folders,
                watch_filter=None,
                debounce=1,
                step=1,
                rust_timeout=1,
                yield_on_timeout=True,
                force_polling=self._polls or None,
                poll_delay_ms=round(1000 * _POLL_SECONDS),
                recursive=recursive,
                ignore_permission_denied=lenient,
            )
            try:
                next(stream)  # this sets the watches
            except _TROUBLE as error:
                if self._turns_to_polling(error):
                    return self._listen(folders, recursive)
                self.refusal = self.refusal or describe(error)
            else:
                return self._streams.append(stream)
        return None

    def _turns_to_polling(self, error: Exception) -> bool:
        """Return whether the error starts polling from now on, as the first about a name that is not Unicode does.

        watchfiles fails whenever such a file or folder is so much as opened. A sync may do that, so each would call for
        the next. Polling does not notice that something is opened.
        """
        if self._polls or _NOT_UNICODE not in str(error):
            return False
        self._polls = True
        self._notify(f"A name is not UTF-8, so changes are looked for only every {_POLL_SECONDS:g} s.\n{error}")
        return True

    def _names(self, path: str) -> Iterator[str]:
        """Yield the names that a scan may have for a path. macOS reports the real one, even in a linked folder."""
        yield path
        yield from (rebased(path, real, link) for link, real in self._targets.items() if is_within(path, real))

    def _matters(self, change: Change, path: str) -> bool:
        folder = os.path.dirname(path)
        if path == str(self._catalog.path):
            return False  # its drafts and locks are hidden files
        if self._roots.covering(path) is None:
            number = self._roots.numbers.get(folder)
            if number is None or self._roots[number].scanned or os.path.basename(path).startswith("."):
                return False
        if change == Change.deleted and os.path.islink(path):
            return False  # every poll says so of a dangling link
        if not os.path.isfile(path):
            return change != Change.modified
        try:
            return path.lower().endswith(".xmp") or formats(self._catalog.registry).is_image(path)
        except OSError:
            return True


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_dev, status.st_ino
