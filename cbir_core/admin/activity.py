"""When a catalog was last synced, backed up and verified, and which files could not be read.

This is kept in the user's own folder and not in the catalog, so that a backup, a check or a sync that finds nothing
writes nothing to it, and works on read-only media.
"""

import contextlib
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cbir_core.collection.removal import KEPT_OUT
from cbir_core.collection.report import Report
from cbir_core.images.files import local_time
from cbir_core.paths import with_slash

EVENTS = ("sync", "backup", "verify")


class Activity:
    def __init__(self, catalog: Path) -> None:
        from platformdirs import user_state_path

        self.key = hashlib.sha256(os.fsencode(catalog)).hexdigest()[:16]
        self._folder = user_state_path("cbir", appauthor=False) / "catalogs"

    def last(self, event: str) -> dict[str, Any] | None:
        """Its `time`, and whatever else was noted."""
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self._folder / f"{self.key}-{event}.json").read_bytes())
        return None

    def note(self, event: str, **facts: object) -> None:
        with contextlib.suppress(OSError):  # an account without a home folder can still do the work
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", encoding="ascii", dir=self._folder, delete=False) as file:
                json.dump({"time": local_time(time.time_ns()), **facts}, file)
            os.replace(file.name, self._folder / f"{self.key}-{event}.json")

    def unreadable(self) -> dict[str, str]:
        """By path, the reason."""
        return (self.last("unreadable") or {}).get("files", {})

    def note_unreadable(self, report: Report, looked_at: Collection[str] | None = None) -> None:
        """Tell the report which files are newly unreadable. A run that looked at only some leaves the others."""
        before = self.unreadable()
        now = {path: reason for path, reason in report.skipped if reason != KEPT_OUT}
        report.newly_unreadable = [path for path in now if path not in before]
        offline = tuple(map(with_slash, report.offline))
        now |= {
            path: reason
            for path, reason in before.items()
            if path.startswith(offline) or (looked_at is not None and path not in looked_at and path not in now)
        }
        if now != before:
            self.note("unreadable", files=now)

    def clear(self) -> None:
        """For a new catalog in the place of an earlier one."""
        with contextlib.suppress(OSError):
            for event in (*EVENTS, "unreadable"):
                (self._folder / f"{self.key}-{event}.json").unlink(missing_ok=True)
