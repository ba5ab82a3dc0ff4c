"""watch, and the same for `serve --watch`."""

import contextlib
import signal
import time
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any

import typer
from typer import Option

from cbir_core import DEFAULT_TIMEOUT, Catalog, Observer, Report, Root, system
from cbir_core.app.cli.changing import counts_in_words, show_skipped
from cbir_core.app.cli.options import Jobs, Scheduler, Timeout
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import count, say, say_json
from cbir_core.paths import is_within, locate
from cbir_core.text import printable

app = typer.Typer()
_COUNTS = ("added", "updated", "moved", "pages", "filled", "described")

Every = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="Sync this often even without events. By default 300. "
        "Lower it for a share that other machines write to, which sends none.",
    ),
]
Settle = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="Read a file once it has not changed for this long. By default 2. Raise it if copies stall.",
    ),
]


@command(app)
def watch(
    session: Session,
    every: Every = None,
    settle: Settle = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Keep the catalog in step with its folders, until Ctrl-C.

    It never prunes. With --json, it prints one line for each sync that has news.
    """
    for number in system.STOP_SIGNALS:
        session.cleanup.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
    with contextlib.suppress(KeyboardInterrupt):
        follower(session, every, settle, session.progress, (), jobs=jobs, scheduler=scheduler, timeout=timeout)()


def follower(
    session: Session, every: float | None, settle: float | None, observer: Observer, folders: Sequence[str], **work: Any
) -> Callable[[], None]:
    """Check the options, and return the function that adds the folders, and then watches until it is interrupted."""
    from cbir_core.app.watching.loop import watch as watch_folders

    # A catalog of its own, for its own observer.
    options: dict[str, Any] = session.options | {"observer": Unrepeated(observer)}
    catalog = session.cleanup.enter_context(Catalog.open(session.catalog, **options))
    work |= {name: value for name, value in {"every": every, "settle": settle}.items() if value is not None}
    reports = watch_folders(catalog, notify=session.progress.notice, **work)
    session.cleanup.callback(reports.close)

    def follow() -> None:
        # Adding a folder again would bring back what was removed from it. The first sync sees to these.
        roots = [root for root in catalog.roots() if root.scanned]
        if new := [each for each in folders if not any(_scans(root, locate(each)) for root in roots)]:
            observer.progress("Looking for images", 0, 1)
            added = catalog.add(new)
            observer.progress("Looking for images", 1, 1)
            _show(session, added, Report())
        session.progress.notice(f"Watching {count(len(catalog.roots()), 'folder')}  (Ctrl-C stops it)")
        last = Report(missing=len(catalog.entries(missing=True)))
        for report in reports:
            _show(session, report, last)
            last = report

    return follow


def _scans(root: Root, folder: str) -> bool:
    return is_within(folder, root.path) and root.reaches(folder)


def _show(session: Session, report: Report, last: Report) -> None:
    show_skipped(session, report)
    _mention(session, "Offline, and left as it was", report.offline, last.offline)
    _mention(session, "No longer offline", last.offline, report.offline)
    parts = counts_in_words(report, _COUNTS)
    parts += [f"{report.missing:,} missing in all"] if report.missing != last.missing else []
    if session.json:
        say_json(report.to_json())
    elif parts and not session.quiet:
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {', '.join(parts)}.", flush=True)


def _mention(session: Session, what: str, folders: Collection[str], but: Collection[str]) -> None:
    for folder in folders:
        if folder not in but:
            session.progress.notice(printable(f"{what}: {folder}"))


class Unrepeated(Observer):
    """A missing plugin, or a busy lock, would be mentioned by every sync, or every request."""

    def __init__(self, inner: Observer) -> None:
        self._inner = inner
        self._said: set[str] = set()

    def progress(self, label: str, done: int, total: int) -> None:
        self._inner.progress(label, done, total)

    def notice(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._inner.notice(message)
