"""Decides when to sync, and which syncs are news."""

import contextlib
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

from cbir_core import DEFAULT_TIMEOUT, Catalog, Observer, Report, Workforce
from cbir_core.app.watching.arrivals import Arrivals
from cbir_core.errors import CatalogError, DamagedError, LockTimeoutError, UsageError

DEFAULT_EVERY, DEFAULT_SETTLE = 300.0, 2.0
_EVERY_UNWATCHED = 15.0
_TICK, _ROOTS_EVERY, _RETRY, _LONGEST_REST = 0.1, 1.0, 1.0, 5.0


def watch(
    catalog: Catalog,
    *,
    every: float = DEFAULT_EVERY,
    settle: float = DEFAULT_SETTLE,
    stop: threading.Event | None = None,
    notify: Callable[[str], None] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Generator[Report, None, None]:
    """Keep a catalog in step with its folders, by syncing at the start and whenever their files change.

    It works only while it is iterated, as in `for report in watch(catalog): print(report.added)`. End it with `break`,
    or by setting `stop`. Other threads may search the same `Catalog` meanwhile. It never prunes.

    Args:
        catalog: An open `Catalog`.
        every: Sync at least once in this many seconds, even if no change was noticed. Lower it for a share that other
            machines write to, which sends no events.
        settle: Read a file only once it has not changed for this many seconds.
        stop: An event that another thread sets to end the iteration. A sync that has begun is finished first.
        notify: A function that receives messages about folders that cannot be watched, and about a catalog that is busy
            or cannot be written. By default they go to the `cbir` logger.
        jobs: As for `Catalog.add`.
        scheduler: As for `Catalog.add`.
        timeout: As for `Catalog.add`.

    Returns:
        A generator of the `Report` of each sync that has news. Its `skipped` holds only the newly skipped files and its
        `ignored_paths` is empty, while `missing` and `offline` describe the whole catalog.

    Raises:
        UsageError: If `every`, `settle`, `jobs` or `timeout` is out of range.
        CatalogError: During the iteration, if the catalog is damaged, or the first sync cannot read or write it. Later
            failures of that kind, and a lock that another writer holds, go to `notify` and are retried.
    """
    if not (every > 0 and 0 < settle < 1e6):
        raise UsageError("--every and --settle must be numbers of seconds above 0.")
    work = vars(Workforce(jobs, scheduler, timeout))  # so that a bad option is refused now, and not by the first sync
    return _Watch(catalog, every, settle, notify or Observer().notice, work).run(stop or threading.Event())


class _Watch:
    def __init__(
        self, catalog: Catalog, every: float, settle: float, notify: Callable[[str], None], work: dict[str, Any]
    ) -> None:
        from cbir_core.app.watching.events import Events  # no other command should need its compiled library

        self._catalog, self._every, self._notify, self._work = catalog, every, notify, work
        self._events, self._arrivals = Events(catalog, notify), Arrivals(settle)
        self._last, self._missing = Report(), self._missing_now()
        self._has_synced, self._is_wanted = False, True
        self._synced_at = self._renew_at = self._rest_until = 0.0
        self._trouble = ""

    def run(self, stop: threading.Event) -> Generator[Report, None, None]:
        with contextlib.closing(self._events):
            while not stop.is_set():
                try:
                    report = self._sync() if self._is_due() else None
                except CatalogError as error:
                    self._outlast(error)
                    stop.wait(_RETRY)
                    continue
                if report:
                    yield report
                stop.wait(_TICK)

    def _is_due(self) -> bool:
        events, now = self._events, time.monotonic()
        if now >= self._renew_at:
            refusal = events.refusal
            self._is_wanted |= events.renew(self._last.offline)
            self._renew_at = now + _ROOTS_EVERY
            if events.refusal and not refusal:
                self._notify(f"Not every folder can be watched: {events.refusal}\nSyncing every {self._period:g} s.")
        for path in events.take():
            self._arrivals.note(path)
        self._is_wanted |= self._arrivals.take_settled() or now >= self._synced_at + self._period
        return self._is_wanted and now >= self._rest_until

    @property
    def _period(self) -> float:
        return min(self._every, _EVERY_UNWATCHED) if self._events.refusal else self._every

    def _sync(self) -> Report | None:
        start = time.monotonic()
        report = self._catalog.sync(ready=self._arrivals.is_ready, **self._work)
        self._arrivals.synced()
        self._has_synced, self._is_wanted, self._trouble = True, False, ""
        self._synced_at = time.monotonic()
        # A stream of files then comes in batches, and other writers and searches get their turn.
        self._rest_until = self._synced_at + min(self._synced_at - start, _LONGEST_REST)
        return self._news(report)

    def _news(self, report: Report) -> Report | None:
        """Every sync finds the same missing, skipped and offline files again."""
        missing, told = self._missing_now(), set(self._last.skipped)
        news = replace(report, skipped=[each for each in report.skipped if each not in told], ignored_paths=[])
        changed = report.added or report.updated or report.moved or report.pages or report.filled or report.described
        is_news = changed or news.skipped or missing != self._missing or report.offline != self._last.offline
        self._last, self._missing = Report(skipped=report.skipped, offline=list(report.offline)), missing
        return news if is_news else None

    def _missing_now(self) -> set[int]:
        return {entry.id for entry in self._catalog.entries(missing=True)}

    def _outlast(self, error: CatalogError) -> None:
        """Another writer will finish, and the catalog's own drive may return. But one that never worked will not."""
        is_busy = isinstance(error, LockTimeoutError)
        if isinstance(error, DamagedError) or not (self._has_synced or is_busy):
            raise error
        if (trouble := str(error).partition("\n")[0]) != self._trouble:
            self._notify(f"{trouble}\nTrying again until it works.")
        self._trouble, self._is_wanted = trouble, True
