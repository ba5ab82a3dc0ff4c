"""Tells when a file has finished arriving, by watching it. Its dates would not do: a share has its own clock.

A file is ready once its size and times have stood still for `settle` seconds. Only Linux and Windows can tell that it
is still open for writing, and not always. Elsewhere a copy that stalls for longer is read as it is, or skipped, and is
read again once it is whole.
"""

import os
import stat
import time

from cbir_core import Stamp, stamp_of, system

LONGEST_STALL = 60.0
"""A file that is empty, or open for writing, is taken as it is once it has not changed for this long."""


class Arrivals:
    def __init__(self, settle: float) -> None:
        self._settle = settle
        self._known: dict[str, tuple[Stamp | None, float]] = {}
        """For each path, its stamp or None if there is no file, and the time since which it has had that."""
        self._waiting: set[str] = set()
        self._asked: set[str] = set()

    def note(self, path: str) -> None:
        """Something has happened there."""
        self._known[path] = _stamp(path), time.monotonic()
        self._waiting.add(path)

    def take_settled(self) -> bool:
        """Whether any path has come to rest since the last call. Each has its own clock, so none holds up another."""
        settled = {path for path in list(self._waiting) if self._has_settled(path)}
        self._waiting -= settled
        return bool(settled)

    def is_ready(self, path: str) -> bool:
        """For a file that a sync would read. One that no event announced starts its wait now."""
        self._asked.add(path)
        if path not in self._known:
            self.note(path)
        elif self._has_settled(path):
            self._waiting.discard(path)
            return True
        return False

    def synced(self) -> None:
        """A file that no sync can record is asked about every time. Were it forgotten, it would call for another."""
        self._known = {path: self._known[path] for path in self._waiting | self._asked}
        self._asked = set()

    def _has_settled(self, path: str) -> bool:
        stamp, since = self._known[path]
        quiet = time.monotonic() - since
        if quiet < self._settle:
            return False
        if _stamp(path) != stamp:
            self.note(path)
            return False
        if stamp is None or quiet >= LONGEST_STALL:
            return True
        if stamp[0] == 0 or system.is_being_written(path):
            self._waiting.add(path)
            return False
        return True


def _stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return stamp_of(path, status) if stat.S_ISREG(status.st_mode) else None
