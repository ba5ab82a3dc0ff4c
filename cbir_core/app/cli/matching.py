"""duplicates, tidy and match."""

import os
from typing import Annotated, Any

import typer
from rich.filesize import decimal
from typer import Argument, Option

from cbir_core import DEFAULT_TIMEOUT, LEVELS, Match, Tidying, query_timeout
from cbir_core.app.cli.options import DryRun, Html, Jobs, Null, Scheme, Searchers, Show, Timeout, Where
from cbir_core.app.cli.session import FAILURE, Session, command
from cbir_core.app.cli.terminal import confirmed, count, required_paths, say, say_json, say_paths, say_table, warn
from cbir_core.app.reports import copies
from cbir_core.app.reports.fields import Shown
from cbir_core.app.reports.hits import PROBABLY
from cbir_core.errors import UsageError
from cbir_core.outputs import PAGE, check_output
from cbir_core.text import printable

app = typer.Typer()
Keep = Annotated[
    list[str] | None,
    Option(
        metavar="PATH", help="This file, or all in this folder, stays, and is preferred to an equal one. Repeatable."
    ),
]


@command(app)
def duplicates(
    session: Session,
    match: Annotated[
        str,
        Option(
            metavar="LEVEL",
            help=f"How far to go: {', '.join(LEVELS)}. `same` adds cropped, framed, mirrored and marked versions, "
            "and `colorway` adds other colourways. Beyond `copy`, the scheme needs keypoints.",
        ),
    ] = "copy",
    extra: Annotated[bool, Option("--extra", help="Print only the paths that `tidy` would clear away.")] = False,
    threshold: Annotated[
        float | None, Option(help="Be stricter about copies than the usual 0.6. At 0 their miniatures must be equal.")
    ] = None,
    keep: Keep = None,
    where: Where = None,
    show: Show = None,
    html: Html = None,
    null: Null = False,
    jobs: Jobs = None,
) -> None:
    """Find groups of copies, each with its best file first. Nothing is deleted: `tidy` clears them away."""
    if null and (not extra or session.json):
        raise UsageError("-0 goes with --extra, and not with --json.")
    if html:
        check_output(html, PAGE)
    catalog = session.open()
    shown = Shown(catalog, show)
    groups = catalog.duplicates(
        threshold,
        match="copy" if extra and match in ("same", "design", "colorway") else match,
        where=where,
        keep=keep or (),
        jobs=jobs,
    )
    if html:
        copies.write_duplicates(html, catalog, groups, shown)
    ids = [member.id for group in groups for member in group]
    if session.json:
        fields = dict(zip(ids, catalog.fields(ids), strict=True))
        document = {
            "groups": [[member.path for member in group] for group in groups],
            "details": [[member._asdict() | {"fields": fields[member.id]} for member in group] for group in groups],
        }
        say_json(document | ({"extra": list(catalog.extras(groups))} if extra else {}))
    elif extra:
        say_paths(list(catalog.extras(groups)), null)
    elif groups:
        cells = dict(zip(ids, shown.cells(ids), strict=True))
        rows = (
            (number, *copies.facts(member), *cells[member.id], member.root, f"{member.name}{copies.remark(member)}")
            for number, group in enumerate(groups, 1)
            for member in group
        )
        say_table(rows, ("group", "match", "pixels", "bytes", "date", *shown.names, "root", "file"))
    else:
        session.progress.notice("No duplicates found.")


@command(app)
def tidy(
    session: Session,
    keep: Keep = None,
    to: Annotated[
        str | None,
        Option(
            metavar="FOLDER",
            help="Move the extras here, under their own subfolders, and not to the trash. "
            "Scans then leave this folder out.",
        ),
    ] = None,
    where: Where = None,
    dry_run: DryRun = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Move to the trash each copy that another file holds all of, and give that one its fields and marks."""
    catalog = session.open()
    groups = catalog.duplicates(where=where, keep=keep or ())
    done = plan = catalog.tidy(groups, to=to, dry_run=True)
    session.progress.stop()
    asks, place = not (yes or dry_run), to or "the trash"
    if not session.json and (asks or not session.quiet):
        say_table(((each.bytes, each.path, each.kept) for each in plan.cleared), ("bytes", "goes", "kept"))
        for path, reason in plan.stayed:
            say(f"Stays: {path}: {reason}")
    if plan.cleared and not dry_run:
        if asks and not confirmed(f"Move {_amount(plan)} to {place}?"):
            session.conclude(Tidying().to_json(), "Nothing was moved.")
            return
        done = catalog.tidy(groups, to=to)
        session.progress.stop()
        for path, reason in [*sorted({*done.stayed} - {*plan.stayed}), *done.failed]:
            warn(printable(f"Stays: {path}: {reason}"))
    summary = f"{'Would move' if dry_run else 'Moved'} {_amount(done)} to {place}."
    session.conclude(done.to_json(), summary if plan.cleared else "There is nothing to clear away.")
    if done.failed:
        advice = "" if to else " Where a drive has no trash, use --to FOLDER."
        warn(f"{count(len(done.failed), 'file')} could not be moved.{advice}")
        raise typer.Exit(FAILURE)


def _amount(tidying: Tidying) -> str:
    return f"{count(len(tidying.cleared), 'file')} ({decimal(tidying.bytes)})"


@command(app)
def match(
    session: Session,
    paths: Annotated[list[str] | None, Argument(help="Files and folders, or - for paths on stdin.")] = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Also write the table.")] = None,
    where: Where = None,
    show: Show = None,
    html: Html = None,
    scheme: Scheme = None,
    jobs: Jobs = None,
    scheduler: Searchers = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Say of each file whether the catalog has it, without adding any."""
    for output, kind in ((csv, copies.MATCHES), (html, PAGE)):
        if output:
            check_output(output, kind)
    catalog = session.open_any(scheduler)
    shown = Shown(catalog, show)
    session.cleanup.enter_context(query_timeout(timeout))  # for the page
    found = catalog.match(required_paths(paths), scheme=scheme, where=where, jobs=jobs, timeout=timeout)
    session.progress.stop()
    for path, reason in found.skipped:
        session.progress.notice(printable(f"Skipped {path}: {reason}"))
    if csv:
        copies.write_match_table(csv, found, shown)
    if html:
        copies.write_matches(html, catalog, found, shown)
    if session.json:
        keys: list[Any] = [each.key for each in found if each.key is not None]
        fields = dict(zip(keys, catalog.fields(keys), strict=True))
        results = [each.to_json() | {"fields": fields.get(each.key)} for each in found]
        return say_json(found.to_json() | {"results": results})
    several = any(each.catalog for each in found)
    rows = (
        (each.verdict, copies.delivered(each), *cells, *[os.path.basename(each.catalog or "")] * several, _held(each))
        for each, cells in zip(found, shown.cells(each.key for each in found), strict=True)
    )
    say_table(rows, ("match", "file", *shown.names, *["catalog"] * several, "we hold"))
    ignored = f" Ignored {count(found.ignored, 'other file')}." if found.ignored else ""
    return None if session.quiet else say(copies.summary(found) + ignored)


def _held(match: Match) -> str:
    remarks = "; ".join(filter(None, [PROBABLY * match.likely, match.note]))
    return "  ".join(filter(None, [copies.held(match), remarks and f"({remarks})"]))
