"""The commands that enter, list and export fields."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Annotated

import typer
from typer import Argument, Option

from cbir_core import ImportReport
from cbir_core.app.cli import tagging
from cbir_core.app.cli.help import Group
from cbir_core.app.cli.options import DryRun, Where
from cbir_core.app.cli.session import FAILURE, Session, command
from cbir_core.app.cli.terminal import count, required_paths, say_json, say_table, warn
from cbir_core.app.syntax import parse_assignments
from cbir_core.errors import UsageError
from cbir_core.text import printable

app = typer.Typer(
    cls=Group,
    name="fields",
    help="Enter, import, suggest, list and export fields, such as product codes.",
    no_args_is_help=True,
)
app.add_typer(tagging.app)
_SHOWN = 10
_WIDEST_VALUE = 24


@command(app, "set")
def set_fields(
    session: Session,
    words: Annotated[
        list[str], Argument(metavar="IMAGE... NAME=VALUE...", help="Also NAME+=VALUE, NAME-=VALUE, and NAME= to clear.")
    ],
    dry_run: DryRun = False,
) -> None:
    """Set fields, such as code=A17, on the images that are named or piped in."""
    paths, given = parse_assignments(words)
    if not any(given.values()):
        raise UsageError("Say what to set, such as code=A17 or board+=Smith.")
    values = {name: texts if len(texts) > 1 else texts[0] for name, texts in given["="].items()}
    changed = session.open().set_fields(
        required_paths(paths), values, add=given["+="], remove=given["-="], dry_run=dry_run
    )
    session.conclude(
        {"changed": changed}, f"{'Would change' if dry_run else 'Changed'} the fields of {count(changed, 'image')}."
    )


@command(app, "list")
def list_fields(session: Session) -> None:
    """Show the fields' names, kinds and commonest values."""
    fields = session.open().describe_fields()
    if session.json:
        return say_json({"fields": fields})
    rows = (
        (
            each["name"],
            each["kind"] + " list" * each["multiple"],
            " and ".join(each["sources"]),
            each["images"],
            ", ".join(f"{_shortened(common['value'])} ({common['images']:,})" for common in each["commonest"][:3]),
        )
        for each in fields
    )
    return say_table(rows, ("field", "kind", "source", "images", "commonest values (images with each)"))


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_VALUE else text[: _WIDEST_VALUE - 1] + "…"


@command(app, "import")
def import_fields(
    session: Session,
    file: Annotated[str, Argument(help="A CSV file or a workbook, with a row of headings.")],
    key: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that names the images, by its heading or its letter.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of a workbook, if it is hidden or several name images.")
    ] = None,
    header: Annotated[int | None, Option(metavar="ROW", min=1, help="The number of the row of headings.")] = None,
    dates: Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="How to read 03/04/2024.")] = None,
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="How to read 1,234 and 1.234, in columns that do not settle it.")
    ] = None,
    text: Annotated[list[str] | None, Option(metavar="COLUMN", help="Keep this column as typed. Repeatable.")] = None,
    clear_blanks: Annotated[
        bool,
        Option("--clear-blanks", help="Let a blank cell clear its field, and hide what the image file says there."),
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would change, and change nothing.")] = False,
) -> None:
    """Set fields from the columns of a table."""
    report = session.open().import_fields(
        file,
        key=key,
        sheet=sheet,
        header=header,
        dates=dates,
        decimal=decimal,
        text=text or (),
        clear_blanks=clear_blanks,
        dry_run=dry_run,
    )
    for notice in () if session.json else _notices(report):
        session.progress.notice(printable(notice))
    place = "" if report.sheet is None else f" of the sheet '{report.sheet}'"
    session.conclude(
        dataclasses.asdict(report) | {"dry_run": dry_run},
        f"Matched {report.matched:,} of {count(report.rows, 'row')}{place} by the column '{report.key}'.",
        f"{'Would change' if dry_run else 'Changed'} {count(report.changed, 'image')}. "
        f"Fields: {', '.join(report.fields) or 'none'}.",
    )


@command(app, "export")
def export_fields(
    session: Session,
    xmp: Annotated[bool, Option("--xmp", help="Write an XMP sidecar beside each image that has entries.")] = False,
    where: Where = None,
    dry_run: DryRun = False,
) -> None:
    """Write what has been entered to sidecars, which other programs and new catalogs read. No image is changed."""
    if not xmp:
        raise UsageError("Give --xmp to write sidecars.\nFor a table, use `cbir list --csv FILE`.")
    report = session.open().export_fields(where=where, dry_run=dry_run)
    session.progress.stop()
    for line in _some([f"Skipped {path}: {reason}" for path, reason in report.skipped]):
        session.progress.notice(printable(line))
    for line in _some([f"Left {path} as it was: {reason}" for path, reason in report.failed]):
        warn(printable(line))
    session.conclude(
        report.to_json() | {"dry_run": dry_run},
        *(f"Would write {path}" for path in report.written if dry_run),
        f"{'Would write' if dry_run else 'Wrote'} {count(len(report.written), 'sidecar')}."
        + f" Up to date already: {report.unchanged:,}." * bool(report.unchanged),
    )
    if report.failed:
        raise typer.Exit(FAILURE)


def _notices(report: ImportReport) -> Iterator[str]:
    for heading, name in report.renamed.items():
        yield f"The column '{heading}' is the field {name}, since its own name is that of a fact of the file."
    yield from _some([f"Column {letters} has no heading, and is left out." for letters in report.unnamed])
    yield from _some([f"Row {row} is taken for a total or a note." for row in report.remarks])
    yield from _some([f"Row {each['row']}: '{each['key']}' matches no image." for each in report.unmatched])
    yield from _some(
        [
            f"Row {each['row']}: '{each['key']}' matches {each['count']:,} images, such as "
            f"{' and '.join(each['paths'][:2])}. Give more of the path."
            for each in report.ambiguous
        ]
    )
    yield from _some(
        [
            f"Rows {', '.join(map(str, each['rows'][:_SHOWN]))} disagree on the {each['field']} of {each['path']} "
            f"({' or '.join(each['values'][:_SHOWN])}), which is left as it is."
            for each in report.conflicts
        ]
    )


def _some(lines: Sequence[str]) -> Sequence[str]:
    more = len(lines) - _SHOWN
    return [*lines[:_SHOWN], f"And {more:,} more of the kind: --json lists them all."] if more > 0 else lines
