"""add, sync, remove and relink."""

import os
from collections.abc import Iterable
from typing import Annotated

import typer
from typer import Argument, Option

from cbir_core import DEFAULT_SIZE, DEFAULT_TIMEOUT, Catalog, Report, Workforce, entries_in_words
from cbir_core.app.cli.options import DryRun, Jobs, Scheduler, Timeout
from cbir_core.app.cli.session import OFFLINE, Session, command
from cbir_core.app.cli.terminal import count, required_paths, say, say_json, warn
from cbir_core.errors import CbirError, UsageError
from cbir_core.paths import require_some
from cbir_core.text import printable

app = typer.Typer()
_WORDS = {
    "added": "added",
    "updated": "updated",
    "moved": "found in a new place",
    "unchanged": "unchanged",
    "pages": "more pages read",
    "filled": "analysed for new features",
    "described": "with new metadata",
    "missing": "missing",
    "removed": "removed from the catalog",
}
"""For a report's counts. `relocated` has none, as it is the index's own housekeeping."""
_KINDS_NAMED = 6


@command(app)
def add(
    session: Session,
    paths: Annotated[list[str] | None, Argument(help="Files and folders, or - for paths on stdin.")] = None,
    scheme: Annotated[
        str | None, Option(metavar="NAME|SPEC", help="How to compare images, such as quick or default.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave out names such as '*.pdf', now and later. Repeatable.")
    ] = None,
    size: Annotated[
        int | None, Option(help=f"A new catalog analyses images at this many pixels. By default {DEFAULT_SIZE}.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Add images to the catalog, which is created if there is none. If interrupted, run it again.

    `sync` follows each folder that you add. Adding a single file does not make it follow that file's folder.
    """  # noqa: DOC501 (this is its help)
    names = required_paths(paths)
    require_some(names)
    Workforce(jobs, scheduler, timeout).check_cluster()  # before there is a catalog to leave behind
    wanted = DEFAULT_SIZE if size is None else size
    is_new = not os.path.exists(session.catalog)
    with Catalog.create(session.catalog, scheme or "default", size=wanted, exist_ok=True, **session.options) as catalog:
        if size not in (None, catalog.size):
            raise UsageError(f"This catalog's size is fixed at {catalog.size}.\nUse a new catalog for another.")
        report = catalog.add(
            names, exclude=exclude or (), scheme=scheme, jobs=jobs, scheduler=scheduler, timeout=timeout
        )
        show_report(session, report)
    if is_new and not (session.json or session.quiet):
        say(f"The new catalog is {session.catalog}.")


@command(app)
def sync(
    session: Session,
    prune: Annotated[bool, Option("--prune", help="Forget the files that are missing.")] = False,
    force: Annotated[
        bool, Option("--force", help="Let --prune forget over a tenth of the images, or fields that you entered.")
    ] = False,
    dry_run: DryRun = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Look through your folders again, for files that are new, edited, moved or missing.

    It also checks each file that was added alone.
    """  # noqa: DOC501 (this is its help)
    report = session.open().sync(
        prune=prune, force=force, dry_run=dry_run, jobs=jobs, scheduler=scheduler, timeout=timeout
    )
    show_report(session, report, dry_run)
    for folder in report.offline:
        warn(f"Offline, and left as it was: {printable(folder)}")
    if report.offline:
        warn("Connect it, or use `cbir relink OLD NEW` if it has moved, or `cbir remove` if it is gone.")
        raise typer.Exit(OFFLINE)


@command(app)
def remove(
    session: Session,
    paths: Annotated[list[str] | None, Argument(help="Files and folders, or - for paths on stdin.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Take images out of the catalog, and keep them out. Their files are not deleted.

    It names any fields that go with them. No `sync` brings them back, but adding them or a folder above them does.
    """  # noqa: DOC501 (this is its help)
    names = required_paths(paths)
    report = session.open().remove(names, dry_run=dry_run)
    if names and len(report.skipped) == len(set(names)):
        raise CbirError(f"{names[0]} is not in the catalog.\n`cbir list` shows what is.")
    show_report(session, report, dry_run)


@command(app)
def relink(
    session: Session,
    old: Annotated[str, Argument(help="Where the folder was.")],
    new: Annotated[str, Argument(help="Where it is now.")],
) -> None:
    """Tell the catalog that you have moved a folder.

    The same pictures must be at NEW. The folder keeps its removals and exclusions.

    Images that are already listed at NEW are merged in. If their fields conflict, nothing is changed.
    """
    show_report(session, session.open().relink(old, new))


def show_report(session: Session, report: Report, dry_run: bool = False) -> None:
    show_skipped(session, report)
    if session.json:
        say_json(report.to_json())
    elif not session.quiet:
        for path in report.forgotten if dry_run else ():
            say(
                f"Would forget {path}"
                + (f" with {entries_in_words(report.entered[path])}" if path in report.entered else "")
            )
        summary = ", ".join(counts_in_words(report)) or ("Nothing would change" if dry_run else "Nothing changed")
        ignored = f" Ignored {count(report.ignored, 'other file')}: {_kinds(report)}." if report.ignored else ""
        say(f"{'Dry run: ' if dry_run else ''}{summary}.{ignored}")


def counts_in_words(report: Report, names: Iterable[str] = _WORDS) -> list[str]:
    """Those of these counts that are not 0, and that of the skipped files."""
    counts = {_WORDS[name]: getattr(report, name) for name in names} | {"skipped": len(report.skipped)}
    return [f"{number:,} {words}" for words, number in counts.items() if number]


def show_skipped(session: Session, report: Report) -> None:
    session.progress.stop()
    fresh = set(report.newly_unreadable)
    for path, reason in report.skipped:
        # Even under --quiet, so that cron's mail tells of a file once.
        (warn if path in fresh else session.progress.notice)(printable(f"Skipped {path}: {reason}"))
    for path, note in report.notes:
        session.progress.notice(printable(f"Read {path}, though {note}"))
    for path in report.transformed:
        session.progress.notice(printable(f"{path} was overwritten and no longer looks alike. It keeps its fields."))
    for path, entries in report.replaced.items():
        earlier = f"The earlier one, with {entries_in_words(entries)}, is now missing as {path}"
        warn(printable(f"Another picture has taken a name. {earlier}"))
    for path, entries in report.entered.items() if session.quiet else ():  # otherwise they were named beforehand
        warn(printable(f"{path} goes with {entries_in_words(entries)}"))
    for path, heir in report.inherited.items():
        session.progress.notice(
            printable(f"What was entered for {path} is now also on {heir}, which looks like a copy of it.")
        )


def _kinds(report: Report) -> str:
    kinds = [f"{number:,} {suffix or 'without a suffix'}" for suffix, number in report.ignored_kinds.items()]
    return printable(", ".join(kinds[:_KINDS_NAMED] + ["and other kinds"] * (len(kinds) > _KINDS_NAMED)))
