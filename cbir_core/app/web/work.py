"""How far the server has got with adding and syncing, for the page to show."""

import time

from cbir_core import Observer

_SILENCE = 30.0  # seconds without news, after which the work is taken to have stopped


class Work(Observer):
    def __init__(self) -> None:
        self._also = Observer()
        self._state, self._heard = ("", 0, 0), 0.0

    def reporting(self, also: Observer) -> Observer:
        """Return the observer for the catalog that does the work. `also` hears everything too."""
        self._also = also
        return self

    def progress(self, label: str, done: int, total: int) -> None:
        self._state, self._heard = (label, done, total), time.monotonic()
        self._also.progress(label, done, total)

    def notice(self, message: str) -> None:
        self._also.notice(message)

    def to_json(self) -> dict[str, object] | None:
        """Return None if nothing is under way."""
        label, done, total = self._state
        is_busy = done < total and time.monotonic() - self._heard < _SILENCE
        return {"label": label, "done": done, "total": total} if is_busy else None
