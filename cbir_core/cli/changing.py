"""add, sync, remove and relink."""

from typing import Annotated

import typer
from typer import Argument, Option

from cbir_core.catalog import Catalog
from cbir_core.cli.options import DryRun, Jobs, Scheduler, Timeout
from cbir_core.cli.session import OFFLINE, Session, command
from cbir_core.cli.terminal import count, required_paths, say, say_json, warn
from cbir_core.collection.paths import require_some
from cbir_core.collection.report import Report
from cbir_core.errors import CbirError, UsageError
from cbir_core.extraction.workforce import DEFAULT_TIMEOUT, Workforce
from cbir_core.fields.entering import spelt
from cbir_core.plugin.picture import DEFAULT_SIZE
from cbir_core.rendering.text import printable

app = typer.Typer()
_COUNTS = ("added", "updated", "moved", "unchanged", "filled", "described", "missing", "removed", "relocated")
_KINDS_NAMED = 6


@command(app)
def add(
    session: Session,
    paths: Annotated[list[str] | None, Argument(help="Files and folders, or - for paths on stdin.")] = None,
    scheme: Annotated[str | None, Option(metavar="NAME|SPEC", help="A preset or spec for the catalog to hold.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave these out, at syncs too. Repeatable.")
    ] = None,
    size: Annotated[
        int | None, Option(help=f"A new catalog's longest picture side. By default {DEFAULT_SIZE}.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Add images, creating the catalog if there is none. Run again, it resumes."""
    names = required_paths(paths)
    require_some(names)
    Workforce(jobs, scheduler, timeout).check_cluster()  # before there is a catalog to leave behind
    wanted = DEFAULT_SIZE if size is None else size
    with Catalog.create(session.catalog, scheme or "default", size=wanted, exist_ok=True, **session.options) as catalog:
        if size not in (None, catalog.size):
            raise UsageError(f"This catalog's size is fixed at {catalog.size}.\nUse a new catalog for another.")
        work = {"jobs": jobs, "scheduler": scheduler, "timeout": timeout}
        show_report(session, catalog.add(names, exclude=exclude or (), scheme=scheme, **work))


@command(app)
def sync(
    session: Session,
    prune: Annotated[bool, Option("--prune", help="Forget the files that are missing.")] = False,
    force: Annotated[bool, Option("--force", help="Prune entered fields, or over a tenth.")] = False,
    dry_run: DryRun = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Revisit every root: add new files, follow moved ones, and mark vanished ones as missing."""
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
    """Forget images, so that no sync brings them back. The files are not touched."""
    names = required_paths(paths)
    report = session.open().remove(names, dry_run=dry_run)
    if names and len(report.skipped) == len(set(names)):
        raise CbirError(f"{names[0]} is not in the catalog.\n`cbir list` shows what is.")
    show_report(session, report, dry_run)


@command(app)
def relink(session: Session, old: str, new: str) -> None:
    """Follow a folder that has moved from OLD to NEW."""
    show_report(session, session.open().relink(old, new))


def show_report(session: Session, report: Report, dry_run: bool = False) -> None:
    show_skipped(session, report)
    if session.json:
        say_json(report.to_json())
    elif not session.quiet:
        for path in report.forgotten if dry_run else ():
            say(f"Would forget {path}" + (f" with {spelt(report.entered[path])}" if path in report.entered else ""))
        counts = {name: getattr(report, name) for name in _COUNTS} | {"skipped": len(report.skipped)}
        summary = ", ".join(f"{number:,} {name}" for name, number in counts.items() if number) or "Nothing to do"
        ignored = f" Ignored {count(report.ignored, 'other file')}: {_kinds(report)}." if report.ignored else ""
        say(f"{'Dry run: ' if dry_run else ''}{summary}.{ignored}")


def show_skipped(session: Session, report: Report) -> None:
    session.progress.stop()
    for path, reason in report.skipped:
        session.progress.notice(printable(f"Skipped {path}: {reason}"))
    for path, note in report.notes:
        session.progress.notice(printable(f"Read {path}, though {note}"))


def _kinds(report: Report) -> str:
    kinds = [f"{number:,} {suffix or 'without a suffix'}" for suffix, number in report.ignored_kinds.items()]
    return printable(", ".join(kinds[:_KINDS_NAMED] + ["and other kinds"] * (len(kinds) > _KINDS_NAMED)))
